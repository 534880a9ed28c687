# Elastic waves as velocity and stress on Virieux's staggered grid, at unit density.
param n = 4000
param lambda = 0.2
param mu = 0.1
axis x from 0 by 1 cells n
axis y from 0 by 1 cells n
field vx staggered x
field vy staggered y
field sxx = sin(0.05*x + 0.3)*cos(0.03*y)
field syy = sxx
field sxy staggered x, y
at x: vx = 0, sxy = 0
at y: vy = 0, sxy = 0
next vx = vx + dt*(d(sxx,x) + d(sxy,y))
next vy = vy + dt*(d(sxy,x) + d(syy,y))
next sxx = sxx + dt*((lambda + 2*mu)*d(vx,x) + lambda*d(vy,y))
next syy = syy + dt*(lambda*d(vx,x) + (lambda + 2*mu)*d(vy,y))
next sxy = sxy + dt*mu*(d(vx,y) + d(vy,x))
set dt = 1
set steps = 200
set precision = f32
