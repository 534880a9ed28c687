# heat3d.pde with every axis wrapped round.
param n = 360
param alpha = 0.1
axis x from 0 by 1 points n periodic
axis y from 0 by 1 points n periodic
axis z from 0 by 1 points n periodic
field u = 0.5 + 0.4*sin(0.05*x + 0.3)*cos(0.03*y)*cos(0.04*z)
d(u,t) = alpha*laplace(u)
measure power = mean(u^2)
set method = euler
set dt = 1
set steps = 1000
set precision = f32
