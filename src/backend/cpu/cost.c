/* The cost model for temporal blocking. It measures what a step asks of the processor (tw_demand), and estimates the
 * cycles that a tiling would take from how much of its working set fits in each cache. The constants are empirical. */
#include "backend/cpu/cost.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"

/* Cycles on a typical core: to move a cache line to or from L2, to bring one from memory and write it back, and to
 * start a call. */
static const double cache_line = 1.5, memory_line = 20, call_start = 120;

/* Finds how far one step carries an influence along an axis, by following it from buffer to buffer. */
static void find_reach(const tw_routine *step, int axis, int64_t *reach, tw_demand *demand) {
    TW_EACH (task, step->tasks) {
        int64_t furthest = 0;
        TW_EACH (access, (*task)->accesses) {
            int64_t radius = tw_max(access->hi[axis], -access->lo[axis]);
            if (access->reads) furthest = tw_max(furthest, reach[access->buffer] + radius);
            demand->radius[axis] = tw_max(demand->radius[axis], radius);
        }
        TW_EACH (access, (*task)->accesses)
            if (access->writes) reach[access->buffer] = tw_max(reach[access->buffer], furthest);
        demand->reach[axis] = tw_max(demand->reach[axis], furthest);
    }
}

/* How far the scheduler's lags grow in one step, averaged over a few steps. `lags` has room for two entries for each
 * buffer. */
static double find_lag(const tw_program *program, const tw_routine *step, int axis, tw_lags *lags) {
    enum { STEPS = 4 };
    int count = program->buffers.count;
    int64_t longest = 0, first = 0;
    for (int b = 0; b < count; b++) lags[b] = (tw_lags){0};
    for (int number = 0; number <= STEPS; number++) {
        TW_EACH (task, step->tasks)
            if (!tw_box_is_empty(&(*task)->box)) longest = tw_max(longest, tw_take_lag(*task, NULL, axis, lags));
        if (!number) first = longest;
        memcpy(lags + count, lags, (size_t)count * sizeof *lags);
        for (int b = 0; b < count && step->rotation; b++) lags[b] = lags[count + step->rotation[b]];
    }
    return (double)(longest - first) / STEPS;
}

/* A buffer's size at a point, in units of the working precision. One that lacks an axis stays in cache, and counts
 * as 0. */
static double share_of_line(const tw_program *program, int buffer) {
    const tw_buffer *form = &program->buffers.items[buffer];
    bool is_whole = __builtin_popcount(form->traits & TW_VARIES) == program->domain.rank;
    return is_whole ? (double)tw_type_size(form->type) / (double)tw_type_size(program->type) : 0;
}

static void count_task(const tw_program *program, const tw_task *task, tw_demand *demand) {
    if (!tw_backend_can_tile(task) || tw_box_is_empty(&task->box)) return;
    demand->calls += task->on_wall ? 0.2 : 1;
    if (task->kind != TW_TASK_UPDATE || task->on_wall) return;
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    for (int i = 0; i < formula->count; i++)
        if (!tw_is_uniform(formula->code[i].node)) demand->instructions += tw_ops[formula->code[i].node->op].cost;
    TW_EACH (access, task->accesses) {
        int64_t planes = program->domain.rank == 3 ? access->hi[0] - access->lo[0] : 0;
        demand->transfers += share_of_line(program, access->buffer) * (double)(1 + planes + access->writes);
    }
}

tw_status tw_find_demand(const tw_grid *grid, const tw_routine *step, tw_demand *demand, tw_error *error) {
    const tw_program *program = grid->program;
    *demand = (tw_demand){.domain = tw_grid_domain(grid), .lanes = (double)tw_grid_line(grid)};
    int64_t *reach = calloc(TW_AXES * (size_t)program->buffers.count + 1, sizeof *reach);
    tw_lags *lags = calloc(2 * (size_t)program->buffers.count + 1, sizeof *lags);
    bool is_ready = reach && lags;
    for (int axis = 0; axis < program->domain.rank && is_ready; axis++) {
        find_reach(step, axis, reach + (ptrdiff_t)axis * program->buffers.count, demand);
        demand->lag[axis] = find_lag(program, step, axis, lags);
    }
    free(reach);
    free(lags);
    if (!is_ready) return tw_fail_memory(error);
    for (int buffer = 0; buffer < program->buffers.count; buffer++)
        if (tw_routine_touches(step, buffer)) demand->arrays += share_of_line(program, buffer);
    demand->arrays = fmax(demand->arrays, 1);
    TW_EACH (task, step->tasks) count_task(program, *task, demand);
    return TW_OK;
}

