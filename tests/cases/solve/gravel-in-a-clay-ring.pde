# Gravel inside a ring of clay, whose rows are 1e-8 of the others, so that a small residual says little about the level
# within. By symmetry the head at the centre is the mean of those on the walls.
axis x from 0 to 100 cells 100
axis y from 0 to 100 cells 100
let r = sqrt((x - 50)^2 + (y - 50)^2)
field k = where(20 < r < 30, 1e-11, 1e-3)
field h
at x.min: h = 101
at x.max: h = 99
at y: dn(h) = 0
solve h: div(harmonic(k)*grad(h)) = 0
measure centre = h(x=50, y=50)
expect abs(centre - 100) < 0.01
