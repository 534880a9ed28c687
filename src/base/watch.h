/* Tells a caller's watcher how far some work has come, when any number of threads do it. */
#ifndef TW_BASE_WATCH_H
#define TW_BASE_WATCH_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/host.h"

/* Give the first three members, and leave the rest zero. */
typedef struct tw_watch {
    tw_watcher watcher;
    const char *activity;
    double total;
    _Atomic int64_t done;
    atomic_bool is_reporting, is_stopped;
    double next_report;
} tw_watch;

/* Counts `work` more of the total as done. False once the watcher has asked to stop. */
static inline bool tw_watch_advance(tw_watch *watch, int64_t work) {
    watch->done += work;
    if (watch->watcher.report && !atomic_exchange(&watch->is_reporting, true)) {
        double now = tw_seconds(), fraction = watch->total > 0 ? (double)watch->done / watch->total : 0;
        if (!watch->is_stopped && now >= watch->next_report) {
            watch->next_report = now + 0.05;
            if (watch->watcher.report(watch->watcher.context, watch->activity, fraction)) watch->is_stopped = true;
        }
        watch->is_reporting = false;
    }
    return !watch->is_stopped;
}

static inline void tw_watch_begin(tw_watch *watch, tw_watcher watcher, const char *activity, int64_t total) {
    *watch = (tw_watch){.watcher = watcher, .activity = activity, .total = (double)total};
    tw_watch_advance(watch, 0);
}

static inline tw_status tw_watch_end(const tw_watch *watch, tw_error *error) {
    return watch->is_stopped ? tw_fail(error, TW_INTERRUPTED, "interrupted while %s", watch->activity) : TW_OK;
}

#endif
