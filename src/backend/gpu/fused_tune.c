/* Running passes, and choosing their shape. Every shape gives the same bits, so a long run tries each on its real
 * steps, and the winner is remembered for that model, grid and device. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/engine.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/keep.h"

enum { SHAPES = 12, LEAST_POINTS = 1 << 21, LEAST_TRIAL_STEPS = 48, SPARE_REGISTERS = 52, MOST_BLOCKS = 65535 };
static const double seconds_before_tuning = 5, least_useful_share = 0.4, least_hole_share = 0.6;

/* For two axes and for three, in order of preference. The last is the general path. */
static const tw_pass_shape shapes[2][SHAPES] = {{{12, 128, 4},
                                                 {8, 128, 4},
                                                 {16, 128, 4},
                                                 {12, 256, 2},
                                                 {8, 256, 2},
                                                 {6, 128, 4},
                                                 {6, 256, 2},
                                                 {4, 128, 4},
                                                 {4, 256, 2},
                                                 {3, 256, 2},
                                                 {2, 256, 2}},
                                                {{4, 256, 8},
                                                 {4, 512, 4},
                                                 {4, 256, 4},
                                                 {3, 256, 4},
                                                 {3, 512, 4},
                                                 {3, 256, 8},
                                                 {6, 256, 8},
                                                 {2, 256, 4},
                                                 {2, 512, 2},
                                                 {2, 256, 8},
                                                 {1, 256, 4}}};

typedef struct tw_gpu_passes {
    tw_pass pass;
    tw_device_kernel *kernel; /* null for the general path */
    tw_address spares[TW_PASS_NODES];
    int trial, best; /* the next shape to try, which is SHAPES once the choice is made */
    double seconds, best_seconds_a_step;
    tw_kept_name name;
} tw_gpu_passes;

static const tw_pass_shape *shapes_for(const tw_grid *grid) {
    return shapes[grid->program->domain.rank == 3];
}

static const char *plan_for_device(const tw_grid *grid, const tw_routine *step, tw_pass_shape shape,
                                   const tw_device_facts *device, tw_pass *pass) {
    const char *obstacle = tw_pass_plan(grid, step, shape, pass);
    if (obstacle) return obstacle;
    bool fits = shape.threads <= device->block_threads && (int64_t)tw_pass_shared_bytes(pass) <= device->shared_bytes &&
                pass->core.hi[0] < INT32_MAX / 2 && pass->core.hi[1] < INT32_MAX && pass->core.hi[2] < INT32_MAX &&
                (grid->program->domain.rank == 2 || pass->core.hi[1] <= MOST_BLOCKS);
    return fits ? NULL : "a tile does not fit the device";
}

static const char *plan_worthwhile(const tw_grid *grid, const tw_routine *step, tw_pass_shape shape,
                                   const tw_device_facts *device, tw_pass *pass) {
    const char *obstacle = plan_for_device(grid, step, shape, device, pass);
    if (obstacle) return obstacle;
    if (grid->steps_a_pass && shape.steps > grid->steps_a_pass) return "the halos are exchanged too often";
    double useful = 1, hole = 1;
    for (int axis = 0; axis < grid->program->domain.rank; axis++) {
        useful *= axis ? 1 - 2.0 * (double)pass->reach[axis] / (double)pass->tile[axis] : 1;
        hole *= (double)(pass->hole.hi[axis] - pass->hole.lo[axis]) / (double)tw_grid_domain(grid).intervals[axis];
    }
    if (useful < least_useful_share || pass->stage_count < 2) return "the stencil is too wide for the tiles";
    if (hole < least_hole_share) return "too little of the grid is clear of walls and sources";
    bool fits = tw_pass_registers(pass) + SPARE_REGISTERS <= tw_min(255, 65536 / shape.threads);
    return fits ? NULL : "the step's planes do not fit in registers";
}

static const char *setting(void) {
    const char *chosen = getenv("TILEWAVE_GPU_TILE");
    return chosen ? chosen : "";
}

static bool is_forced(void) {
    return *setting() && strcmp(setting(), "tune") != 0;
}

static bool read_shape(const char *text, tw_pass_shape *shape) {
    int end = 0;
    return sscanf(text, "%2d,%4d,%1d%n", &shape->steps, &shape->threads, &shape->cells, &end) == 3 && !text[end] &&
           shape->steps > 0 && shape->threads > 0 && shape->threads % TW_PASS_LANES == 0 && shape->cells > 0 &&
           shape->cells <= TW_PASS_MOST_CELLS;
}

