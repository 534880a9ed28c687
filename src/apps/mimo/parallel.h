/* Shares the vectors of a batch among threads, each with a receiver of its own. */
#ifndef TW_APPS_MIMO_PARALLEL_H
#define TW_APPS_MIMO_PARALLEL_H

#include "apps/mimo/receiver.h"

typedef struct tw_mimo_work {
    tw_mimo_shape shape;
    tw_mimo_constellation constellation;
    int levels, threads;
    tw_watcher watcher;
    const char *activity;
    /* Does vectors lo <= i < hi. A thread keeps its receiver from one call to the next. */
    tw_status (*perform)(void *context, tw_receiver *r, int64_t lo, int64_t hi, tw_error *error);
    void *context;
    int passes; /* how many times it decides each vector, which sizes the shares */
} tw_mimo_work;

/* Of several failures, it reports the earliest vector's. */
tw_status tw_mimo_run_parallel(const tw_mimo_work *work, tw_error *error);

#endif
