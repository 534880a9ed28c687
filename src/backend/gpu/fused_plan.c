/* Plans a pass: its core, the values that flow through it, their lags, and what goes through shared memory. */
#include "backend/gpu/pass.h"

#include <stdlib.h>
#include <string.h>

/* An input is loaded this many planes before it is used, to hide the memory's latency. */
enum { PREFETCH = 1 };
/* A longer pass outgrows the instruction cache, and is slow to compile. */
enum { LONGEST = 2560, MOST_TEMPORARIES = 40 };

bool tw_pass_is_bulk(const tw_task *task, const tw_domain *domain) {
    bool is_bulk = task->kind == TW_TASK_UPDATE && !task->on_wall;
    for (int axis = 0; axis < domain->rank; axis++)
        is_bulk &= 2 * (task->box.hi[axis] - task->box.lo[axis]) > domain->intervals[axis];
    return is_bulk;
}

/* Cuts the core on the side that leaves most of it. */
static void exclude(tw_box *core, const tw_box *box) {
    tw_box both = tw_box_intersect(core, box), best = {0};
    if (tw_box_is_empty(&both)) return;
    for (int i = 0; i < 2 * TW_AXES; i++) {
        tw_box rest = *core;
        if (i % 2)
            rest.lo[i / 2] = both.hi[i / 2];
        else
            rest.hi[i / 2] = both.lo[i / 2];
        if (!tw_box_is_empty(&rest) && tw_box_count(&rest) > tw_box_count(&best)) best = rest;
    }
    *core = best;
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

static const char *cut_core(tw_pass *pass, const tw_task *task) {
    const tw_program *program = pass->grid->program;
    if (task->exact || task->kind > TW_TASK_WRAP) return "the host has work in every step";
    TW_EACH (store, task->stores)
        if ((program->values.items[store->value].form.traits & TW_VARIES) + 1 != 1U << program->domain.rank)
            return "each step updates an array that lacks an axis";
    if (task->kind == TW_TASK_WRAP) {
        pass->core.lo[task->axis] = tw_max(pass->core.lo[task->axis], task->depth);
        pass->core.hi[task->axis] =
            tw_min(pass->core.hi[task->axis], program->domain.intervals[task->axis] - task->depth);
    } else if (tw_pass_is_bulk(task, &program->domain)) {
        pass->core = tw_box_intersect(&pass->core, &task->box);
        TW_EACH (patch, task->patches) exclude(&pass->core, patch);
    } else {
        tw_box reached = footprint(task);
        exclude(&pass->core, &reached);
    }
    return NULL;
}

static int64_t floor_divide(int64_t a, int64_t b) {
    return (a - tw_wrap(a, b)) / b;
}

tw_pass_source tw_pass_source_of(const tw_pass *pass, const tw_pass_stage *stage, const tw_instruction *load,
                                 int cell) {
    const int64_t *offset = load->node->offset;
    int node = stage->sources[load->source], cells = pass->shape.cells;
    int64_t threads = floor_divide(cell + offset[1], cells);
    return (tw_pass_source){
        {node, (int)(stage->lag - offset[0] - pass->nodes[node].lag), (int)tw_wrap(cell + offset[1], cells)},
        (int)(pass->grid->program->domain.rank == 2 ? threads : threads * TW_PASS_LANES + offset[2])};
}

int tw_pass_find_slot(const tw_pass *pass, tw_pass_slot slot) {
    int found = 0;
    while (found < pass->slot_count && memcmp(&pass->slots[found], &slot, sizeof slot) != 0) found++;
    return found;
}

static const tw_pass_node *streamed_node(const tw_pass *pass, const tw_pass_stage *stage, const tw_instruction *step) {
    const tw_pass_node *node = step->node->op == TW_LOAD ? &pass->nodes[stage->sources[step->source]] : NULL;
    return node && !node->is_direct ? node : NULL;
}

/* What another thread made is in shared memory one plane later. */
static void find_lag(const tw_pass *pass, tw_pass_stage *stage, int64_t margin[TW_AXES]) {
    const tw_formula *formula = &stage->task->formulas[TW_PLAIN];
    for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        const tw_pass_node *node = streamed_node(pass, stage, step);
        if (!node) continue;
        const int64_t *offset = step->node->offset;
        int wait = (offset[1] || offset[2]) + (node->stage < 0 ? PREFETCH : 0);
        stage->lag = (int)tw_max(stage->lag, node->lag + offset[0] + wait);
        for (int axis = 0; axis < TW_AXES; axis++)
            margin[axis] = tw_max(margin[axis], node->margin[axis] + llabs(offset[axis]));
    }
}

