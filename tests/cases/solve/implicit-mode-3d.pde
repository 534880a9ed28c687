# Backward Euler divides an eigenvector of the Laplacian by 1 + dt*rate in each step. The decay adds to the rate.
axis x from 0 to 1 points 13
axis y from 0 to 2 cells 10
axis z from 0 to 1 cells 9 periodic
let mode = sin(pi*x)*cos(pi*y)*sin(2*pi*z + 1)
let along(k, h) = (2/h*sin(k*h/2))^2
let rate = along(pi, dx) + along(pi, dy) + along(2*pi, dz)
field u = mode
at x: u = 0
at y: dn(u) = 0
d(u,t) = laplace(u) - 2*u
set method = implicit
set dt = 0.02
set steps = 4
expect max(abs(u - mode/(1 + dt*(rate + 2))^step)) < 1e-8
