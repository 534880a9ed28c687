# The Kuramoto-Sivashinsky equation on one long axis, at order 6.
param n = 2048
axis x from 0 by 0.5 cells n^2 periodic
field u = sin(0.7*x) + 0.1*uniform()
d(u,t) = -u*d(u,x) - d(u,x,x) - d(u,x,x,x,x)
measure result = mean(u^2)
set order = 6
set method = rk4
set dt = 0.002
set steps = 96