/* Where the L3 cache is close to the core, as on AMD's Zen, it keeps up with the arithmetic along rows that are long
 * enough to be prefetched. Its size may be reported for the whole package, of which a core has 4 MB at most. */
tw_caches tw_find_caches(void) {
    double second = (double)tw_host_cache_bytes(2), third_share = fmin((double)tw_host_cache_bytes(3) / 8, 4 << 20);
    if (tw_host_has_near_third_cache()) return (tw_caches){.outer_bytes = fmax(second, third_share), .row_ends = 15};
    return (tw_caches){.inner_bytes = (double)tw_host_cache_bytes(1), .outer_bytes = second, .row_ends = 5};
}

/* The share of accesses that miss, which grows from 0 when `bytes` fill the cache to 1 at `times` as many. */
static double spill(double bytes, double cache, double times) {
    return fmin(1, fmax(0, (bytes / cache - 1) / (times - 1)));
}

/* The working set of a strip (tiles.c) is one cross-section of every array, a slice, for each row between its first
 * call and its last. `repeats` is the factor of redundant work, `revisits` that of traffic to memory, and `reads`
 * that of loads from L2. */
double tw_tiling_cost(const tw_demand *demand, const tw_tiling *tiling, const tw_caches *caches) {
    const tw_domain *domain = &demand->domain;
    const int64_t sizes[] = {tiling->rows, tiling->width, tiling->length};
    int last = domain->rank - 1;
    double steps = tiling->steps, lines = 1 / demand->lanes, slice = demand->arrays * TW_ROW_ALIGNMENT / demand->lanes;
    double revisits = 1, repeats = 1, reads = 1, boundary_share = 0, row = 1;
    for (int axis = 0; axis <= last && axis < TW_AXES; axis++) {
        double n = (double)domain->intervals[axis], size = fmin((double)sizes[axis], n);
        double radius = (double)demand->radius[axis], lag = steps * demand->lag[axis];
        double ragged = axis == last ? demand->lanes : 0;
        lines *= size, boundary_share += radius / size, row = size / demand->lanes;
        if (axis) reads *= 1 + radius / size;
        if (axis) slice *= size + radius / 2 + ragged;
        /* A strip reads again the edge of the strip before it, from some cache. A short row also loses the
         * hardware's prefetching. */
        if (axis && size < n) revisits *= 1 + ((axis == last ? lag / 2 : lag) + 12 * ragged) / size;
        if (axis < 2 && domain->periodic[axis]) /* the halo is copied, and computed */
            repeats *= 1 + 1.3 * steps * (double)demand->reach[axis] / n;
    }
    double thickness = (double)(tiling->rows + demand->radius[0]), depth = steps * demand->lag[0];
    /* In 3-D, a strip that fits L1 is so narrow that it gains nothing. Nor is there much to choose between a narrow
     * strip in L2 and a wider one that spills a little into L3. */
    bool is_3d = last == 2;
    double from_second = is_3d || !caches->inner_bytes
                             ? 1
                             : fmin(1, boundary_share + spill(slice * thickness, 0.75 * caches->inner_bytes, 2));
    double bytes = slice * (thickness + depth);
    /* In 2-D a time block is long anyway, so it gains less from filling the cache than it loses if the cache is
     * shared. */
    double lost = spill(bytes, (is_3d ? 1 : 0.4) * caches->outer_bytes, is_3d ? 5 : 4);
    /* If no tile fits, a smaller one still does better in L3. */
    double from_memory = revisits * ((1 - lost) / steps + lost) + lost * log2(1 + bytes / caches->outer_bytes) / 2;
    double core = demand->instructions / 3 + cache_line * demand->transfers * reads * from_second;
    return repeats * (core * (1 + caches->row_ends / row) + demand->calls * call_start / lines +
                      memory_line * demand->arrays * from_memory);
}
