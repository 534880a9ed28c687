# Cells climb the gradient of a signal that they give off (Keller and Segel), with every setting left at its default.
param n = 128
axis x from 0 by 0.25 cells n
axis y from 0 by 0.25 cells n
axis z from 0 by 0.25 cells n
field u = 1 + 0.3*sin(x)*sin(1.3*y)*sin(0.7*z)
field s = 1
at walls: dn(u) = 0, dn(s) = 0
d(u,t) = laplace(u) - div(6*u/(1 + u^2)*grad(s)) + 0.2*u*(1 - u)
d(s,t) = laplace(s) + u - s
measure result = mean(u^2)
set until = 0.6
