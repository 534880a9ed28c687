/* The numbers of a run's calls go to the device in one table, and its results come back in one piece. So the launches
 * themselves are the same from one run to the next, and can be replayed. */
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/engine.h"
#include "base/hash.h"

/* Appends `more` words of zero to the host's copy. */
static tw_status extend(tw_gpu_words *words, int64_t more, tw_error *error) {
    if (words->count + more > words->capacity) {
        int64_t capacity = 2 * (words->count + more), *host = realloc(words->host, (size_t)capacity * sizeof *host);
        if (!host) return tw_fail_memory(error);
        words->host = host;
        words->capacity = capacity;
    }
    memset(words->host + words->count, 0, (size_t)more * sizeof *words->host);
    words->count += more;
    return TW_OK;
}

static tw_status grow_on_device(tw_device *device, tw_gpu_words *words, tw_error *error) {
    if (words->count <= words->device_capacity) return TW_OK;
    tw_device_free(device, words->address);
    words->device_capacity = 0;
    TW_TRY(tw_device_allocate(device, (size_t)words->capacity * sizeof *words->host, &words->address, error));
    words->device_capacity = words->capacity;
    tw_device_zero(device, words->address, sizeof *words->host);
    return TW_OK;
}

static tw_status add_call(tw_gpu_engine *engine, const tw_call *call, tw_error *error) {
    const tw_task *task = call->task;
    int64_t first = engine->table.count;
    TW_TRY(extend(&engine->table, tw_gpu_call_words(task), error));
    int64_t *words = engine->table.host + first;
    if ((task->formulas[TW_INTERIOR].traits | task->formulas[TW_PEELED].traits) & TW_DRAWN)
        memcpy(words + TW_WORD_SEED, call->clock, sizeof call->clock);
    for (int i = 0; i < task->uniforms.root_count; i++) {
        float single = (float)call->uniforms[i];
        size_t size = tw_type_size(engine->grid->program->type);
        memcpy((char *)(words + TW_WORD_UNIFORMS) + (size_t)i * size,
               size == sizeof single ? (const void *)&single : &call->uniforms[i], size);
    }
    for (int i = 0; i < task->accesses.count; i++)
        tw_grid_to_device(engine->grid, call->storage[i], task->accesses.items[i].writes);
    return TW_OK;
}

/* Calls of one task have the same points, which are listed once. */
static tw_status add_points(tw_gpu_engine *engine, tw_gpu_call at, int64_t *listed, tw_error *error) {
    const tw_gather *gather = at.call->gather;
    if (!*listed) {
        *listed = engine->table.count;
        TW_TRY(extend(&engine->table, TW_AXES * gather->count, error));
        for (int64_t i = 0; i < gather->count; i++)
            for (int axis = 0; axis < engine->grid->program->domain.rank; axis++)
                engine->table.host[*listed + TW_AXES * gather->points[i].place + tw_gpu_axis(engine->grid, axis)] =
                    gather->points[i].index[axis];
    }
    int64_t *words = engine->table.host + at.word;
    words[TW_WORD_FIRST_POINT] = *listed;
    words[TW_WORD_POINT_COUNT] = gather->count;
    words[TW_WORD_FIRST_RESULT] = engine->results.count;
    return extend(&engine->results, gather->count, error);
}

static tw_status add_samples(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error) {
    int64_t *listed = calloc((size_t)engine->grid->program->tasks.count, sizeof *listed);
    tw_status status = listed ? TW_OK : tw_fail_memory(error);
    for (tw_gpu_call at = {calls, 0, 0}; at.number < count && status == TW_OK; at = tw_gpu_next(at))
        if (at.call->task->kind == TW_TASK_SAMPLE)
            status = add_points(engine, at, &listed[at.call->task->index], error);
    free(listed);
    return status;
}

tw_status tw_gpu_load_calls(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error) {
    tw_gpu_words *table = &engine->table;
    table->count = engine->results.count = 0;
    TW_TRY(extend(&engine->results, 1, error));
    for (int i = 0; i < count; i++) TW_TRY(add_call(engine, &calls[i], error));
    TW_TRY(add_samples(engine, calls, count, error));
    TW_TRY(grow_on_device(engine->device, table, error));
    TW_TRY(grow_on_device(engine->device, &engine->results, error));
    size_t bytes = (size_t)table->count * sizeof *table->host;
    uint64_t hash = tw_hash(table->address, table->host, bytes);
    if (hash != engine->table_hash) tw_device_write(engine->device, table->address, table->host, bytes);
    engine->table_hash = hash;
    return TW_OK;
}

static tw_fault decode_fault(const tw_grid *grid, const tw_call *calls, uint64_t key) {
    int64_t place = (int64_t)(key & ((1ULL << TW_FAULT_PLACE_BITS) - 1));
    key >>= TW_FAULT_PLACE_BITS;
    tw_fault fault = {&calls[key >> TW_FAULT_VARIABLE_BITS], (int)(key & ((1U << TW_FAULT_VARIABLE_BITS) - 1)), {0}};
    for (int axis = grid->program->domain.rank - 1; axis >= 0; axis--) {
        fault.index[axis] = place % tw_gpu_places(grid, axis) - grid->halo[axis];
        place /= tw_gpu_places(grid, axis);
    }
    return fault;
}

tw_status tw_gpu_collect(tw_gpu_engine *engine, const tw_call *calls, int count, tw_fault *fault, tw_error *error) {
    const tw_gpu_words *results = &engine->results;
    size_t word = sizeof *results->host;
    TW_TRY(tw_device_read(engine->device, results->host, results->address, (size_t)results->count * word, error));
    const int64_t *sampled = results->host + 1;
    for (const tw_call *call = calls; call < calls + count; call++) {
        if (call->task->kind != TW_TASK_SAMPLE) continue;
        memcpy(call->gather->values, sampled, (size_t)call->gather->count * word);
        sampled += call->gather->count;
    }
    if (!results->host[0]) return TW_OK;
    *fault = decode_fault(engine->grid, calls, ~(uint64_t)results->host[0]);
    tw_device_zero(engine->device, results->address, word);
    return TW_OK;
}
