# Maxwell's equations on Yee's grid, in a conducting box.
param n = 240
axis x from 0 by 1 points n
axis y from 0 by 1 points n
axis z from 0 by 1 points n
field ex staggered x
field ey staggered y
field ez staggered z = sin(0.05*x)*sin(0.03*y)
field hx staggered y, z
field hy staggered x, z
field hz staggered x, y
at y, z: ex = 0
at x, z: ey = 0
at x, y: ez = 0
next hx = hx - dt*(d(ez,y) - d(ey,z))
next hy = hy - dt*(d(ex,z) - d(ez,x))
next hz = hz - dt*(d(ey,x) - d(ex,y))
next ex = ex + dt*(d(hz,y) - d(hy,z))
next ey = ey + dt*(d(hx,z) - d(hz,x))
next ez = ez + dt*(d(hy,x) - d(hx,y))
set dt = 0.5
set steps = 200
set precision = f32
