/* Speculative execution on a device (backend/speculation.h). The arrays that a trace writes are copied first, within
 * the device. The host's copies of the table and the results then serve as the log. A rollback restores the copies,
 * and launches the confirmed calls again, whose uniforms are still in the device's table. */
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/fast_path.h"
#include "backend/gpu/operations.h"
#include "backend/gpu/scalars.h"
#include "base/hash.h"

typedef struct array_backup {
    tw_address address; /* 0 until it is first needed */
    bool is_taken;      /* for the present trace */
} array_backup;

typedef struct tw_gpu_speculation {
    const tw_trace *trace;
    tw_gpu_scalars scalars;
    int64_t *words; /* by call: where it is in the table */
    int completed;  /* the calls that ran before the device halted */
    int confirmed;
    int64_t rollbacks;
    array_backup backups[]; /* by storage */
} tw_gpu_speculation;

/* Across ranks, a reduction has to pass through the hosts. The copies can double the memory that the grid takes. */
static bool is_allowed(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device) {
    const char *setting = getenv("TILEWAVE_GPU_AHEAD");
    if (options->matrix_form || options->launch_batch || grid->part.ranks || tw_grid_is_cut(grid)) return false;
    if (options->backward_step) return false;
    bool has_room = !device->memory_bytes || 4 * tw_grid_bytes(grid) <= (double)device->memory_bytes;
    return has_room && !(setting && !strcmp(setting, "off"));
}

/* A step with an obstacle has a fast path only where fusing its stages gains more than the wait loses. */
static bool suits(const void *opened) {
    const tw_gpu_engine *engine = opened;
    if (engine->fast_path && engine->options->obstacle) return false;
    return is_allowed(engine->grid, engine->options, tw_device_about(engine->device));
}

void tw_gpu_describe_speculation(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                                 tw_text *text) {
    bool runs_ahead = options->obstacle && is_allowed(grid, options, device) && tw_fused_obstacle(grid, options);
    TW_EACH (task, options->step->tasks) runs_ahead &= (*task)->kind != TW_TASK_SOLVE;
    if (runs_ahead) tw_text_add(text, ". It waits on the device, which runs ahead of the host");
}

static bool is_ahead(const void *opened) {
    const tw_gpu_speculation *self = ((const tw_gpu_engine *)opened)->speculation;
    return self && self->confirmed < self->completed;
}

static int64_t count_rollbacks(const void *opened) {
    const tw_gpu_speculation *self = ((const tw_gpu_engine *)opened)->speculation;
    return self ? self->rollbacks : 0;
}

static size_t storage_bytes(const tw_grid *grid, int storage) {
    return tw_grid_device_bytes(grid, &grid->storage[storage].array);
}

/* False if the device has no room for the copies. */
static bool back_up(const tw_gpu_engine *engine, const tw_trace *trace) {
    const tw_grid *grid = engine->grid;
    array_backup *backups = engine->speculation->backups;
    for (int storage = 0; storage < grid->program->buffers.count; storage++) backups[storage].is_taken = false;
    for (const tw_call *call = trace->calls; call < trace->calls + trace->call_count; call++)
        for (int i = 0; i < call->task->accesses.count; i++) {
            array_backup *backup = &backups[call->storage[i]];
            if (!call->task->accesses.items[i].writes || backup->is_taken) continue;
            size_t bytes = storage_bytes(grid, call->storage[i]);
            if (!backup->address && tw_device_allocate(engine->device, bytes, &backup->address, NULL) != TW_OK)
                return false;
            tw_device_copy(engine->device, backup->address, grid->storage[call->storage[i]].address, bytes);
            backup->is_taken = true;
        }
    return true;
}

static bool has_unconfirmed_writes(const tw_gpu_speculation *self) {
    for (int i = self->confirmed; i < self->completed; i++)
        if (self->trace->calls[i].task->stores.count) return true;
    return false;
}

static void restore_and_repeat(const tw_gpu_engine *engine) {
    const tw_gpu_speculation *self = engine->speculation;
    const tw_grid *grid = engine->grid;
    for (int storage = 0; storage < grid->program->buffers.count; storage++)
        if (self->backups[storage].is_taken)
            tw_device_copy(engine->device, grid->storage[storage].address, self->backups[storage].address,
                           storage_bytes(grid, storage));
    for (tw_gpu_call at = {self->trace->calls, 0, 0}; at.number < self->confirmed; at = tw_gpu_next(at))
        if (at.call->task->stores.count) tw_gpu_launch(engine, at, &at.call->box);
}

static void roll_back(void *opened) {
    const tw_gpu_engine *engine = opened;
    if (!is_ahead(engine)) return;
    tw_gpu_speculation *self = engine->speculation;
    if (has_unconfirmed_writes(self)) {
        restore_and_repeat(engine);
        self->rollbacks++;
    }
    self->completed = self->confirmed;
}

