# The diffusivity 1 - u vanishes at the wall that holds u = 1, but the flux there does not, as the slope is infinite.
# Closed form: the steady state is 1 - sqrt(x/50).
axis x from 0 to 50 cells 50
field u
at x.min: u = 1
at x.max: u = 0
d(u,t) = div((1 - u)*grad(u))
set until = 10000
expect abs(u(x=10) - (1 - sqrt(0.2))) < 0.02
