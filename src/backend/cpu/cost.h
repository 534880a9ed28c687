/* A model of the time that a step takes in tiles of a given shape. */
#ifndef TW_BACKEND_CPU_COST_H
#define TW_BACKEND_CPU_COST_H

#include "backend/cpu/schedule.h"

/* What one step asks for, at each point. */
typedef struct tw_demand {
    tw_domain domain;        /* one rank's */
    int64_t reach[TW_AXES];  /* how far its results depend on its start */
    double lag[TW_AXES];     /* how far a tile moves back: less than the reach, if stencils lean both ways in turn */
    int64_t radius[TW_AXES]; /* how far any one task reads */
    double lanes;            /* points in a cache line */
    double arrays;           /* whole arrays that it touches, in units of the working precision */
    double transfers;        /* reads and writes of them, over all tasks, counting each plane that a task reads */
    double instructions, calls;
} tw_demand;

tw_status tw_find_demand(const tw_grid *grid, const tw_routine *step, tw_demand *demand, tw_error *error);

/* What one core has to keep a strip in. */
typedef struct tw_caches {
    double inner_bytes; /* that a tile gains from fitting in; 0 if long rows gain more */
    double outer_bytes; /* that hold a strip through a time block */
    double row_ends;    /* the ragged ends and the start of a row cost as much as this many lines more */
} tw_caches;

tw_caches tw_find_caches(void);

/* Processor cycles for a line of points to take a step. */
double tw_tiling_cost(const tw_demand *demand, const tw_tiling *tiling, const tw_caches *caches);

#endif
