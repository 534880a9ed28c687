/* What the back ends on the host share. Given a function that applies one formula to one box, a worker thread does
 * the rest of a call: it chooses between the plain and the patched formula, fills periodic ghosts, gathers samples,
 * and finds values that are not finite. */
#ifndef TW_BACKEND_WORKER_H
#define TW_BACKEND_WORKER_H

#include "backend/backend.h"

/* A reduction or a sample stores nothing in the grid. Its values go to the worker's scratch block, at [row mod
 * TW_BLOCK_ROWS][index mod TW_BLOCK_WIDTH]. */
enum { TW_BLOCK_ROWS = 8, TW_BLOCK_WIDTH = 512 };

static inline int64_t tw_block_place(int rank, const int64_t index[TW_AXES]) {
    int64_t row = rank > 1 ? index[rank - 2] & (TW_BLOCK_ROWS - 1) : 0;
    return row * TW_BLOCK_WIDTH + (index[rank - 1] & (TW_BLOCK_WIDTH - 1));
}

/* A sample of a plain field needs no formula. */
static inline bool tw_samples_directly(const tw_task *task) {
    const tw_node *root = task->roots[TW_INTERIOR].items[0];
    return root->op == TW_LOAD && !(root->traits & TW_NEIGHBOUR);
}

/* The state of one thread. */
typedef struct tw_worker {
    /* Applies a variant of the task's formula to a box. Gives false if a watched store may not have been finite. */
    bool (*apply)(const struct tw_worker *worker, const tw_call *call, int variant, const tw_box *box);
    void *context;
    const tw_grid *grid;
    char **arrays; /* if set, the grid's arrays are not where the calls say, and this is room to list them */
    void *block;
    tw_fault fault;
    char apart[64]; /* padding against false sharing with the next worker */
} tw_worker;

/* Null if there is no memory. */
tw_worker *tw_workers_create(tw_worker prototype, int count);
void tw_workers_destroy(tw_worker *workers, int count);

/* Gives the earliest of their faults, and forgets them. */
tw_fault tw_workers_fault(tw_worker *workers, int count);

/* Does an update, wrap or sample on the part of it that lies in `box`. */
void tw_perform(tw_worker *worker, const tw_call *call, const tw_box *box);

/* Applies the patched formula in the patches, and the plain one in the rest of the box. */
bool tw_apply_patched(const tw_worker *worker, const tw_call *call, const tw_box *box);

/* Reduces the call's box on up to `count` threads. The result has the same bits for any count. */
void tw_reduce_blocks(tw_worker *workers, int count, const tw_call *call, tw_total *total);

#endif
