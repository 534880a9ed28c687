# A hot and a cold spot in an insulated cube:  du/dt = kappa laplace(u).
#   tilewave run examples/heat3d.pde
# Each spot stays a Gaussian, whose squared width grows by 4 kappa t, and no heat leaves.
param kappa = 1e-3
axis x from -1 to 1 cells 96
axis y from -1 to 1 cells 96
axis z from -1 to 1 cells 96
let width2 = 0.02 + 4*kappa*t
let spot(a, b) = (0.02/width2)^1.5*exp(-((x - a)^2 + (y - b)^2 + z^2)/width2)
let exact = 2*spot(-0.2, -0.1) - spot(0.2, 0.1)
field u = exact
at walls: dn(u) = 0
d(u,t) = kappa*laplace(u)
set until = 10

measure heat = integral(u)
measure error = max(abs(u - exact))
expect abs(heat - (0.02*pi)^1.5) < 1e-12
expect error < 2e-3
