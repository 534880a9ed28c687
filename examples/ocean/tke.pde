# One step of the turbulent kinetic energy e (m^2/s^2), from the Veros ocean model:
#
#     de/dt = d/dz(kappaM de/dz) - c_eps e^(3/2)/mxl + forc + div(Kh grad e) - div(velocity e)
#
# Vertical mixing and dissipation are implicit: a tridiagonal solve in each column of water. Negative energy at the
# surface is then clipped, and recorded in tke_surf_corr. Lateral diffusion is explicit. Advection uses the superbee
# limiter, and Adams-Bashforth on its tendency. The new energy is tke_taup1, and the new tendency dtke_tau.
#
#     tilewave run examples/ocean/tke.pde
#
# The basin is closed, so the model can check that transport conserves energy and that the budget closes.
# See docs/ocean.md.
param nx = 24
param ny = 20
param nz = 12
param c_eps = 0.7
param Kh = 2000
axis x from 0 by 1 cells nx  # eastwards; two cells at each end of x and y are halo
axis y from 0 by 1 cells ny  # northwards
axis z from 0 by 1 cells nz  # upwards
set dt = 1

# Inputs: an uneven grid, in metres. dxt is a cell's width, and dxu the distance to the next centre.
let latitude = 0.35 + 0.45*y/ny
field dxt over x = 250 + 40*sin(x)
field dxu over x = (dxt + dxt[x+1])/2
field dyt over y = 250 + 30*cos(y)
field dyu over y = (dyt + dyt[y+1])/2
field dzt over z = 12 - 10*z/nz
field dzw over z = (dzt + dzt[z+1])/2
field cost over y = cos(latitude)
field cosu over y = cos(latitude[y+1/2])

# A basin with an island. kbot is 0 on land, and elsewhere the deepest wet level, counting from 1. A mask is 1 in water.
let interior = (2 < x < nx - 2)*(2 < y < ny - 2)
let seabed = 1 + floor(1.3*nz*exp(-40*((x/nx - 0.5)^2 + (y/ny - 0.6)^2)))
field kbot over x, y = interior*(seabed <= nz)*seabed
field maskW = 0 < kbot < z + 1
field maskU = maskW*maskW[x+1]
field maskV = maskW*maskW[y+1]

field u = 2*maskU*sin(pi*x/nx)*cos(pi*y/ny)
field v = -2*maskV*cos(pi*x/nx)*sin(pi*y/ny)
field w = 0.2*maskW*sin(9*x/nx)*sin(pi*z/nz)
field kappaM = 0.01 + 4*(z/nz)^2*uniform()
field mxl = 0.5 + 9*uniform()
field forc = 1e-4*normal()
field tke_tau = maskW*(2e-3*(z/nz)^2*uniform() - 1e-5)
field dtke_taum1 = 1e-5*maskW*normal()
field forc_tke_surface over x, y = 3e-3*sin(11*x/nx)*cos(7*y/ny)
field tke_taup1 = 0  # these two keep their values where the step does not write them
field dtke_tau = 0
field tke_surf_corr  # 0 below the surface
at walls: dn(tke_tau) = 0, dn(u) = 0, dn(v) = 0
at z: dn(tke_taup1) = 0, dn(kappaM) = 0, dn(w) = 0

let e = tke_tau
let E = tke_taup1
let surface = z > nz - 1
let h = where(surface, dzw/2, dzw)

# Comparing two small tables spares the solve a whole array for each mask.
field level over z = index(z)
field deepest over x, y = where(interior and kbot > 0, kbot - 1, nz)
let wet = level >= deepest

let exchange = (kappaM + kappaM[z+1])*(dt*(1 - surface)/(2*dzt[z+1]))
let above = wet*exchange*(1/h)
let below = (level > deepest)*exchange[z-1]*(1/h)
let decay = wet*dt*c_eps*sqrt(max(0, e))/mxl
let supply = e + dt*forc + forc_tke_surface*(dt*surface/h)
solve tke_taup1: (1 + below + above + decay)*E - below*E[z-1] - above*E[z+1] = where(wet, supply, previous(tke_taup1))

let divergence(Fx, Fy) = (Fx - Fx[x-1])*(1/(cost*dxt)) + (Fy - Fy[y-1])*(1/(cost*dyt))
let diffusion = maskW*divergence(maskU*(e[x+1] - e)*(Kh/(cost*dxu)), maskV*(e[y+1] - e)*(Kh*cosu/dyu))

# Superbee is psi(r) = max(0, min(1, 2r), min(2, r)), where r is the upstream jump over the local one. Only psi*jump is
# needed, and that takes no division.
let steepened(upstream, jump) = max(0, min(jump, 2*upstream), min(2*jump, upstream))
let limited(upstream, jump) = where(jump < 0, -1, 1)*steepened(where(jump < 0, -upstream, upstream), abs(jump))
let flux(V, courant, total, behind, jump, ahead) =
    (V*total - abs(V)*(jump - (1 - abs(courant))*limited(where(V > 0, behind, ahead), jump)))/2
let jump_x = (e[x+1] - e)*(maskW*maskW[x+1])
let jump_y = (e[y+1] - e)*(maskW*maskW[y+1])
let jump_z = (e[z+1] - e)*(maskW*maskW[z+1])
let Ax = flux(u, u*(dt/(cost*dxt)), e + e[x+1], jump_x[x-1], jump_x, jump_x[x+1])
let Ay = flux(cosu*v, v*(cosu*dt/(cost*dyt)), e + e[y+1], jump_y[y-1], jump_y, jump_y[y+1])
let Az = (0 < z < nz - 1)*flux(w, w*(dt/dzw), e + e[z+1], jump_z[z-1], jump_z, jump_z[z+1])
let tendency = where(interior, -maskW*divergence(Ax, Ay) - (Az - Az[z-1])*(1/h), dtke_tau)

let clipped = interior*surface*max(0, -E)
let explicit(G) = dt*(interior*diffusion + 1.6*G - 0.6*dtke_taum1)
next tke_taup1, dtke_tau, tke_surf_corr = E + clipped + explicit(tendency), tendency, clipped*(h/dt)

# An ocean model would move these on. Were they fixed, most of the kernel would be computed once, before the first step.
next tke_tau = tke_tau
next dtke_taum1 = dtke_taum1
next u = u
next v = v
next w = w
next kappaM = kappaM
next mxl = mxl
next forc = forc

let total(f) = sum(f*h*dxt*dyt*cost)
let solved = E - explicit(dtke_tau) - tke_surf_corr*dt/h
expect abs(total(dtke_tau)) < 1e-12*total(abs(dtke_tau))
expect abs(total(diffusion)) < 1e-12*total(abs(diffusion))
expect abs(total(wet*((1 + decay)*solved - supply))) < 1e-12*total(wet*abs(supply))
expect min(surface*wet*(solved + tke_surf_corr*dt/h)) > -1e-15 and max(tke_surf_corr) > 0
