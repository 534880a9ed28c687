/* The general path: launches one kernel for each call, over a grid of thread blocks that covers its box. */
#include <string.h>

#include "backend/gpu/engine.h"

enum { MOST_BLOCKS = 65535, WARP = 32 };

/* These must have the same layout as in gpu/prelude.cu. */
typedef struct wrapping {
    int64_t lo[TW_AXES], count[TW_AXES], axis, depth, period[TW_AXES];
} wrapping;

typedef struct wrappings {
    int64_t origin, stride[TW_AXES], size;
    wrapping each[TW_AXES];
} wrappings;

/* Blocks are no wider than the box. Where they are a warp wide, they start at whole cache lines. */
tw_gpu_region tw_gpu_region_of(const tw_grid *grid, const tw_box *box) {
    int rank = grid->program->domain.rank;
    tw_gpu_region made = {.hi = {1, 1, 1}};
    for (int axis = 0; axis < rank; axis++) {
        made.lo[tw_gpu_axis(grid, axis)] = box->lo[axis];
        made.hi[tw_gpu_axis(grid, axis)] = box->hi[axis];
    }
    int64_t widest = rank == 3 ? 64 : 128;
    if (made.hi[1] - made.lo[1] == 1) widest = TW_GPU_THREADS;
    while (1 << made.shift < (rank == 1 ? widest : tw_min(widest, made.hi[2] - made.lo[2]))) made.shift++;
    made.k_start = rank > 1 && made.hi[2] - made.lo[2] > 2 * WARP ? made.lo[2] & -WARP : made.lo[2];
    return made;
}

/* Launches a kernel over a box, which it appends to the arguments. A box with more blocks than one launch may have
 * takes several. */
static void cover(const tw_gpu_engine *engine, tw_device_kernel *kernel, const tw_box *box, int rows,
                  tw_argument *arguments, int count) {
    tw_gpu_region whole = tw_gpu_region_of(engine->grid, box), part = whole;
    int64_t size[TW_AXES] = {1, TW_GPU_THREADS >> whole.shift, 1 << whole.shift};
    size[tw_gpu_axis(engine->grid, 0)] *= rows;
    arguments[count] = TW_VALUE(part);
    for (part.lo[0] = whole.lo[0]; part.lo[0] < whole.hi[0]; part.lo[0] += MOST_BLOCKS * size[0])
        for (part.lo[1] = whole.lo[1]; part.lo[1] < whole.hi[1]; part.lo[1] += MOST_BLOCKS * size[1]) {
            tw_launch launch = {.blocks = {tw_blocks_for(whole.hi[2] - whole.k_start, size[2]) * engine->members},
                                .threads = {TW_GPU_THREADS}};
            for (int axis = 0; axis < 2; axis++)
                launch.blocks[2 - axis] =
                    (unsigned)tw_min(MOST_BLOCKS, tw_blocks_for(whole.hi[axis] - part.lo[axis], size[axis]));
            tw_device_launch(kernel, &launch, arguments, count + 1);
        }
    arguments[count] = (tw_argument){0};
}

/* `periods` has those of the wraps before it in the launch, and gains its own. */
static wrapping describe_wrap(const tw_grid *grid, const tw_task *task, const tw_box *box, int64_t *periods) {
    wrapping made = {.count = {1, 1, 1}, .axis = tw_gpu_axis(grid, task->axis), .depth = task->depth};
    for (int axis = 0; axis < grid->program->domain.rank; axis++) {
        made.lo[tw_gpu_axis(grid, axis)] = axis == task->axis ? 0 : box->lo[axis];
        made.count[tw_gpu_axis(grid, axis)] = axis == task->axis ? 2 * task->depth : box->hi[axis] - box->lo[axis];
    }
    periods[made.axis] = grid->program->domain.intervals[task->axis];
    memcpy(made.period, periods, sizeof made.period);
    return made;
}

/* Does `count` wraps of one array. The first is limited to `box`. */
static void wrap(const tw_gpu_engine *engine, const tw_call *calls, int count, const tw_box *box) {
    const tw_grid *grid = engine->grid;
    const tw_storage *storage = &grid->storage[calls->storage[0]];
    wrappings all = {.origin = tw_grid_device_origin(grid, &storage->array),
                     .size = (int64_t)tw_type_size(storage->array.type)};
    for (int axis = 0; axis < storage->array.rank; axis++)
        all.stride[tw_gpu_axis(grid, axis)] = storage->array.stride[axis];
    int64_t periods[TW_AXES] = {0}, most_points = 0;
    for (int i = 0; i < count; i++) {
        all.each[i] = describe_wrap(grid, calls[i].task, i ? &calls[i].box : box, periods);
        most_points = tw_max(most_points, all.each[i].count[0] * all.each[i].count[1] * all.each[i].count[2]);
    }
    tw_launch launch = {.blocks = {tw_blocks_for(most_points, TW_GPU_THREADS) * engine->members, (unsigned)count},
                        .threads = {TW_GPU_THREADS}};
    if (most_points) TW_LAUNCH(engine->wrap, &launch, TW_ADDRESS(storage->address), TW_VALUE(all));
}