static const char *plan_first(const tw_grid *grid, const tw_routine *step, const tw_device_facts *device,
                              tw_pass *pass) {
    tw_domain block = tw_grid_domain(grid);
    const int64_t *intervals = block.intervals;
    if (!*setting() && (double)intervals[0] * (double)intervals[1] * (double)intervals[2] < LEAST_POINTS)
        return "the grid fits in the device's cache";
    const char *obstacle = "";
    for (const tw_pass_shape *shape = shapes_for(grid); obstacle && shape->steps; shape++)
        obstacle = plan_worthwhile(grid, step, *shape, device, pass);
    return obstacle;
}

tw_status tw_gpu_first_pass(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                            tw_pass **pass, const char **why_none, tw_error *error) {
    tw_pass_shape shape = {0};
    *pass = NULL;
    *why_none = options->matrix_form        ? "the matrix form was asked for"
                : !strcmp(setting(), "off") ? "TILEWAVE_GPU_TILE is off"
                                            : options->obstacle;
    if (*why_none) return TW_OK;
    if (is_forced() && !read_shape(setting(), &shape))
        return tw_fail(error, TW_INPUT,
                       "TILEWAVE_GPU_TILE must be off, tune, or STEPS,THREADS,CELLS with THREADS a multiple of 32 and "
                       "CELLS at most %d",
                       TW_PASS_MOST_CELLS);
    tw_pass *planned = malloc(sizeof *planned);
    if (!planned) return tw_fail_memory(error);
    *why_none = shape.steps ? plan_for_device(grid, options->step, shape, device, planned)
                            : plan_first(grid, options->step, device, planned);
    if (*why_none)
        free(planned);
    else
        *pass = planned;
    return TW_OK;
}

static void free_spares(const tw_gpu_engine *engine) {
    for (int n = 0; n < TW_PASS_NODES; n++) tw_device_free(engine->device, engine->passes->spares[n]);
    memset(engine->passes->spares, 0, sizeof engine->passes->spares);
}

/* A pass cannot write where other blocks still read, so each output has a second array. */
static tw_status allocate_spares(const tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_passes *passes = engine->passes;
    for (int n = 0; n < passes->pass.node_count; n++) {
        if (!passes->pass.nodes[n].is_output) continue;
        tw_array layout = tw_gpu_layout(engine->grid, passes->pass.nodes[n].buffer);
        size_t bytes = tw_grid_device_bytes(engine->grid, &layout);
        TW_TRY(tw_device_allocate(engine->device, bytes, &passes->spares[n], error));
        tw_device_zero(engine->device, passes->spares[n], bytes);
    }
    return TW_OK;
}

static tw_status build(const tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_passes *passes = engine->passes;
    tw_text source = {0};
    tw_module *module = NULL;
    tw_error why;
    if (allocate_spares(engine, &why) != TW_OK) {
        tw_note(engine->options->notes, "note: not time-tiled: %s", why.message);
        free_spares(engine);
        return TW_OK;
    }
    tw_gpu_print_prelude(engine->grid, &source);
    tw_pass_print(&passes->pass, &source);
    tw_status status =
        source.failed ? tw_fail_memory(error) : tw_device_compile_flushing(engine->device, source.data, &module, error);
    free(source.data);
    TW_TRY(status);
    TW_TRY(tw_module_kernel(module, "pass", &passes->kernel, error));
    if (tw_device_kernel_about(passes->kernel)->block_threads >= passes->pass.shape.threads) return TW_OK;
    tw_note(engine->options->notes, "note: not time-tiled: a tile does not fit the device");
    passes->kernel = NULL;
    return TW_OK;
}

/* Leaves no kernel if the shape is the general path's, or does not suit the model. */
static tw_status adopt(const tw_gpu_engine *engine, int index, tw_error *error) {
    tw_pass_shape shape = shapes_for(engine->grid)[index];
    engine->passes->kernel = NULL;
    free_spares(engine);
    if (!shape.steps || plan_worthwhile(engine->grid, engine->options->step, shape, tw_device_about(engine->device),
                                        &engine->passes->pass))
        return TW_OK;
    return build(engine, error);
}

/* The index of the shape that won before, or -1. */
static int recall(const tw_gpu_engine *engine) {
    tw_text source = {0};
    tw_gpu_print_kernels(engine->grid, &source, NULL);
    tw_pass_print(&engine->passes->pass, &source);
    uint64_t context = tw_hash_text(tw_hash(0, shapes, sizeof shapes), tw_device_about(engine->device)->name);
    engine->passes->name = tw_keep_name(tw_hash_word(context, tw_device_about(engine->device)->kind),
                                        source.data ? source.data : "", "tile");
    free(source.data);
    char *kept = NULL;
    size_t size = 0;
    int index = tw_keep_read(&engine->passes->name, &kept, &size) ? (unsigned char)kept[0] : -1;
    free(kept);
    return index < SHAPES ? index : -1;
}

