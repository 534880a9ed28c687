/* Any back end, on one rank's block of a grid. All but the planning is collective, and goes straight to the back end if
 * the grid is whole. The bits are those of one rank. */
#ifndef TW_BACKEND_DISTRIBUTED_DISTRIBUTED_H
#define TW_BACKEND_DISTRIBUTED_DISTRIBUTED_H

#include "backend/backend.h"

/* ---- depth.c ---- */

/* Sets the steps between exchanges, and deepens the halos for them. */
tw_status tw_shared_plan(tw_grid *grid, const tw_engine_options *options, tw_error *error);

/* The same on every rank, so that all flush together. */
int64_t tw_shared_appetite(const tw_grid *grid);

/* What a pass of grid->steps_a_pass steps costs a rank with the most neighbours. */
typedef struct tw_traffic {
    double bytes, messages; /* that it sends */
    double repeated;        /* points that it computes in the halo, for each of its own */
} tw_traffic;
tw_status tw_halo_traffic(const tw_grid *grid, const tw_routine *step, tw_traffic *traffic, tw_error *error);

/* ---- passes.c ---- */

/* Every rank gets all that was sampled, and the earliest fault. */
tw_status tw_shared_run(const tw_grid *grid, const tw_backend *backend, void *engine, const tw_call *calls, int count,
                        tw_fault *fault, tw_error *error);

/* For a call that the caller does itself: clips it to the block, and fetches the halos that it reads. It opens an
 * exchange, unless `status` is a failure on some rank. */
tw_status tw_shared_bind(const tw_grid *grid, tw_call *call, tw_status status, tw_error *error);

/* The backward search of a pass, over `count` calls. It sets their boxes, and how deep each storage's halo must be at
 * the start. False if that is deeper than the grid has. */
bool tw_find_needs(const tw_grid *grid, tw_call *calls, int count, int64_t (*needs)[TW_AXES]);

/* ---- reductions.c ---- */

/* `interpreter` is the reference's engine, which stands in for a device where a sum's chunk crosses a cut. */
tw_status tw_shared_reduce(const tw_grid *grid, const tw_backend *backend, void *engine, void *interpreter,
                           tw_call *call, double *result, tw_error *error);

/* From each rank's minimum or maximum, that of all. Only within an exchange. */
double tw_shared_extreme(const tw_grid *grid, const tw_task *task, double own);

#endif
