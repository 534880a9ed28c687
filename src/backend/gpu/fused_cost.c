/* Estimates a fused kernel's registers and time, to rank shapes before any is compiled. The figures were fitted
 * to the times of some 700 kernels on an H100. They only give the order in which shapes are tried: the compiler says
 * whether one spills, and the clock whether it is fast. */
#include <math.h>

#include "backend/gpu/fused.h"

enum { PROCESSORS = 132, REGISTER_FILE = 65536, SHARED_BYTES = 227 << 10, MOST_THREADS = 1024, SCHEDULERS = 4 };
enum { BASE_REGISTERS = 32, MOST_TEMPORARIES = 24, CACHED_INSTRUCTIONS = 1600 };

/* In bytes a cycle, and the bytes that the second cache keeps. */
static const double memory_rate = 1200, cache_rate = 2800, cache_bytes = 24e6;
/* In cycles: a launch of a fused kernel, one in a graph, and what a block loses at a barrier and in the loads after it.
 */
static const double launch_cycles = 4500, replay_cycles = 4000, barrier_cycles = 560;
/* In slots of a scheduler: an exchange, a move between registers, and an operation on doubles. */
static const double exchange_slots = 3.2, move_slots = 1.9, double_slots = 2.5;

static double operations_in(const tw_task *task) {
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    double count = 0;
    for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        int op = step->node->op;
        if (tw_is_uniform(step->node) || op == TW_LOAD || op == TW_NEGATE || op == TW_ABS) continue;
        if (op == TW_RANDOM || op == TW_FMOD)
            count += 80;
        else
            count += op == TW_DIVIDE ? 17 : op == TW_SQRT ? 12 : 1;
    }
    return count;
}

static bool has_remainder(const tw_task *task) {
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++)
        if (step->node->op == TW_FMOD && !tw_is_uniform(step->node)) return true;
    return false;
}

static int words_in(const tw_grid *grid) {
    return (int)tw_type_size(grid->program->type) / 4;
}

/* The shuffles and loads from shared memory with which a thread gets a stage's operands. */
static double exchanges_of(const tw_fused *fused, const tw_fused_stage *stage) {
    const tw_fused_shape *shape = &fused->shape;
    double count = 0;
    TW_EACH (read, stage->reads) {
        if (fused->row_axis >= 0 && read->offset[fused->row_axis])
            count += (double)shape->cells / fused->vector;
        else if (read->offset[fused->lane_axis])
            count += shape->rows * (shape->shuffles ? words_in(fused->grid) : 1.0 / fused->vector);
    }
    return count;
}

typedef struct work {
    double arithmetic, exchanges, moves, others; /* instructions of a thread, for a plane or a resident step */
    int kept, temporaries;                       /* values of each cell, and of the thread */
    int rings;
} work;

static work work_of(const tw_fused *fused) {
    const tw_fused_shape *shape = &fused->shape;
    int points = shape->rows * shape->cells;
    work sum = {.others = 26.0 / fused->batch};
    TW_EACH (stage, fused->stages) {
        if (!stage->is_bulk || stage->routine) continue;
        sum.arithmetic += operations_in(stage->task) * points;
        sum.exchanges += exchanges_of(fused, stage);
        int temporaries = has_remainder(stage->task) ? MOST_TEMPORARIES : stage->reads.count / 2;
        sum.temporaries = (int)tw_max(sum.temporaries, tw_min(temporaries, MOST_TEMPORARIES));
    }
    TW_EACH (node, fused->nodes) {
        int queued = __builtin_popcountll(node->queue);
        sum.kept += queued + (shape->is_resident && tw_fused_is_loaded(node));
        if (queued >= shape->unroll) sum.moves += (double)queued * points * words_in(fused->grid) / shape->unroll;
        if (!node->ring.rows) continue;
        sum.rings++;
        sum.exchanges +=
            (shape->is_resident ? 1.0 : 2.0) * __builtin_popcount(node->ring.rows) * shape->cells / fused->vector;
        sum.others += 11.0 / fused->batch;
    }
    return sum;
}

/* The values that are live within a long boundary condition, such as Newton's method for a nonlinear one. The
 * compiler interleaves those of successive steps. */
static int wall_temporaries(const tw_fused *fused) {
    enum { SHORT_WALL = 16 };
    return (int)tw_min(tw_max(fused->longest_wall - SHORT_WALL, 0), MOST_TEMPORARIES) * (2 + fused->group) / 2;
}

static int registers_of(const tw_fused *fused, const work *sum) {
    const tw_fused_shape *shape = &fused->shape;
    int values = sum->kept * shape->rows * shape->cells + sum->temporaries + wall_temporaries(fused), outputs = 0;
    TW_EACH (state, fused->states) outputs += state->is_output;
    values += shape->cells * (shape->is_resident ? 2 * outputs : (outputs + 1) * shape->rows);
    return BASE_REGISTERS + values * words_in(fused->grid) + (shape->is_resident ? 0 : sum->rings);
}

