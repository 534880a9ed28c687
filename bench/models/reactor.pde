# A tubular reactor on a cylindrical grid that is finest at the wall: a fuel burns by Arrhenius's law as it flows.
param n = 1536
axis z from 0 to 4 cells n
axis r from 0 to 1 cells n cylindrical at sin(r)/sin(1)
field fuel = exp(-z)
field T = 1
at z.min: fuel = 1, T = 1
at z.max: dn(fuel) = 0, dn(T) = 0
at r.max: dn(fuel) = 0, dn(T) = -5*(T^4 - 1)
let burning = 200*fuel*exp(-6/T)
d(fuel,t) = 0.1/n*laplace(fuel) + advect(1 - r^2, fuel, z) - burning
d(T,t) = 0.1/n*laplace(T) + advect(1 - r^2, T, z) + 0.5*burning
measure result = mean(T)
set method = rk4
set dt = 1/n
set steps = 96
