# Burgers' equation by Rusanov's flux, with a step that follows the greatest speed.
param n = 4096
axis x from 0 to 1 cells n periodic
axis y from 0 to 1 cells n periodic
field u = 0.5 + sin(2*pi*x)*cos(2*pi*y)
let through(a, b) = (a^2 + b^2)/4 - max(abs(a), abs(b))*(b - a)/2
let balance(s) = through(u, u[s+1]) - through(u[s-1], u)
next u = u - dt/dx*(balance(x) + balance(y))
measure result = mean(u^2)
set dt = 0.4*dx/max(abs(u))
set steps = 192
