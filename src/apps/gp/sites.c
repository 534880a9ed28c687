/* Checks a Gaussian process's sites, places them in space, and orders them so that each tile of the covariance joins
 * two compact groups: along a Hilbert curve in two dimensions, and by recursive bisection in three. */
#include "apps/gp/sites.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

#define LARGEST 1e100 /* so that squares, and their sums, are finite */

typedef struct numbered_point {
    tw_gp_point point;
    int64_t index;
} numbered_point;

tw_status tw_sites_check(const tw_gp_sites *sites, tw_gp_distance distance, bool with_values, const char *noun,
                         tw_error *error) {
    bool on_sphere = distance != TW_GP_EUCLIDEAN;
    if ((unsigned)distance > TW_GP_CHORD)
        return tw_fail(error, TW_INPUT, "the distance must be Euclidean, great-circle or chord");
    if (sites->count < 1 || !sites->coordinates || (with_values && !sites->values))
        return tw_fail(error, TW_INPUT, "there must be at least one %s, with coordinates%s", noun,
                       with_values ? " and a value" : "");
    if (sites->dimensions != 2 && (sites->dimensions != 3 || on_sphere))
        return tw_fail(error, TW_INPUT, "each %s has %d coordinates, and this distance needs %s", noun,
                       sites->dimensions, on_sphere ? "latitude and longitude" : "2 or 3");
    for (int64_t i = 0; i < sites->count; i++) {
        const double *at = sites->coordinates + i * sites->dimensions;
        for (int axis = 0; axis < sites->dimensions; axis++)
            if (!(fabs(at[axis]) < LARGEST))
                return tw_fail(error, TW_INPUT, "%s %ld has the coordinate %g: it must be finite, and under %g", noun,
                               (long)i + 1, at[axis], LARGEST);
        if (with_values && !(fabs(sites->values[i]) < LARGEST))
            return tw_fail(error, TW_INPUT, "%s %ld has the value %g: it must be finite, and under %g", noun,
                           (long)i + 1, sites->values[i], LARGEST);
        if (on_sphere && fabs(at[0]) > 90)
            return tw_fail(error, TW_INPUT,
                           "%s %ld has the latitude %g, which is beyond the pole: latitude comes first "
                           "and then longitude, both in degrees",
                           noun, (long)i + 1, at[0]);
    }
    return TW_OK;
}

/* All the ways to write one place give the same point. */
tw_gp_point tw_sites_point(const tw_gp_sites *sites, tw_gp_distance distance, int64_t index) {
    const double *at = sites->coordinates + index * sites->dimensions;
    if (distance == TW_GP_EUCLIDEAN) return (tw_gp_point){{at[0], at[1], sites->dimensions == 3 ? at[2] : 0}};
    double east = remainder(at[1], 360), latitude = at[0] * (M_PI / 180);
    double longitude = (east == -180 ? 180 : east) * (M_PI / 180);
    double across = fabs(at[0]) == 90 ? 0 : TW_EARTH_RADIUS * cos(latitude);
    return (tw_gp_point){{across * cos(longitude), across * sin(longitude), TW_EARTH_RADIUS * sin(latitude)}};
}

double tw_gp_sample_mean(const tw_gp_sites *sites) {
    double sum = 0;
    for (int64_t i = 0; i < sites->count; i++) sum += sites->values[i];
    return sum / (double)sites->count;
}

typedef struct box {
    double low[3], high[3];
} box;

static const box empty_box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

static void enclose(box *b, tw_gp_point p) {
    for (int axis = 0; axis < 3; axis++) {
        b->low[axis] = fmin(b->low[axis], p.axis[axis]);
        b->high[axis] = fmax(b->high[axis], p.axis[axis]);
    }
}

double tw_sites_extent(const tw_gp_sites *sites, tw_gp_distance distance) {
    box b = empty_box;
    for (int64_t i = 0; i < sites->count; i++) enclose(&b, tw_sites_point(sites, distance, i));
    return hypot(b.high[0] - b.low[0], hypot(b.high[1] - b.low[1], b.high[2] - b.low[2]));
}

static numbered_point *number_points(const tw_gp_sites *sites, tw_gp_distance distance) {
    numbered_point *points = calloc((size_t)sites->count, sizeof *points);
    for (int64_t i = 0; points && i < sites->count; i++)
        points[i] = (numbered_point){tw_sites_point(sites, distance, i), i};
    return points;
}

static int compare_places(const numbered_point *a, const numbered_point *b, int first_axis) {
    for (int turn = 0; turn < 3; turn++) {
        double x = a->point.axis[(first_axis + turn) % 3], y = b->point.axis[(first_axis + turn) % 3];
        if (x != y) return x < y ? -1 : 1;
    }
    return 0;
}

static int compare(const void *first, const void *second, void *axis) {
    const numbered_point *a = first, *b = second;
    int by_place = compare_places(a, b, *(int *)axis);
    return by_place ? by_place : (a->index > b->index) - (a->index < b->index);
}

tw_status tw_sites_check_distinct(const tw_gp_sites *sites, tw_gp_distance distance, tw_error *error) {
    numbered_point *points = number_points(sites, distance);
    if (!points) return tw_fail_memory(error);
    qsort_r(points, (size_t)sites->count, sizeof *points, compare, &(int){0});
    tw_status status = TW_OK;
    for (int64_t i = 1; i < sites->count && status == TW_OK; i++)
        if (compare_places(&points[i - 1], &points[i], 0) == 0)
            status = tw_fail(error, TW_DIVERGED,
                             "the covariance is not positive definite: sites %ld and %ld are at the "
                             "same place, which needs a nugget above 0",
                             (long)points[i - 1].index + 1, (long)points[i].index + 1);
    free(points);
    return status;
}

/* Halves the points across their widest axis, between two tiles, until each part is one tile. */
static void bisect(numbered_point *points, int64_t count, int64_t tile) {
    if (count <= tile) return;
    box b = empty_box;
    for (int64_t i = 0; i < count; i++) enclose(&b, points[i].point);
    int widest = 0;
    for (int axis = 1; axis < 3; axis++)
        if (b.high[axis] - b.low[axis] > b.high[widest] - b.low[widest]) widest = axis;
    qsort_r(points, (size_t)count, sizeof *points, compare, &widest);
    int64_t half = (count + tile - 1) / tile / 2 * tile;
    bisect(points, half, tile);
    bisect(points + half, count - half, tile);
}

tw_status tw_sites_order(const tw_gp_sites *sites, tw_gp_distance distance, int64_t tile, int64_t *order,
                         tw_error *error) {
    if (sites->dimensions == 2)
        return tw_hilbert_order(sites->count, sites->coordinates, sites->coordinates + 1, 2, order, error);
    numbered_point *points = number_points(sites, distance);
    if (!points) return tw_fail_memory(error);
    bisect(points, sites->count, tile);
    for (int64_t i = 0; i < sites->count; i++) order[i] = points[i].index;
    free(points);
    return TW_OK;
}
