# A hot spot spreading in a plate with cold edges:  du/dt = kappa laplace(u).
#   tilewave run examples/heat.pde
# The peak falls from 1 to 1/9. The plate's slowest mode must decay as exp(-2 pi^2 kappa t).
param kappa = 1e-3
axis x from 0 to 1 cells 256
axis y from 0 to 1 cells 256
field u = exp(-200*((x - 0.5)^2 + (y - 0.5)^2))
at walls: u = 0
d(u,t) = kappa*laplace(u)
measure heat = integral(u)
set until = 10

let mode = integral(u*sin(pi*x)*sin(pi*y))
expect abs(mode - pi/200*exp(-pi^2/400 - 2*pi^2*kappa*t)) < 1e-7
