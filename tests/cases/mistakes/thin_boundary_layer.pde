# exit 4, line 4, mentions grid
# At a cell Peclet number of 10, centred differences miss 1 - exp(-10 x), and the warning says why.
axis x from 0 to 10 cells 10
field u
at x.min: u = 0
at x.max: u = 1
solve u: laplace(u) + 10*d(u,x) = 0
expect max(abs(u - (1 - exp(-10*x)))) < 0.02