static bool note_reads(tw_pass *pass, const tw_pass_stage *stage) {
    const tw_formula *formula = &stage->task->formulas[TW_PLAIN];
    for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        if (step->node->op != TW_LOAD) continue;
        tw_pass_node *node = &pass->nodes[stage->sources[step->source]];
        node->is_input = node->stage < 0;
        for (int cell = 0; cell < pass->shape.cells && !node->is_direct; cell++) {
            tw_pass_source source = tw_pass_source_of(pass, stage, step, cell);
            node->ages = (int)tw_max(node->ages, source.slot.age + !source.distance);
            pass->padding = (int)tw_max(pass->padding, abs(source.distance));
            if (!source.distance || tw_pass_find_slot(pass, source.slot) < pass->slot_count) continue;
            if (pass->slot_count == TW_PASS_SLOTS) return false;
            pass->slots[pass->slot_count++] = source.slot;
        }
    }
    return true;
}

/* `holds` is the node in each buffer. */
static bool add_stage(tw_pass *pass, tw_pass_stage made, int *holds) {
    const tw_task *task = made.task;
    if (pass->node_count + task->stores.count > TW_PASS_NODES) return false;
    tw_pass_node node = {.stage = pass->stage_count, .ages = 1};
    tw_pass_stage *stage = &pass->stages[pass->stage_count++];
    *stage = made;
    pass->length += task->formulas[TW_PLAIN].count * pass->shape.cells;
    stage->first_node = pass->node_count;
    for (int i = 0; i < task->accesses.count; i++)
        stage->sources[i] = (unsigned char)holds[task->accesses.items[i].buffer];
    find_lag(pass, stage, node.margin);
    node.lag = stage->lag;
    for (; node.store < task->stores.count; node.store++) {
        node.buffer = task->accesses.items[task->stores.items[node.store].access].buffer;
        holds[node.buffer] = pass->node_count;
        pass->nodes[pass->node_count++] = node;
    }
    return note_reads(pass, stage);
}

static bool ever_changes(const tw_routine *step, int buffer) {
    TW_EACH (task, step->tasks)
        TW_EACH (access, (*task)->accesses)
            if (access->buffer == buffer && access->writes) return true;
    return step->rotation && step->rotation[buffer] != buffer;
}

static bool add_step(tw_pass *pass, const tw_routine *step, int number, int *holds) {
    const tw_program *program = pass->grid->program;
    tw_pass_stage stage = {.step = number, .call = number * pass->step_calls, .word = number * pass->step_words};
    TW_EACH (task, step->tasks) {
        stage.task = *task;
        if (tw_box_is_empty(&stage.task->box)) continue;
        if (tw_pass_is_bulk(stage.task, &program->domain) && !add_stage(pass, stage, holds)) return false;
        stage.call++;
        stage.word += tw_gpu_call_words(stage.task);
    }
    int before[TW_PASS_BUFFERS];
    memcpy(before, holds, sizeof before);
    for (int b = 0; step->rotation && b < program->buffers.count; b++) holds[b] = before[step->rotation[b]];
    return true;
}

static void mark_outputs(tw_pass *pass, const int *holds) {
    TW_EACH (value, pass->grid->program->values) {
        if (!value->settled) continue;
        tw_pass_node *node = &pass->nodes[holds[value->buffer]];
        if (node->stage < 0) continue;
        node->is_output = true;
        pass->longest_lag = (int)tw_max(pass->longest_lag, node->lag);
        for (int axis = 0; axis < TW_AXES; axis++) pass->reach[axis] = tw_max(pass->reach[axis], node->margin[axis]);
    }
}

