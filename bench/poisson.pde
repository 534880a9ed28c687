# Poisson's equation with zero edges. The source changes, so that every step is a new solve.
param n = 2049
param source = "source.npy"
axis x from 0 to 1 points n
axis y from 0 to 1 points n
field f = load(source)
field u
at walls: u = 0
solve u using direct: laplace(u) = (step + 1)*f
set steps = 10
