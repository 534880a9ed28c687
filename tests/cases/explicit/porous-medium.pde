# Barenblatt's solution of the porous medium equation: a parabola whose edge moves at a finite speed.
axis x from -4 to 4 cells 160
set start = 1
let exact = max(0, 0.3 - x^2/(12*t^(2/3)))/t^(1/3)
field u = exact
at walls: dn(u) = 0
d(u,t) = div(2*u*grad(u))
scalar mass = integral(u)
set until = 3
expect integral(abs(u - exact)) < 1e-3*mass
expect abs(integral(u)/mass - 1) < 1e-13 and min(u) > -1e-6
