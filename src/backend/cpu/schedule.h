/* The two ways of running a queue of calls on several threads. Both give the bits of running it in order. */
#ifndef TW_BACKEND_CPU_SCHEDULE_H
#define TW_BACKEND_CPU_SCHEDULE_H

#include "backend/worker.h"

/* A tile is `rows` along the first axis by `width` along the second by `length` along the third, which is not cut if
 * it is periodic. In 1-D it is `width` points. It is taken through `steps` steps at a visit; 0 stands for plain sweeps.
 */
typedef struct tw_tiling {
    int steps;
    int64_t rows, width, length;
    int threads;
    bool in_slabs; /* each thread takes a slab of the first axis. Otherwise they take strips side by side */
    int ring;      /* if not 0, slabs of one strip contract arrays, to so many windows and one more (contraction.h) */
} tw_tiling;

/* The width of a tile that takes whole rows. */
enum { TW_WHOLE_ROWS = 1 << 30 };

/* How many threads are at work on strips that lie side by side. */
static inline int tw_threads_abreast(const tw_tiling *tiling) {
    return tiling->in_slabs ? 1 : tiling->threads;
}

/* How many strips cover `span` points, if each is to be about `width` wide. They are a multiple of the threads, so that
 * all finish together. If that would make them much narrower, several time blocks share the threads, and then the
 * strips of all the blocks are at most such a multiple: one more would take a round of its own. */
static inline int64_t tw_count_strips(int64_t span, int64_t width, int threads, int64_t blocks) {
    if (width >= span) return 1;
    int64_t strips = (span + width - 1) / width, sharers = 3 * strips < 2 * threads ? blocks : 1;
    int64_t rounds = (strips * sharers + threads - 1) / threads;
    return rounds * threads / sharers;
}

static inline int tw_count_steps(const tw_call *calls, int count) {
    int steps = 0;
    for (int i = 0; i < count; i++) steps += calls[i].opens_step;
    return steps;
}

/* What the calls of a time block so far have done to one array, along one axis. A call's lag is how far its tile is
 * moved back (tiles.c). It starts as {0}. */
typedef struct tw_lags {
    int64_t written; /* the lag of the last call that wrote it */
    int64_t read;    /* the least lag at which a call may overwrite it */
    bool is_written;
} tw_lags;

/* Gives the least lag for the task's next call, and records that call in `lags`. They are indexed by storage, or by
 * buffer if `storage` is null. A mirrored lag is for tiles that would be taken in the opposite order. */
int64_t tw_take_lag(const tw_task *task, const int *storage, int axis, bool is_mirrored, tw_lags *lags);

/* One slab a thread, and a barrier wherever a call needs its neighbours' results. False if there is no memory. */
bool tw_run_sweeps(tw_worker *workers, int threads, const tw_call *calls, int count);

/* Temporal blocking in skewed tiles. False if there is no memory. */
bool tw_run_tiles(tw_worker *workers, const tw_tiling *tiling, const tw_call *calls, int count);

/* The first and last places along an axis at which the work may be cut: outside the margins of walls, and as far as a
 * neighbour's halo goes. */
static inline int64_t tw_cuttable(const tw_grid *grid, int axis, int side) {
    const tw_program *program = grid->program;
    if (tw_grid_has_neighbour(grid, axis, side))
        return side ? grid->part.owned.hi[axis] + grid->halo[axis] : grid->part.owned.lo[axis] - grid->halo[axis];
    return side ? program->domain.intervals[axis] - program->margin[axis] : program->margin[axis];
}

/* Moves a cut out of the margins, so that each ghost is on the same side of it as the points it is made from. */
static inline int64_t tw_cut(int64_t at, int64_t first, int64_t last) {
    if (at <= first) return INT64_MIN;
    return at > last ? INT64_MAX : at;
}

#endif
