# Navier-Stokes by projection on a staggered grid. The Taylor-Green vortex keeps its shape, and decays as exp(-2 nu t).
param nu = 0.05
axis x from 0 to 2*pi cells 24 periodic
axis y from 0 to 2*pi cells 24 periodic
field u staggered x = sin(x)*cos(y)
field v staggered y = -cos(x)*sin(y)
field p
d(u,t) = -u*d(u,x) - v*d(u,y) + nu*laplace(u)
d(v,t) = -u*d(v,x) - v*d(v,y) + nu*laplace(v)
solve p: laplace(p) = (d(u,x) + d(v,y))/dt
next u, v = u - dt*d(p,x), v - dt*d(p,y)
set dt = 0.01
set until = 1
expect max(abs(d(u,x) + d(v,y))) < 1e-9
expect max(abs(u - sin(x)*cos(y)*exp(-2*nu*t))) < 5e-3
expect max(abs(p - (cos(2*x) + cos(2*y))/4*exp(-4*nu*t))) < 0.03
