# Each step raises the head by less than 1e-8 of its size. The walls are closed, so its mean rises by rain*t/S.
param S = 0.2
param rain = 1e-8
axis x from 0 to 1000 cells 50
axis y from 0 to 1000 cells 50
field K = 1e-4*(1 + 0.5*sin(x*y/1e5))
field h = 350
at walls: dn(h) = 0
d(h,t) = (div(K*grad(h)) + rain)/S
set method = implicit
set dt = 60
set until = 3600
measure rise = mean(h) - 350
expect abs(rise/(rain*t/S) - 1) < 0.01