/* Lists all of a kernel's arguments but the region, and gives their count. They point into `at` and `results`. */
static int list_arguments(const tw_gpu_engine *engine, const tw_gpu_call *at, const tw_address *results,
                          tw_argument *arguments) {
    int count = 0;
    for (; count < at->call->task->accesses.count; count++)
        arguments[count] = (tw_argument){&engine->grid->storage[at->call->storage[count]].address, 0};
    arguments[count++] = (tw_argument){&engine->table.address, 0};
    arguments[count++] = (tw_argument){results, 0};
    arguments[count++] = TW_VALUE(at->word);
    arguments[count++] = TW_VALUE(at->number);
    return count;
}

static void launch_blocks(const tw_gpu_engine *engine, tw_gpu_call at, tw_address results, int64_t blocks) {
    tw_argument arguments[TW_GPU_MOST_ARRAYS + 5];
    tw_gpu_region box = tw_gpu_region_of(engine->grid, &at.call->box);
    int count = list_arguments(engine, &at, &results, arguments);
    arguments[count++] = TW_VALUE(box);
    tw_device_launch(engine->kernels[at.call->task->index],
                     &(tw_launch){.blocks = {(unsigned)blocks * engine->members}, .threads = {TW_GPU_THREADS}},
                     arguments, count);
}

/* A block takes several runs of points at a time, and goes on until there are none left. */
static int64_t blocks_to_reduce(const tw_gpu_engine *engine, const tw_box *box) {
    enum { RUNS_A_BLOCK = 16, RUN = 512, BLOCKS_A_PROCESSOR = 8 };
    int last = engine->grid->program->domain.rank - 1;
    int64_t runs = tw_box_rows(box, last + 1) * (tw_blocks_for(box->hi[last], RUN) - box->lo[last] / RUN);
    return tw_min(tw_blocks_for(runs, RUNS_A_BLOCK), BLOCKS_A_PROCESSOR * tw_device_about(engine->device)->processors);
}

void tw_gpu_launch(const tw_gpu_engine *engine, tw_gpu_call at, const tw_box *box) {
    const tw_task *task = at.call->task;
    tw_argument arguments[TW_GPU_MOST_ARRAYS + 5];
    if (tw_box_is_empty(box) || (task->kind == TW_TASK_SAMPLE && !at.call->gather->count)) return;
    if (task->kind == TW_TASK_WRAP)
        wrap(engine, at.call, 1, box);
    else if (task->kind == TW_TASK_SAMPLE)
        launch_blocks(engine, at, engine->results.address, tw_blocks_for(at.call->gather->count, TW_GPU_THREADS));
    else if (task->kind == TW_TASK_REDUCE)
        launch_blocks(engine, at, engine->results.address, blocks_to_reduce(engine, &at.call->box));
    else
        cover(engine, engine->kernels[task->index], box, tw_gpu_rows_at_once(task), arguments,
              list_arguments(engine, &at, &engine->results.address, arguments));
}

/* An array's wraps come in the order of their axes (ir/ghosts.c). A rank's boxes may reach into its neighbours'. */
static bool wraps_next_axis(const tw_grid *grid, const tw_call *call, const tw_call *next) {
    if (call->task->kind != TW_TASK_WRAP || next->task->kind != TW_TASK_WRAP || tw_grid_is_cut(grid)) return false;
    if (tw_box_is_empty(&call->box) || tw_box_is_empty(&next->box)) return false;
    return next->storage[0] == call->storage[0] && next->task->axis > call->task->axis;
}

tw_gpu_call tw_gpu_launch_from(const tw_gpu_engine *engine, tw_gpu_call at, int end) {
    tw_gpu_call next = tw_gpu_next(at);
    while (next.number < end && wraps_next_axis(engine->grid, next.call - 1, next.call)) next = tw_gpu_next(next);
    if (next.number > at.number + 1)
        wrap(engine, at.call, next.number - at.number, &at.call->box);
    else
        tw_gpu_launch(engine, at, &at.call->box);
    return next;
}
