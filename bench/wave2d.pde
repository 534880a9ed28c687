# A pulse spreading into zeros, whose front is full of denormal numbers. With scatter = 1 it spreads into random data.
param n = 4000
param scatter = 0
axis x from 0 by 1 points n
axis y from 0 by 1 points n
field c = 0.4 + 0.1*y/n
field p = exp(-((x - n/2)^2 + (y - n/2)^2)/50) + scatter*uniform()
at walls: p = 0
d(p,t,t) = c^2*laplace(p)
measure power = mean(p^2)
set order = 8
set dt = 1
set steps = 1000
set precision = f32
