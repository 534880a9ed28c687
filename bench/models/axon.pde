# A sheet of Hodgkin-Huxley membrane: four variables, and six exponentials a point.
param n = 2048
axis x from 0 by 1 cells n
axis y from 0 by 1 cells n
field V = -65 + 60*exp(-(x + y)/40)
field m = 0.053
field h = 0.596
field k = 0.318
at walls: dn(V) = 0
let ramp(s) = where(abs(s) < 1e-3, 1, s/(1 - exp(-s)))
let gate(w, opening, closing) = opening*(1 - w) - closing*w
d(V,t) = 4*laplace(V) - 120*m^3*h*(V - 50) - 36*k^4*(V + 77) - 0.3*(V + 54.4)
d(m,t) = gate(m, ramp((V + 40)/10), 4*exp(-(V + 65)/18))
d(h,t) = gate(h, 0.07*exp(-(V + 65)/20), 1/(1 + exp(-(V + 35)/10)))
d(k,t) = gate(k, 0.1*ramp((V + 55)/10), 0.125*exp(-(V + 65)/80))
measure result = mean(V)
set method = euler
set dt = 0.01
set steps = 192
set precision = f32
