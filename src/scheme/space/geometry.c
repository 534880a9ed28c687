/* The geometry of a Cartesian grid with a constant spacing along each axis. */
#include "scheme/space/geometry.h"

#include <math.h>

double tw_spacing(const tw_pde *pde, int axis) {
    return pde->axes[axis].spacing;
}

double tw_axis_length(const tw_pde *pde, int axis) {
    return pde->axes[axis].spacing * (double)pde->axes[axis].intervals;
}

double tw_coordinate_at(const tw_pde *pde, int axis, double index) {
    return pde->axes[axis].start + pde->axes[axis].spacing * index;
}

const tw_node *tw_coordinate(const tw_pde *pde, int axis, const tw_node *index) {
    return tw_plus(pde->graph, tw_scale(pde->graph, pde->axes[axis].spacing, index), pde->axes[axis].start);
}

const tw_node *tw_locate_coordinate(const tw_pde *pde, int axis, const tw_node *coordinate) {
    tw_graph *graph = pde->graph;
    const tw_axis *along = &pde->axes[axis];
    const tw_node *distance = tw_plus(graph, coordinate, -along->start);
    const tw_node *position = tw_divide(graph, distance, tw_constant(graph, along->spacing / 2));
    const tw_node *nearest = tw_unary(graph, TW_ROUND, position);
    const tw_node *gap = tw_unary(graph, TW_ABS, tw_subtract(graph, position, nearest));
    double slack = 2e-9 + 1e-15 * (fabs(along->start) / along->spacing + (double)along->intervals);
    return tw_where(graph, tw_compare(graph, TW_LESS, gap, slack), nearest, position);
}

bool tw_has_half_ends(const tw_pde *pde, int axis, bool odd) {
    return !odd && !pde->axes[axis].periodic;
}

const tw_node *tw_point_volume(const tw_pde *pde, int axis, bool odd, const tw_node *index) {
    tw_graph *graph = pde->graph;
    const tw_axis *along = &pde->axes[axis];
    if (!tw_has_half_ends(pde, axis, odd)) return tw_constant(graph, along->spacing);
    const tw_node *on_wall = tw_binary(graph, TW_OR, tw_compare(graph, TW_EQUAL, index, 0),
                                       tw_compare(graph, TW_EQUAL, index, (double)along->intervals));
    return tw_where(graph, on_wall, tw_constant(graph, along->spacing / 2), tw_constant(graph, along->spacing));
}

double tw_cell_volume(const tw_pde *pde) {
    double volume = 1;
    for (int axis = 0; axis < pde->rank; axis++) volume *= pde->axes[axis].spacing;
    return volume;
}
