/* A model of the time that a step takes in tiles of a given shape. */
#ifndef TW_BACKEND_CPU_COST_H
#define TW_BACKEND_CPU_COST_H

#include "backend/cpu/hierarchy.h"
#include "backend/cpu/schedule.h"

/* What one step asks for, at each point. */
typedef struct tw_demand {
    tw_domain domain;        /* one rank's */
    int64_t reach[TW_AXES];  /* how far its results depend on its start */
    double lag[TW_AXES];     /* how far a tile moves back: less than the reach, if stencils lean both ways in turn */
    int64_t radius[TW_AXES]; /* how far any one task reads */
    double lanes;            /* points in a cache line */
    double arrays;           /* whole arrays that it touches, in units of the working precision */
    double tapes;            /* those of them that are new in each step, and so always come from memory */
    double transfers;        /* reads and writes of them, over all tasks, counting each plane that a task reads */
    double writes;           /* those of them that are writes */
    double visits;           /* of a task to an array, over all tasks */
    double instructions, calls;
    bool has_wide_star;    /* on three axes: see loops.h */
    int64_t steps_at_once; /* the most that are queued together */
} tw_demand;

tw_status tw_find_demand(const tw_grid *grid, const tw_routine *step, tw_demand *demand, tw_error *error);

/* Nanoseconds of a thread's time for a line of points to take a step. */
double tw_tiling_cost(const tw_demand *demand, const tw_tiling *tiling, const tw_hierarchy *hierarchy);

/* What strips cost besides, if they are taken side by side: in each step, a strip's edge comes from another core. */
double tw_sharing_cost(const tw_demand *demand, const tw_tiling *tiling, const tw_hierarchy *hierarchy);

/* Whether plain sweeps would beat any tiling, on a grid that is too large for the second cache. */
bool tw_favours_sweeps(const tw_demand *demand, const tw_hierarchy *hierarchy, int threads);

/* How many time blocks should be queued together, so that every thread has strips to take. */
int64_t tw_blocks_to_queue(const tw_demand *demand, const tw_tiling *tiling);

#endif
