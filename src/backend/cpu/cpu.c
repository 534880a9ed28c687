/* The cpu back end. Opening it chooses a tiling (plan.c), prints a C kernel for each formula (emit.c) and compiles
 * them (compile.c). A run then hands the queue to the tile scheduler (tiles.c) or, for a grid that fits in the
 * cache, to plain sweeps (sweep.c), and lets the tuner time it. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backend/cpu/crowding.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/tuner.h"
#include "base/hash.h"
#include "base/host.h"

enum { EXTREME_BYTES = 2 * TW_ROW_ALIGNMENT };

typedef struct cpu_engine {
    tw_demand demand;
    tw_tuner tuner;
    tw_crowding crowding;
    uint64_t tuning_key; /* 0 if the tiling is not to be tuned */
    void *library;
    tw_kernel **kernels; /* by task and variant */
    tw_worker *workers;
    char *extremes;          /* by task and worker */
    char *gathered_extremes; /* by call and worker, for the calls that give their results to gathers */
    int gathered_room;       /* in calls */
    const tw_call *calls;    /* that are running */
    bool tiles_bands, fits_in_cache;
    int threads;
} cpu_engine;

/* A time block's first call computes as far beyond the ends of a periodic axis as the rest of the block reaches, so
 * the halos must be that deep. */
static void deepen_for(tw_grid *grid, const tw_demand *demand, const tw_tiling *tiling, const int64_t least[TW_AXES]) {
    int64_t steps = tiling->steps;
    for (int axis = 0; axis < (tiling->width == TW_WHOLE_ROWS ? 1 : 2) && steps; axis++) {
        int64_t depth = tw_min(demand->domain.intervals[axis], least[axis] + steps * demand->reach[axis]);
        if (demand->domain.periodic[axis]) grid->halo[axis] = tw_max(grid->halo[axis], depth);
    }
}

static tw_status deepen_halos(tw_grid *grid, const tw_engine_options *options, tw_error *error) {
    tw_cpu_plan plan;
    const int64_t least[] = {grid->halo[0], grid->halo[1], grid->halo[2]};
    TW_TRY(tw_choose_plan(grid, options, &plan, error));
    deepen_for(grid, &plan.demand, &plan.tiling, least);
    deepen_for(grid, &plan.demand, &plan.rival, least);
    return TW_OK;
}

static void describe(const tw_grid *grid, const tw_engine_options *options, tw_text *text) {
    const tw_program *program = grid->program;
    tw_cpu_plan plan;
    if (tw_choose_plan(grid, options, &plan, NULL) != TW_OK) return;
    const tw_tiling *tiling = &plan.tiling;
    if (plan.has_costly_halos)
        tw_text_add(text, "plain sweeps, not time-tiled: %s", options->obstacle);
    else if (!tiling->steps)
        tw_text_add(text, "plain sweeps, not time-tiled: %s",
                    plan.forced ? "TILEWAVE_TILE is off" : "the grid fits in the cache");
    else if (options->obstacle && !options->has_bands)
        tw_text_add(text, "not time-tiled: %s. The stages between the waits share tiles", options->obstacle);
    else
        tw_text_add(text, "time-tiled, %d step%s a pass, in tiles", tiling->steps, tiling->steps == 1 ? "" : "s");
    if (tiling->steps && program->domain.rank > 1)
        tw_text_add(text, " of %lld x %lld", (long long)tiling->rows,
                    (long long)(tiling->width == TW_WHOLE_ROWS ? program->domain.intervals[1] : tiling->width));
    if (tiling->steps && program->domain.rank == 1) tw_text_add(text, " of %lld", (long long)tiling->width);
    if (tiling->steps && program->domain.rank == 3)
        tw_text_add(text, " x %lld", (long long)tw_min(tiling->length, program->domain.intervals[2]));
    if (tiling->steps && options->has_bands)
        tw_text_add(text, "; a band of steps is taken again if a test in it fails");
    tw_text_add(text, "; %d thread%s", tiling->threads, tiling->threads == 1 ? "" : "s");
    if (tiling->in_slabs && tiling->threads > 1) tw_text_add(text, ", with a slab each");
}

static char *extreme_at(const cpu_engine *engine, char *extremes, int64_t index, int64_t thread) {
    return extremes + (index * engine->threads + thread) * EXTREME_BYTES;
}

/* Gives the greatest value that the workers have met, and gets ready for the next search. */
static double take_greatest(const cpu_engine *engine, char *extremes, int64_t index) {
    tw_type type = engine->workers->grid->program->type;
    int lanes = TW_ROW_ALIGNMENT / (int)tw_type_size(type);
    double greatest = -INFINITY, values[EXTREME_BYTES / sizeof(float)];
    for (int thread = 0; thread < engine->threads; thread++) {
        tw_decode(type, extreme_at(engine, extremes, index, thread), values, 2 * lanes);
        for (int lane = 0; lane < lanes; lane++) {
            if (isnan(values[lanes + lane]) || values[lane] > greatest) greatest = values[lane] + values[lanes + lane];
            values[lane] = -INFINITY;
            values[lanes + lane] = 0;
        }
        tw_encode(type, values, extreme_at(engine, extremes, index, thread), 2 * lanes);
    }
    return greatest;
}

