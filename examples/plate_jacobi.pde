# The plate of plate.pde, by Jacobi relaxation written out: each point becomes the mean of its four neighbours.
#   tilewave run examples/plate_jacobi.pde
# The error shrinks by cos(pi dx) a sweep, so it takes about 12,000 sweeps to settle.
axis x from 0 to 1 points 65
axis y from 0 to 1 points 65
field u
at walls: u = 0
at y.max: u = x
next u = (u[x-1] + u[x+1] + u[y-1] + u[y+1])/4
stop when max(abs(u - previous(u))) < 1e-10 every 100 steps

# The four turns of the plate and their mirror images add up to one with every edge at 1, so the centre is at 1/8.
let term(m) = 2*(-1)^(m + 1)/(m*pi)*sin(m*pi*x)*sinh(m*pi*y)/sinh(m*pi)
let series = term(1) + term(2) + term(3) + term(4) + term(5) + term(6) + term(7)
measure centre = u(x=0.5, y=0.5)
measure error = max(where(y < 0.5, abs(u - series), 0))
expect abs(centre - 1/8) < 1e-6
expect error < 0.2*dx^2
