/* The members of a sweep, each on a thread of its own, meet here so that one launch can serve them all. */
#ifndef TW_BACKEND_LAUNCH_BATCH_H
#define TW_BACKEND_LAUNCH_BATCH_H

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

enum { TW_CONVOY_MOST = 128 };

/* A member that waits. Those with equal keys go together. */
typedef struct tw_rider {
    uint64_t key;
    void *work;
    struct tw_rider *next;
    tw_status status;
    tw_error failure;
    int is_done;
} tw_rider;

typedef struct tw_convoy {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int aboard, waiting;
    tw_rider *riders;
} tw_convoy;

#define TW_CONVOY_INITIALIZER                                                                                          \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

/* A thread rides only while it is aboard, and the others wait for it until it leaves. */
void tw_convoy_board(tw_convoy *convoy);
void tw_convoy_leave(tw_convoy *convoy);

/* Waits until all who are aboard do. Then one of them calls `serve` for each key, with the work of all who have it. */
typedef tw_status tw_convoy_server(void *const *works, int count, tw_error *error);
tw_status tw_convoy_ride(tw_convoy *convoy, uint64_t key, void *work, tw_convoy_server *serve, tw_error *error);

#endif
