/* Plans a fused kernel of a given shape. It finds the interior, follows each array through the steps, gives every
 * stage a lag behind the stream of planes, and lists the values that threads pass each other through shared memory. */
#include "backend/gpu/fused.h"

#include <stdlib.h>
#include <string.h>

/* An input is loaded this many planes before it is used, to hide the memory's latency. */
enum { PREFETCH = 1 };
/* A longer kernel outgrows the instruction cache, and is slow to compile. */
enum { LONGEST = 2560, MOST_TEMPORARIES = 40 };

bool tw_fused_is_bulk(const tw_task *task, const tw_domain *domain) {
    bool is_bulk = task->kind == TW_TASK_UPDATE && !task->on_wall;
    for (int axis = 0; axis < domain->rank; axis++)
        is_bulk &= 2 * (task->box.hi[axis] - task->box.lo[axis]) > domain->intervals[axis];
    return is_bulk;
}

/* Shrinks the interior to leave out a box, cutting on the side that keeps most of it. */
static void exclude(tw_box *interior, const tw_box *box) {
    tw_box both = tw_box_intersect(interior, box), best = {0};
    if (tw_box_is_empty(&both)) return;
    for (int i = 0; i < 2 * TW_AXES; i++) {
        tw_box rest = *interior;
        if (i % 2)
            rest.lo[i / 2] = both.hi[i / 2];
        else
            rest.hi[i / 2] = both.lo[i / 2];
        if (!tw_box_is_empty(&rest) && tw_box_count(&rest) > tw_box_count(&best)) best = rest;
    }
    *interior = best;
}

static void widen(tw_box *reached, const tw_box *box, const int64_t offset[TW_AXES]) {
    for (int axis = 0; axis < TW_AXES; axis++) {
        reached->lo[axis] = tw_min(reached->lo[axis], box->lo[axis] + offset[axis]);
        reached->hi[axis] = tw_max(reached->hi[axis], box->hi[axis] + offset[axis]);
    }
}

static tw_box footprint(const tw_task *task) {
    tw_box reached = task->box;
    TW_EACH (store, task->stores) widen(&reached, &task->box, store->offset);
    for (const tw_formula *formula = task->formulas; formula < task->formulas + TW_VARIANTS; formula++)
        for (int i = 0; i < formula->count; i++)
            if (formula->code[i].node->op == TW_LOAD) widen(&reached, &task->box, formula->code[i].node->offset);
    return reached;
}

static bool only_writes_arrays(const tw_task *task) {
    return task->kind == TW_TASK_UPDATE || task->kind == TW_TASK_WRAP;
}

/* Takes out of the interior whatever the task treats specially. Gives a reason if the task rules out fusion. */
static const char *shrink_interior(tw_fused *fused, const tw_task *task) {
    const tw_program *program = fused->grid->program;
    if (task->exact || !only_writes_arrays(task)) return "the host has work in every step";
    TW_EACH (store, task->stores)
        if ((program->values.items[store->value].form.traits & TW_VARIES) + 1 != 1U << program->domain.rank)
            return "each step updates an array that lacks an axis";
    if (task->kind == TW_TASK_WRAP) {
        fused->interior.lo[task->axis] = tw_max(fused->interior.lo[task->axis], task->depth);
        fused->interior.hi[task->axis] =
            tw_min(fused->interior.hi[task->axis], program->domain.intervals[task->axis] - task->depth);
    } else if (tw_fused_is_bulk(task, &program->domain)) {
        fused->interior = tw_box_intersect(&fused->interior, &task->box);
        TW_EACH (patch, task->peeled) exclude(&fused->interior, patch);
    } else {
        tw_box reached = footprint(task);
        exclude(&fused->interior, &reached);
    }
    return NULL;
}

static int64_t floor_divide(int64_t a, int64_t b) {
    return (a - tw_wrap(a, b)) / b;
}

tw_fused_source tw_fused_source_of(const tw_fused *fused, const tw_fused_stage *stage, const tw_instruction *load,
                                   int cell) {
    const int64_t *offset = load->node->offset;
    int node = stage->sources[load->source], cells = fused->shape.cells;
    int64_t threads = floor_divide(cell + offset[1], cells);
    return (tw_fused_source){
        {node, (int)(stage->lag - offset[0] - fused->nodes[node].lag), (int)tw_wrap(cell + offset[1], cells)},
        (int)(fused->grid->program->domain.rank == 2 ? threads : threads * TW_FUSED_LANES + offset[2])};
}

