/* Moving boxes of a shared system's arrays between the ranks that lie along one axis. */
#ifndef TW_SOLVE_TRANSFER_H
#define TW_SOLVE_TRANSFER_H

#include "solve/kernels.h"
#include "solve/system.h"

/* The ranks that share this one's lines along an axis, in order. Member k has rows starts[k] to starts[k + 1] - 1. */
typedef struct tw_team {
    tw_ranks *ranks;
    int axis, count, own;
    int *numbers;
    int64_t *starts;
} tw_team;

/* What passes between this rank and one of the team, which may be itself: a box of the array at each end of the
 * transfer.
 */
typedef struct tw_leg {
    int rank;
    tw_box ends[2];
} tw_leg;

typedef struct tw_transfer {
    tw_ranks *ranks;
    const tw_kernels *kernels;
    int threads, count;
    tw_leg *legs;
    char *packed[2];
    tw_request *requests;
    int64_t shape[TW_AXES], corner[TW_AXES]; /* of the array at the far end; its index 0, as the near one counts */
} tw_transfer;

/* These three say nothing to other ranks. If memory runs out they only set pool->failed. */
tw_team tw_team_along(const tw_system *system, int axis, tw_pool *pool);

/* To *pencils*: whole lines, of which each member gets an equal share. `shape` is that of this rank's rows. */
tw_transfer tw_transfer_to_pencils(const tw_team *team, const int64_t shape[TW_AXES], int threads, tw_pool *pool);

/* To this rank's rows with `reach` more at each end of the axis, from whichever members have those. */
tw_transfer tw_transfer_to_halo(const tw_team *team, const tw_system *system, int threads, tw_pool *pool);

/* A packed array from the pool, with the type of `like`, and a stride of 0 wherever `like` does not vary. */
tw_array tw_array_like(const tw_array *like, const int64_t shape[TW_AXES], tw_pool *pool);

/* One that varies along every axis. */
static inline tw_array tw_array_everywhere(tw_type type, const int64_t shape[TW_AXES], tw_pool *pool) {
    return tw_array_like(&(tw_array){.type = type, .stride = {1, 1, 1}}, shape, pool);
}

/* Collective, within an exchange. The arrays have one type, f32 or f64, and do not vary along the same axes. */
void tw_transfer_forth(const tw_transfer *transfer, const tw_array *near, const tw_array *far);
void tw_transfer_back(const tw_transfer *transfer, const tw_array *far, const tw_array *near, bool add);

#endif
