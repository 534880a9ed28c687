/* Choosing the tiles. */
#ifndef TW_BACKEND_CPU_PLAN_H
#define TW_BACKEND_CPU_PLAN_H

#include "backend/cpu/cost.h"

enum { TW_MOST_QUEUED_STEPS = 256 };

typedef struct tw_cpu_plan {
    tw_demand demand;
    tw_tiling tiling, largest; /* the second bounds the tuning */
    tw_tiling rival;       /* slabs in place of strips, or the reverse. It has no steps if there is no such choice */
    bool has_costly_halos; /* so it takes plain sweeps */
    bool fits_in_cache;    /* so a queue of few steps takes plain sweeps, whatever the tiling */
    bool forced;           /* by TILEWAVE_TILE */
} tw_cpu_plan;

/* Fails only if TILEWAVE_TILE is malformed. */
tw_status tw_choose_plan(const tw_grid *grid, const tw_engine_options *options, tw_cpu_plan *plan, tw_error *error);

#endif