int tw_fused_find_slot(const tw_fused *fused, tw_fused_slot slot) {
    int found = 0;
    while (found < fused->slot_count && memcmp(&fused->slots[found], &slot, sizeof slot) != 0) found++;
    return found;
}

static const tw_fused_node *streamed_node(const tw_fused *fused, const tw_fused_stage *stage,
                                          const tw_instruction *step) {
    const tw_fused_node *node = step->node->op == TW_LOAD ? &fused->nodes[stage->sources[step->source]] : NULL;
    return node && !node->is_direct ? node : NULL;
}

/* A stage lags far enough that all its inputs are ready. What another thread computes reaches shared memory one
 * plane later. */
static void find_lag(const tw_fused *fused, tw_fused_stage *stage, int64_t margin[TW_AXES]) {
    const tw_formula *formula = &stage->task->formulas[TW_INTERIOR];
    for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        const tw_fused_node *node = streamed_node(fused, stage, step);
        if (!node) continue;
        const int64_t *offset = step->node->offset;
        int wait = (offset[1] || offset[2]) + (node->stage < 0 ? PREFETCH : 0);
        stage->lag = (int)tw_max(stage->lag, node->lag + offset[0] + wait);
        for (int axis = 0; axis < TW_AXES; axis++)
            margin[axis] = tw_max(margin[axis], node->margin[axis] + llabs(offset[axis]));
    }
}

/* Records how long the stage's inputs must be kept, and which go through shared memory. False if too many do. */
static bool note_reads(tw_fused *fused, const tw_fused_stage *stage) {
    const tw_formula *formula = &stage->task->formulas[TW_INTERIOR];
    for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        if (step->node->op != TW_LOAD) continue;
        tw_fused_node *node = &fused->nodes[stage->sources[step->source]];
        node->is_input = node->stage < 0;
        for (int cell = 0; cell < fused->shape.cells && !node->is_direct; cell++) {
            tw_fused_source source = tw_fused_source_of(fused, stage, step, cell);
            node->ages = (int)tw_max(node->ages, source.slot.age + !source.distance);
            fused->padding = (int)tw_max(fused->padding, abs(source.distance));
            if (!source.distance || tw_fused_find_slot(fused, source.slot) < fused->slot_count) continue;
            if (fused->slot_count == TW_FUSED_SLOTS) return false;
            fused->slots[fused->slot_count++] = source.slot;
        }
    }
    return true;
}

/* `holds` gives the node that each buffer holds at this point. False if the plan is full. */
static bool add_stage(tw_fused *fused, tw_fused_stage made, int *holds) {
    const tw_task *task = made.task;
    if (fused->node_count + task->stores.count > TW_FUSED_NODES) return false;
    tw_fused_node node = {.stage = fused->stage_count, .ages = 1};
    tw_fused_stage *stage = &fused->stages[fused->stage_count++];
    *stage = made;
    fused->length += task->formulas[TW_INTERIOR].count * fused->shape.cells;
    stage->first_node = fused->node_count;
    for (int i = 0; i < task->accesses.count; i++)
        stage->sources[i] = (unsigned char)holds[task->accesses.items[i].buffer];
    find_lag(fused, stage, node.margin);
    node.lag = stage->lag;
    for (; node.store < task->stores.count; node.store++) {
        node.buffer = task->accesses.items[task->stores.items[node.store].access].buffer;
        holds[node.buffer] = fused->node_count;
        fused->nodes[fused->node_count++] = node;
    }
    return note_reads(fused, stage);
}

static bool ever_changes(const tw_routine *step, int buffer) {
    TW_EACH (task, step->tasks)
        TW_EACH (access, (*task)->accesses)
            if (access->buffer == buffer && access->writes) return true;
    return step->rotation && step->rotation[buffer] != buffer;
}

static bool add_step(tw_fused *fused, const tw_routine *step, int number, int *holds) {
    const tw_program *program = fused->grid->program;
    tw_fused_stage stage = {.step = number, .call = number * fused->step_calls, .word = number * fused->step_words};
    TW_EACH (task, step->tasks) {
        stage.task = *task;
        if (tw_box_is_empty(&stage.task->box)) continue;
        if (tw_fused_is_bulk(stage.task, &program->domain) && !add_stage(fused, stage, holds)) return false;
        stage.call++;
        stage.word += tw_gpu_call_words(stage.task);
    }
    int before[TW_FUSED_BUFFERS];
    memcpy(before, holds, sizeof before);
    for (int b = 0; step->rotation && b < program->buffers.count; b++) holds[b] = before[step->rotation[b]];
    return true;
}

