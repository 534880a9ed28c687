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
 * The threads share the tiles by strips (strips.c) or by slabs (slabs.c). */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/time_block.h"

/* What the later calls of a time block read of one storage: how deep into its halo, and whether at all. */
typedef struct later_reads {
    int64_t halo[TW_AXES];
    bool is_needed;
} later_reads;

typedef struct schedule {
    const tw_grid *grid;
    const tw_tiling *tiling;
    bool wraps[TW_AXES];
    tw_lags *lags;
    later_reads *later_reads;
    tw_instance *instances;
    tw_tiled_blocks tiled;
} schedule;

static bool is_replaced_wrap(const schedule *s, const tw_task *task) {
    return task->kind == TW_TASK_WRAP && s->wraps[task->axis];
}

int64_t tw_take_lag(const tw_task *task, const int *storage, int axis, bool is_mirrored, tw_lags *lags) {
    int64_t lag = 0;
    TW_EACH (access, task->accesses) {
        const tw_lags *past = &lags[storage ? storage[access - task->accesses.items] : access->buffer];
        int64_t ahead = is_mirrored ? -access->lo[axis] : access->hi[axis];
        if (past->is_written) lag = tw_max(lag, past->written + ahead);
        if (access->writes) lag = tw_max(lag, past->read);
    }
    TW_EACH (access, task->accesses) {
        tw_lags *past = &lags[storage ? storage[access - task->accesses.items] : access->buffer];
        int64_t behind = is_mirrored ? access->hi[axis] : -access->lo[axis];
        past->read = tw_max(past->read, lag + behind);
        if (access->writes) {
            past->written = lag;
            past->is_written = true;
        }
    }
    return lag;
}

/* Gives the longest. */
static int64_t find_lags(schedule *s, tw_time_block b, int axis, bool is_mirrored) {
    int64_t longest = 0;
    memset(s->lags, 0, (size_t)s->grid->program->buffers.count * sizeof *s->lags);
    for (tw_instance *item = b.first; item < b.end; item++) {
        if (tw_box_is_empty(&item->box)) continue;
        int64_t *lag = is_mirrored ? &item->mirrored_lag : &item->lag[axis];
        *lag = tw_take_lag(item->call->task, item->call->storage, axis, is_mirrored, s->lags);
        longest = tw_max(longest, *lag);
        TW_EACH (access, item->call->task->accesses)
            s->tiled.reach[axis] = tw_max(s->tiled.reach[axis], tw_max(access->hi[axis], -access->lo[axis]));
    }
    return longest;
}

static void skew(schedule *s, tw_time_block b) {
    tw_tiled_blocks *t = &s->tiled;
    for (int axis = 0; axis < s->grid->program->domain.rank; axis++)
        t->longest_lag[axis] = tw_max(t->longest_lag[axis], find_lags(s, b, axis, false));
    if (s->tiling->in_slabs)
        t->longest_mirrored_lag = tw_max(t->longest_mirrored_lag, find_lags(s, b, TW_STREAM, true));
    t->longest = (int)tw_max(t->longest, b.end - b.first);
}

