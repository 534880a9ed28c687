# exit 2, line 6, mentions x.min
# A beam needs both conditions at its clamped end, so the later line must not replace the earlier one.
axis x from 0 to 1 points 101
field w
at walls: w = 0
at x.min: dn(w) = 0
solve w: d(w,x,x,x,x) = 1
measure clamped_end = w(x=0)
expect abs(clamped_end) < 1e-9 and abs(max(w) - 0.00542) < 1e-4
