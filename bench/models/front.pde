# A fire front spreads at a varying speed, as a level set with Godunov's upwinding.
param n = 4096
axis x from 0 by 1 cells n
axis y from 0 by 1 cells n
field speed = 1 + 0.5*sin(0.02*x)*sin(0.03*y)
field phi = sqrt((x - n/2)^2 + (y - n/2)^2) - n/8
at walls: dn(phi) = 0
let slope(s) = max(phi - phi[s-1], phi - phi[s+1], 0)
next phi = phi - dt*speed*sqrt(slope(x)^2 + slope(y)^2)
measure result = mean(phi)
set dt = 0.3
set steps = 384
set precision = f32
