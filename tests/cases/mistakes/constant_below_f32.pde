# exit 2, line 7, mentions f32
# Auger recombination in SI units: every field is in the range of f32, but the constant is not.
param C = 2.8e-43
axis x from 0 to 1 cells 10
field n = 1e18
field p = 1e24
d(n,t) = -C*p*p*n
set precision = f32
set dt = 1e-7
set until = 1e-5
measure left = mean(n)/1e18
expect abs(left - exp(-2.8)) < 1e-3
