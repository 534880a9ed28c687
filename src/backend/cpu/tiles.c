/* Temporal blocking (time tiling) in skewed tiles, in place, for any queue of calls.
 *
 * A *time block* is a few steps' calls. Each has a lag along each axis, and runs on the tile moved back by it:
 *
 *     call 2    |_______|_______|_______|          A call that reads r points ahead of another's writes lags it by r,
 *     call 1     |_______|_______|_______|         and so does one that overwrites what another read r points behind.
 *     call 0      |_______|_______|_______|        So all that a tile needs comes from tiles before it on each axis.
 *
 * All points within the margin of a wall count as one place, so filling ghosts adds no lag. A periodic axis has no
 * first tile: its halo is copied deep enough for the whole block, and early calls compute the halo's points too. One
 * that is not cut into tiles is wrapped by the queue's own calls.
 *
 * A *strip* is a column of tiles along the first axis. Threads take strips in order, block after block, and a tile
 * waits only for its neighbours in the strips before and for the block before to be far enough ahead. A grid with one
 * axis, or with short rows, has one strip in each block, and so its threads follow one another a block apart. */
#include <limits.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/schedule.h"
#include "base/counter.h"
#include "base/host.h"

/* The roles of the grid's axes: a thread streams along one, strips lie side by side along the next, and layers of
 * strips along the third. */
enum { STREAM, STRIP, LAYER, TILED_AXES };

/* A call, with its box and its lags in a time block. */
typedef struct instance {
    const tw_call *call;
    tw_box box; /* empty for a wrap that the deep halo replaces */
    int64_t lag[TILED_AXES];
} instance;

typedef struct time_block {
    instance *first, *end;
} time_block;

/* What the later calls of a time block read of one storage: how deep into its halo, and whether at all. */
typedef struct later_reads {
    int64_t halo[TILED_AXES];
    bool is_needed;
} later_reads;

typedef struct schedule {
    const tw_grid *grid;
    const tw_tiling *tiling;
    bool wraps[TILED_AXES];
    int64_t size[TILED_AXES], first[TILED_AXES], last[TILED_AXES]; /* of a tile; the places outside the margins */
    int64_t longest_lag[TILED_AXES], reach[TILED_AXES], tiles[TILED_AXES], lead[TILED_AXES];
    tw_lags *lags;
    later_reads *later_reads;
    instance *instances;
    time_block *blocks;
    int block_count, longest_block;
    tw_counter *progress; /* how many tiles each strip has finished */
    atomic_int next_strip;
} schedule;

static bool is_replaced_wrap(const schedule *s, const tw_task *task) {
    return task->kind == TW_TASK_WRAP && s->wraps[task->axis];
}

int64_t tw_take_lag(const tw_task *task, const int *storage, int axis, tw_lags *lags) {
    int64_t lag = 0;
    TW_EACH (access, task->accesses) {
        const tw_lags *past = &lags[storage ? storage[access - task->accesses.items] : access->buffer];
        if (past->is_written) lag = tw_max(lag, past->written + access->hi[axis]);
        if (access->writes) lag = tw_max(lag, past->read);
    }
    TW_EACH (access, task->accesses) {
        tw_lags *past = &lags[storage ? storage[access - task->accesses.items] : access->buffer];
        past->read = tw_max(past->read, lag - access->lo[axis]);
        if (access->writes) {
            past->written = lag;
            past->is_written = true;
        }
    }
    return lag;
}

static void find_lags(schedule *s, time_block b) {
    for (int axis = 0; axis < TILED_AXES; axis++) {
        memset(s->lags, 0, (size_t)s->grid->program->buffers.count * sizeof *s->lags);
        for (instance *item = b.first; item < b.end; item++) {
            if (tw_box_is_empty(&item->box)) continue;
            item->lag[axis] = tw_take_lag(item->call->task, item->call->storage, axis, s->lags);
            s->longest_lag[axis] = tw_max(s->longest_lag[axis], item->lag[axis]);
            TW_EACH (access, item->call->task->accesses)
                s->reach[axis] = tw_max(s->reach[axis], tw_max(access->hi[axis], -access->lo[axis]));
        }
    }
    s->longest_block = (int)tw_max(s->longest_block, b.end - b.first);
}

