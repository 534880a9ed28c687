# Turing spots on a zone of a sphere, which the metric of both angles enters.
param n = 2048
axis theta from 0.5 to pi - 0.5 cells n colatitude
axis phi from 0 to 2*pi cells n periodic azimuth
field a = 1 + 0.1*uniform()
field b = 0.9
at walls: dn(a) = 0, dn(b) = 0
d(a,t) = 0.4/n^2*laplace(a) + 0.1 - a + a^2*b
d(b,t) = 8/n^2*laplace(b) + 0.9 - a^2*b
measure result = mean(a^2)
set method = rk2
set dt = 0.05
set steps = 192
