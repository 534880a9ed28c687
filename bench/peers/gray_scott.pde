# examples/gray_scott.pde on a large grid.
param n = 3600
param F = 0.037
param k = 0.06
axis x from 0 by 1 cells n periodic
axis y from 0 by 1 cells n periodic
let seed = sin(2*pi*x/48)*sin(2*pi*y/48) > 0.8
field u = 1 - 0.5*seed
field v = 0.25*seed
d(u,t) = 0.16*laplace(u) - u*v^2 + F*(1 - u)
d(v,t) = 0.08*laplace(v) + u*v^2 - (F + k)*v
set method = euler
set dt = 1
set steps = 200
