# An ice sheet spreads by the shallow-ice equation, with every setting left at its default.
param n = 768
axis x from -1 to 1 cells n
axis y from -1 to 1 cells n
field H = 0.1 + exp(-8*(x^2 + y^2))
at walls: dn(H) = 0
d(H,t) = div(H^5*(d(H,x)^2 + d(H,y)^2)*grad(H)) + 0.1*(1 - 2*x^2)
measure result = mean(H^2)
set until = 20/n^2
