/* Time blocks, as tiles.c makes them for the two ways of sharing their tiles among threads: strips.c and slabs.c. */
#ifndef TW_BACKEND_CPU_TIME_BLOCK_H
#define TW_BACKEND_CPU_TIME_BLOCK_H

#include "backend/cpu/schedule.h"

/* The roles of the grid's axes: a thread streams along one, strips lie side by side along the next, and layers of
 * strips along the third. */
enum { TW_STREAM, TW_STRIP, TW_LAYER };

/* A call, with its box and its lags in a time block. */
typedef struct tw_instance {
    const tw_call *call;
    tw_box box; /* empty for a wrap that the deep halo replaces */
    int64_t lag[TW_AXES];
    int64_t mirrored_lag; /* that it would have if the stream ran backwards. Only slabs use it */
} tw_instance;

typedef struct tw_time_block {
    tw_instance *first, *end;
} tw_time_block;

/* Some time blocks, and the tiles into which all of them are cut. */
typedef struct tw_tiled_blocks {
    tw_time_block *blocks;
    int count, longest; /* of the blocks; in calls */
    int ring;           /* as in tw_tiling */
    int64_t size[TW_AXES], tiles[TW_AXES];
    int64_t first[TW_AXES], last[TW_AXES]; /* the places outside the margins */
    int64_t longest_lag[TW_AXES], longest_mirrored_lag, reach[TW_AXES];
} tw_tiled_blocks;

/* Narrows a box to the part of an instance that lies in one tile along an axis. */
static inline void tw_clip_to_tile(const tw_tiled_blocks *t, int axis, int64_t tile, const tw_instance *item,
                                   tw_box *box) {
    int64_t start = t->first[axis] + tile * t->size[axis] - item->lag[axis];
    box->lo[axis] = tw_max(box->lo[axis], tw_cut(start, t->first[axis], t->last[axis]));
    box->hi[axis] = tw_min(box->hi[axis], tw_cut(start + t->size[axis], t->first[axis], t->last[axis]));
}

/* Lists the parts of a block's instances that lie in a strip, leaving out the empty ones. Strips are numbered by layer,
 * and then by their place in it. */
tw_time_block tw_clip_to_strip(const tw_tiled_blocks *t, tw_time_block block, int64_t strip, tw_instance *room);

/* Performs the parts of a strip's instances that lie in one of its tiles. */
void tw_run_tile(const tw_tiled_blocks *t, tw_time_block strip, int64_t tile, tw_worker *worker);

/* Each is false if there is no memory. */
bool tw_run_strips(const tw_tiled_blocks *t, tw_worker *workers, int threads);
bool tw_run_slabs(const tw_tiled_blocks *t, tw_worker *workers, int threads);

#endif
