# wave2d.pde with a Ricker source and a line of 300 receivers, which are read at every step.
param n = 4000
axis x from 0 by 1 points n
axis y from 0 by 1 points n
field c = 0.4 + 0.1*y/n
field p = exp(-((x - n/2)^2 + (y - n/2)^2)/50)
at walls: p = 0
let phase = (pi*(t - 20)/20)^2
d(p,t,t) = c^2*laplace(p) + (1 - 2*phase)*exp(-phase)*delta(x=0.4*n, y=0.1*n)
measure power = mean(p^2)
measure record = p(x=linspace(0.05*n, 0.95*n, 300), y=0.15*n) every 1
set order = 8
set dt = 1
set steps = 1000
set precision = f32
