# A rotating Bose-Einstein condensate in a trap: the Gross-Pitaevskii equation on three axes, at order 4.
param n = 160
axis x from -8 to 8 cells n periodic
axis y from -8 to 8 cells n periodic
axis z from -8 to 8 cells n periodic
field psi complex = (x + 1i*y)*exp(-(x^2 + y^2 + z^2)/2)
d(psi,t) = 1i*(laplace(psi)/2 - ((x^2 + y^2 + z^2)/2 + 10*abs(psi)^2)*psi) + 0.3*(x*d(psi,y) - y*d(psi,x))
measure result = integral(abs(psi)^4)
set order = 4
set method = rk4
set dt = 0.1*dx^2
set steps = 48
