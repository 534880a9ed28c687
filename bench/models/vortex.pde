# The vortex of Orszag and Tang: ideal magnetohydrodynamics by limited slopes, with the automatic step.
param n = 768
param g = 5/3
axis x from 0 to 2*pi cells n periodic
axis y from 0 to 2*pi cells n periodic
field rho = g^2
field mx = -rho*sin(y)
field my = rho*sin(x)
field bx = -sin(y)
field by = sin(2*x)
field E = g/(g - 1) + (mx^2 + my^2)/(2*rho) + (bx^2 + by^2)/2
let u = mx/rho
let v = my/rho
let magnetic = (bx^2 + by^2)/2
let p = (g - 1)*(E - (mx*u + my*v)/2 - magnetic)
let c = sqrt((g*p + 2*magnetic)/rho)
let carried(q, F, G) = transport(q, F, abs(u) + c, x) + transport(q, G, abs(v) + c, y)
d(rho,t) = carried(rho, mx, my)
d(mx,t) = carried(mx, mx*u + p + magnetic - bx^2, mx*v - bx*by)
d(my,t) = carried(my, my*u - bx*by, my*v + p + magnetic - by^2)
d(bx,t) = transport(bx, v*bx - u*by, abs(v) + c, y)
d(by,t) = transport(by, u*by - v*bx, abs(u) + c, x)
d(E,t) = carried(E, u*(E + p + magnetic) - bx*(u*bx + v*by), v*(E + p + magnetic) - by*(u*bx + v*by))
measure result = mean(rho^2)
set steps = 48
