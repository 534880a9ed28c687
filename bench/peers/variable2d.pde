# Heat in a plate whose conductivity differs at every point.
param n = 6000
axis x from 0 by 1 cells n
axis y from 0 by 1 cells n
field k = 0.05 + 0.1*uniform()
field u = 0.5 + 0.4*sin(0.05*x + 0.3)*cos(0.03*y)
at walls: u = 0
d(u,t) = div(k*grad(u))
set method = euler
set dt = 1
set steps = 200
set precision = f32
