# Beeler and Reuter's ventricular cell in a sheet, with its gates advanced by the method of Rush and Larsen.
param n = 1024
axis x from 0 by 0.025 cells n
axis y from 0 by 0.025 cells n
field V = -84.6 + 90*exp(-(x + y)^2)
field Ca = 1.8e-7
field m = 0.011
field h = 0.988
field j = 0.975
field g = 0.003
field f = 0.994
field w = 0.0001
at walls: dn(V) = 0
let ramp(s) = where(abs(s) < 1e-6, 1, s/(1 - exp(-s)))
let rate(a, b, c, e) = a*exp(b*(V + c))/(exp(e*(V + c)) + 1)
let gate(q, opening, closing) = q + (q - opening/(opening + closing))*expm1(-dt*(opening + closing))
let sodium = (4*m^3*h*j + 0.003)*(V - 50)
let slow = 0.09*g*f*(V + 82.3 + 13.0287*log(Ca))
let outward = 0.8*w*(exp(0.04*(V + 77)) - 1)/exp(0.04*(V + 35))
let rectifier = 1.4*(exp(0.04*(V + 85)) - 1)/(exp(0.08*(V + 53)) + exp(0.04*(V + 53))) + 1.75*ramp(0.04*(V + 23))
next m = gate(m, 10*ramp(0.1*(V + 47)), 40*exp(-0.056*(V + 72)))
next h = gate(h, 0.126*exp(-0.25*(V + 77)), rate(1.7, 0, 22.5, -0.082))
next j = gate(j, rate(0.055, -0.25, 78, -0.2), rate(0.3, 0, 32, -0.1))
next g = gate(g, rate(0.095, -0.01, -5, -0.072), rate(0.07, -0.017, 44, 0.05))
next f = gate(f, rate(0.012, -0.008, 28, 0.15), rate(0.0065, -0.02, 30, -0.2))
next w = gate(w, rate(0.0005, 0.083, 50, 0.057), rate(0.0013, -0.06, 20, -0.04))
next V, Ca = V + dt*(1e-3*laplace(V) - sodium - slow - outward - rectifier), Ca + dt*(0.07*(1e-7 - Ca) - 1e-7*slow)
measure result = mean(V)
set dt = 0.02
set steps = 48
