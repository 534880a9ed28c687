# examples/shallow_water.pde in a large basin, at the same spacing.
param n = 2400
param g = 9.81
param H = 10
axis x from 0 by 1000/256 cells n
axis y from 0 by 1000/256 cells n
field h = sin(0.01*x + 0.3)*cos(0.02*y)
field u staggered x
field v staggered y
at x: u = 0
at y: v = 0
at walls: dn(h) = 0
d(h,t) = -H*(d(u,x) + d(v,y))
d(u,t) = -g*d(h,x)
d(v,t) = -g*d(h,y)
set dt = 0.1
set steps = 200
