# examples/spiral.pde on a large sheet, at the same spacing.
param n = 5000
param k = 8
param a = 0.1
axis x from 0 by 200/512 cells n
axis y from 0 by 200/512 cells n
field u = 0.5 + 0.4*sin(0.05*x + 0.3)*cos(0.03*y)
field v = 0.3 + 0.2*sin(0.05*x + 0.3)*cos(0.03*y)
at walls: dn(u) = 0, dn(v) = 0
d(u,t) = laplace(u) + k*u*(1 - u)*(u - a) - u*v
d(v,t) = (0.01 + 0.2*v/(u + 0.3))*(-v - k*u*(u - a - 1))
set method = euler
set order = 4
set dt = 0.02
set steps = 200
set precision = f32
