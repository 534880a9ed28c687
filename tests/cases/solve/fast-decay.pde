# A forward Euler step for this decay would multiply u by -1.5. Backward Euler divides it by 3.5.
axis x from 0 to 1 cells 20
field u = 1
at walls: dn(u) = 0
d(u,t) = laplace(u) - 25*u
set method = implicit
set dt = 0.1
set until = 2
measure level = mean(u)
expect abs(level*3.5^20 - 1) < 1e-9
