# Sound in a tilted, transversely isotropic rock: two coupled waves with mixed derivatives, at order 8.
param n = 192
axis x from 0 by 1 points n
axis y from 0 by 1 points n
axis z from 0 by 1 points n
field c2 = 0.05 + 0.02*z/n + 0.01*sin(0.05*x)*cos(0.04*y)
field tilt = 0.3*sin(0.02*x + 0.01*y)*cos(0.01*z)
field p = exp(-((x - n/2)^2 + (y - n/2)^2 + (z - n/2)^2)/30)
field q = p
at walls: p = 0, q = 0
let along(f) = sin(tilt)^2*d(f,x,x) + cos(tilt)^2*d(f,z,z) + sin(2*tilt)*d(f,x,z)
let across = laplace(p) - along(p)
d(p,t,t) = c2*(1.4*across + along(q))
d(q,t,t) = c2*(1.2*across + along(q))
measure result = mean(p^2)
set order = 8
set dt = 1
set steps = 48
set precision = f32
