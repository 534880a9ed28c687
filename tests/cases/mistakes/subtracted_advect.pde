# exit 2, line 5, mentions advect
# Subtracting `advect` differences from downstream, which is unstable.
axis x from 0 to 1 cells 100 periodic
field u = exp(-100*(x - 0.5)^2)
d(u,t) = -advect(1,u,x)
set dt = 0.002
set until = 0.2
measure peak = max(abs(u))
