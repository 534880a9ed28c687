# Kobayashi's phase field for a crystal with six arms.
param n = 1536
axis x from 0 by 0.03 cells n periodic
axis y from 0 by 0.03 cells n periodic
field p = (1 - tanh(20*(sqrt((x - n*0.015)^2 + (y - n*0.015)^2) - 0.2)))/2
field T
let angle = atan2(d(p,y), d(p,x))
let width = 0.01*(1 + 0.04*cos(6*angle))
let twist = -0.0024*width*sin(6*angle)
let drive = 0.9/pi*atan(10*(1 - T))
d(p,t) = (div(width^2*grad(p)) + d(twist*d(p,x),y) - d(twist*d(p,y),x) + p*(1 - p)*(p - 0.5 + drive))/3e-4
d(T,t) = laplace(T) + 1.8*d(p,t)
measure result = mean(p)
set method = euler
set dt = 1e-4
set steps = 48