static void mark_outputs(tw_fused *fused, const int *holds) {
    TW_EACH (value, fused->grid->program->values) {
        if (!value->settled) continue;
        tw_fused_node *node = &fused->nodes[holds[value->buffer]];
        if (node->stage < 0) continue;
        node->is_output = true;
        fused->longest_lag = (int)tw_max(fused->longest_lag, node->lag);
        for (int axis = 0; axis < TW_AXES; axis++) fused->reach[axis] = tw_max(fused->reach[axis], node->margin[axis]);
    }
}

static const char *fit_tiles(tw_fused *fused) {
    int rank = fused->grid->program->domain.rank;
    fused->tile[1] = fused->shape.threads * fused->shape.cells / (rank == 3 ? TW_FUSED_LANES : 1);
    fused->tile[2] = rank == 3 ? TW_FUSED_LANES : 1;
    fused->vector = rank == 2 && !(fused->shape.cells & (fused->shape.cells - 1)) ? fused->shape.cells : 1;
    fused->interior.lo[1] += tw_wrap(-fused->interior.lo[1], fused->vector);
    fused->interior.hi[1] -= tw_wrap(fused->interior.hi[1], fused->vector);
    fused->reach[1] += tw_wrap(-fused->reach[1], fused->vector);
    fused->valid = fused->interior;
    for (int axis = 0; axis < rank; axis++) {
        fused->valid.lo[axis] += fused->reach[axis];
        fused->valid.hi[axis] -= fused->reach[axis];
        if (axis && 2 * fused->reach[axis] >= fused->tile[axis]) return "the stencil is too wide for the tiles";
    }
    return tw_box_is_empty(&fused->valid) ? "too little of the grid is clear of walls and sources" : NULL;
}

const char *tw_fused_plan(const tw_grid *grid, const tw_routine *step, tw_fused_shape shape, tw_fused *fused) {
    static const char too_large[] = "the step has too many arrays";
    const tw_program *program = grid->program;
    memset(fused, 0, sizeof *fused);
    fused->grid = grid;
    fused->shape = shape;
    if (program->domain.rank == 1) return "the grid has one axis";
    if (program->buffers.count > TW_FUSED_BUFFERS) return too_large;
    for (int axis = 0; axis < TW_AXES; axis++)
        fused->interior.hi[axis] = axis < program->domain.rank ? program->domain.intervals[axis] : 1;
    fused->interior = tw_grid_own(grid, &fused->interior);
    TW_EACH (task, step->tasks) {
        if (only_writes_arrays(*task) && tw_box_is_empty(&(*task)->box)) continue;
        const char *obstacle = shrink_interior(fused, *task);
        if (obstacle) return obstacle;
        fused->step_calls++;
        fused->step_words += tw_gpu_call_words(*task);
    }
    int holds[TW_FUSED_BUFFERS] = {0};
    for (int b = 0; b < program->buffers.count; b++) {
        holds[b] = fused->node_count++;
        fused->nodes[b] = (tw_fused_node){.buffer = b, .stage = -1, .store = -1, .is_direct = !ever_changes(step, b)};
    }
    for (int number = 0; number < shape.steps; number++)
        if (!add_step(fused, step, number, holds)) return too_large;
    if (!fused->stage_count) return "the step has no stage over the whole grid";
    if (fused->length > LONGEST) return "the step is too long for one kernel";
    mark_outputs(fused, holds);
    return fit_tiles(fused);
}

size_t tw_fused_shared_bytes(const tw_fused *fused) {
    size_t side = (size_t)fused->slot_count * (size_t)fused->shape.threads + 2 * (size_t)fused->padding + 1;
    return 2 * side * tw_type_size(fused->grid->program->type);
}

/* A computed value's oldest plane can share a register with its next. One that is loaded from memory cannot. */
int tw_fused_registers(const tw_fused *fused) {
    int planes = 0;
    for (const tw_fused_node *node = fused->nodes; node < fused->nodes + fused->node_count; node++)
        planes += node->ages - (node->stage >= 0);
    int numbers = 0, temporaries = 0;
    for (const tw_fused_stage *stage = fused->stages; stage < fused->stages + fused->stage_count && !stage->step;
         stage++) {
        numbers += stage->task->uniforms.root_count;
        temporaries = (int)tw_max(temporaries, tw_min(stage->task->formulas[TW_INTERIOR].count, MOST_TEMPORARIES));
    }
    return (planes * fused->shape.cells + 2 * numbers + temporaries) * (int)tw_type_size(fused->grid->program->type) /
           4;
}
