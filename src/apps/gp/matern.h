/* The Matern correlation between points, tabulated so that filling a matrix costs less than factoring it. */
#ifndef TW_APPS_GP_MATERN_H
#define TW_APPS_GP_MATERN_H

#include "base/error.h"
#include "tilewave_gp.h"

#define TW_EARTH_RADIUS 6371.0

/* A site in space: on the sphere, or with z = 0 in a plane. */
typedef struct tw_gp_point {
    double axis[3];
} tw_gp_point;

typedef struct tw_matern tw_matern;

/* The caller frees *matern. */
tw_status tw_matern_create(const tw_gp_model *model, tw_matern **matern, tw_error *error);

/* correlations[i] is that of points[i] with `other`. */
void tw_matern_column(const tw_matern *matern, const tw_gp_point *points, int64_t count, tw_gp_point other,
                      double *correlations);

#endif
