# The Euler equations carry an isentropic vortex along unchanged.
param gamma = 1.4
axis x from -6 to 6 cells 36 periodic
axis y from -6 to 6 cells 36 periodic
let bump = exp((1 - (x - t)^2 - y^2)/2)*5/(2*pi)
let exact = (1 - (gamma - 1)/(2*gamma)*bump^2)^(1/(gamma - 1))
field rho = exact
field mx = rho*(1 - y*bump)
field my = rho*x*bump
field E = rho^gamma/(gamma - 1) + (mx^2 + my^2)/(2*rho)
let u = mx/rho
let v = my/rho
let p = (gamma - 1)*(E - rho*(u^2 + v^2)/2)
d(rho,t) = -d(mx,x) - d(my,y)
d(mx,t) = -d(mx*u + p,x) - d(mx*v,y)
d(my,t) = -d(my*u,x) - d(my*v + p,y)
d(E,t) = -d((E + p)*u,x) - d((E + p)*v,y)
scalar energy = integral(E)
set dt = 0.3*dx/max(sqrt(u^2 + v^2) + sqrt(gamma*p/rho))
set order = 6
set until = 1
expect max(abs(rho - exact)) < 3e-3
expect abs(integral(E)/energy - 1) < 1e-13
