# A uniform oscillation keeps its amplitude and phase for 50 periods: u = cos(t).
axis x from 0 to 1 cells 10 periodic
field u = 1
field v
d(u,t) = v + 1e-4*laplace(u)
d(v,t) = -u + 1e-4*laplace(v)
set until = 100*pi
measure level = mean(u)
expect abs(level - 1) < 0.01
