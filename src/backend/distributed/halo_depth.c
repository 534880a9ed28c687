/* Chooses the exchange interval, which is the number of steps between halo exchanges, and predicts its traffic. Both
 * depend only on the program and the partition, so all ranks choose alike without communicating. */
#include <math.h>
#include <stdlib.h>

#include "backend/cpu/cost.h"
#include "backend/distributed/distributed.h"

enum { MOST_STEPS = 128 };

/* An exchange takes about as long as updating this many points. */
static const double exchange_in_points = 2e4;

/* An interval of T steps recomputes about T reach/2 layers at each face of the block. A halo of a sixteenth of the
 * block costs 3% in such work, and leaves room for temporal blocking. A small block gets a deeper halo, up to where
 * the redundant work costs as much as the messages. */
static int64_t steps_for(const tw_grid *grid, const tw_demand *demand, int axis) {
    const int64_t *lengths = demand->domain.intervals;
    double face = (double)lengths[(axis + 1) % TW_AXES] * (double)lengths[(axis + 2) % TW_AXES];
    int64_t reach = tw_max(demand->reach[axis], 1), deepest = tw_grid_deepest_halo(grid, axis);
    int64_t balanced = (int64_t)sqrt(exchange_in_points / (face * (double)reach));
    return tw_max(1, tw_max(deepest / 16 / reach, tw_min(balanced, deepest / 2 / reach)));
}

tw_status tw_distributed_plan(tw_grid *grid, const tw_engine_options *options, tw_error *error) {
    if (!tw_grid_is_cut(grid)) return TW_OK;
    tw_demand demand;
    TW_TRY(tw_find_demand(grid, options->step, &demand, error));
    int64_t steps = options->obstacle ? 1 : MOST_STEPS;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (tw_part_is_cut(&grid->part, axis)) steps = tw_min(steps, steps_for(grid, &demand, axis));
    if (steps > 8) steps = (steps + 2) / 4 * 4; /* so that a back end's time blocks divide it */
    grid->steps_a_pass = (int)steps;
    for (int axis = 0; axis < TW_AXES; axis++) /* the halo so far has room for a measure after the last step */
        if (tw_part_is_cut(&grid->part, axis))
            grid->halo[axis] = tw_max(grid->halo[axis], tw_min(grid->halo[axis] + steps * demand.reach[axis],
                                                               tw_grid_deepest_halo(grid, axis)));
    return TW_OK;
}

int64_t tw_distributed_steps_per_flush(const tw_grid *grid) {
    enum { MOST_QUEUED = 256 };
    tw_domain block = tw_grid_domain(grid);
    int64_t updates = 1LL << (grid->device ? 34 : 30);
    int64_t steps = tw_min(MOST_QUEUED, updates / (block.intervals[0] * block.intervals[1] * block.intervals[2]));
    return tw_max(1, steps / grid->steps_a_pass) * grid->steps_a_pass;
}

/* Lists the calls of one exchange interval, rotating the buffers between steps as a run does. */
static int list_calls(const tw_grid *grid, const tw_routine *step, int *binding, int *storage, tw_call *calls) {
    tw_grid rotated = {.program = grid->program, .binding = binding};
    int count = 0;
    for (int b = 0; b < grid->program->buffers.count; b++) binding[b] = b;
    for (int number = 0; number < grid->steps_a_pass; number++) {
        TW_EACH (task, step->tasks) {
            if (tw_box_is_empty(&(*task)->box) || !tw_backend_takes(*task)) continue;
            calls[count++] = (tw_call){.task = *task, .storage = storage};
            TW_EACH (access, (*task)->accesses) *storage++ = binding[access->buffer];
        }
        if (step->rotation) tw_grid_rotate(&rotated, step->rotation);
    }
    return count;
}

/* Axes are exchanged in order, so a face also carries the halos of the axes before it. */
static void add_messages(const tw_grid *grid, int64_t (*needs)[TW_AXES], tw_traffic *traffic) {
    const tw_program *program = grid->program;
    tw_domain block = tw_grid_domain(grid);
    for (int axis = 0; axis < TW_AXES; axis++) {
        int sides = tw_part_is_cut(&grid->part, axis) *
                    (1 + (grid->part.partition.parts[axis] > 2 || program->domain.periodic[axis]));
        double bytes = 0;
        for (int b = 0; b < program->buffers.count; b++) {
            const tw_buffer *buffer = &program->buffers.items[b];
            double face =
                buffer->traits & TW_UNSTEADY ? (double)needs[b][axis] * (double)tw_type_size(buffer->type) : 0;
            for (int other = 0; other < TW_AXES; other++) {
                if (other == axis) continue;
                int64_t ghosts = program->halo[other];
                if (tw_part_is_cut(&grid->part, other)) ghosts = other < axis ? needs[b][other] : 0;
                face *= (double)(block.intervals[other] + 2 * ghosts);
            }
            bytes += face;
        }
        traffic->bytes += sides * bytes;
        traffic->messages += sides * ceil(bytes / TW_MESSAGE_BYTES);
    }
}

static double work_of(const tw_call *calls, int count, const tw_grid *own_only) {
    double work = 0;
    for (const tw_call *call = calls; call < calls + count; call++) {
        tw_box box = own_only ? tw_grid_own(own_only, &call->box) : call->box;
        if (!tw_box_is_empty(&box)) work += (double)tw_box_count(&box) * call->task->formulas[TW_INTERIOR].count;
    }
    return work;
}

/* A step that reaches further than the halos needs several exchanges, each followed by as many calls as fit. */
static void add_exchanges(const tw_grid *grid, tw_call *calls, int count, int64_t (*needs)[TW_AXES],
                          tw_traffic *traffic) {
    for (int first = 0, length = 0; first < count; first += length) {
        length = count - first;
        while (!tw_find_needs(grid, calls + first, length, needs)) length--;
        add_messages(grid, needs, traffic);
    }
    traffic->repeated = fmax(0, work_of(calls, count, NULL) / fmax(work_of(calls, count, grid), 1) - 1);
}

tw_status tw_halo_traffic(const tw_grid *grid, const tw_routine *step, tw_traffic *traffic, tw_error *error) {
    *traffic = (tw_traffic){0};
    if (!tw_grid_is_cut(grid)) return TW_OK;
    tw_grid inner = *grid;
    const int *parts = grid->part.partition.parts;
    inner.part.owned = tw_partition_owned(
        &grid->part.partition,
        tw_partition_number(&grid->part.partition, (int[]){parts[0] > 2, parts[1] > 2, parts[2] > 2}));
    size_t buffers = (size_t)grid->program->buffers.count + 1, steps = (size_t)grid->steps_a_pass, accesses = 0;
    TW_EACH (task, step->tasks) accesses += (size_t)(*task)->accesses.count;
    int *numbers = calloc(2 * buffers + steps * accesses, sizeof *numbers);
    tw_call *calls = calloc(steps * (size_t)step->tasks.count + 1, sizeof *calls);
    int64_t(*needs)[TW_AXES] = calloc(buffers, sizeof *needs);
    bool is_ready = numbers && calls && needs;
    if (is_ready)
        add_exchanges(&inner, calls, list_calls(grid, step, numbers, numbers + 2 * buffers, calls), needs, traffic);
    free(numbers);
    free(calls);
    free(needs);
    return is_ready ? TW_OK : tw_fail_memory(error);
}