/* Widens a call by what later ones read of its results. False if that passes the halo. */
static bool widen(schedule *s, tw_instance *item, int axis) {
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
static bool deepen_halos(schedule *s, const tw_time_block *b) {
    memset(s->later_reads, 0, (size_t)s->grid->program->buffers.count * sizeof *s->later_reads);
    for (int64_t n = b->end - b->first - 1; n >= 0; n--) {
        tw_instance *item = b->first + n;
        const tw_task *task = item->call->task;
        if (tw_box_is_empty(&item->call->box)) continue;
        for (int i = 0; i < task->accesses.count; i++)
            s->later_reads[item->call->storage[i]].is_needed = !task->accesses.items[i].defines;
        for (int axis = 0; axis < TW_AXES; axis++) {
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
        for (int axis = 0; axis < TW_AXES; axis++) depth[axis] = needs->halo[axis];
        if (needs->is_needed && program->buffers.items[storage].traits & TW_UNSTEADY)
            tw_grid_wrap_whole(s->grid, storage, depth, s->tiling->threads);
    }
}

tw_time_block tw_clip_to_strip(const tw_tiled_blocks *t, tw_time_block block, int64_t strip, tw_instance *room) {
    tw_time_block clipped = {room, room};
    for (const tw_instance *item = block.first; item < block.end; item++) {
        *clipped.end = *item;
        tw_clip_to_tile(t, TW_STRIP, strip % t->tiles[TW_STRIP], item, &clipped.end->box);
        tw_clip_to_tile(t, TW_LAYER, strip / t->tiles[TW_STRIP], item, &clipped.end->box);
        clipped.end += !tw_box_is_empty(&clipped.end->box);
    }
    return clipped;
}

void tw_run_tile(const tw_tiled_blocks *t, tw_time_block strip, int64_t tile, tw_worker *worker) {
    for (const tw_instance *item = strip.first; item < strip.end; item++) {
        tw_box box = item->box;
        tw_clip_to_tile(t, TW_STREAM, tile, item, &box);
        if (box.lo[TW_STREAM] < box.hi[TW_STREAM]) tw_perform(worker, item->call, &box);
    }
}

/* Strips are evened out. Kernels take up to four rows at once, so a size that is a multiple of four stays one. */
static void count_tiles(schedule *s) {
    const tw_tiling *tiling = s->tiling;
    tw_tiled_blocks *t = &s->tiled;
    bool is_line = s->grid->program->domain.rank == 1;
    const int64_t sizes[] = {is_line ? tiling->width : tiling->rows, tiling->width, tiling->length};
    for (int axis = 0; axis < TW_AXES; axis++) {
        int64_t span = t->last[axis] - t->first[axis] + 1 + t->longest_lag[axis], grain = sizes[axis] % 4 ? 1 : 4;
        int64_t tiles = tw_count_strips(span, sizes[axis], axis == TW_STRIP ? tw_threads_abreast(tiling) : 1, t->count);
        /* A layer that would hold only the lag is not worth having. */
        if (axis == TW_LAYER)
            tiles = tw_grid_domain(s->grid).periodic[2] ? 1 : tw_blocks_for(span - t->longest_lag[axis], sizes[axis]);
        t->size[axis] = axis == TW_STREAM ? sizes[axis] : tw_blocks_for(tw_blocks_for(span, tiles), grain) * grain;
        t->tiles[axis] = tw_blocks_for(span, t->size[axis]);
    }
}

static bool run_blocks(schedule *s, tw_worker *workers) {
    tw_tiled_blocks *t = &s->tiled;
    for (int b = 0; b < t->count; b++) skew(s, t->blocks[b]);
    count_tiles(s);
    bool is_done = (s->tiling->in_slabs ? tw_run_slabs : tw_run_strips)(t, workers, s->tiling->threads);
    t->count = 0;
    return is_done;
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
static tw_time_block take_steps(schedule *s, const tw_call *calls, int first, int count, int steps) {
    int end = first;
    for (; end < count; end++) {
        if (end > first && calls[end].opens_step) steps--;
        if (!steps) break;
        s->instances[end] = (tw_instance){.call = &calls[end], .box = box_of(s, &calls[end])};
    }
    return (tw_time_block){s->instances + first, s->instances + end};
}

/* Lists the instances of `all` as time blocks of `steps` steps each. */
static void add_blocks(tw_tiled_blocks *t, tw_time_block all, int steps) {
    int taken = 0;
    for (tw_instance *item = all.first; item < all.end; item++) {
        if (item == all.first || (item->call->opens_step && ++taken % steps == 0)) t->blocks[t->count++].first = item;
        t->blocks[t->count - 1].end = item + 1;
    }
}

/* With a periodic axis, each time block runs on its own after its halos are copied. False if there is no memory. */
static bool run_all(schedule *s, tw_worker *workers, const tw_call *calls, int count) {
    bool periodic = s->wraps[TW_STREAM] || s->wraps[TW_STRIP], enough = true;
    int steps = s->tiling->steps;
    for (int first = 0; first < count && enough;) {
        tw_time_block all = take_steps(s, calls, first, count, periodic ? steps : INT_MAX);
        bool fits = !periodic || deepen_halos(s, &all);
        if (!fits && steps > 1) {
            steps--;
            continue;
        }
        if (fits) {
            add_blocks(&s->tiled, all, steps);
            if (periodic) copy_halos(s);
            enough = run_blocks(s, workers);
        } else {
            enough = tw_run_sweeps(workers, s->tiling->threads, calls + first, (int)(all.end - all.first));
        }
        first += (int)(all.end - all.first);
    }
    return enough;
}

bool tw_run_tiles(tw_worker *workers, const tw_tiling *tiling, const tw_call *calls, int count) {
    const tw_program *program = workers->grid->program;
    tw_domain block = tw_grid_domain(workers->grid);
    schedule s = {.grid = workers->grid, .tiling = tiling};
    tw_tiled_blocks *t = &s.tiled;
    t->ring = block.rank > 1 ? tiling->ring : 0;
    for (int axis = 0; axis < TW_AXES; axis++) {
        bool is_cut = axis == TW_STREAM || (axis == TW_STRIP && tiling->width != TW_WHOLE_ROWS);
        s.wraps[axis] = is_cut && block.periodic[axis];
        int64_t images = s.wraps[axis] ? s.grid->halo[axis] : 0;
        t->first[axis] = tw_cuttable(s.grid, axis, 0) - images;
        t->last[axis] = axis < block.rank ? tw_max(t->first[axis], tw_cuttable(s.grid, axis, 1) + images) : 0;
    }
    s.lags = calloc((size_t)program->buffers.count + 1, sizeof *s.lags);
    s.later_reads = calloc((size_t)program->buffers.count + 1, sizeof *s.later_reads);
    s.instances = calloc((size_t)count + 1, sizeof *s.instances);
    t->blocks = calloc((size_t)count + 1, sizeof *t->blocks);
    bool done = s.lags && s.later_reads && s.instances && t->blocks && run_all(&s, workers, calls, count);
    free(s.lags);
    free(s.later_reads);
    free(s.instances);
    free(t->blocks);
    return done;
}
