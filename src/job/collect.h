/* Gathering distributed arrays on rank 0. It asks for one box at a time, and the ranks that hold them answer until it
 * says that it has finished. The ranks must have agreed first (tw_ranks_agree). */
#ifndef TW_JOB_COLLECT_H
#define TW_JOB_COLLECT_H

#include "base/array.h"
#include "ranks/ranks.h"

/* One rank's part of one array, whose indices start at 0. It may be empty. */
typedef struct tw_holding {
    tw_array array; /* from the first point of the box */
    tw_box box;
} tw_holding;

/* Starts as {0}. A holder puts its own pieces first in `pieces`, before each collection. */
typedef struct tw_collector {
    tw_ranks *ranks;
    int holders, arrays;
    int first; /* of the present holders, whose numbers follow one another */
    tw_holding *pieces;
    tw_request *requests;
    char *messages, *assembled;
} tw_collector;

tw_status tw_collector_create(tw_collector *collector, tw_ranks *ranks, int holders, int arrays, tw_error *error);
void tw_collector_release(tw_collector *collector);

/* For every holder but rank 0. Gives the status and message that rank 0 ends with. */
tw_status tw_serve(tw_collector *collector, tw_error *error);

/* For rank 0, which is a holder if `first` is 0. */
void tw_collect_begin(tw_collector *collector, int first);
/* The type and shape of the whole array, with no data. */
tw_array tw_collect_outline(const tw_collector *collector, int array);
/* A view of up to TW_MOST_FETCHED points, which lasts until the next call. */
tw_array tw_collect_box(void *collector, int array, const tw_box *box);
void tw_collect_end(tw_collector *collector, tw_status status, const tw_error *error);

static inline tw_holding tw_holding_whole(tw_array array, bool is_root) {
    return (tw_holding){array, is_root ? tw_array_box(&array) : (tw_box){.hi = {0}}};
}

#endif
