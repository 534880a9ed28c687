# Steps land on a pulse that is written with `mod`, although the run starts at rest.
# Ten doses of 100*0.1 are given, and under 0.002 is lost.
axis x from 0 to 1 cells 10
field c
at walls: dn(c) = 0
d(c,t) = 1e-6*laplace(c) + 100*(mod(t, 24) > 23.9) - 1e-9*c^2
set until = 240
measure total = mean(c)
expect abs(total - 100) < 1
