/* Tells a watcher how far some work has come, when several threads do it. */
#ifndef TW_APPS_PACE_H
#define TW_APPS_PACE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/host.h"

/* Give the first three members, and leave the rest zero. */
typedef struct tw_pace {
    tw_watcher watcher;
    const char *activity;
    double total;
    _Atomic int64_t done;
    atomic_bool is_reporting, is_stopped;
    double next_report;
} tw_pace;

/* Counts `work` more of the total as done. False once the watcher has asked to stop. */
static inline bool tw_pace_advance(tw_pace *pace, int64_t work) {
    pace->done += work;
    if (pace->watcher.report && !atomic_exchange(&pace->is_reporting, true)) {
        double now = tw_seconds(), fraction = pace->total > 0 ? (double)pace->done / pace->total : 0;
        if (!pace->is_stopped && now >= pace->next_report) {
            pace->next_report = now + 0.05;
            if (pace->watcher.report(pace->watcher.context, pace->activity, fraction)) pace->is_stopped = true;
        }
        pace->is_reporting = false;
    }
    return !pace->is_stopped;
}

static inline tw_status tw_pace_status(const tw_pace *pace, tw_error *error) {
    return pace->is_stopped ? tw_fail(error, TW_INTERRUPTED, "interrupted") : TW_OK;
}

#endif
