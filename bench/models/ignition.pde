# Bratu's problem, followed towards ignition by Newton's method.
param n = 768
axis x from 0 to 1 points n + 1
axis y from 0 to 1 points n + 1
field u
at walls: u = 0
solve u: laplace(u) + (1 + step)*exp(u) = 0
measure result = max(u)
set steps = 6
