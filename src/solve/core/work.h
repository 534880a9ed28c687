/* What every solver needs to run: memory that outlives a set-up, and loops shared between threads. */
#ifndef TW_SOLVE_CORE_WORK_H
#define TW_SOLVE_CORE_WORK_H

#include "base/array.h"

/* Hands out aligned blocks, and after a rewind hands out the same ones again, so that setting up for a changed matrix
 * allocates nothing. Starts as {0}. After a failure it returns NULL and sets `failed`, until it is rewound. */
typedef struct tw_pool {
    struct tw_pool_block *first, *last_taken;
    bool failed;
} tw_pool;

void *tw_pool_take(tw_pool *pool, int64_t count, size_t size); /* not initialised */
void *tw_pool_zeros(tw_pool *pool, int64_t count, size_t size);
void tw_pool_rewind(tw_pool *pool);
void tw_pool_free(tw_pool *pool);

typedef struct tw_totals {
    double sum[TW_AXES], largest;
} tw_totals;

static inline void tw_totals_add(tw_totals *totals, const tw_totals *part) {
    for (int i = 0; i < TW_AXES; i++) totals->sum[i] += part->sum[i];
    if (part->largest > totals->largest) totals->largest = part->largest;
}

/* A thread takes consecutive items, from `first` on. The loop's body adds to `totals`, and may count in `kept`. */
typedef struct tw_loop_thread {
    int thread;
    int64_t first, kept;
    tw_totals totals;
} tw_loop_thread;

typedef void tw_loop_body(const void *job, int64_t item, tw_loop_thread *worker);

/* Runs the body on items 0 to count - 1, with denormals flushed. The totals have the same bits on any threads. */
tw_totals tw_parallel_for(int threads, int64_t count, tw_loop_body *body, const void *job);

/* How many of `threads` are worth waking for so many points. */
static inline int tw_threads_for(int threads, int64_t points) {
    return points < 16384 || threads < 1 ? 1 : threads;
}

static inline int64_t tw_round_up(int64_t value, int64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

#endif
