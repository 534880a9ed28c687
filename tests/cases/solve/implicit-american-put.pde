# Black-Scholes, in time to expiry. Early exercise is a region that the solution itself decides. Without it the price at
# the money would be 5.574; binomial trees give 6.09.
param r = 0.05
param sigma = 0.2
axis S from 0 to 300 points 301
let payoff = max(100 - S, 0)
field V = payoff
at S: V = payoff
inside V < payoff: V = payoff
d(V,t) = sigma^2/2*S^2*d(V,S,S) + r*S*d(V,S) - r*V
set method = implicit
set dt = 0.002
set until = 1
expect min(V - payoff) == 0
expect abs(V(S=100) - 6.09) < 0.015
