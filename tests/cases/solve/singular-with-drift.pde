# With drift the matrix is not symmetric, so the constant that the right-hand side loses is not its mean.
axis x from 0 to 1 points 15
axis y from 0 to 1 cells 12
field u = 5
at walls: dn(u) = 0
let residual = (1 + x*y)*laplace(u) + 3*y*d(u,x) - x*y + 0.29
solve u: residual = 0
expect max(residual) - min(residual) < 1e-6
expect abs(integral(u)) < 1e-12 and max(u) > 1e-3
