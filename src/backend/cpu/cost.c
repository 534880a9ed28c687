/* The cost model for temporal blocking. It counts what a step asks of the processor (tw_demand), and estimates the time
 * that a tiling would take from how much of its working set fits in each cache. The speeds are this computer's own
 * (hierarchy.h). The other constants were fitted together to some 3,000 timings on a Zen 5 and on a Xeon. */
#include "backend/cpu/cost.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/loops.h"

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
            if (!tw_box_is_empty(&(*task)->box)) longest = tw_max(longest, tw_take_lag(*task, NULL, axis, false, lags));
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
    demand->has_wide_star |= program->domain.rank == 3 && tw_has_wide_star(task);
    for (int i = 0; i < formula->count; i++)
        if (!tw_is_uniform(formula->code[i].node)) demand->instructions += tw_ops[formula->code[i].node->op].cost;
    TW_EACH (access, task->accesses) {
        int64_t planes = program->domain.rank == 3 ? access->hi[0] - access->lo[0] : 0;
        demand->transfers += share_of_line(program, access->buffer) * (double)(1 + planes + access->writes);
        demand->visits += share_of_line(program, access->buffer);
        demand->writes += share_of_line(program, access->buffer) * access->writes;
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
    for (int buffer = 0; buffer < program->buffers.count; buffer++) {
        double share = tw_routine_touches(step, buffer) ? share_of_line(program, buffer) : 0;
        demand->arrays += share;
        if (program->buffers.items[buffer].is_streamed) demand->tapes += share;
    }
    demand->arrays = fmax(demand->arrays, 1);
    TW_EACH (task, step->tasks) count_task(program, *task, demand);
    return TW_OK;
}

/* ---- Parallelism ---- */

static int64_t parts_along(const tw_demand *demand, int axis, int64_t size) {
    return axis < demand->domain.rank ? (demand->domain.intervals[axis] + size - 1) / size : 1;
}

static int64_t strips_in_block(const tw_demand *demand, const tw_tiling *tiling) {
    return parts_along(demand, 1, tiling->width) * parts_along(demand, 2, tiling->length);
}

/* In slabs, or with a periodic axis, time blocks run one after another. */
int64_t tw_blocks_to_queue(const tw_demand *demand, const tw_tiling *tiling) {
    enum { STRIPS_A_THREAD = 4 };
    int64_t strips = strips_in_block(demand, tiling);
    if (tiling->in_slabs) return 1;
    if (demand->domain.periodic[0] || demand->domain.periodic[1] || strips >= tiling->threads) return 1;
    return tw_max(1, tw_min(STRIPS_A_THREAD * tiling->threads / strips, demand->steps_at_once / tiling->steps));
}

/* The width that the scheduler gives the strips, once it has evened them out. */
static double even_width(const tw_demand *demand, const tw_tiling *tiling) {
    if (tiling->width == TW_WHOLE_ROWS) return (double)demand->domain.intervals[1];
    int64_t span = demand->domain.intervals[1] + (int64_t)(tiling->steps * demand->lag[1]);
    int64_t blocks = tw_blocks_to_queue(demand, tiling);
    return (double)span / (double)tw_count_strips(span, tiling->width, tw_threads_abreast(tiling), blocks);
}

/* The time that a queue takes, over that in which no thread would wait. Both are counted in tiles. A strip starts one
 * tile behind its neighbour, and a time block starts once the one before has passed all that it reads. */
static double slowness_of_pipeline(const tw_demand *demand, const tw_tiling *tiling, double width) {
    double blocks = (double)tw_blocks_to_queue(demand, tiling), threads = tiling->threads;
    double across = ceil((double)demand->domain.intervals[1] / width);
    double strips = blocks * across * (double)parts_along(demand, 2, tiling->length);
    double tiles = (double)demand->domain.intervals[0] / (double)tiling->rows;
    double lead = (tiling->steps * demand->lag[0] + 2 * (double)demand->radius[0]) / (double)tiling->rows;
    double between_blocks = lead + 2 + ceil(tiling->steps * demand->lag[1] / width);
    double critical_path = (blocks - 1) * between_blocks + across + tiles;
    double busy = strips / threads * tiles, filling = 0.3 * (fmin(threads, across) + lead);
    return fmax(critical_path, busy + filling + (blocks > 1 ? threads / across * between_blocks : 0)) / busy;
}

