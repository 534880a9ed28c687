/* Launches a group of steps on the fast path (fused.h). The fused kernel writes the valid region into spare arrays.
 * The general path takes the same steps in the boundary shell, in place. The shell is then copied into the spare
 * arrays, which become the grid's. */
#include "backend/gpu/fast_path.h"

/* The parts of `box` outside `valid`. */
static int parts_outside(tw_box box, const tw_box *valid, tw_box parts[2 * TW_AXES]) {
    tw_box inner = tw_box_intersect(&box, valid);
    int count = 0;
    if (tw_box_is_empty(&inner)) parts[count++] = box;
    for (int axis = 0; axis < TW_AXES && !tw_box_is_empty(&inner); axis++) {
        tw_box below = box, above = box;
        below.hi[axis] = box.lo[axis] = inner.lo[axis];
        above.lo[axis] = box.hi[axis] = inner.hi[axis];
        if (!tw_box_is_empty(&below)) parts[count++] = below;
        if (!tw_box_is_empty(&above)) parts[count++] = above;
    }
    return count;
}

static void grow_by_reach(tw_box *box, const tw_task *task, int sign) {
    for (int axis = 0; axis < TW_AXES; axis++) {
        int64_t reach = 0;
        TW_EACH (access, task->accesses) reach = tw_max(reach, tw_max(access->hi[axis], -access->lo[axis]));
        box->lo[axis] -= sign * reach;
        box->hi[axis] += sign * reach;
    }
}

/* Runs the fused steps' calls outside the valid region, and gives the call after them. The first stage goes furthest
 * into that region, since the later ones read its results. */
static tw_gpu_call launch_shell(const tw_gpu_engine *engine, tw_gpu_call at) {
    const tw_fused *fused = &engine->fast_path->fused;
    tw_box skipped = fused->valid, parts[2 * TW_AXES];
    for (int i = 0; i < fused->stage_count; i++) grow_by_reach(&skipped, fused->stages[i].task, -1);
    for (int left = fused->shape.steps * fused->step_calls; left; left--, at = tw_gpu_next(at)) {
        const tw_task *task = at.call->task;
        if (!tw_fused_is_bulk(task, &engine->grid->program->domain)) {
            tw_gpu_launch(engine, at, &at.call->box);
            continue;
        }
        grow_by_reach(&skipped, task, 1);
        for (int i = parts_outside(at.call->box, &skipped, parts) - 1; i >= 0; i--)
            tw_gpu_launch(engine, at, &parts[i]);
    }
    return at;
}

/* The storage that the node is first read from, or stored in. */
static tw_storage *storage_of(const tw_gpu_engine *engine, const tw_call *calls, int number) {
    const tw_fused *fused = &engine->fast_path->fused;
    const tw_fused_node *node = &fused->nodes[number];
    if (node->stage >= 0) {
        const tw_call *call = &calls[fused->stages[node->stage].call];
        return &engine->grid->storage[call->storage[call->task->stores.items[node->store].access]];
    }
    for (const tw_fused_stage *stage = fused->stages;; stage++)
        for (int i = 0; i < stage->task->accesses.count; i++)
            if (stage->sources[i] == number) return &engine->grid->storage[calls[stage->call].storage[i]];
}

/* How many planes a block takes. Each block also streams through the planes that fill its pipeline, and the last wave
 * of blocks may leave multiprocessors idle. This minimises the sum of the two losses. */
static int planes_a_block(const tw_gpu_engine *engine, int64_t tiles) {
    const tw_fused *fused = &engine->fast_path->fused;
    const tw_device_facts *device = tw_device_about(engine->device);
    int64_t registers = tw_max(tw_device_kernel_about(engine->fast_path->kernel)->registers, 32);
    int64_t resident = tw_min(65536 / ((registers + 7) / 8 * 8 * fused->shape.threads),
                              device->shared_bytes / (int64_t)tw_fused_shared_bytes(fused));
    int64_t wave = device->processors * tw_max(resident, 1), length = fused->valid.hi[0] - fused->valid.lo[0];
    int64_t best = length, least = INT64_MAX;
    for (int64_t parts = 1; parts <= tw_min(length, 1024); parts++) {
        int64_t planes = tw_blocks_for(length, parts);
        int64_t cost = tw_blocks_for(tiles * parts, wave) * (planes + fused->reach[0] + fused->longest_lag);
        if (cost < least) {
            least = cost;
            best = planes;
        }
    }
    return (int)best;
}