/* Widens a call by what later ones read of its results. False if that passes the halo. */
static bool widen(schedule *s, instance *item, int axis) {
    const tw_task *task = item->call->task;
    int64_t depth = 0;
    for (int i = 0; i < task->accesses.count; i++)
        if (task->accesses.items[i].writes) depth = tw_max(depth, s->later_reads[item->call->storage[i]].halo[axis]);
    if (task->stores.count) {
        item->box.lo[axis] = -depth;
        item->box.hi[axis] = s->grid->program->domain.intervals[axis] + depth;
    }
    for (int i = 0; i < task->accesses.count; i++) {
        const tw_access *access = &task->accesses.items[i];
        int64_t *halo = &s->later_reads[item->call->storage[i]].halo[axis];
        *halo = tw_max(*halo, depth + tw_max(access->hi[axis], -access->lo[axis]));
        if (*halo > s->grid->halo[axis]) return false;
    }
    /* A patch has only one periodic image at each end. */
    return depth <= s->grid->program->domain.intervals[axis];
}

/* Goes from the block's last call back to its first, widening each along the periodic axes. A wrap that is left out
 * must still leave its ghosts filled for whatever follows the block. False if the halos are too shallow. */
static bool deepen_halos(schedule *s, const time_block *b) {
    memset(s->later_reads, 0, (size_t)s->grid->program->buffers.count * sizeof *s->later_reads);
    for (int64_t n = b->end - b->first - 1; n >= 0; n--) {
        instance *item = b->first + n;
        const tw_task *task = item->call->task;
        if (tw_box_is_empty(&item->call->box)) continue;
        for (int i = 0; i < task->accesses.count; i++)
            s->later_reads[item->call->storage[i]].is_needed = !task->accesses.items[i].defines;
        for (int axis = 0; axis < TILED_AXES; axis++) {
            int64_t *halo = &s->later_reads[task->accesses.count ? item->call->storage[0] : 0].halo[axis];
            if (is_replaced_wrap(s, task))
                *halo = tw_max(*halo, task->axis == axis ? task->depth : 0);
            else if (s->wraps[axis] && !widen(s, item, axis))
                return false;
        }
    }
    return true;
}

static void copy_halos(const schedule *s) {
    const tw_program *program = s->grid->program;
    for (int storage = 0; storage < program->buffers.count; storage++) {
        const later_reads *needs = &s->later_reads[storage];
        int64_t depth[TW_AXES] = {0};
        for (int axis = 0; axis < TILED_AXES; axis++) depth[axis] = needs->halo[axis];
        if (needs->is_needed && program->buffers.items[storage].traits & TW_UNSTEADY)
            tw_grid_wrap_whole(s->grid, storage, depth, s->tiling->threads);
    }
}

static int64_t cut(const schedule *s, int axis, int64_t tile, int64_t lag) {
    return tw_cut(s->first[axis] + tile * s->size[axis] - lag, s->first[axis], s->last[axis]);
}

static void clip(const schedule *s, int axis, int64_t tile, const instance *item, tw_box *box) {
    box->lo[axis] = tw_max(box->lo[axis], cut(s, axis, tile, item->lag[axis]));
    box->hi[axis] = tw_min(box->hi[axis], cut(s, axis, tile + 1, item->lag[axis]));
}

/* A strip that this one must stay `lead` tiles behind. */
typedef struct predecessor {
    tw_counter *progress;
    int64_t lead, seen;
} predecessor;

enum { PREDECESSORS = 3 };

static void wait_for(predecessor *strip, int64_t tiles) {
    if (strip->progress && strip->seen < tiles) strip->seen = tw_counter_await(strip->progress, (uint32_t)tiles);
}

/* Strips are numbered by time block, then layer, then place in the layer. */
static void find_predecessors(const schedule *s, int number, predecessor predecessors[PREDECESSORS]) {
    int64_t across = s->tiles[STRIP];
    int64_t layers = s->tiles[LAYER];
    int64_t strip = number % across;
    int64_t layer = number / across % layers;
    int64_t block_before = number - layer * across - strip - layers * across;
    int64_t before =
        block_before + tw_min(layer + s->lead[LAYER], layers - 1) * across + tw_min(strip + s->lead[STRIP], across - 1);
    predecessors[0] = (predecessor){strip ? &s->progress[number - 1] : NULL, 0, 0};
    predecessors[1] = (predecessor){layer ? &s->progress[number - across] : NULL, 0, 0};
    predecessors[2] = (predecessor){block_before >= 0 ? &s->progress[before] : NULL, s->lead[STREAM], 0};
}