/* How far a face between slabs leans in a time block, as a share of a slab's thickness. */
static double lean_of(const tw_demand *demand, const tw_tiling *tiling) {
    double thickness = (double)demand->domain.intervals[0] / tiling->threads;
    return tiling->in_slabs && tiling->threads > 1 ? tiling->steps * demand->lag[0] / thickness : 0;
}

/* A slab that is thinner than its two faces' leans waits for the next. A barrier also shows up any unevenness. */
static double slowness_of_slabs(const tw_demand *demand, const tw_tiling *tiling) {
    double lean = lean_of(demand, tiling);
    return 1 + 0.05 * lean + fmax(0, lean - 0.5) * (tiling->threads - 1);
}

/* ---- Time ---- */

/* The share of accesses that miss, which grows from 0 when `bytes` fill the cache to 1 at `times` as many. */
static double spill(double bytes, double cache, double times) {
    return fmin(1, fmax(0, (bytes / cache - 1) / (times - 1)));
}

/* What follows from the shape of a tile alone. */
typedef struct shape {
    double lines, row;     /* in a call, and along one of its rows */
    double slice;          /* the bytes in one cross-section of every array */
    double boundary_share; /* of a call's reads, which lie outside its box */
    double reads;          /* the factor of loads, for the rows beside a strip */
    double revisits;       /* the factor of traffic to memory */
    double repeats;        /* the factor of redundant work */
} shape;

static shape shape_of(const tw_demand *demand, const tw_tiling *tiling, double width) {
    const tw_domain *domain = &demand->domain;
    const double sizes[] = {(double)tiling->rows, width, (double)tiling->length};
    int last = domain->rank - 1;
    shape s = {.lines = 1 / demand->lanes, .slice = demand->arrays * TW_ROW_ALIGNMENT / demand->lanes};
    s.reads = s.repeats = 1;
    s.revisits = 1 + lean_of(demand, tiling);
    for (int axis = 0; axis <= last && axis < TW_AXES; axis++) {
        double n = (double)domain->intervals[axis], size = fmin(sizes[axis], n), radius = (double)demand->radius[axis];
        double ragged = axis == last ? demand->lanes : 0;
        s.lines *= size;
        s.row = size / demand->lanes;
        s.boundary_share += radius / size;
        if (axis) s.reads *= 1 + radius / size;
        if (axis) s.slice *= size + radius / 2 + ragged;
        /* A strip reads again the edge of the strip before it. A short row also loses the hardware's prefetching. */
        if (axis && size < n)
            s.revisits *= 1 + (tiling->steps * demand->lag[axis] * (ragged > 0 ? 0.25 : 1) + 11 * ragged) / size;
        bool has_halo = domain->periodic[axis] && (axis == 0 || (axis == 1 && tiling->width != TW_WHOLE_ROWS));
        if (has_halo) /* it is copied, and computed */
            s.repeats *= 1 + 1.3 * tiling->steps * (double)demand->reach[axis] / n;
    }
    return s;
}

/* The working set of a strip (tiles.c) is a slice for each row between its first call and its last. What a cache does
 * not keep comes from the next at every step, and the rest only once in a time block. */
