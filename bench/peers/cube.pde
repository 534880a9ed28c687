# examples/heat3d.pde in a large cube, at the same spacing.
param n = 250
param kappa = 1e-3
axis x from 0 by 1/48 cells n
axis y from 0 by 1/48 cells n
axis z from 0 by 1/48 cells n
field u = sin(2*x + 0.3)*cos(3*y)*cos(4*z)
at walls: dn(u) = 0
d(u,t) = kappa*laplace(u)
set dt = 0.08
set steps = 100
