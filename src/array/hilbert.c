/* The Hilbert curve visits each quadrant of a square in turn, and within it a turned copy of itself. So each bit of x
 * and y, from the top, gives two bits of the distance along the curve. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "tilewave_array.h"

enum { LAST_CELL = 65535 };

typedef struct keyed_point {
    uint64_t key;
    int64_t index;
} keyed_point;

static uint64_t distance_along_curve(uint32_t x, uint32_t y) {
    uint64_t distance = 0;
    for (uint32_t side = (LAST_CELL + 1) / 2; side; side /= 2) {
        uint32_t right = (x & side) != 0, up = (y & side) != 0;
        distance += (uint64_t)side * side * (3 * right ^ up);
        if (up) continue;
        uint32_t turned_x = right ? LAST_CELL - y : y;
        y = right ? LAST_CELL - x : x;
        x = turned_x;
    }
    return distance;
}

static int compare(const void *first, const void *second) {
    const keyed_point *a = first, *b = second;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Halved, so that no difference overflows. */
static uint32_t cell(double value, double least, double half_side) {
    return half_side > 0 ? (uint32_t)lround((value / 2 - least / 2) / half_side * LAST_CELL) : 0;
}

tw_status tw_hilbert_order(int64_t count, const double *x, const double *y, int64_t stride, int64_t *order,
                           tw_error *error) {
    if (count < 1) return count ? tw_fail(error, TW_INPUT, "the number of points is negative") : TW_OK;
    double left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(x[i * stride]) || !isfinite(y[i * stride]))
            return tw_fail(error, TW_INPUT, "a coordinate of point %ld is not finite", (long)i);
        left = fmin(left, x[i * stride]);
        right = fmax(right, x[i * stride]);
        bottom = fmin(bottom, y[i * stride]);
        top = fmax(top, y[i * stride]);
    }
    keyed_point *points = calloc((size_t)count, sizeof *points);
    if (!points) return tw_fail_memory(error);
    double half_side = fmax(right / 2 - left / 2, top / 2 - bottom / 2);
    for (int64_t i = 0; i < count; i++)
        points[i] = (keyed_point){
            distance_along_curve(cell(x[i * stride], left, half_side), cell(y[i * stride], bottom, half_side)), i};
    qsort(points, (size_t)count, sizeof *points, compare);
    for (int64_t i = 0; i < count; i++) order[i] = points[i].index;
    free(points);
    return TW_OK;
}
