# A spiral wave in heart tissue, by the Aliev-Panfilov model: u is the membrane potential, and v the recovery.
#   tilewave run examples/spiral.pde
#   tilewave run examples/spiral.pde --every 1 --out spiral.mp4
# A wave front with a free end curls up, and turns round its tip until it has taken over the whole sheet.
param k = 8
param a = 0.1
param L = 200
axis x from 0 to L cells 512
axis y from 0 to L cells 512
field u = y < 0.6*L and 0.48*L - 8 < x < 0.48*L   # part of a front,
field v = 2*(y < 0.6*L and x < 0.48*L - 8)        # with tired tissue behind it
at walls: dn(u) = 0, dn(v) = 0
d(u,t) = laplace(u) + k*u*(1 - u)*(u - a) - u*v
d(v,t) = (0.01 + 0.2*v/(u + 0.3))*(-v - k*u*(u - a - 1))
set method = euler
set order = 4
set dt = 0.02
set until = 240
set precision = f32

# Each beat takes (u, v) once round a loop, and only at a spiral's tip does it lie inside the loop.
# So a unit bump in there, integrated with the Jacobian of (x, y) -> (u, v), counts the tips.
let bump = 3/(pi*0.2*0.4)*max(0, 1 - ((u - 0.5)/0.2)^2 - ((v - 1)/0.4)^2)^2
measure tips = integral(bump*abs(d(u,x)*d(v,y) - d(u,y)*d(v,x)))
measure excited = mean(u > 0.5)
expect abs(tips - 1) < 0.05
expect 0.3 < excited < 0.6
