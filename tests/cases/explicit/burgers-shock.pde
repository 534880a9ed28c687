# A viscous shock of Burgers' equation travels at the mean of its end states, between walls that follow it.
param nu = 0.05
axis x from -1 to 1 points 161
let exact = 0.5 - 0.5*tanh((x + 0.4 - 0.5*t)/(4*nu))
field u = exact
at x: u = exact
d(u,t) = -d(u^2/2,x) + nu*d(u,x,x)
set order = 4
set until = 1
expect max(abs(u - exact)) < 1e-5
