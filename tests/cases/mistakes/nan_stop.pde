# exit 3, line any, mentions speed
axis x from 0 to 1 cells 10
field T = -1
at walls: dn(T) = 0
d(T,t) = laplace(T)
stop when max(sqrt(T)) > 100
set until = 1
measure speed = mean(sqrt(T))
