/* The last pass. It turns each task's graphs over values into lists of instructions over buffers, and derives what back
 * ends need: the offsets at which a task touches each buffer, the halo, and how buffers trade places after a routine.
 */
#include "ir/lists.h"
#include "ir/passes.h"
#include "ir/supplies.h"

static int touch(tw_unit *unit, tw_program *program, tw_task *task, int value, const int64_t offset[TW_AXES]) {
    int buffer = program->values.items[value].buffer, index = 0;
    while (index < task->accesses.count && task->accesses.items[index].buffer != buffer) index++;
    if (index == task->accesses.count) TW_APPEND(unit, task->accesses)->buffer = buffer;
    tw_access *access = &task->accesses.items[index];
    for (int axis = 0; axis < program->domain.rank; axis++) {
        if (!(program->buffers.items[buffer].traits >> axis & 1) || tw_box_is_empty(&task->box)) continue;
        int64_t first = task->box.lo[axis] + offset[axis], last = task->box.hi[axis] - 1 + offset[axis];
        int64_t beyond = tw_max(-first, last + 1 - program->domain.intervals[axis]);
        program->halo[axis] = tw_max(program->halo[axis], beyond);
        if (task->on_wall && task->axis == axis) {
            program->margin[axis] = tw_max(program->margin[axis], tw_max(offset[axis], -offset[axis]) + 2);
        } else {
            access->lo[axis] = tw_min(access->lo[axis], offset[axis]);
            access->hi[axis] = tw_max(access->hi[axis], offset[axis]);
        }
    }
    return index;
}

static void note_size(tw_program *program, const tw_formula *formula) {
    program->longest_formula = (int)tw_max(program->longest_formula, formula->count);
    program->most_results = (int)tw_max(program->most_results, formula->root_count);
}

/* The lists come after the single numbers, and each takes as many uniforms as it has entries. */
static void link_lists(tw_graph *graph, tw_task *task, tw_nodes *uniforms) {
    for (tw_formula *formula = task->formulas; formula < task->formulas + TW_VARIANTS; formula++)
        for (tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
            if (!tw_is_list(step->node)) continue;
            step->source = uniforms->count;
            TW_EACH (use, task->lists)
                if (use->list == step->node) step->source = use->first;
            if (step->source < uniforms->count) continue;
            const tw_node *vector = step->node->args[0];
            tw_list_use use = {step->node, step->source,
                               tw_formula_make(graph, &(tw_nodes){&vector, step->node->count, 1}, NULL)};
            TW_PUSH(graph->unit, task->lists, use);
            for (int64_t i = 0; i < ((const tw_numbers *)step->node->payload)->count; i++)
                TW_PUSH(graph->unit, *uniforms, step->node);
        }
}

static void link_sources(tw_graph *graph, tw_program *program, tw_task *task) {
    tw_nodes uniforms = {0};
    tw_table sources = {0};
    for (int variant = 0; variant < TW_VARIANTS; variant++) {
        tw_formula *formula = &task->formulas[variant];
        *formula = tw_formula_make(graph, &task->roots[variant], tw_is_uniform);
        for (tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
            if (step->node->op == TW_LOAD) {
                step->source = touch(graph->unit, program, task, step->node->id, step->node->offset);
                task->accesses.items[step->source].reads = true;
            } else if (tw_is_uniform(step->node) && !tw_is_list(step->node)) {
                const void **first = tw_memo(graph, &sources, step->node);
                step->source = *first ? ((const tw_instruction *)*first)->source : uniforms.count;
                if (!*first) TW_PUSH(graph->unit, uniforms, step->node);
                *first = step;
            }
        }
    }
    link_lists(graph, task, &uniforms);
    task->uniforms = tw_formula_make(graph, &uniforms, NULL);
}

/* A copy that was given its source's buffer has nothing to do. */
static bool copies_onto_itself(const tw_program *program, const tw_task *task) {
    if (task->kind != TW_TASK_UPDATE || task->stores.count != 1 || task->on_wall || task->peeled.count) return false;
    const tw_node *root = task->roots[TW_INTERIOR].items[0];
    const tw_value *values = program->values.items;
    return root->op == TW_LOAD && values[root->id].buffer == values[task->stores.items->value].buffer;
}

static void finish_task(tw_graph *graph, tw_program *program, tw_task *task) {
    if (copies_onto_itself(program, task)) task->box = (tw_box){0};
    link_sources(graph, program, task);
    TW_EACH (store, task->stores) {
        store->access = touch(graph->unit, program, task, store->value, store->offset);
        tw_access *access = &task->accesses.items[store->access];
        access->writes = true;
        access->reads |= task->kind == TW_TASK_WRAP;
        access->defines = store->defines && !access->reads;
    }
    TW_EACH (access, task->accesses)
        TW_EACH (buffer, task->freed) access->uses_up |= access->buffer == *buffer;
    if (task->kind == TW_TASK_WRAP) program->halo[task->axis] = tw_max(program->halo[task->axis], task->depth);
    task->host_formula = tw_formula_make(graph, &task->host, NULL);
    task->length = tw_max(task->length, 1);
    TW_EACH (node, task->host) task->length = tw_max(task->length, (*node)->length);
    note_size(program, &task->uniforms);
    note_size(program, &task->host_formula);
    task->index = program->tasks.count;
    TW_PUSH(graph->unit, program->tasks, task);
}

static bool needs_result_of(const tw_program *program, const tw_task *task, const tw_task *earlier) {
    TW_EACH (value, task->supplies)
        if (tw_reads_result_of(&program->values.items[*value].supply->inputs, earlier)) return true;
    return tw_reads_result_of(&task->uniforms, earlier);
}

bool tw_is_awaited_in(const tw_program *program, const tw_routine *routine, const tw_task *task) {
    TW_EACH (other, routine->tasks)
        if (needs_result_of(program, *other, task)) return true;
    return false;
}

bool tw_can_queue(const tw_task *task) {
    return tw_task_kinds[task->kind].is_local && !task->exact && !(task->host_formula.traits & TW_UNSTEADY);
}

static bool is_deferrable(const tw_program *program, const tw_routine *routine) {
    TW_EACH (task, routine->tasks)
        if (!tw_can_queue(*task) || ((*task)->kind == TW_TASK_SAMPLE && tw_is_awaited_in(program, routine, *task)))
            return false;
    return true;
}

/* Starting from no movement, each handover exchanges two buffers of one family. */
static int *make_rotation(tw_unit *unit, const tw_program *program, const tw_routine *routine) {
    int *rotation = TW_NEW(unit, int, program->buffers.count);
    bool moves = false;
    for (int b = 0; b < program->buffers.count; b++) rotation[b] = b;
    TW_EACH (handover, routine->handovers) {
        int home = program->values.items[handover->home].buffer, source = program->values.items[handover->value].buffer;
        int other = 0;
        while (rotation[other] != source) other++;
        rotation[other] = rotation[home];
        rotation[home] = source;
        moves |= home != source;
    }
    return moves ? rotation : NULL;
}

void tw_link_routine(tw_builder *builder, tw_routine *routine) {
    tw_graph *graph = builder->graph;
    tw_program *program = builder->program;
    TW_EACH (task, routine->tasks) finish_task(graph, program, *task);
    routine->results = tw_formula_make(graph, &routine->outputs, NULL);
    routine->rotation = routine->handovers.count ? make_rotation(graph->unit, program, routine) : NULL;
    routine->deferrable = is_deferrable(program, routine);
    note_size(program, &routine->results);
}
