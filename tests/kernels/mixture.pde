# Every operation that kernels have in vector form, with random numbers, on periodic axes.
axis x from 0 by 1 points 13 periodic
axis y from 0 by 1 cells 71 periodic
field u = uniform() - 0.5
field v staggered y = uniform()
field small = exp(-24*uniform())*u  # reaches the denormals of f16
field w = uniform()
scalar level
next u = u + 0.1*laplace(u) + 0.1*tanh(d(v,y)) + 0.01*normal() - level/9
next v = where(u < 0.1 and not v == 0 or u >= 0.3, exp(-v)/(1 + u^2), sqrt(abs(v))) + floor(3*u)/9 + min(u, 0)
next small = 0.7*small[y+1]
next w = (atan2(erf(w), sinh(u)) + acos(erfc(abs(w))) + log10(2 + tan(u/9)) + cosh(v/9)^w)/9
next level = mean(u*v)
set dt = 1
set seed = 2^40 + 3