static const char *fit_tiles(tw_pass *pass) {
    int rank = pass->grid->program->domain.rank;
    pass->tile[1] = pass->shape.threads * pass->shape.cells / (rank == 3 ? TW_PASS_LANES : 1);
    pass->tile[2] = rank == 3 ? TW_PASS_LANES : 1;
    pass->vector = rank == 2 && !(pass->shape.cells & (pass->shape.cells - 1)) ? pass->shape.cells : 1;
    pass->core.lo[1] += tw_wrap(-pass->core.lo[1], pass->vector);
    pass->core.hi[1] -= tw_wrap(pass->core.hi[1], pass->vector);
    pass->reach[1] += tw_wrap(-pass->reach[1], pass->vector);
    pass->hole = pass->core;
    for (int axis = 0; axis < rank; axis++) {
        pass->hole.lo[axis] += pass->reach[axis];
        pass->hole.hi[axis] -= pass->reach[axis];
        if (axis && 2 * pass->reach[axis] >= pass->tile[axis]) return "the stencil is too wide for the tiles";
    }
    return tw_box_is_empty(&pass->hole) ? "too little of the grid is clear of walls and sources" : NULL;
}

const char *tw_pass_plan(const tw_grid *grid, const tw_routine *step, tw_pass_shape shape, tw_pass *pass) {
    static const char too_large[] = "the step has too many arrays";
    const tw_program *program = grid->program;
    memset(pass, 0, sizeof *pass);
    pass->grid = grid;
    pass->shape = shape;
    if (program->domain.rank == 1) return "the grid has one axis";
    if (program->buffers.count > TW_PASS_BUFFERS) return too_large;
    for (int axis = 0; axis < TW_AXES; axis++)
        pass->core.hi[axis] = axis < program->domain.rank ? program->domain.intervals[axis] : 1;
    pass->core = tw_grid_own(grid, &pass->core);
    TW_EACH (task, step->tasks) {
        if ((*task)->kind <= TW_TASK_WRAP && tw_box_is_empty(&(*task)->box)) continue;
        const char *obstacle = cut_core(pass, *task);
        if (obstacle) return obstacle;
        pass->step_calls++;
        pass->step_words += tw_gpu_call_words(*task);
    }
    int holds[TW_PASS_BUFFERS] = {0};
    for (int b = 0; b < program->buffers.count; b++) {
        holds[b] = pass->node_count++;
        pass->nodes[b] = (tw_pass_node){.buffer = b, .stage = -1, .store = -1, .is_direct = !ever_changes(step, b)};
    }
    for (int number = 0; number < shape.steps; number++)
        if (!add_step(pass, step, number, holds)) return too_large;
    if (!pass->stage_count) return "the step has no stage over the whole grid";
    if (pass->length > LONGEST) return "the step is too long for one kernel";
    mark_outputs(pass, holds);
    return fit_tiles(pass);
}

size_t tw_pass_shared_bytes(const tw_pass *pass) {
    size_t side = (size_t)pass->slot_count * (size_t)pass->shape.threads + 2 * (size_t)pass->padding + 1;
    return 2 * side * tw_type_size(pass->grid->program->type);
}

/* A value's oldest plane dies as its next is made, unless that comes from memory. */
int tw_pass_registers(const tw_pass *pass) {
    int planes = 0;
    for (const tw_pass_node *node = pass->nodes; node < pass->nodes + pass->node_count; node++)
        planes += node->ages - (node->stage >= 0);
    int numbers = 0, temporaries = 0;
    for (const tw_pass_stage *stage = pass->stages; stage < pass->stages + pass->stage_count && !stage->step; stage++) {
        numbers += stage->task->uniforms.root_count;
        temporaries = (int)tw_max(temporaries, tw_min(stage->task->formulas[TW_PLAIN].count, MOST_TEMPORARIES));
    }
    return (planes * pass->shape.cells + 2 * numbers + temporaries) * (int)tw_type_size(pass->grid->program->type) / 4;
}
