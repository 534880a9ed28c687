# examples/wave.pde on a large plane, at the same spacing.
param n = 4500
param c = 1
axis x from 0 by 0.005 points n
axis y from 0 by 0.005 points n
field u = sin(10*x)*sin(6*y)
at walls: u = 0
d(u,t,t) = c^2*laplace(u)
set order = 8
set dt = 0.0025
set steps = 200
