#include "backend/launch_batch.h"

void tw_convoy_board(tw_convoy *convoy) {
    pthread_mutex_lock(&convoy->lock);
    convoy->aboard++;
    pthread_mutex_unlock(&convoy->lock);
}

void tw_convoy_leave(tw_convoy *convoy) {
    pthread_mutex_lock(&convoy->lock);
    convoy->aboard--;
    pthread_cond_broadcast(&convoy->changed);
    pthread_mutex_unlock(&convoy->lock);
}

static void serve_group(tw_rider *first, tw_convoy_server *serve) {
    void *works[TW_CONVOY_MOST];
    int count = 0;
    for (const tw_rider *rider = first; rider; rider = rider->next)
        if (rider->key == first->key) works[count++] = rider->work;
    first->status = serve(works, count, &first->failure);
    for (tw_rider *rider = first; rider; rider = rider->next) {
        if (rider->key != first->key) continue;
        rider->is_done = 1;
        rider->status = first->status;
        if (first->status != TW_OK && rider != first) rider->failure = first->failure;
    }
}

tw_status tw_convoy_ride(tw_convoy *convoy, uint64_t key, void *work, tw_convoy_server *serve, tw_error *error) {
    tw_rider self = {.key = key, .work = work};
    pthread_mutex_lock(&convoy->lock);
    /* In a fixed order, so that the same member leads a group each time, and can replay its recordings. */
    tw_rider **link = &convoy->riders;
    while (*link && (uintptr_t)(*link)->work < (uintptr_t)work) link = &(*link)->next;
    self.next = *link;
    *link = &self;
    convoy->waiting++;
    while (!self.is_done && convoy->waiting < convoy->aboard) pthread_cond_wait(&convoy->changed, &convoy->lock);
    if (!self.is_done) {
        for (tw_rider *rider = convoy->riders; rider; rider = rider->next)
            if (!rider->is_done) serve_group(rider, serve);
        convoy->riders = NULL;
        convoy->waiting = 0;
        pthread_cond_broadcast(&convoy->changed);
    }
    pthread_mutex_unlock(&convoy->lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): whoever served this rider emptied the list */
    return self.status == TW_OK ? TW_OK : tw_fail(error, self.status, "%s", self.failure.message);
}
