/* Where the grid's points are. No other file of the scheme reads an axis's start or spacing.
 * A *fractional index* counts spacings from the start of the axis, so the first cell's centre has 0.5. */
#ifndef TW_SCHEME_SPACE_GEOMETRY_H
#define TW_SCHEME_SPACE_GEOMETRY_H

#include "lang/model.h"

double tw_spacing(const tw_pde *pde, int axis);
double tw_axis_length(const tw_pde *pde, int axis);

/* The coordinate at a fractional index, as a number or as a formula. */
double tw_coordinate_at(const tw_pde *pde, int axis, double index);
const tw_node *tw_coordinate(const tw_pde *pde, int axis, const tw_node *index);

/* The inverse: a coordinate's position, in half spacings from the start. Within rounding of a point, of a midpoint or
 * of a wall, it is exactly there. */
const tw_node *tw_locate_coordinate(const tw_pde *pde, int axis, const tw_node *coordinate);

/* Whether the points of this parity include the two on the walls, whose control volumes are half as wide. */
bool tw_has_half_ends(const tw_pde *pde, int axis, bool odd);

/* The width, along one axis, of the control volume of the point with this index. */
const tw_node *tw_point_volume(const tw_pde *pde, int axis, bool odd, const tw_node *index);

/* The control volume of a point away from the walls. */
double tw_cell_volume(const tw_pde *pde);

#endif
