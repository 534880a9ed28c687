/* Threads that take strips side by side. A *strip* is a column of tiles along the first axis. Threads take strips in
 * order, block after block. A tile waits only for its neighbours in the strips before, and for the block before to be
 * far enough ahead, so there are no barriers. */
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "backend/cpu/time_block.h"
#include "base/counter.h"
#include "base/host.h"

/* A strip that this one must stay `lead` tiles behind. */
typedef struct predecessor {
    tw_counter *progress;
    int64_t lead, seen;
} predecessor;

enum { PREDECESSORS = 3 };

static void wait_for(predecessor *strip, int64_t tiles) {
    if (strip->progress && strip->seen < tiles) strip->seen = tw_counter_await(strip->progress, (uint32_t)tiles);
}

/* How many tiles along an axis the block before must be ahead. */
static int64_t lead_along(const tw_tiled_blocks *t, int axis) {
    return tw_blocks_for(t->longest_lag[axis] + 2 * t->reach[axis], t->size[axis]);
}

/* Strips are numbered by time block, then layer, then place in the layer. */
static void find_predecessors(const tw_tiled_blocks *t, tw_counter *progress, int number,
                              predecessor predecessors[PREDECESSORS]) {
    int64_t across = t->tiles[TW_STRIP];
    int64_t layers = t->tiles[TW_LAYER];
    int64_t strip = number % across;
    int64_t layer = number / across % layers;
    int64_t block_before = number - layer * across - strip - layers * across;
    int64_t before = block_before + tw_min(layer + lead_along(t, TW_LAYER), layers - 1) * across +
                     tw_min(strip + lead_along(t, TW_STRIP), across - 1);
    predecessors[0] = (predecessor){strip ? &progress[number - 1] : NULL, 0, 0};
    predecessors[1] = (predecessor){layer ? &progress[number - across] : NULL, 0, 0};
    predecessors[2] = (predecessor){block_before >= 0 ? &progress[before] : NULL, lead_along(t, TW_STREAM), 0};
}

/* `progress` says how many tiles each strip has finished. */
static void run_strip(const tw_tiled_blocks *t, tw_counter *progress, int number, tw_worker *worker,
                      tw_instance *room) {
    predecessor predecessors[PREDECESSORS];
    find_predecessors(t, progress, number, predecessors);
    int64_t strips = t->tiles[TW_STRIP] * t->tiles[TW_LAYER];
    tw_time_block strip = tw_clip_to_strip(t, t->blocks[number / strips], number % strips, room);
    for (int64_t tile = 0, tiles = t->tiles[TW_STREAM]; tile < tiles; tile++) {
        for (int i = 0; i < PREDECESSORS; i++)
            wait_for(&predecessors[i], tw_min(tile + 1 + predecessors[i].lead, tiles));
        tw_run_tile(t, strip, tile, worker);
        tw_counter_increment(&progress[number]);
    }
}

bool tw_run_strips(const tw_tiled_blocks *t, tw_worker *workers, int threads) {
    int strips = t->count * (int)(t->tiles[TW_STRIP] * t->tiles[TW_LAYER]);
    size_t calls = (size_t)t->longest + 1;
    tw_counter *progress = calloc((size_t)strips + 1, sizeof *progress), arrivals = {0};
    tw_instance *room = calloc((size_t)threads * calls, sizeof *room);
    bool is_ready = progress && room;
    atomic_int next = is_ready ? 0 : strips;
#pragma omp parallel num_threads(threads)
    {
        size_t own = (size_t)omp_get_thread_num();
        uint64_t mode = tw_denormals_flush();
        for (int number = atomic_fetch_add(&next, 1); number < strips; number = atomic_fetch_add(&next, 1))
            run_strip(t, progress, number, &workers[own], room + own * calls);
        tw_denormals_restore(mode);
        tw_team_barrier(&arrivals);
    }
    free(progress);
    free(room);
    return is_ready;
}
