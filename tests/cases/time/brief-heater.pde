# A linear model lands on the end of a pulse that is far shorter than its step.
# The walls are insulated, so the mean rises by 100*0.1.
axis x from 0 to 0.1 cells 20
field T
at walls: dn(T) = 0
d(T,t) = 1e-6*laplace(T) + 100*(t < 0.1)
set until = 600
measure rise = mean(T)
expect abs(rise - 10) < 0.1
