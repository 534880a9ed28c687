/* Orders a matrix's rows or columns along a Hilbert curve through their points, on the points' two widest axes.
 * Tiles then join compact groups of points, and have lower rank. */
#include "matrix/tlr/order.h"

#include <math.h>
#include <stdlib.h>

#include "array/ndarray.h"

/* Gives `points` the shape [count, axes]. */
static bool one_point_a_row(tw_ndarray *points, int64_t count) {
    if (points->rank == 1) {
        points->rank = 2;
        points->shape[1] = 1;
    }
    if (points->rank != 2) return false;
    if (points->shape[0] != count || points->shape[1] > 3)
        *points = (tw_ndarray){points->data,
                               points->dtype,
                               2,
                               .shape = {points->shape[1], points->shape[0]},
                               .stride = {points->stride[1], points->stride[0]},
                               .name = points->name};
    return points->shape[0] == count && points->shape[1] <= 3;
}

static int narrowest_axis(const double *xyz, int64_t count) {
    double extents[3];
    for (int axis = 0; axis < 3; axis++) {
        double least = INFINITY, most = -INFINITY;
        for (int64_t i = 0; i < count; i++) {
            least = fmin(least, xyz[3 * i + axis]);
            most = fmax(most, xyz[3 * i + axis]);
        }
        extents[axis] = most - least;
    }
    return extents[2] <= fmin(extents[0], extents[1]) ? 2 : extents[1] <= extents[0];
}

static tw_status sort(tw_side *side, const double *points, int64_t axes, tw_error *error) {
    double *xyz = calloc((size_t)side->size, 3 * sizeof *xyz);
    int64_t *order = calloc((size_t)side->size, sizeof *order);
    tw_status status = xyz && order ? TW_OK : tw_fail_memory(error);
    if (status == TW_OK) {
        for (int64_t i = 0; i < side->size * axes; i++) xyz[i / axes * 3 + i % axes] = points[i];
        int unused = narrowest_axis(xyz, side->size);
        status = tw_hilbert_order(side->size, xyz + (unused == 0), xyz + (unused == 2 ? 1 : 2), 3, order, error);
    }
    for (int64_t i = 0; status == TW_OK && i < side->size; i++) side->order[i] = (int32_t)order[i];
    free(xyz);
    free(order);
    return status;
}

tw_status tw_side_sort(tw_side *side, const tw_ndarray *points, const char *what, tw_error *error) {
    if (!points) return TW_OK;
    TW_TRY(tw_ndarray_check(points, error));
    tw_ndarray table = *points, copy;
    table.name = tw_ndarray_name(points, "the points");
    if (!one_point_a_row(&table, side->size))
        return tw_fail(error, TW_INPUT,
                       "%s: its shape is %s, and the matrix's %ld %s need a point each, as in [%ld, 2]", table.name,
                       tw_ndarray_shape_text(points).text, (long)side->size, what, (long)side->size);
    TW_TRY(tw_ndarray_convert(&table, TW_FLOAT64, &copy, error));
    tw_status status = sort(side, copy.data, copy.shape[1], error);
    tw_ndarray_release(&copy);
    return status;
}
