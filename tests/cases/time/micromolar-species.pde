# The adaptive step scales its error by the variation of a field that is of size 1e-6.
# The range comes from a run at a far tighter tolerance.
axis x from 0 to 1e-3 cells 50
field c = 1e-6*exp(-(x/2e-4)^2)
at walls: dn(c) = 0
d(c,t) = 1e-9*laplace(c) - 1e3*c^2
set until = 100
measure least = min(c)
measure most = max(c)
expect abs(least/6.097e-8 - 1) < 0.01 and abs(most/2.906e-7 - 1) < 0.01
