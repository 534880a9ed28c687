# The steady temperature of a plate that is heated linearly along its top edge:  laplace(u) = 0.
#   tilewave run examples/plate.pde
#   tilewave run examples/plate.pde --solver multigrid      (or direct, sor, jacobi, async)
# Every solver gives the Fourier series below. For `tridiagonal`, see plate_lines.pde.
param n = 129
axis x from 0 to 1 points n
axis y from 0 to 1 points n
field u
at walls: u = 0
at y.max: u = x
solve u: laplace(u) = 0

# The four turns of the plate and their mirror images add up to one with every edge at 1, so the centre is at 1/8.
let term(m) = 2*(-1)^(m + 1)/(m*pi)*sin(m*pi*x)*sinh(m*pi*y)/sinh(m*pi)
let series = term(1) + term(2) + term(3) + term(4) + term(5) + term(6) + term(7)
measure centre = u(x=0.5, y=0.5)
measure error = max(where(y < 0.5, abs(u - series), 0))
expect abs(centre - 1/8) < 1e-6
expect error < 0.2*dx^2
