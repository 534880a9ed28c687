# The plate of plate.pde, by line relaxation: the tridiagonal solver finds whole rows at once, with the rows above
# and below taken from the sweep before.
#   tilewave run examples/plate_lines.pde
# It takes half the sweeps of plate_jacobi.pde.
axis x from 0 to 1 points 65
axis y from 0 to 1 points 65
field u
at walls: u = 0
at y.max: u = x
solve u using tridiagonal: d(u,x,x) + (previous(u)[y-1] - 2*u + previous(u)[y+1])/dy^2 = 0
stop when max(abs(u - previous(u))) < 2e-10 every 100 steps

# The four turns of the plate and their mirror images add up to one with every edge at 1, so the centre is at 1/8.
let term(m) = 2*(-1)^(m + 1)/(m*pi)*sin(m*pi*x)*sinh(m*pi*y)/sinh(m*pi)
let series = term(1) + term(2) + term(3) + term(4) + term(5) + term(6) + term(7)
measure centre = u(x=0.5, y=0.5)
measure error = max(where(y < 0.5, abs(u - series), 0))
expect abs(centre - 1/8) < 1e-6
expect error < 0.2*dx^2
