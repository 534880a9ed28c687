# A hot spot spreading in an insulated plate. recover_diffusion.py finds kappa from noisy measurements of it.
# The step is set, since an export keeps the step that it was made with: this one is stable up to kappa = 0.024.
param kappa = 0.002
axis x from 0 to 1 cells 32
axis y from 0 to 1 cells 32
field u = exp(-60*((x - 0.4)^2 + (y - 0.55)^2))
at walls: dn(u) = 0
d(u,t) = kappa*laplace(u)
set method = rk2
set dt = 0.01
set until = 1
