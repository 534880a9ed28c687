# The Cahn-Hilliard equation on three axes, by explicit steps.
param n = 256
axis x from 0 by 1 cells n periodic
axis y from 0 by 1 cells n periodic
axis z from 0 by 1 cells n periodic
field c = 0.2*uniform() - 0.1
d(c,t) = laplace(c^3 - c - laplace(c))
measure result = mean(c^2)
set method = euler
set dt = 0.01
set steps = 192
set precision = f32
