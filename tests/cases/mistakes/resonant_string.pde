# exit 3, line 6, mentions resonance
# A string that is forced at its lowest natural frequency has no solution.
axis x from 0 to 1 points 101
field u
at walls: u = 0
solve u: laplace(u) + (2 - 2*cos(pi*dx))/dx^2*u = 1
measure peak = max(abs(u))
