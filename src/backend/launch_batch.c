/* The barrier at which the members of a sweep combine their launches, made of a mutex and a condition variable. */
#include "backend/launch_batch.h"

void tw_launch_batch_join(tw_launch_batch *batch) {
    pthread_mutex_lock(&batch->lock);
    batch->joined++;
    pthread_mutex_unlock(&batch->lock);
}

void tw_launch_batch_leave(tw_launch_batch *batch) {
    pthread_mutex_lock(&batch->lock);
    batch->joined--;
    pthread_cond_broadcast(&batch->changed);
    pthread_mutex_unlock(&batch->lock);
}

static void serve_group(tw_launch_request *first, tw_launch_server *serve) {
    void *works[TW_LAUNCH_BATCH_MOST];
    int count = 0;
    for (const tw_launch_request *request = first; request; request = request->next)
        if (request->key == first->key) works[count++] = request->work;
    first->status = serve(works, count, &first->failure);
    for (tw_launch_request *request = first; request; request = request->next) {
        if (request->key != first->key) continue;
        request->is_done = 1;
        request->status = first->status;
        if (first->status != TW_OK && request != first) request->failure = first->failure;
    }
}

tw_status tw_launch_batch_submit(tw_launch_batch *batch, uint64_t key, void *work, tw_launch_server *serve,
                                 tw_error *error) {
    tw_launch_request self = {.key = key, .work = work};
    pthread_mutex_lock(&batch->lock);
    /* The list is sorted, so that the same member is first in its group each time and can replay its recordings. */
    tw_launch_request **link = &batch->requests;
    while (*link && (uintptr_t)(*link)->work < (uintptr_t)work) link = &(*link)->next;
    self.next = *link;
    *link = &self;
    batch->waiting++;
    while (!self.is_done && batch->waiting < batch->joined) pthread_cond_wait(&batch->changed, &batch->lock);
    if (!self.is_done) {
        for (tw_launch_request *request = batch->requests; request; request = request->next)
            if (!request->is_done) serve_group(request, serve);
        batch->requests = NULL;
        batch->waiting = 0;
        pthread_cond_broadcast(&batch->changed);
    }
    pthread_mutex_unlock(&batch->lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): whoever served this request emptied the list */
    return self.status == TW_OK ? TW_OK : tw_fail(error, self.status, "%s", self.failure.message);
}
