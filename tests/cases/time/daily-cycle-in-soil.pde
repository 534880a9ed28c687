# A daily cycle at a wall is resolved, although stability would allow steps of days.
# The cycle dies within 0.12 m, so at 1 m the soil stays at 10.
param day = 86400
axis z from 0 to 10 cells 20
field T = 10
at z.min: T = 10 + 8*cos(2*pi*t/day)
at z.max: dn(T) = 0
d(T,t) = 5e-7*laplace(T)
set until = 100*day
measure deep = T(z=1)
expect abs(deep - 10) < 0.1