/* Gives the end of the time block's instances that have some part in the strip. */
static instance *clip_to_strip(const schedule *s, int number, instance *clipped) {
    const time_block *b = &s->blocks[number / s->tiles[STRIP] / s->tiles[LAYER]];
    for (const instance *item = b->first; item < b->end; item++) {
        *clipped = *item;
        clip(s, STRIP, number % s->tiles[STRIP], item, &clipped->box);
        clip(s, LAYER, number / s->tiles[STRIP] % s->tiles[LAYER], item, &clipped->box);
        clipped += !tw_box_is_empty(&clipped->box);
    }
    return clipped;
}

static void run_strip(schedule *s, tw_worker *worker, instance *clipped, int number) {
    predecessor predecessors[PREDECESSORS];
    find_predecessors(s, number, predecessors);
    const instance *end = clip_to_strip(s, number, clipped);
    for (int64_t tile = 0, tiles = s->tiles[STREAM]; tile < tiles; tile++) {
        for (int i = 0; i < PREDECESSORS; i++)
            wait_for(&predecessors[i], tw_min(tile + 1 + predecessors[i].lead, tiles));
        for (const instance *item = clipped; item < end; item++) {
            tw_box box = item->box;
            clip(s, STREAM, tile, item, &box);
            if (box.lo[STREAM] < box.hi[STREAM]) tw_perform(worker, item->call, &box);
        }
        tw_counter_increment(&s->progress[number]);
    }
}

static int64_t parts_of(int64_t span, int64_t size) {
    return (span + size - 1) / size;
}

/* Strips are evened out. Kernels take up to four rows at once, so a size that is a multiple of four stays one. */
static void count_tiles(schedule *s) {
    bool is_line = s->grid->program->domain.rank == 1;
    const int64_t sizes[] = {is_line ? s->tiling->width : s->tiling->rows, s->tiling->width, s->tiling->length};
    for (int axis = 0; axis < TILED_AXES; axis++) {
        int64_t span = s->last[axis] - s->first[axis] + 1 + s->longest_lag[axis], grain = sizes[axis] % 4 ? 1 : 4;
        int64_t tiles = tw_count_strips(span, sizes[axis], axis == STRIP ? s->tiling->threads : 1, s->block_count);
        /* A layer that would hold only the lag is not worth having. */
        if (axis == LAYER)
            tiles = tw_grid_domain(s->grid).periodic[2] ? 1 : parts_of(span - s->longest_lag[axis], sizes[axis]);
        s->size[axis] = axis == STREAM ? sizes[axis] : parts_of(parts_of(span, tiles), grain) * grain;
        s->tiles[axis] = parts_of(span, s->size[axis]);
        s->lead[axis] = parts_of(s->longest_lag[axis] + 2 * s->reach[axis], s->size[axis]);
    }
}

static bool run_blocks(schedule *s, tw_worker *workers) {
    for (int b = 0; b < s->block_count; b++) find_lags(s, s->blocks[b]);
    count_tiles(s);
    int strips = s->block_count * (int)(s->tiles[STRIP] * s->tiles[LAYER]), threads = s->tiling->threads;
    size_t calls = (size_t)s->longest_block + 1;
    s->progress = calloc((size_t)strips + 1, sizeof *s->progress);
    instance *clipped = calloc((size_t)threads * calls, sizeof *clipped);
    bool ready = s->progress && clipped;
    atomic_store(&s->next_strip, ready ? 0 : strips);
    tw_counter arrivals = {0};
#pragma omp parallel num_threads(threads)
    {
        size_t own = (size_t)omp_get_thread_num();
        uint64_t mode = tw_denormals_flush();
        for (int number = atomic_fetch_add(&s->next_strip, 1); number < strips;
             number = atomic_fetch_add(&s->next_strip, 1))
            run_strip(s, &workers[own], clipped + own * calls, number);
        tw_denormals_restore(mode);
        tw_team_barrier(&arrivals);
    }
    free(s->progress);
    free(clipped);
    s->block_count = 0;
    return ready;
}

/* Receivers usually lie along a line, and so most strips need not look for them. */
static tw_box box_of(const schedule *s, const tw_call *call) {
    if (is_replaced_wrap(s, call->task)) return (tw_box){.lo = {0}};
    if (call->task->kind != TW_TASK_SAMPLE || !call->gather || !call->gather->count) return call->box;
    tw_box box = {{INT64_MAX, INT64_MAX, INT64_MAX}, {INT64_MIN, INT64_MIN, INT64_MIN}};
    for (const tw_gather_point *point = call->gather->points; point < call->gather->points + call->gather->count;
         point++)
        for (int axis = 0; axis < TW_AXES; axis++) {
            box.lo[axis] = tw_min(box.lo[axis], point->index[axis]);
            box.hi[axis] = tw_max(box.hi[axis], point->index[axis] + 1);
        }
    return tw_box_intersect(&box, &call->box);
}

