# Turbulence on two axes, as vorticity and a stream function: each of four stages solves Poisson's equation.
param n = 1024
axis x from 0 to 2*pi cells n periodic
axis y from 0 to 2*pi cells n periodic
field w = sin(3*x)*cos(2*y) + 0.5*cos(5*x + 1)*sin(7*y)
field psi
solve psi: laplace(psi) = -w
d(w,t) = d(psi,x)*d(w,y) - d(psi,y)*d(w,x) + 0.01*dx*laplace(w)
measure result = mean(w^2)
set method = rk4
set dt = dx
set steps = 24
