# A dam breaks over a dry, uneven bed: nonlinear shallow water with friction, and the automatic step.
param n = 1024
param g = 9.81
axis x from 0 by 1 cells n
axis y from 0 by 1 cells n
field bed = 0.2*sin(0.05*x)*sin(0.04*y)
field h = (2 - bed)*(x + y/2 < n/2)
field qx
field qy
at walls: dn(h) = 0, dn(bed) = 0
at x: qx = 0, dn(qy) = 0
at y: qy = 0, dn(qx) = 0
let u = qx/max(h, 1e-6)
let v = qy/max(h, 1e-6)
let carried(q, F, G) = transport(q, F, abs(u) + sqrt(g*h), x) + transport(q, G, abs(v) + sqrt(g*h), y)
let friction = 0.003*sqrt(u^2 + v^2)
d(h,t) = carried(h, qx, qy)
d(qx,t) = carried(qx, qx*u + g*h^2/2, qx*v) - g*h*d(bed,x) - friction*u
d(qy,t) = carried(qy, qy*u, qy*v + g*h^2/2) - g*h*d(bed,y) - friction*v
measure result = mean(h^2)
set steps = 48
set precision = f32