/* Makes a time block of up to `steps` steps, starting at the call `first`. */
static time_block take_steps(schedule *s, const tw_call *calls, int first, int count, int steps) {
    int end = first;
    for (; end < count; end++) {
        if (end > first && calls[end].opens_step) steps--;
        if (!steps) break;
        s->instances[end] = (instance){.call = &calls[end], .box = box_of(s, &calls[end])};
    }
    return (time_block){s->instances + first, s->instances + end};
}

/* The steps in each of some blocks of equal length, which are as many as a multiple of the threads. */
static int steps_for_pipeline(const tw_tiling *tiling, int total) {
    int64_t blocks = parts_of(parts_of(total, tiling->steps), tiling->threads) * tiling->threads;
    return total ? (int)parts_of(total, blocks) : tiling->steps;
}

/* Lists the instances of `all` as time blocks of `steps` steps each. */
static void add_blocks(schedule *s, time_block all, int steps) {
    int taken = 0;
    for (instance *item = all.first; item < all.end; item++) {
        if (item == all.first || (item->call->opens_step && ++taken % steps == 0))
            s->blocks[s->block_count++].first = item;
        s->blocks[s->block_count - 1].end = item + 1;
    }
}

/* With a periodic axis, each time block runs on its own after its halos are copied. But if a block has only one strip,
 * the copy serves a block for each thread. Otherwise all run in one pipeline. False if there is no memory. */
static bool run_all(schedule *s, tw_worker *workers, const tw_call *calls, int count) {
    bool periodic = s->wraps[STREAM] || s->wraps[STRIP], enough = true;
    int steps = s->tiling->steps, threads = s->tiling->threads, total = tw_count_steps(calls, count), together = 1;
    if (tw_has_one_strip(s->tiling, s->grid)) {
        if (threads > 2 * tw_max(total, 1)) return tw_run_sweeps(workers, threads, calls, count);
        steps = steps_for_pipeline(s->tiling, total);
        together = threads;
    }
    for (int first = 0; first < count && enough;) {
        time_block all = take_steps(s, calls, first, count, periodic ? together * steps : INT_MAX);
        bool fits = !periodic || deepen_halos(s, &all);
        if (!fits && together * steps > 1) {
            if (steps > 1)
                steps--;
            else
                together--;
            continue;
        }
        if (fits) {
            add_blocks(s, all, steps);
            if (periodic) copy_halos(s);
            enough = run_blocks(s, workers);
        } else {
            enough = tw_run_sweeps(workers, threads, calls + first, (int)(all.end - all.first));
        }
        first += (int)(all.end - all.first);
    }
    return enough;
}

bool tw_run_tiles(tw_worker *workers, const tw_tiling *tiling, const tw_call *calls, int count) {
    const tw_program *program = workers->grid->program;
    tw_domain block = tw_grid_domain(workers->grid);
    int rank = block.rank;
    schedule s = {.grid = workers->grid, .tiling = tiling};
    for (int axis = 0; axis < TILED_AXES; axis++) {
        bool is_cut = axis == STREAM || (axis == STRIP && tiling->width != TW_WHOLE_ROWS);
        s.wraps[axis] = is_cut && block.periodic[axis];
        int64_t images = s.wraps[axis] ? s.grid->halo[axis] : 0;
        s.first[axis] = tw_cuttable(s.grid, axis, 0) - images;
        s.last[axis] = axis < rank ? tw_max(s.first[axis], tw_cuttable(s.grid, axis, 1) + images) : 0;
    }
    s.lags = calloc((size_t)program->buffers.count + 1, sizeof *s.lags);
    s.later_reads = calloc((size_t)program->buffers.count + 1, sizeof *s.later_reads);
    s.instances = calloc((size_t)count + 1, sizeof *s.instances);
    s.blocks = calloc((size_t)count + 1, sizeof *s.blocks);
    bool done = s.lags && s.later_reads && s.instances && s.blocks && run_all(&s, workers, calls, count);
    free(s.lags);
    free(s.later_reads);
    free(s.instances);
    free(s.blocks);
    return done;
}