double tw_fused_block_points(const tw_grid *grid) {
    tw_domain block = tw_grid_domain(grid);
    return (double)block.intervals[0] * (double)block.intervals[1] * (double)block.intervals[2];
}

static double cycles_to_move(const tw_grid *grid, double bytes) {
    return bytes / (tw_grid_bytes(grid) < cache_bytes ? cache_rate : memory_rate);
}

/* The second cache is taken to serve half of what tiles load more than once. */
static double bytes_of_pass(const tw_fused *fused) {
    double loaded = 1, bytes = 0;
    for (int axis = 0; axis < fused->rank; axis++)
        loaded *= (double)fused->tiles[axis].size / fused->tiles[axis].stride;
    for (int n = 0; n < fused->nodes.count; n++) {
        const tw_fused_ring *ring = &fused->nodes.items[n].ring;
        double halo = 1 + (double)(ring->above + ring->below) / (fused->shape.height * fused->shape.rows) +
                      (double)(ring->left + ring->right) / fused->shape.lanes;
        if (tw_fused_is_loaded(&fused->nodes.items[n]))
            bytes += (double)tw_type_size(tw_fused_type(fused, n)) * (1 + loaded * halo) / 2;
    }
    TW_EACH (state, fused->states) bytes += state->is_output * (double)tw_type_size(tw_fused_type(fused, state->input));
    return bytes * tw_fused_block_points(fused->grid);
}

/* The time of two things that overlap, though not perfectly. */
static double overlapped(double a, double b) {
    return sqrt(hypot(a * a, b * b));
}

/* The system takes a kilobyte of shared memory for each block, and registers come in eights. */
int tw_fused_blocks_at_once(const tw_fused *fused, int registers, int64_t shared_bytes) {
    enum { MOST_BLOCKS = 16, RESERVED_BYTES = 1024 };
    int threads = tw_fused_threads(&fused->shape);
    int64_t by_registers = REGISTER_FILE / (threads * ((registers + 7) / 8 * 8));
    int64_t by_shared = (shared_bytes + RESERVED_BYTES) / (fused->shared_bytes + RESERVED_BYTES);
    return (int)tw_max(1, tw_min(tw_min(by_registers, by_shared), tw_min(MOST_THREADS / threads, MOST_BLOCKS)));
}

/* The cycles in which so many warps on a multiprocessor take a plane. With few, the latency of each one shows. */
static double plane_cycles(const tw_fused *fused, const work *sum, double warps) {
    double slots = sum->arithmetic + exchange_slots * sum->exchanges + move_slots * sum->moves + sum->others;
    if (words_in(fused->grid) == 2) slots = fmax(slots, double_slots * sum->arithmetic);
    double instructions = sum->arithmetic + sum->exchanges + sum->moves + sum->others;
    if (instructions * fused->shape.unroll > CACHED_INSTRUCTIONS) slots *= 1.25;
    double throughput = warps * hypot(slots / SCHEDULERS, 0.73 * sum->exchanges);
    return hypot(throughput, 1.1 * slots + barrier_cycles / fused->batch);
}

void tw_fused_estimate(tw_fused *fused) {
    const tw_fused_shape *shape = &fused->shape;
    work sum = work_of(fused);
    fused->registers = registers_of(fused, &sum);
    fused->blocks = tw_fused_blocks_at_once(fused, fused->registers, SHARED_BYTES);

    double planes = 0;
    int tiles = tw_fused_list_tiles(fused, TW_FUSED_WHOLE, PROCESSORS * fused->blocks, NULL, &planes);
    double blocks = (double)tw_min(fused->blocks, tw_blocks_for(tiles, PROCESSORS));
    double compute = planes * plane_cycles(fused, &sum, blocks * tw_fused_threads(shape) / TW_WARP);
    double memory = cycles_to_move(fused->grid, bytes_of_pass(fused)) * (shape->ahead > 1 ? 1 : 1.13);
    double pass = shape->is_resident ? compute * shape->steps + memory : overlapped(compute, memory);
    fused->cycles = (pass + launch_cycles) / shape->steps;
}

double tw_fused_general_cycles(const tw_grid *grid, const tw_routine *step) {
    double cycles = 0;
    TW_EACH (each, step->tasks) {
        const tw_task *task = *each;
        tw_box own = tw_grid_own(grid, &task->box);
        if (tw_box_is_empty(&own)) continue;
        double points = task->kind == TW_TASK_UPDATE ? (double)tw_box_count(&own) : 0, bytes = 0;
        TW_EACH (access, task->accesses) {
            const tw_buffer *buffer = &grid->program->buffers.items[access->buffer];
            if ((buffer->traits & TW_VARIES) + 1 == 1U << grid->program->domain.rank)
                bytes += (access->reads + access->writes) * (double)tw_type_size(buffer->type);
        }
        double issue = fmax(operations_in(task) * words_in(grid), 20 + 2 * task->formulas[TW_INTERIOR].count);
        cycles += replay_cycles + overlapped(issue * points / (TW_WARP * SCHEDULERS * PROCESSORS),
                                             cycles_to_move(grid, bytes * points));
    }
    return cycles;
}
