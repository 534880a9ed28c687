# Isoneutral mixing, from the Veros ocean model: eddies stir the sea along surfaces of equal density, not across them.
#
# The slope of those surfaces is found on triads. A triad is a cell, one of its side faces, and its top or bottom face:
#
#     slope = -(density gradient across the side face)/(density gradient across the top or bottom face),
#
# with both gradients formed from the expansion coefficients of that cell. A taper turns mixing off where the slope is
# steep or the water is unstable. Every face is touched by four triads in each vertical plane. The outputs are their
# tapered slopes (Ai_ez on east faces, Ai_nz on north faces, Ai_bx and Ai_by on top faces; the two digits give the
# horizontal and the vertical side) and the diagonal of the mixing tensor, K_11, K_22 and K_33, in m^2/s.
#
#     tilewave run examples/ocean/isoneutral.pde
#
# In the south the density surfaces are planes, so the model can check its slopes exactly. See docs/ocean.md.
param nx = 24
param ny = 20
param nz = 12
param tilt_x = 4e-4
param tilt_y = -7e-4
axis x from 0 by 1 cells nx  # eastwards; two cells at each end of x and y are halo
axis y from 0 by 1 cells ny  # northwards
axis z from 0 by 1 cells nz  # upwards

# Inputs: an uneven grid, in metres. dxt is a cell's width, and dxu the distance to the next centre.
let east = 7e5/nx*(x + 0.2*sin(x))
let north = 6e5/ny*(y + 0.2*cos(y))
let height = -2000*(1 - z/nz)*(1.2 - z/nz)
let latitude = 0.35 + 0.45*y/ny
field dxt over x = east[x+1/2] - east[x-1/2]
field dxu over x = east[x+1] - east
field dyt over y = north[y+1/2] - north[y-1/2]
field dyu over y = north[y+1] - north
field dzt over z = height[z+1/2] - height[z-1/2]
field dzw over z = height[z+1] - height
field zt over z = height
field cost over y = cos(latitude)
field cosu over y = cos(latitude[y+1/2])

# An island, and noise that overturns the water here and there, both in the north. A mask is 1 in water.
let water = z/nz > 1.3 - 40*((x/nx - 0.5)^2 + (y/ny - 0.75)^2)
let layer = height - tilt_x*east - tilt_y*north
field maskT = water
field maskU = water*water[x+1]
field maskV = water*water[y+1]
field maskW = water*water[z+1]*(z < nz - 1)
field temp = 16 + 5e-3*layer + (y > ny/2)*4/nz*normal()
field salt = 35 - 1e-4*layer + (y > ny/2)*0.2/nz*normal()
field K_iso = 1000 + 500*sin(7*x/nx)*cos(5*y/ny)*z/nz
at walls: dn(temp) = 0, dn(salt) = 0, dn(K_iso) = 0

field K_11
field K_22
field K_33
field Ai_ez_00
field Ai_ez_01
field Ai_ez_10
field Ai_ez_11
field Ai_nz_00
field Ai_nz_01
field Ai_nz_10
field Ai_nz_11
field Ai_bx_00
field Ai_bx_01
field Ai_bx_10
field Ai_bx_11
field Ai_by_00
field Ai_by_01
field Ai_by_10
field Ai_by_11

# The gradients of density across a face, as the cell itself sees them. These are its east, north and top faces when
# side = 0, and its west, south and bottom faces when side = -1.
let rho_T = -1024*1e-5*(temp - 9.85) - 1024*1.67e-4*(1 + 1.1e-8*9.81*1024*abs(zt))
let change(dT, dS) = maskT*(rho_T*dT + 1024*0.78e-3*dS)
let across_x(f) = f[x+1] - f
let across_y(f) = f[y+1] - f
let across_z(f) = f[z+1] - f
let open_x = maskU*(1/(dxu*cost))
let open_y = maskV*(1/dyu)
let open_z = maskW*(1/dzw)
let rho_east = open_x*change(across_x(temp), across_x(salt))
let rho_west = open_x[x-1]*change(across_x(temp)[x-1], across_x(salt)[x-1])
let rho_north = open_y*change(across_y(temp), across_y(salt))
let rho_south = open_y[y-1]*change(across_y(temp)[y-1], across_y(salt)[y-1])
let rho_up = open_z*change(across_z(temp), across_z(salt))
let rho_down = open_z[z-1]*change(across_z(temp)[z-1], across_z(salt)[z-1])