static char *make_extremes(const cpu_engine *engine, int count) {
    size_t bytes = (size_t)count * (size_t)engine->threads * EXTREME_BYTES;
    char *extremes = aligned_alloc(EXTREME_BYTES, bytes);
    if (!extremes) return NULL;
    memset(extremes, 0, bytes);
    for (int index = 0; index < count; index++) take_greatest(engine, extremes, index);
    return extremes;
}

/* A minimum is found as the greatest of the values with their signs changed. */
static double result_of(const tw_task *task, double greatest) {
    return (task->reduction == TW_MINIMUM ? -greatest : greatest) + 0.0; /* never -0 */
}

static double collect(void *opened, const tw_task *task) {
    const cpu_engine *engine = opened;
    return result_of(task, take_greatest(engine, engine->extremes, task->index));
}

static bool gathers_extreme(const tw_call *call) {
    return call->gather && tw_finds_extreme(call->task);
}

static bool apply(const tw_worker *worker, const tw_call *call, int variant, const tw_box *box) {
    const cpu_engine *engine = worker->context;
    void *block = worker->block;
    if (gathers_extreme(call))
        block = extreme_at(engine, engine->gathered_extremes, call - engine->calls, worker - engine->workers);
    else if (tw_finds_extreme(call->task))
        block = extreme_at(engine, engine->extremes, call->task->index, worker - engine->workers);
    for (int i = 0; worker->arrays && i < call->task->accesses.count; i++)
        worker->arrays[i] = call->data[i] ? worker->grid->storage[call->storage[i]].array.data : NULL;
    tw_kernel *kernel = engine->kernels[call->task->index * TW_VARIANTS + variant];
    return kernel(box, worker->arrays ? worker->arrays : call->data, call->uniforms, call->clock, block);
}

static tw_status find_kernels(cpu_engine *engine, const char *source, const int *numbers, int count,
                              const tw_engine_options *options, tw_error *error) {
    for (int i = 0; i < count; i++) {
        if (numbers[i] < 0) continue;
        if (!engine->library) TW_TRY(tw_kernels_load(source, options, &engine->library, error));
        char name[32];
        snprintf(name, sizeof name, "kernel_%d", numbers[i]);
        void *function = dlsym(engine->library, name);
        if (!function) return tw_fail(error, TW_SYSTEM, "the compiled kernels lack %s", name);
        memcpy(&engine->kernels[i], &function, sizeof function);
    }
    return TW_OK;
}

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

/* A run with an adjoint is not tuned, since its forward, repeated and backward steps cannot be compared. */
static void start_tuning(cpu_engine *engine, const tw_cpu_plan *plan, const tw_engine_options *options,
                         const char *source) {
    const tw_tiling *tiling = &plan->tiling;
    engine->tuner = tw_tuner_start(tiling, &plan->rival, &plan->largest);
    engine->crowding = tw_crowding_start(tiling->threads, tw_seconds(), cpu_seconds());
    if (plan->forced || plan->fits_in_cache || !tiling->steps || options->backward_step) return;
    const int64_t facts[] = {plan->demand.domain.intervals[0],
                             plan->largest.steps,
                             tiling->steps,
                             tiling->width,
                             tiling->threads,
                             tiling->ring};
    engine->tuning_key = tw_hash_text(tw_hash(0, facts, sizeof facts), source) | 1;
    tw_tuner_recall(&engine->tuner, engine->tuning_key);
}

static tw_status open_engine(const tw_grid *grid, const tw_engine_options *options, void **opened, tw_error *error) {
    int count = grid->program->tasks.count * TW_VARIANTS;
    cpu_engine *engine = *opened = calloc(1, sizeof *engine);
    if (!engine) return tw_fail_memory(error);
    tw_cpu_plan plan;
    TW_TRY(tw_choose_plan(grid, options, &plan, error));
    engine->demand = plan.demand;
    engine->fits_in_cache = plan.fits_in_cache;
    engine->threads = options->threads;
    engine->kernels = calloc((size_t)count + 1, sizeof *engine->kernels);
    engine->workers = tw_workers_create((tw_worker){.apply = apply, .context = engine, .grid = grid}, engine->threads);
    engine->extremes = engine->workers ? make_extremes(engine, grid->program->tasks.count + 1) : NULL;
    if (!engine->extremes) return tw_fail_memory(error);
    engine->tiles_bands = options->has_bands && plan.tiling.steps > 1;
    int *numbers = calloc((size_t)count + 1, sizeof *numbers);
    tw_text source = {0};
    tw_status status = engine->kernels && numbers ? tw_emit_c(grid, &source, numbers, error) : tw_fail_memory(error);
    if (status == TW_OK) status = find_kernels(engine, source.data, numbers, count, options, error);
    if (status == TW_OK) tw_grid_touch(grid, options->step, plan.tiling.threads);
    if (status == TW_OK) start_tuning(engine, &plan, options, source.data);
    free(source.data);
    free(numbers);
    return status;
}

