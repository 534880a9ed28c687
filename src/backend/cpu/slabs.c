/* Threads that each keep one *slab* of the first axis, and take all its strips in turn. The faces between slabs lean the
 * other way from those between tiles, so a slab depends only on the one after it:
 *
 *     call 2    |________|___|___|_____/__|___|___|______|        A thread starts at once, on the left of its slab. By
 *     call 1    |_________|___|___|___/|___|___|___|_____|        the time that it comes to the right, its neighbour has
 *     call 0    |__________|___|___|_/_|___|___|___|_____|        long since passed there.
 *
 * So most points stay with one core from step to step. The threads meet at a barrier after each time block. */
#include <omp.h>
#include <stdlib.h>

#include "backend/cpu/time_block.h"
#include "base/counter.h"
#include "base/host.h"

typedef struct slab {
    int64_t start, end;           /* of a call with no lag */
    int64_t first_tile, end_tile; /* that have any part in it */
    tw_counter progress;          /* in tiles, over all strips and blocks */
} slab;

/* The lean moves work from the last slab to the first, so the faces start further back by half of it. */
static void place_slabs(const tw_tiled_blocks *t, slab *slabs, int count) {
    int64_t first = t->first[TW_STREAM], span = t->last[TW_STREAM] - first, size = t->size[TW_STREAM];
    int64_t lean = t->longest_mirrored_lag, far = INT64_MAX / 2;
    for (int i = 0; i < count; i++) {
        slab *own = &slabs[i];
        own->start = i ? slabs[i - 1].end : -far;
        own->end = i + 1 < count ? first + span * (i + 1) / count - lean / 2 : far;
        own->first_tile = tw_max(own->start - first, 0) / size;
        own->end_tile = tw_min((own->end + lean + t->longest_lag[TW_STREAM] - first) / size + 1, t->tiles[TW_STREAM]);
    }
}

static void clip_to_slab(const tw_tiled_blocks *t, const slab *own, tw_time_block strip) {
    int64_t first = t->first[TW_STREAM], last = t->last[TW_STREAM];
    for (tw_instance *item = strip.first; item < strip.end; item++) {
        int64_t *lo = &item->box.lo[TW_STREAM], *hi = &item->box.hi[TW_STREAM];
        *lo = tw_max(*lo, tw_cut(own->start + item->mirrored_lag, first, last));
        *hi = tw_min(*hi, tw_cut(own->end + item->mirrored_lag, first, last));
    }
}

/* `next` is null for the last slab. `passed` is how many strips each slab has had before this one. */
static void run_strip(const tw_tiled_blocks *t, slab *own, slab *next, tw_time_block strip, int64_t passed,
                      tw_worker *worker) {
    clip_to_slab(t, own, strip);
    for (int64_t tile = own->first_tile; tile < own->end_tile; tile++) {
        if (next && tile >= next->first_tile) {
            int64_t before = passed * (next->end_tile - next->first_tile);
            tw_counter_await(&next->progress, (uint32_t)(before + tile - next->first_tile + 1));
        }
        tw_run_tile(t, strip, tile, worker);
        tw_counter_increment(&own->progress);
    }
}

bool tw_run_slabs(const tw_tiled_blocks *t, tw_worker *workers, int threads) {
    int64_t strips = t->tiles[TW_STRIP] * t->tiles[TW_LAYER];
    size_t calls = (size_t)t->longest + 1;
    slab *slabs = calloc((size_t)threads, sizeof *slabs);
    tw_instance *room = calloc((size_t)threads * calls, sizeof *room);
    tw_counter arrivals = {0};
    bool is_ready = slabs && room;
#pragma omp parallel num_threads(threads)
    {
        int own = omp_get_thread_num(), count = omp_get_num_threads();
        uint64_t mode = tw_denormals_flush();
        if (is_ready && !own) place_slabs(t, slabs, count);
        tw_team_barrier(&arrivals);
        for (int block = 0; is_ready && block < t->count; block++) {
            for (int64_t number = 0; number < strips; number++) {
                tw_time_block strip = tw_clip_to_strip(t, t->blocks[block], number, room + (size_t)own * calls);
                run_strip(t, &slabs[own], own + 1 < count ? &slabs[own + 1] : NULL, strip, block * strips + number,
                          &workers[own]);
            }
            tw_team_barrier(&arrivals);
        }
        tw_denormals_restore(mode);
    }
    free(slabs);
    free(room);
    return is_ready;
}
