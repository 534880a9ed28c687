# A coherent state of the harmonic oscillator swings as a classical particle would. psi = a + i b.
axis x from -8 to 8 points 129
field a = exp(-(x - 2)^2/2)/pi^(1/4)
field b
at walls: a = 0, b = 0
let H(f) = -laplace(f)/2 + x^2/2*f
d(a,t) = H(b)
d(b,t) = -H(a)
set order = 8
set until = 2
expect abs(integral(a^2 + b^2) - 1) < 1e-7
expect abs(integral(x*(a^2 + b^2)) - 2*cos(t)) < 1e-6
