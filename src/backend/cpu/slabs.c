/* Threads that each keep one *slab* of the first axis, and take all its strips in turn. The faces between slabs lean
 * the other way from those between tiles, so a slab depends only on the one after it:
 *
 *     call 2    |________|___|___|_____/__|___|___|______|        A thread starts at once, on the left of its slab. By
 *     call 1    |_________|___|___|___/|___|___|___|_____|        the time that it comes to the right, its neighbour
 * has call 0    |__________|___|___|_/_|___|___|___|_____|        long since passed there.
 *
 * So most points stay with one core from step to step. The threads meet at a barrier after each time block. */
#include <omp.h>
#include <stdlib.h>

#include "backend/cpu/contraction.h"
#include "base/counter.h"
#include "base/host.h"

typedef struct slab {
    int64_t start, end;           /* of a call with no lag */
    int64_t first_tile, end_tile; /* that have any part in it */
    tw_contraction contraction;   /* it has no grid if there is none */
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

/* Keeps clear of the rows that the neighbours use, of the walls, and of the halos. */
static void begin_contraction(const tw_tiled_blocks *t, slab *own, tw_time_block strip) {
    const tw_grid *grid = own->contraction.grid;
    int64_t clearance = t->reach[TW_STREAM] + grid->program->margin[TW_STREAM];
    tw_box rows = tw_grid_own(grid, &(tw_box){.hi = {grid->program->domain.intervals[TW_STREAM], 1, 1}});
    int64_t first = tw_max(own->start + t->longest_mirrored_lag, rows.lo[TW_STREAM]);
    int64_t end = tw_min(own->end, rows.hi[TW_STREAM]);
    tw_contraction_begin(&own->contraction, t, strip, first + clearance, end - clearance);
}

/* `next` is null for the last slab. `passed` is how many strips each slab has had before this one. */
static void run_strip(const tw_tiled_blocks *t, slab *own, slab *next, tw_time_block strip, int64_t passed,
                      tw_worker *worker) {
    clip_to_slab(t, own, strip);
    if (own->contraction.grid) begin_contraction(t, own, strip);
    for (int64_t tile = own->first_tile; tile < own->end_tile; tile++) {
        if (next && tile >= next->first_tile) {
            int64_t before = passed * (next->end_tile - next->first_tile);
            tw_counter_await(&next->progress, (uint32_t)(before + tile - next->first_tile + 1));
        }
        if (own->contraction.grid) tw_contraction_advance(&own->contraction, t, tile, worker);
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
    for (int i = 0; i < threads && is_ready && t->ring && strips == 1; i++)
        is_ready = tw_contraction_create(&slabs[i].contraction, workers->grid);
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
    for (int i = 0; i < threads && slabs; i++) tw_contraction_release(&slabs[i].contraction);
    free(slabs);
    free(room);
    return is_ready;
}
