# A surface roughens by the equation of Kardar, Parisi and Zhang, which draws a random number at each point and step.
param n = 2048
axis x from 0 by 1 cells n periodic
axis y from 0 by 1 cells n periodic
field h
d(h,t) = laplace(h) + 0.5*dot(grad(h), grad(h)) + noise()
measure result = mean(h^2)
set method = euler
set dt = 0.02
set steps = 96
set precision = f32
