/* What the back ends on the host share: doing a call on a box, given a way to apply one formula to one box. */
#ifndef TW_BACKEND_WORKER_H
#define TW_BACKEND_WORKER_H

#include "backend/backend.h"

/* A task with no stores puts its root in a block, at [row mod ROWS][index mod WIDTH]. Blocks are aligned in the grid.
 */
enum { TW_BLOCK_ROWS = 8, TW_BLOCK_WIDTH = 512 };

static inline int64_t tw_block_place(int rank, const int64_t index[TW_AXES]) {
    int64_t row = rank > 1 ? index[rank - 2] & (TW_BLOCK_ROWS - 1) : 0;
    return row * TW_BLOCK_WIDTH + (index[rank - 1] & (TW_BLOCK_WIDTH - 1));
}

/* A sample of a plain field needs no formula. */
static inline bool tw_samples_directly(const tw_task *task) {
    const tw_node *root = task->roots[TW_PLAIN].items[0];
    return root->op == TW_LOAD && !(root->traits & TW_NEIGHBOUR);
}

/* One for each thread. */
typedef struct tw_worker {
    /* False if it may have stored a watched value that is not finite. */
    bool (*apply)(const struct tw_worker *worker, const tw_call *call, int variant, const tw_box *box);
    void *context;
    const tw_grid *grid;
    void *block;
    tw_fault fault;
    char apart[64]; /* from the next thread's */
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

/* The same bits for any number of workers. */
void tw_reduce_blocks(tw_worker *workers, int count, const tw_call *call, tw_total *total);

#endif
