/* The cpu back end: generated kernels under the tile scheduler. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/kernels.h"
#include "backend/cpu/plan.h"

typedef struct cpu_engine {
    tw_plan plan;
    void *library;
    tw_kernel **kernels; /* by task and variant */
    tw_worker *workers;
    int threads;
} cpu_engine;

/* A band's first call works as far beyond a periodic axis's ends as the rest of the band reaches. */
static tw_status deepen_halos(tw_grid *grid, const tw_engine_options *options, tw_error *error) {
    const tw_domain *domain = &grid->program->domain;
    tw_plan plan;
    TW_TRY(tw_choose_plan(grid->program, options, &plan, error));
    for (int axis = 0; axis < 2 && plan.tiling.steps; axis++)
        if (domain->periodic[axis])
            grid->halo[axis] =
                tw_max(grid->halo[axis],
                       tw_min(domain->intervals[axis], grid->halo[axis] + plan.tiling.steps * plan.reach[axis]));
    return TW_OK;
}

static void describe(const tw_grid *grid, const tw_engine_options *options, tw_text *text) {
    const tw_program *program = grid->program;
    tw_plan plan;
    if (tw_choose_plan(program, options, &plan, NULL) != TW_OK) return;
    const tw_tiling *tiling = &plan.tiling;
    if (!tiling->steps)
        tw_text_add(text, "plain sweeps, not time-tiled: %s",
                    plan.forced ? "TILEWAVE_TILE is off" : "the grid fits in the cache");
    else if (options->obstacle)
        tw_text_add(text, "not time-tiled: %s. The stages between the waits share tiles", options->obstacle);
    else
        tw_text_add(text, "time-tiled, %d step%s a pass, in tiles", tiling->steps, tiling->steps == 1 ? "" : "s");
    if (tiling->steps && program->domain.rank > 1)
        tw_text_add(text, " of %lld x %lld", (long long)tiling->rows, (long long)tiling->width);
    if (tiling->steps && program->domain.rank != 2)
        tw_text_add(text, program->domain.rank == 1 ? " of %lld" : " x %lld",
                    (long long)(program->domain.rank == 1 ? tiling->width : program->domain.intervals[2]));
    tw_text_add(text, "; %d thread%s", tiling->threads, tiling->threads == 1 ? "" : "s");
}

static bool apply(const tw_worker *worker, const tw_call *call, int variant, const tw_box *box) {
    tw_kernel *const *kernels = worker->context;
    return kernels[call->task->index * TW_VARIANTS + variant](box, call->data, call->uniforms, call->clock,
                                                              worker->block);
}

static tw_status find_kernels(cpu_engine *engine, const char *source, const int *numbers, int count,
                              const tw_notes *notes, tw_error *error) {
    for (int i = 0; i < count; i++) {
        if (numbers[i] < 0) continue;
        if (!engine->library) TW_TRY(tw_kernels_load(source, notes, &engine->library, error));
        char name[32];
        snprintf(name, sizeof name, "kernel_%d", numbers[i]);
        void *function = dlsym(engine->library, name);
        if (!function) return tw_fail(error, TW_SYSTEM, "the compiled kernels lack %s", name);
        memcpy(&engine->kernels[i], &function, sizeof function);
    }
    return TW_OK;
}

static tw_status open_engine(const tw_grid *grid, const tw_engine_options *options, void **opened, tw_error *error) {
    int count = grid->program->tasks.count * TW_VARIANTS;
    cpu_engine *engine = *opened = calloc(1, sizeof *engine);
    if (!engine) return tw_fail_memory(error);
    TW_TRY(tw_choose_plan(grid->program, options, &engine->plan, error));
    engine->threads = options->threads;
    engine->kernels = calloc((size_t)count + 1, sizeof *engine->kernels);
    engine->workers =
        tw_workers_create((tw_worker){.apply = apply, .context = engine->kernels, .grid = grid}, engine->threads);
    int *numbers = calloc((size_t)count + 1, sizeof *numbers);
    tw_text source = {0};
    tw_status status = engine->kernels && engine->workers && numbers ? tw_emit_c(grid, &source, numbers, error)
                                                                     : tw_fail_memory(error);
    if (status == TW_OK) status = find_kernels(engine, source.data, numbers, count, options->notes, error);
    free(source.data);
    free(numbers);
    return status;
}

static void close_engine(void *opened) {
    cpu_engine *engine = opened;
    if (!engine) return;
    tw_workers_destroy(engine->workers, engine->threads);
    if (engine->library) dlclose(engine->library);
    free(engine->kernels);
    free(engine);
}

/* Whole bands, and enough of them that the threads seldom start and stop, yet a run can be interrupted promptly. */
static int64_t appetite(const void *opened) {
    enum { POINT_UPDATES = 1 << 30, MOST_STEPS = 256 };
    const cpu_engine *engine = opened;
    const int64_t *intervals = engine->workers->grid->program->domain.intervals;
    int64_t band = tw_max(engine->plan.tiling.steps, 1),
            steps = tw_min(MOST_STEPS, POINT_UPDATES / (intervals[0] * intervals[1] * intervals[2]));
    return tw_max(1, steps / band) * band;
}

static tw_status run(void *opened, const tw_call *calls, int count, tw_fault *fault, tw_error *error) {
    cpu_engine *engine = opened;
    const tw_tiling *tiling = &engine->plan.tiling;
    bool done = tiling->steps ? tw_run_tiles(engine->workers, tiling, calls, count)
                              : tw_run_sweeps(engine->workers, tiling->threads, calls, count);
    *fault = tw_workers_fault(engine->workers, engine->threads);
    return done ? TW_OK : tw_fail_memory(error);
}

static double reduce(void *opened, const tw_call *call) {
    cpu_engine *engine = opened;
    return tw_reduce_blocks(engine->workers, engine->plan.tiling.threads, call);
}

const tw_backend tw_backend_cpu = {
    .name = "cpu",
    .plan = deepen_halos,
    .describe = describe,
    .open = open_engine,
    .appetite = appetite,
    .run = run,
    .reduce = reduce,
    .close = close_engine,
};