# A cell has eight triads, and two divisions serve them all. In unstable water a slope is huge and its taper exactly 0.
let slope(sideways, upwards) = sideways*(1/(1e-20 - min(0, upwards)))
let taper(s) = 1/(1 + exp(2000*abs(s) - 2))  # (1 + tanh(1 - 1000 |s|))/2
let tapered(s) = taper(s)*s
let east_down = slope(rho_east, rho_down)
let east_up = slope(rho_east, rho_up)
let west_down = slope(rho_west, rho_down)
let west_up = slope(rho_west, rho_up)
let north_down = slope(rho_north, rho_down)
let north_up = slope(rho_north, rho_up)
let south_down = slope(rho_south, rho_down)
let south_up = slope(rho_south, rho_up)

# The wet faces of the interior. The lowest level has no triads that point down.
let inner_x = 2 < x < nx - 2
let inner_y = 2 < y < ny - 2
let east_face = maskU*((1 < x < nx - 2)*inner_y)
let north_face = maskV*((1 < y < ny - 2)*inner_x)
let top_face = maskW*(inner_x*inner_y)*(z < nz - 1)
let raised = z > 1

let K_column = K_iso + K_iso[z-1]
let floored(K, s) = max(50, K*taper(s))
let along(K, down0, up0, down1, up1) = raised*dzw[z-1]/(4*dzt)*(floored(K, down0) + floored(K, down1)) +
                                       dzw/(4*dzt)*(floored(K, up0) + floored(K, up1))
let squares(up, down) = tapered(up)*up + tapered(down[z+1])*down[z+1]
let face_y = cosu*dyu

# One statement is one pass over the grid.
next K_11, K_22, K_33,
     Ai_ez_00, Ai_ez_01, Ai_ez_10, Ai_ez_11, Ai_nz_00, Ai_nz_01, Ai_nz_10, Ai_nz_11,
     Ai_bx_00, Ai_bx_01, Ai_bx_10, Ai_bx_11, Ai_by_00, Ai_by_01, Ai_by_10, Ai_by_11 =
    east_face*along((K_column + K_column[x+1])/4, east_down, east_up, west_down[x+1], west_up[x+1]),
    north_face*along((K_column + K_column[y+1])/4, north_down, north_up, south_down[y+1], south_up[y+1]),
    top_face*K_iso*(dxu[x-1]/(4*dxt)*squares(west_up, west_down) + dxu/(4*dxt)*squares(east_up, east_down) +
                    face_y[y-1]/(4*dyt*cost)*squares(south_up, south_down) +
                    face_y/(4*dyt*cost)*squares(north_up, north_down)),
    east_face*raised*tapered(east_down), east_face*tapered(east_up),
    east_face*raised*tapered(west_down[x+1]), east_face*tapered(west_up[x+1]),
    north_face*raised*tapered(north_down), north_face*tapered(north_up),
    north_face*raised*tapered(south_down[y+1]), north_face*tapered(south_up[y+1]),
    top_face*tapered(west_up), top_face*tapered(west_down[z+1]),
    top_face*tapered(east_up), top_face*tapered(east_down[z+1]),
    top_face*tapered(south_up), top_face*tapered(south_down[z+1]),
    top_face*tapered(north_up), top_face*tapered(north_down[z+1])

# An ocean model would move these on. Were they fixed, the kernel would be computed once, before the first step.
next temp = temp
next salt = salt
next K_iso = K_iso

let planar = top_face*(y < ny/2 - 2)
let error(output, exact) = max(planar*abs(output/exact - 1))
expect sum(planar) > 0
expect error(Ai_ez_01, tapered(tilt_x/cost)) < 1e-9 and error(Ai_bx_10, tapered(tilt_x/cost)) < 1e-9
expect error(Ai_nz_11, tapered(tilt_y)) < 1e-9 and error(Ai_by_01, tapered(tilt_y)) < 1e-9
expect min(K_11) >= 0 and min(K_22) >= 0 and min(K_33) >= 0
expect max(abs(Ai_bx_00)) < 5.001e-4  # the taper's peak is 5e-4, at a slope of 1e-3
