# Heat entering a cube through its faces, by the Douglas scheme with dt/dx^2 = 1. thomas.c solves the same problem.
param n = 256
axis x from 0 by 1 points n
axis y from 0 by 1 points n
axis z from 0 by 1 points n
field u = 0.5 + 0.4*sin(0.05*x + 0.3)*cos(0.03*y)*cos(0.04*z)
at walls: u = 1
d(u,t) = laplace(u)
set method = adi
set dt = 1
set steps = 20
set precision = f32