tw_status tw_gpu_passes_open(tw_gpu_engine *engine, tw_error *error) {
    tw_pass *pass = NULL;
    const char *why_none = NULL;
    TW_TRY(tw_gpu_first_pass(engine->grid, engine->options, tw_device_about(engine->device), &pass, &why_none, error));
    if (!pass) return TW_OK;
    tw_gpu_passes *passes = engine->passes = calloc(1, sizeof *passes);
    if (passes) passes->pass = *pass;
    free(pass);
    if (!passes) return tw_fail_memory(error);
    int known = is_forced() ? -1 : recall(engine);
    passes->trial = is_forced() || (known >= 0 && !*setting()) ? SHAPES : 0;
    passes->seconds = *setting() ? seconds_before_tuning : 0;
    passes->best = SHAPES - 1;
    passes->best_seconds_a_step = INFINITY;
    return known >= 0 ? adopt(engine, known, error) : build(engine, error);
}

void tw_gpu_passes_close(tw_gpu_passes *passes) {
    free(passes);
}

/* The parts of `box` outside `hole`. */
static int frame_of(tw_box box, const tw_box *hole, tw_box parts[2 * TW_AXES]) {
    tw_box inner = tw_box_intersect(&box, hole);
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

static tw_gpu_call launch_frame(const tw_gpu_engine *engine, tw_gpu_call at) {
    const tw_pass *pass = &engine->passes->pass;
    tw_box skipped = pass->hole, parts[2 * TW_AXES];
    for (int i = 0; i < pass->stage_count; i++) grow_by_reach(&skipped, pass->stages[i].task, -1);
    for (int left = pass->shape.steps * pass->step_calls; left; left--, at = tw_gpu_next(at)) {
        const tw_task *task = at.call->task;
        if (!tw_pass_is_bulk(task, &engine->grid->program->domain)) {
            tw_gpu_launch(engine, at, &at.call->box);
            continue;
        }
        grow_by_reach(&skipped, task, 1);
        for (int i = frame_of(at.call->box, &skipped, parts) - 1; i >= 0; i--) tw_gpu_launch(engine, at, &parts[i]);
    }
    return at;
}

/* The storage that the node is first read from, or stored in. */
static tw_storage *storage_of(const tw_gpu_engine *engine, const tw_call *calls, int number) {
    const tw_pass *pass = &engine->passes->pass;
    const tw_pass_node *node = &pass->nodes[number];
    if (node->stage >= 0) {
        const tw_call *call = &calls[pass->stages[node->stage].call];
        return &engine->grid->storage[call->storage[call->task->stores.items[node->store].access]];
    }
    for (const tw_pass_stage *stage = pass->stages;; stage++)
        for (int i = 0; i < stage->task->accesses.count; i++)
            if (stage->sources[i] == number) return &engine->grid->storage[calls[stage->call].storage[i]];
}

/* How many planes a block takes. Each block also streams through the planes that fill its pipeline, and the last wave
 * of blocks may leave processors idle; this makes the sum of the two least. */
static int planes_a_block(const tw_gpu_engine *engine, int64_t tiles) {
    const tw_pass *pass = &engine->passes->pass;
    const tw_device_facts *device = tw_device_about(engine->device);
    int64_t registers = tw_max(tw_device_kernel_about(engine->passes->kernel)->registers, 32);
    int64_t resident = tw_min(65536 / ((registers + 7) / 8 * 8 * pass->shape.threads),
                              device->shared_bytes / (int64_t)tw_pass_shared_bytes(pass));
    int64_t wave = device->processors * tw_max(resident, 1), length = pass->hole.hi[0] - pass->hole.lo[0];
    int64_t best = length, least = INT64_MAX;
    for (int64_t parts = 1; parts <= tw_min(length, 1024); parts++) {
        int64_t planes = tw_blocks_for(length, parts);
        int64_t cost = tw_blocks_for(tiles * parts, wave) * (planes + pass->reach[0] + pass->longest_lag);
        if (cost < least) least = cost, best = planes;
    }
    return (int)best;
}

static unsigned tiles_along(const tw_pass *pass, int axis) {
    return tw_blocks_for(pass->hole.hi[axis] - pass->hole.lo[axis], pass->tile[axis] - 2 * pass->reach[axis]);
}

static void launch_core(const tw_gpu_engine *engine, tw_gpu_call at) {
    const tw_pass *pass = &engine->passes->pass;
    int last = engine->grid->program->domain.rank - 1, count = 0;
    int planes = planes_a_block(engine, (int64_t)tiles_along(pass, 1) * tiles_along(pass, 2));
    tw_argument arguments[TW_PASS_NODES + 5];
    for (int n = 0; n < pass->node_count; n++) {
        if (pass->nodes[n].is_input) arguments[count++] = (tw_argument){&storage_of(engine, at.call, n)->address, 0};
        if (pass->nodes[n].is_output) arguments[count++] = (tw_argument){&engine->passes->spares[n], 0};
    }
    arguments[count++] = (tw_argument){&engine->table.address, 0};
    arguments[count++] = (tw_argument){&engine->results.address, 0};
    arguments[count++] = TW_VALUE(at.word);
    arguments[count++] = TW_VALUE(at.number);
    arguments[count++] = TW_VALUE(planes);
    tw_launch launch = {{tiles_along(pass, last), tw_blocks_for(pass->hole.hi[0] - pass->hole.lo[0], planes),
                         last == 2 ? tiles_along(pass, 1) : 1},
                        {(unsigned)pass->shape.threads},
                        tw_pass_shared_bytes(pass)};
    tw_device_launch(engine->passes->kernel, &launch, arguments, count);
}

/* The frame joins the hole in the spare array, which then takes the storage's place. */
static void join_frame(const tw_gpu_engine *engine, tw_storage *storage, tw_address *spare) {
    tw_box all = tw_grid_room(engine->grid, &storage->array), parts[2 * TW_AXES];
    tw_address joined = *spare;
    for (int i = frame_of(all, &engine->passes->pass.hole, parts) - 1; i >= 0; i--)
        tw_gpu_copy(engine, &storage->array, joined, storage->address, &parts[i]);
    *spare = storage->address;
    storage->address = joined;
}

static bool begins_pass(const tw_gpu_engine *engine, const tw_call *call, int count) {
    const tw_pass *pass = &engine->passes->pass;
    if (!engine->passes->kernel || count < pass->shape.steps * pass->step_calls) return false;
    for (int step = 0; step < pass->shape.steps; step++)
        TW_EACH (task, engine->options->step->tasks)
            if (!tw_box_is_empty(&(*task)->box) && call++->task != *task) return false;
    return true;
}

static void launch_all(const tw_gpu_engine *engine, const tw_call *calls, int count) {
    const tw_pass *pass = &engine->passes->pass;
    for (tw_gpu_call at = {calls, 0, 0}; at.number < count;) {
        const tw_call *first = at.call;
        if (!begins_pass(engine, first, count - at.number)) {
            tw_gpu_launch(engine, at, &first->box);
            at = tw_gpu_next(at);
            continue;
        }
        launch_core(engine, at);
        at = launch_frame(engine, at);
        for (int n = 0; n < pass->node_count; n++)
            if (pass->nodes[n].is_output) join_frame(engine, storage_of(engine, first, n), &engine->passes->spares[n]);
    }
}

/* Moves on to the next shape that suits the model and keeps to its registers. The general path always does. */
static tw_status begin_trial(const tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_passes *passes = engine->passes;
    for (;; passes->trial++) {
        TW_TRY(adopt(engine, passes->trial, error));
        if (passes->trial == SHAPES - 1 || (passes->kernel && !tw_device_kernel_about(passes->kernel)->local_bytes))
            return tw_device_wait(engine->device, error);
    }
}

static tw_status end_trial(const tw_gpu_engine *engine, double seconds_a_step, tw_error *error) {
    tw_gpu_passes *passes = engine->passes;
    if (seconds_a_step < passes->best_seconds_a_step) {
        passes->best_seconds_a_step = seconds_a_step;
        passes->best = passes->trial;
    }
    if (++passes->trial < SHAPES) return TW_OK;
    tw_keep_write(&passes->name, &(char){(char)passes->best}, 1);
    return adopt(engine, passes->best, error);
}

tw_status tw_gpu_passes_run(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error) {
    tw_gpu_passes *passes = engine->passes;
    int steps = 0;
    for (int i = 0; i < count; i++) steps += calls[i].opens_step;
    bool is_trial = passes->trial < SHAPES && passes->seconds >= seconds_before_tuning && steps >= LEAST_TRIAL_STEPS;
    if (is_trial) TW_TRY(begin_trial(engine, error));
    double start = tw_seconds();
    launch_all(engine, calls, count);
    TW_TRY(tw_device_wait(engine->device, error));
    double seconds = tw_seconds() - start;
    passes->seconds += seconds;
    return is_trial ? end_trial(engine, seconds / steps, error) : TW_OK;
}