static unsigned tiles_along(const tw_fused *fused, int axis) {
    return tw_blocks_for(fused->valid.hi[axis] - fused->valid.lo[axis], fused->tile[axis] - 2 * fused->reach[axis]);
}

static void launch_interior(const tw_gpu_engine *engine, tw_gpu_call at) {
    const tw_fused *fused = &engine->fast_path->fused;
    int last = engine->grid->program->domain.rank - 1, count = 0;
    int planes = planes_a_block(engine, (int64_t)tiles_along(fused, 1) * tiles_along(fused, 2));
    tw_argument arguments[TW_FUSED_NODES + 5];
    for (int n = 0; n < fused->node_count; n++) {
        if (fused->nodes[n].is_input) arguments[count++] = (tw_argument){&storage_of(engine, at.call, n)->address, 0};
        if (fused->nodes[n].is_output) arguments[count++] = (tw_argument){&engine->fast_path->spares[n], 0};
    }
    arguments[count++] = (tw_argument){&engine->table.address, 0};
    arguments[count++] = (tw_argument){&engine->results.address, 0};
    arguments[count++] = TW_VALUE(at.word);
    arguments[count++] = TW_VALUE(at.number);
    arguments[count++] = TW_VALUE(planes);
    tw_launch launch = {.blocks = {tiles_along(fused, last),
                                   tw_blocks_for(fused->valid.hi[0] - fused->valid.lo[0], planes),
                                   last == 2 ? tiles_along(fused, 1) : 1},
                        .threads = {(unsigned)fused->shape.threads},
                        .shared_bytes = tw_fused_shared_bytes(fused)};
    tw_device_launch(engine->fast_path->kernel, &launch, arguments, count);
}

/* Copies the shell into the spare array, which already has the valid region, and swaps the two arrays. */
static void join_shell(const tw_gpu_engine *engine, tw_storage *storage, tw_address *spare) {
    tw_box all = tw_grid_padded_box(engine->grid, &storage->array), parts[2 * TW_AXES];
    tw_address joined = *spare;
    for (int i = parts_outside(all, &engine->fast_path->fused.valid, parts) - 1; i >= 0; i--)
        tw_gpu_copy(engine, &storage->array, joined, storage->address, &parts[i]);
    *spare = storage->address;
    storage->address = joined;
}

/* Whether the next calls are just the steps that the kernel fuses, with no sample or other call between them. */
static bool begins_fused_steps(const tw_gpu_engine *engine, const tw_call *call, int count) {
    const tw_fused *fused = &engine->fast_path->fused;
    if (!engine->fast_path->kernel || count < fused->shape.steps * fused->step_calls) return false;
    for (int step = 0; step < fused->shape.steps; step++)
        TW_EACH (task, engine->options->step->tasks) {
            if (tw_box_is_empty(&(*task)->box)) continue;
            if (call->task != *task) return false;
            call++;
        }
    return true;
}

void tw_fused_launch_calls(const tw_gpu_engine *engine, const tw_call *calls, int count) {
    const tw_fused *fused = &engine->fast_path->fused;
    for (tw_gpu_call at = {calls, 0, 0}; at.number < count;) {
        const tw_call *first = at.call;
        if (!begins_fused_steps(engine, first, count - at.number)) {
            tw_gpu_launch(engine, at, &first->box);
            at = tw_gpu_next(at);
            continue;
        }
        launch_interior(engine, at);
        at = launch_shell(engine, at);
        for (int n = 0; n < fused->node_count; n++)
            if (fused->nodes[n].is_output)
                join_shell(engine, storage_of(engine, first, n), &engine->fast_path->spares[n]);
    }
}
