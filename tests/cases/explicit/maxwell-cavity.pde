# A TM mode of a square metal cavity, on Yee's grid, marched as in FDTD codes. Its frequency is known exactly.
axis x from 0 to 1 points 25
axis y from 0 to 2 points 33
set dt = 0.02
set steps = 150
let rate = sqrt((2/dx*sin(pi*dx/2))^2 + (2/dy*sin(pi*dy/4))^2)
let mode = sin(pi*x)*sin(pi*y/2)
field Ez = mode
field Hx staggered y = dt/2*d(Ez,y)
field Hy staggered x = -dt/2*d(Ez,x)
at walls: Ez = 0
next Hx, Hy = Hx - dt*d(Ez,y), Hy + dt*d(Ez,x)
next Ez = Ez + dt*(d(Hy,x) - d(Hx,y))
expect max(abs(Ez - mode*cos(2*asin(rate*dt/2)*step))) < 1e-12
