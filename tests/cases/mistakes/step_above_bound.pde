# exit 2, line 7, mentions dt
axis x from 0 to 1 cells 100
field u = x < 0.5
at walls: dn(u) = 0
d(u,t) = laplace(u)
set method = euler
set dt = 5.1e-5
set until = 0.1
measure peak = max(u)
