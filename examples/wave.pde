# The wave equation in a plane, from a Gaussian at rest:  d2u/dt2 = c^2 laplace(u).
#   tilewave run examples/wave.pde
# A ring spreads at speed c. As always in two dimensions it leaves a wake: the centre is at 1 - 2 s D(s),
# where s = c t/w and D is Dawson's integral, until the walls' echo returns.
param c = 1
param w = 0.05
axis x from -1 to 1 points 401
axis y from -1 to 1 points 401
field u = exp(-(x^2 + y^2)/w^2)
at walls: u = 0
d(u,t,t) = c^2*laplace(u)
set order = 8
set until = 0.8

let s = c*t/w
let wake = -1/(2*s^2) - 3/(4*s^4) - 15/(8*s^6)   # the series for large s
measure centre = u(x=0, y=0)
expect abs(centre/wake - 1) < 1e-3
