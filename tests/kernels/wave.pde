# A wide stencil in three dimensions, with walls, a profile, a source, a maximum and a draw beyond a wall.
axis x from 0 by 1 points 9
axis y from 0 by 1 points 11
axis z from 0 by 1 points 53
field c over z = 0.2 + z/500
field p = uniform()
scalar top
at walls: p = 0
d(p,t,t) = c^2*laplace(p) + top*delta(z=20) + uniform()[z-1]/99
next top = max(abs(p))
set order = 4
set dt = 1
