# A shear layer by the lattice Boltzmann method, with nine velocities and one relaxation time.
param n = 2048
axis x from 0 by 1 cells n periodic
axis y from 0 by 1 cells n periodic
let balance(weight, a, b, r, u, v) = weight*r*(1 + 3*(a*u + b*v) + 4.5*(a*u + b*v)^2 - 1.5*(u^2 + v^2))
let first(weight, a, b) = balance(weight, a, b, 1, 0.05*sin(2*pi*y/n), 0.002*sin(2*pi*x/n))
field o = first(4/9, 0, 0)
field e = first(1/9, 1, 0)
field w = first(1/9, -1, 0)
field no = first(1/9, 0, 1)
field so = first(1/9, 0, -1)
field ne = first(1/36, 1, 1)
field nw = first(1/36, -1, 1)
field se = first(1/36, 1, -1)
field sw = first(1/36, -1, -1)
let east = e[x-1] + ne[x-1, y-1] + se[x-1, y+1]
let west = w[x+1] + nw[x+1, y-1] + sw[x+1, y+1]
let rho = o + east + west + no[y-1] + so[y+1]
let u = (east - west)/rho
let v = (no[y-1] + ne[x-1, y-1] + nw[x+1, y-1] - so[y+1] - se[x-1, y+1] - sw[x+1, y+1])/rho
let collide(f, weight, a, b) = f + 1.7*(balance(weight, a, b, rho, u, v) - f)
next o, e, w, no, so, ne, nw, se, sw = collide(o, 4/9, 0, 0),
    collide(e[x-1], 1/9, 1, 0), collide(w[x+1], 1/9, -1, 0), collide(no[y-1], 1/9, 0, 1), collide(so[y+1], 1/9, 0, -1),
    collide(ne[x-1, y-1], 1/36, 1, 1), collide(nw[x+1, y-1], 1/36, -1, 1),
    collide(se[x-1, y+1], 1/36, 1, -1), collide(sw[x+1, y+1], 1/36, -1, -1)
measure result = mean(u^2)
set dt = 1
set steps = 192
set precision = f32