/* A halt does not stop the wraps after it. They only copy periodic images into ghost points, which does no harm. */
static void launch_trace(const tw_gpu_engine *engine, const tw_call *calls, int count, const void *context) {
    const tw_gpu_scalars *scalars = context;
    int next = 0;
    for (tw_gpu_call at = {calls, 0, 0}; at.number < count; at = tw_gpu_launch_from(engine, at, count))
        while (next < scalars->stretch_count && scalars->stretches[next].position <= at.number)
            tw_gpu_scalars_launch(scalars, engine, &scalars->stretches[next++]);
}

static tw_status load_trace(tw_gpu_engine *engine, const tw_trace *trace, tw_error *error) {
    tw_gpu_speculation *self = engine->speculation;
    free(self->words);
    self->words = malloc(((size_t)trace->call_count + 1) * sizeof *self->words);
    if (!self->words) return tw_fail_memory(error);
    for (tw_gpu_call at = {trace->calls, 0, 0}; at.number < trace->call_count; at = tw_gpu_next(at))
        self->words[at.number] = at.word;
    TW_TRY(tw_gpu_list_calls(engine, trace->calls, trace->call_count, error));
    TW_TRY(tw_gpu_scalars_list(&self->scalars, engine, trace, self->words, error));
    TW_TRY(tw_gpu_upload(engine, error));
    engine->table_hash = 0; /* The device is about to change its copy. */
    return TW_OK;
}

/* If a value stopped being finite, the whole trace is undone, so that the ordinary path finds it and reports it. */
static tw_status read_log(tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_speculation *self = engine->speculation;
    TW_TRY(tw_gpu_read_results(engine, error));
    const int64_t *results = engine->results.host;
    self->completed = results[TW_RESULT_HALTED] ? (int)~results[TW_RESULT_HALTED] : self->trace->call_count;
    tw_gpu_scalars_collect(&self->scalars, engine, self->trace, self->words);
    if (results[TW_RESULT_FAULT]) roll_back(engine);
    return TW_OK;
}

static tw_status run_ahead(void *opened, const tw_trace *trace, tw_error *error) {
    tw_gpu_engine *engine = opened;
    size_t bytes = sizeof(tw_gpu_speculation) + (size_t)engine->grid->program->buffers.count * sizeof(array_backup);
    if (!engine->speculation) engine->speculation = calloc(1, bytes);
    tw_gpu_speculation *self = engine->speculation;
    if (!self) return tw_fail_memory(error);
    self->trace = trace;
    self->confirmed = self->completed = 0;
    TW_TRY(load_trace(engine, trace, error));
    if (!back_up(engine, trace)) {
        self->rollbacks++; /* which makes the next attempt wait */
        return TW_OK;
    }
    const tw_gpu_scalars *scalars = &self->scalars;
    uint64_t detail = tw_hash((uint64_t)scalars->first_value, scalars->stretches,
                              (size_t)scalars->stretch_count * sizeof *scalars->stretches);
    TW_TRY(tw_gpu_replay_with(engine, &(tw_gpu_launcher){launch_trace, scalars, detail}, trace->calls,
                              trace->call_count, error));
    return read_log(engine, error);
}

static bool was_predicted(const tw_gpu_engine *engine, const tw_call *call) {
    const tw_gpu_speculation *self = engine->speculation;
    const tw_call *logged = &self->trace->calls[self->confirmed];
    const int64_t *words = engine->table.host + self->words[self->confirmed];
    const tw_task *task = call->task;
    if (task != logged->task || memcmp(&call->box, &logged->box, sizeof call->box) != 0 ||
        memcmp(call->clock, logged->clock, sizeof call->clock) != 0 ||
        memcmp(call->storage, logged->storage, (size_t)task->accesses.count * sizeof *call->storage) != 0)
        return false;
    if (task->kind == TW_TASK_SAMPLE && call->gather->count != words[TW_WORD_POINT_COUNT]) return false;
    return tw_gpu_has_uniforms(engine, words, call);
}

int tw_gpu_confirm(tw_gpu_engine *engine, const tw_call *calls, int count) {
    tw_gpu_speculation *self = engine->speculation;
    int done = 0;
    for (; done < count && is_ahead(engine) && was_predicted(engine, &calls[done]); done++)
        tw_gpu_deliver(engine, &calls[done], self->words[self->confirmed++]);
    if (done < count) roll_back(engine);
    return done;
}

void tw_gpu_speculation_close(tw_gpu_speculation *speculation) {
    if (!speculation) return;
    free(speculation->scalars.stretches);
    free(speculation->words);
    free(speculation);
}

const tw_speculator tw_gpu_speculator = {
    .computes = tw_gpu_computes,
    .suits = suits,
    .run_ahead = run_ahead,
    .is_ahead = is_ahead,
    .roll_back = roll_back,
    .rollbacks = count_rollbacks,
};
