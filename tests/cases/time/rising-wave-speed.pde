# The automatic step shortens as the stability bound does. A rising speed can only lower the pulse.
axis x from 0 to 1 cells 200 periodic
field u = exp(-400*(x - 0.5)^2)
d(u,t,t) = (1 + 0.2*t)^2*laplace(u)
set until = 1
measure peak = max(abs(u))
expect peak <= 1
