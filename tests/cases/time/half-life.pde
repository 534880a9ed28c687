# The time at which a `stop` comes to hold is accurate, and is located within the step.
axis x from 0 to 1 cells 10
field u = 1
at walls: dn(u) = 0
d(u,t) = 1e-4*laplace(u) - u
stop when max(u) < 0.5
measure half_life = t
expect abs(half_life - log(2)) < 0.01
