# A Gaussian pulse rings in a square box. The grid and the step are the same at every precision.
param width = 8       # of the pulse, in cells
param courant = 0.5   # c dt/dx
axis x from 0 by 1 points 257
axis y from 0 by 1 points 257
field u = exp(-((x - 100)^2 + (y - 140)^2)/width^2)
at walls: u = 0
d(u,t,t) = laplace(u)
set order = 8
set dt = courant
set steps = 10000
