/* The reference back end. It runs each call in turn over its whole box, with the interpreter. It is slow and plain,
 * and the other back ends are tested against it bit for bit. */
#include <omp.h>
#include <stdlib.h>

#include "backend/reference/interpreter.h"
#include "base/host.h"

enum { POINTS_A_THREAD = 1 << 14 };

typedef struct reference_engine {
    tw_worker *workers;
    double *registers;
    int threads;
} reference_engine;

static void describe(const tw_grid *grid, const tw_engine_options *options, tw_text *text) {
    (void)grid;
    (void)options;
    tw_text_add(text, "interpreted, and not time-tiled: the reference back end runs each stage over the whole grid");
}

static void close_engine(void *opened) {
    reference_engine *engine = opened;
    if (!engine) return;
    tw_workers_destroy(engine->workers, engine->threads);
    free(engine->registers);
    free(engine);
}

static tw_status open_engine(const tw_grid *grid, const tw_engine_options *options, void **opened, tw_error *error) {
    reference_engine *engine = *opened = calloc(1, sizeof *engine);
    if (!engine) return tw_fail_memory(error);
    size_t registers = tw_interpreter_registers(grid->program);
    engine->threads = options->threads;
    engine->workers = tw_workers_create((tw_worker){.apply = tw_interpreter_apply, .grid = grid}, engine->threads);
    engine->registers = calloc((size_t)engine->threads * registers, sizeof(double));
    if (!engine->workers || !engine->registers) return tw_fail_memory(error);
    for (int i = 0; i < engine->threads; i++) engine->workers[i].context = engine->registers + (size_t)i * registers;
    return TW_OK;
}

static int64_t steps_per_flush(const void *engine) {
    (void)engine;
    return 1;
}

static void run_share(tw_worker *worker, const tw_call *call, int part, int parts) {
    tw_box share = tw_box_share(&call->box, 0, part, parts);
    uint64_t mode = tw_denormals_flush();
    if (!tw_box_is_empty(&share)) tw_perform(worker, call, &share);
    tw_denormals_restore(mode);
}

static tw_status run(void *opened, const tw_call *calls, int count, tw_fault *fault, tw_error *error) {
    reference_engine *engine = opened;
    (void)error;
    for (const tw_call *call = calls; call < calls + count; call++) {
        int parts = call->task->kind == TW_TASK_UPDATE
                        ? (int)tw_min(engine->threads, 1 + tw_box_count(&call->box) / POINTS_A_THREAD)
                        : 1;
        if (parts == 1) {
            run_share(engine->workers, call, 0, 1);
            continue;
        }
#pragma omp parallel for num_threads(parts)
        for (int part = 0; part < parts; part++) run_share(&engine->workers[part], call, part, parts);
    }
    *fault = tw_workers_fault(engine->workers, engine->threads);
    return TW_OK;
}

static void reduce(void *opened, const tw_call *call, tw_total *total) {
    reference_engine *engine = opened;
    tw_reduce_blocks(engine->workers, engine->threads, call, total);
}

const tw_backend tw_backend_reference = {
    .name = "reference",
    .describe = describe,
    .open = open_engine,
    .steps_per_flush = steps_per_flush,
    .run = run,
    .reduce = reduce,
    .close = close_engine,
};
