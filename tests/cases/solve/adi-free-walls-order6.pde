# Every stencil and wall here is exact for a parabola, so u = t r^2 is followed to rounding, with a step far above the
# explicit limit. The source makes up for being taken at the step's start, where Douglas takes the rest half way.
axis x from 0 to 1 cells 11
axis y from 0 to 2 points 9
axis z from 0 to 1 cells 8
let r2 = x^2 + y^2 + z^2
field u
at walls: dn(u) = 0
at x.max, y.max, z.max: free u
let L(f) = d((1 + x)*d(f,x),x) + 3*d(f,y,y) + d((2 - z)*d(f,z),z)
d(u,t) = L(u) + r2 - (t + dt/2)*(12 + 4*x - 4*z)
set method = adi
set order = 6
set dt = 0.05
set steps = 3
expect max(abs(u - t*r2)) < 1e-10