static void close_engine(void *opened) {
    cpu_engine *engine = opened;
    if (!engine) return;
    tw_tuner_remember(&engine->tuner, engine->tuning_key);
    free(engine->extremes);
    free(engine->gathered_extremes);
    tw_workers_destroy(engine->workers, engine->threads);
    if (engine->library) dlclose(engine->library);
    free(engine->kernels);
    free(engine);
}

/* The queue should hold whole time blocks, and enough of them that the threads seldom start and stop, yet so few
 * that a run can be interrupted promptly. */
static int64_t steps_per_flush(const void *opened) {
    const double instructions_a_thread = 0x1p32; /* counted for each point */
    const cpu_engine *engine = opened;
    const tw_tiling *tiling = &engine->tuner.now;
    const int64_t *intervals = engine->demand.domain.intervals;
    double work = (double)(intervals[0] * intervals[1] * intervals[2]) * fmax(engine->demand.instructions, 4);
    int64_t steps = (int64_t)fmax(1, fmin(TW_MOST_QUEUED_STEPS, instructions_a_thread * tiling->threads / work));
    if (!tiling->steps) return steps;
    return tw_max(tw_blocks_to_queue(&engine->demand, tiling), steps / tiling->steps) * tiling->steps;
}

static double work_in(const tw_call *calls, int count) {
    double work = 1;
    for (int i = 0; i < count; i++)
        work += (double)tw_box_count(&calls[i].box) * calls[i].task->formulas[TW_INTERIOR].count;
    return work;
}

static bool tiles_bands(const void *opened) {
    return ((const cpu_engine *)opened)->tiles_bands;
}

static bool make_room_to_gather(cpu_engine *engine, const tw_call *calls, int count) {
    while (count > engine->gathered_room && !gathers_extreme(&calls[count - 1])) count--;
    if (count <= engine->gathered_room) return true;
    free(engine->gathered_extremes);
    engine->gathered_extremes = make_extremes(engine, 2 * count);
    engine->gathered_room = engine->gathered_extremes ? 2 * count : 0;
    return engine->gathered_extremes != NULL;
}

/* On a grid in the cache, time blocks pay only if they are long. */
static bool run_on(const cpu_engine *engine, int threads, const tw_call *calls, int count) {
    enum { FEWEST_STEPS = 4 };
    tw_tiling tiling = engine->tuner.now;
    tiling.threads = threads;
    bool is_short = engine->fits_in_cache && tw_count_steps(calls, count) < FEWEST_STEPS;
    return tiling.steps && !is_short ? tw_run_tiles(engine->workers, &tiling, calls, count)
                                     : tw_run_sweeps(engine->workers, threads, calls, count);
}

/* Threads that often wait for one another suffer most from other programs, so they may be thinned out. */
static bool run_minding_crowding(cpu_engine *engine, const tw_call *calls, int count) {
    tw_crowding *crowding = &engine->crowding;
    if (crowding->most_threads == 1) return run_on(engine, 1, calls, count);
    double start = tw_seconds();
    bool done = run_on(engine, crowding->threads, calls, count);
    double now = tw_seconds();
    if (tw_crowding_add(crowding, now - start, work_in(calls, count))) tw_crowding_judge(crowding, now, cpu_seconds());
    return done;
}

static tw_status run(void *opened, const tw_call *calls, int count, tw_fault *fault, tw_error *error) {
    cpu_engine *engine = opened;
    const tw_tiling *tiling = &engine->tuner.now;
    if (!make_room_to_gather(engine, calls, count)) return tw_fail_memory(error);
    engine->calls = calls;
    double start = engine->tuning_key ? tw_seconds() : 0;
    bool done = tiling->steps && !engine->fits_in_cache ? run_on(engine, tiling->threads, calls, count)
                                                        : run_minding_crowding(engine, calls, count);
    bool is_typical = !engine->tiles_bands || tw_count_steps(calls, count) > 1;
    if (engine->tuning_key && is_typical) tw_tuner_observe(&engine->tuner, tw_seconds() - start, work_in(calls, count));
    for (int i = 0; i < count; i++)
        if (gathers_extreme(&calls[i]))
            *calls[i].gather->values = result_of(calls[i].task, take_greatest(engine, engine->gathered_extremes, i));
    *fault = tw_workers_fault(engine->workers, engine->threads);
    return done ? TW_OK : tw_fail_memory(error);
}

static void reduce(void *opened, const tw_call *call, tw_total *total) {
    cpu_engine *engine = opened;
    tw_reduce_blocks(engine->workers, engine->crowding.threads, call, total);
}

const tw_backend tw_backend_cpu = {
    .name = "cpu",
    .wants_loop_fusion = true,
    .plan = deepen_halos,
    .describe = describe,
    .open = open_engine,
    .steps_per_flush = steps_per_flush,
    .run = run,
    .reduce = reduce,
    .collect = collect,
    .tiles_bands = tiles_bands,
    .close = close_engine,
};
