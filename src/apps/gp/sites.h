/* Checking sites, placing them in space, and putting neighbours next to each other. */
#ifndef TW_APPS_GP_SITES_H
#define TW_APPS_GP_SITES_H

#include "apps/gp/matern.h"

/* `noun` is what messages call one of them. Values are checked only `with_values`. */
tw_status tw_sites_check(const tw_gp_sites *sites, tw_gp_distance distance, bool with_values, const char *noun,
                         tw_error *error);

tw_gp_point tw_sites_point(const tw_gp_sites *sites, tw_gp_distance distance, int64_t index);

/* The diagonal of the box around them. */
double tw_sites_extent(const tw_gp_sites *sites, tw_gp_distance distance);

/* Refuses two sites at one place, which make the covariance singular if there is no nugget. */
tw_status tw_sites_check_distinct(const tw_gp_sites *sites, tw_gp_distance distance, tw_error *error);

/* Site order[0] comes first. Each run of `tile` sites is a compact patch. */
tw_status tw_sites_order(const tw_gp_sites *sites, tw_gp_distance distance, int64_t tile, int64_t *order,
                         tw_error *error);

#endif
