# A solve that feeds the rates is repeated at every stage.
# One Fourier mode is an exact solution, and keeps its amplitude.
axis x from 0 to 2*pi cells 32 periodic
axis y from 0 to 2*pi cells 32 periodic
field w = 0.1*sin(x)
field psi
solve psi: laplace(psi) = w
d(w,t) = -d(psi,x) + d(psi,y)*d(w,x) - d(psi,x)*d(w,y)
set until = 4*pi
measure gain = max(abs(w))/0.1
expect abs(gain - 1) < 0.02
