# Heat by alternating directions (ADI), with 200 times the longest step that forward Euler could take.
#   du/dt = laplace(u), with u = x on the left and right, and the top and bottom insulated
#   tilewave run examples/adi_heat.pde
# A chequered pattern fades as exp(-13 pi^2 t), on top of the steady slope u = x.
axis x from 0 to 1 cells 512
axis y from 0 to 1 cells 512
let exact = x + 2*sin(3*pi*x)*cos(2*pi*y)*exp(-13*pi^2*t)
field u = exact
at x: u = x
at y: dn(u) = 0
d(u,t) = laplace(u)
set method = adi
set dt = 200*dx^2/4
set steps = 60

measure error = max(abs(u - exact))
expect error < 1e-5
