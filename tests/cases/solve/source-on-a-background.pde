# A steady source raises the pressure a little above the atmosphere's, whose value on the walls dominates the right-hand
# side. The problem is linear, so the rise is that with `--set air=0`.
param air = 101325
axis x from 0 to 1 cells 128
axis y from 0 to 1 cells 128
field k = 1 + x*y
field p = air
at walls: p = air
solve p: -div(k*grad(p)) = 1
measure rise = max(p) - air
expect abs(rise - 0.060226) < 1e-4
