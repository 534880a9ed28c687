# Backward Euler follows u = t r^2 to rounding only if it takes the walls and the pinned disc at the end of the step,
# and the source at its start.
axis x from 1 to 2 points 17
axis y from 0 to 1 cells 12
let r2 = x^2 + y^2
field u
at x.min: u = t*r2
at x.max: 3*u + dn(u) = 3*t*r2 + 2*t*x
at y.min: dn(u) = 0
at y.max: free u
inside (x - 1.5)^2 + (y - 0.4)^2 < 0.03: u = t*r2
d(u,t) = d(u,x,x) + d((1 + y)*d(u,y),y) + r2 - (t + dt)*(4 + 4*y)
set method = implicit
set tolerance = 1e-12
set dt = 0.1
set steps = 3
expect max(abs(u - t*r2)) < 1e-8