double tw_tiling_cost(const tw_demand *demand, const tw_tiling *tiling, const tw_hierarchy *hierarchy) {
    /* In times of a line from the first cache. The ends of a row cost as much as so many lines more. */
    const double instruction = 0.55, call_start = 45, row_ends = 3.8;
    const double *time = hierarchy->nanoseconds, *cache = hierarchy->bytes;
    double width = even_width(demand, tiling), steps = tiling->steps;
    shape s = shape_of(demand, tiling, width);
    double thickness = (double)(tiling->rows + demand->radius[0]),
           bytes = s.slice * (thickness + steps * demand->lag[0]);

    /* In 3-D, a strip that fits the first cache is so narrow that it gains nothing. */
    double past_first = fmin(1, s.boundary_share + spill(s.slice * thickness, 0.83 * cache[TW_FIRST_CACHE], 2));
    if (demand->domain.rank == 3) past_first = 1;
    double past_second = spill(bytes, 0.4 * cache[TW_SECOND_CACHE], 4.7);
    double past_third = spill(bytes, 0.9 * cache[TW_THIRD_CACHE], 5);

    double core = instruction * demand->instructions * time[TW_FIRST_CACHE] +
                  0.25 * time[TW_SECOND_CACHE] * demand->transfers * s.reads * past_first;
    double rows_read = 1 + s.reads * 2 * (double)demand->radius[0] / (double)tiling->rows;
    double from_third = 0.24 * (s.revisits * (1 - past_second) / steps + rows_read * past_second);
    double trips = fmax(1, demand->visits / demand->arrays / 2); /* in a step, if nothing stays in the cache */
    double from_memory = 1.5 * (s.revisits * (1 - past_third) / steps + trips * past_third);
    double transfers = demand->arrays * (from_third * (time[TW_THIRD_CACHE] - time[TW_SECOND_CACHE]) +
                                         from_memory * (time[TW_MEMORY] - time[TW_THIRD_CACHE]));
    /* Each segment of a wide stencil's rows (loops.h) starts with rows that were not prefetched. */
    if (demand->has_wide_star) core *= 1 + 0.6 * (double)demand->radius[1] / width;
    double starts = demand->calls * call_start * time[TW_FIRST_CACHE] / s.lines;
    double slowness =
        tiling->in_slabs ? slowness_of_slabs(demand, tiling) : slowness_of_pipeline(demand, tiling, width);
    return s.repeats * (core * (1 + row_ends / s.row) + starts + transfers) * slowness;
}

/* A line from another core takes about as long as ten of a stream from memory, and half that if several come
 * together. The more strips each thread has, the further apart the threads drift, and the fewer lines are still in the
 * other core. */
double tw_sharing_cost(const tw_demand *demand, const tw_tiling *tiling, const tw_hierarchy *hierarchy) {
    double width = even_width(demand, tiling);
    double closeness = fmin(1, tiling->threads * width / (double)demand->domain.intervals[1]);
    double edge = demand->lag[1] + (demand->domain.rank == 2 ? demand->lanes : 0);
    double share = closeness * closeness * edge / width;
    return 5 * (1 + demand->writes) * hierarchy->nanoseconds[TW_MEMORY] * share;
}

/* There are two cases, both on grids that nearly fit in the third cache. One step may reach across much of a slab, so
 * that the threads would wait for one another. Or the step reads a tape, which tiles cut into streams that are too
 * short for the hardware's prefetching, and which then takes about 0.6 times as long again. */
bool tw_favours_sweeps(const tw_demand *demand, const tw_hierarchy *hierarchy, int threads) {
    const int64_t *intervals = demand->domain.intervals;
    const double *time = hierarchy->nanoseconds;
    double lines = (double)intervals[0] * (double)intervals[1] * (double)intervals[2] / demand->lanes;
    double fullness =
        lines * TW_ROW_ALIGNMENT * (demand->arrays - demand->tapes) / threads / hierarchy->bytes[TW_THIRD_CACHE];
    if (fullness < 3 && lean_of(demand, &(tw_tiling){.steps = 1, .threads = threads, .in_slabs = true}) > 0.3)
        return true;
    double loss_of_sweeps = 0.24 * demand->transfers * (time[TW_THIRD_CACHE] - time[TW_SECOND_CACHE]);
    return fullness < 1 && loss_of_sweeps < 0.6 * demand->tapes * time[TW_MEMORY];
}
