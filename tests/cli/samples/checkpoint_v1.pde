# checkpoint_v1 holds this model at t = 1. Never change either: every release must resume it.
param k = 0.5
axis x from 0 by 1 cells 7
axis y from 0 by 1 points 5 periodic
field u = sin(x)*cos(y)
field w staggered x = x/7
scalar highest
at x: u = 0.1*sin(t)
d(u,t,t) = k*laplace(u) - 0.1*d(u,t)
next w = w/2 + previous(u)
next highest = max(highest, mean(u))
measure power = mean(u^2)
measure line = u(x=linspace(1, 6, 3), y=2) every 0.25
set dt = 0.125
set every = 0.5
