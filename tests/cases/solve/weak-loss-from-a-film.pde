# The loss of heat from a copper film is below the rounding of the diagonal, yet it alone sets the temperature. That is
# uniform, so 10*(T - 300) = 1e3.
param n = 2000
axis x from 0 to 1e-3 cells n
field T
at walls: dn(T) = 0
solve T: 400*laplace(T) - 10*(T - 300) + 1e3 = 0
measure level = mean(T)
expect abs(level - 400) < 1e-6
