/* Lets one kernel launch serve several members of a parameter sweep. Each member runs on a thread of its own. The
 * threads meet at a barrier, where the last to arrive launches for them all. */
#ifndef TW_BACKEND_LAUNCH_BATCH_H
#define TW_BACKEND_LAUNCH_BATCH_H

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

enum { TW_LAUNCH_BATCH_MOST = 128 };

/* One member's request, which lives on its thread's stack while it waits. */
typedef struct tw_launch_request {
    uint64_t key; /* requests with equal keys share their launches */
    void *work;
    struct tw_launch_request *next;
    tw_status status;
    tw_error failure;
    int is_done;
} tw_launch_request;

typedef struct tw_launch_batch {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int joined, waiting; /* threads */
    tw_launch_request *requests;
} tw_launch_batch;

#define TW_LAUNCH_BATCH_INITIALIZER                                                                                    \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

/* A thread may submit only between joining and leaving, and during that time the others wait for it. */
void tw_launch_batch_join(tw_launch_batch *batch);
void tw_launch_batch_leave(tw_launch_batch *batch);

typedef tw_status tw_launch_server(void *const *works, int count, tw_error *error);

/* Waits until every thread that has joined has submitted. One of them then calls `serve` once for each key, with the
 * work of all the requests that have that key. Each thread gets the status of its own group. */
tw_status tw_launch_batch_submit(tw_launch_batch *batch, uint64_t key, void *work, tw_launch_server *serve,
                                 tw_error *error);

#endif
