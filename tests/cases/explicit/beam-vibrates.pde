# A simply supported, damped Euler-Bernoulli beam, struck in its first mode.
param c = 0.4
axis x from 0 to 1 points 21
field w
at walls: w = 0
initial d(w,t) = sin(pi*x)
d(w,t,t) = -d(w,x,x,x,x) - c*d(w,t)
set until = 1
let omega = sqrt((2/dx*sin(pi*dx/2))^4 - c^2/4)
expect max(abs(w - sin(pi*x)*sin(omega*t)/omega*exp(-c*t/2))) < 1e-5
