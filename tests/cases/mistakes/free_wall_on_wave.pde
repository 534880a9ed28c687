# exit 2, line 5, mentions free
# An outflow condition does not let a wave leave.
axis x from 0 to 1 points 201
field p = exp(-400*(x - 0.5)^2)
at walls: free p
d(p,t,t) = laplace(p)
set until = 1
expect max(abs(p)) < 0.01
