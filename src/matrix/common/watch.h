/* Tells a caller's watcher how work is going, from inside a parallel loop or outside one. */
#ifndef TW_MATRIX_COMMON_WATCH_H
#define TW_MATRIX_COMMON_WATCH_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/host.h"

typedef struct tw_watch {
    tw_watcher watcher;
    const char *activity;
    int64_t total;
    pthread_t caller;
    double reported_at;
    _Atomic int64_t done;
    atomic_bool stopped;
} tw_watch;

/* Counts work as done. False once the watcher has asked to stop. Only the thread that began the watch calls it. */
static inline bool tw_watch_advance(tw_watch *watch, int64_t work) {
    int64_t done = atomic_fetch_add(&watch->done, work) + work;
    if (watch->watcher.report && pthread_equal(pthread_self(), watch->caller) &&
        (!work || tw_seconds() > watch->reported_at + 0.1)) {
        watch->reported_at = tw_seconds();
        if (watch->watcher.report(watch->watcher.context, watch->activity, (double)done / (double)watch->total))
            watch->stopped = true;
    }
    return !watch->stopped;
}

static inline void tw_watch_begin(tw_watch *watch, tw_watcher watcher, const char *activity, int64_t total) {
    *watch = (tw_watch){.watcher = watcher, .activity = activity, .total = total, .caller = pthread_self()};
    tw_watch_advance(watch, 0);
}

static inline tw_status tw_watch_end(const tw_watch *watch, tw_error *error) {
    return watch->stopped ? tw_fail(error, TW_INTERRUPTED, "interrupted while %s", watch->activity) : TW_OK;
}

#endif
