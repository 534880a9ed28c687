# exit 3, line 7, mentions T
# A heated plate with insulated edges has no steady state.
axis x from 0 to 1 cells 20
axis y from 0 to 1 cells 20
field T
at walls: dn(T) = 0
solve T: laplace(T) + 1000 = 0
measure residual = max(abs(laplace(T) + 1000))
