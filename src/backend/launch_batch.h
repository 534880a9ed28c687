/* Lets one kernel launch serve several members of a parameter sweep. Each member runs on a thread of its own. The
 * threads meet at a barrier, where the last to arrive launches for them all. */
#ifndef TW_BACKEND_LAUNCH_BATCH_H
#define TW_BACKEND_LAUNCH_BATCH_H

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

enum { TW_CONVOY_MOST = 128 };

/* One member's request, which lives on its thread's stack while it waits. */
typedef struct tw_launch_request {
    uint64_t key; /* requests with equal keys share their launches */
    void *work;
    struct tw_launch_request *next;
    tw_status status;
    tw_error failure;
    int is_done;
} tw_launch_request;

typedef struct tw_convoy {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int joined, waiting; /* threads */
    tw_launch_request *requests;
} tw_convoy;

#define TW_CONVOY_INITIALIZER                                                                                          \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

/* A thread may submit only between joining and leaving, and during that time the others wait for it. */
void tw_convoy_board(tw_convoy *batch);
void tw_convoy_leave(tw_convoy *batch);

typedef tw_status tw_launch_server(void *const *works, int count, tw_error *error);

/* Waits until every thread that has joined has submitted. One of them then calls `serve` once for each key, with the
 * work of all the requests that have that key. Each thread gets the status of its own group. */
tw_status tw_launch_batch_submit(tw_convoy *batch, uint64_t key, void *work, tw_launch_server *serve, tw_error *error);

#endif
