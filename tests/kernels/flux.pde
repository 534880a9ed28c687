# Staggered updates that share a kernel, and fluxes that are carried along the rows, one inside another.
axis x from 0 by 1 cells 7
axis y from 0 by 1 cells 211
field h = 1 + uniform()
field u staggered x = uniform()
field v staggered y = uniform()
at walls: u = 0, v = 0, dn(h) = 0
let s = h*h + h
let F = s*s[y+1] + h
next u = u - dt*d(h,x)
next v = v - dt*d(h,y)
next h = h - dt*(F - F[y-1] + F[y-2]/9 + d(u,x) + d(v,y))
set dt = 0.001
