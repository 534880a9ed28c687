/* A parallel loop over a batch's vectors. Threads take shares of them from an atomic counter until none is left, or
 * one fails. */
#include "apps/mimo/parallel.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/host.h"

/* A share is about this many entries of channels: long beside the cost of taking it, short beside the whole. */
enum { SHARE_ENTRIES = 8192 };

typedef struct parallel_loop {
    const tw_mimo_work *work;
    tw_alphabet *alphabet;
    tw_watch watch;
    int64_t share, failed_at;
    _Atomic int64_t next;
    tw_status status;
    tw_error *error;
} parallel_loop;

static void take_shares(parallel_loop *t) {
    const tw_mimo_work *work = t->work;
    tw_receiver r;
    tw_error error;
    int64_t lo = 0;
    tw_status status = tw_receiver_create(work->shape, t->alphabet, work->levels, &t->watch, &r, &error);
    while (status == TW_OK && !t->watch.is_stopped) {
        lo = atomic_fetch_add(&t->next, t->share);
        int64_t hi = tw_min(lo + t->share, work->shape.vectors);
        if (lo >= hi) break;
        status = work->perform(work->context, &r, lo, hi, &error);
        tw_watch_advance(&t->watch, hi - lo);
    }
    tw_receiver_release(&r);
    if (status == TW_OK) return;
    t->watch.is_stopped = true;
#pragma omp critical(tw_mimo_failure)
    if (lo < t->failed_at) {
        t->failed_at = lo;
        t->status = status;
        *t->error = error;
    }
}

tw_status tw_mimo_run_parallel(const tw_mimo_work *work, tw_error *error) {
    if (work->threads < 0 || work->threads > 4096)
        return tw_fail(error, TW_INPUT, "threads must be at most 4096, and not negative");
    int64_t vectors = work->shape.vectors;
    int64_t entries = (int64_t)work->shape.receivers * work->shape.senders * work->passes;
    int threads = (int)tw_min(work->threads ? work->threads : tw_host_threads(), vectors);
    parallel_loop t = {.work = work,
                       .watch = {.watcher = work->watcher, .activity = work->activity, .total = (double)vectors},
                       .share = tw_max(tw_min(SHARE_ENTRIES / entries, vectors / threads / 4), 1),
                       .failed_at = INT64_MAX,
                       .error = error};
    TW_TRY(tw_alphabet_create(work->constellation, &t.alphabet, error));
    tw_watch_advance(&t.watch, 0);
#pragma omp parallel num_threads(threads)
    take_shares(&t);
    free(t.alphabet);
    return t.status != TW_OK ? t.status : tw_watch_end(&t.watch, error);
}
