/* Adding routines, values, slots and tasks to a program, and moving formulas and boxes along the grid. */
#include "ir/builder.h"

#include "ir/passes.h"

tw_routine *tw_add_routine(tw_builder *builder, const char *name, bool exact) {
    tw_routine *routine = TW_NEW(builder->graph->unit, tw_routine, 1);
    routine->name = name;
    routine->exact = exact;
    for (int timed = 0; timed < 2; timed++) routine->prepare[timed] = builder->prepare[timed];
    TW_PUSH(builder->graph->unit, builder->program->routines, routine);
    return routine;
}

int tw_add_value(tw_builder *builder, tw_buffer form, const tw_box *extent) {
    tw_unit *unit = builder->graph->unit;
    int value = builder->program->values.count;
    TW_PUSH(unit, builder->program->values, ((tw_value){.form = form, .extent = *extent, .buffer = -1}));
    TW_PUSH(unit, builder->filled, (tw_filled_ghosts){0});
    if (form.family == TW_NO_FAMILY) tw_value_settle(unit, builder->program, value);
    return value;
}

int tw_add_scratch(tw_builder *builder, const char *name, const tw_box *extent) {
    unsigned axes = (1U << builder->program->domain.rank) - 1;
    return tw_add_value(builder, (tw_buffer){name, builder->program->type, axes | TW_UNSTEADY, TW_SCRATCH_FAMILY, NULL},
                        extent);
}

const tw_node *tw_load_value(tw_builder *builder, int value, const int64_t offset[TW_AXES]) {
    return tw_load_node(builder->graph, value, builder->program->values.items[value].form.traits, offset);
}

const tw_node *tw_add_slot(tw_builder *builder, unsigned traits, int64_t length) {
    tw_node slot = {.op = TW_SLOT, .id = builder->program->slot_count, .length = length};
    slot.traits = (traits & (TW_UNSTEADY | TW_TIMED)) | (length ? TW_VECTOR : 0);
    if (length > INT32_MAX / 2 - slot.id) tw_reject(builder->graph->unit, builder->graph->unit->at, "too many points");
    builder->program->slot_count += (int)tw_max(length, 1);
    return tw_node_make(builder->graph, slot, 0);
}

tw_insertion_point tw_insertion_point_for(tw_insertion_point insertion, unsigned traits) {
    tw_routine *prepare = insertion.routine->prepare[(traits & TW_TIMED) != 0];
    if (prepare && !(traits & TW_UNSTEADY)) insertion.routine = prepare;
    return insertion;
}

void tw_task_store(tw_builder *builder, tw_task *task, tw_store store, const tw_node *root) {
    TW_PUSH(builder->graph->unit, task->stores, store);
    TW_PUSH(builder->graph->unit, task->roots[TW_INTERIOR], root);
}

tw_box tw_shifted_box(const tw_domain *domain, const tw_box *box, const int64_t shift[TW_AXES], unsigned axes) {
    tw_box shifted = {.hi = {1, 1, 1}};
    for (int axis = 0; axis < domain->rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        shifted.lo[axis] = domain->periodic[axis] ? 0 : box->lo[axis] + shift[axis];
        shifted.hi[axis] = domain->periodic[axis] ? domain->intervals[axis] : box->hi[axis] + shift[axis];
    }
    return shifted;
}

static const tw_node *translate_leaf(tw_rewriter *rewriter, const tw_node *node) {
    const int64_t *shift = rewriter->context;
    if (tw_is_uniform(node)) return node;
    if (node->count) return NULL;
    tw_node moved = *node;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (node->traits >> axis & 1) moved.offset[axis] += shift[axis];
    return node->op == TW_LOAD ? tw_load_node(rewriter->graph, node->id, node->traits, moved.offset)
                               : tw_node_make(rewriter->graph, moved, 0);
}

const tw_node *tw_translate(tw_graph *graph, const tw_node *node, const int64_t shift[TW_AXES]) {
    int64_t by[TW_AXES] = {shift[0], shift[1], shift[2]};
    tw_rewriter rewriter = {.graph = graph, .rule = translate_leaf, .context = by};
    const tw_node *moved = tw_rewrite(&rewriter, node);
    tw_table_clear(graph->unit, &rewriter.memo);
    return moved;
}

void tw_append_task(tw_builder *builder, tw_task *task) {
    task->index = builder->program->sequence.count;
    TW_PUSH(builder->graph->unit, builder->program->sequence, task);
    TW_PUSH(builder->graph->unit, task->routine->tasks, task);
}

tw_task_list tw_take_tasks(tw_builder *builder) {
    tw_program *program = builder->program;
    tw_task_list tasks = program->sequence;
    program->sequence = (tw_task_list){0};
    TW_EACH (routine, program->routines) (*routine)->tasks.count = 0;
    return tasks;
}

bool tw_is_appended(const tw_builder *builder, const tw_task *task) {
    const tw_task_list *sequence = &builder->program->sequence;
    return task->index < sequence->count && sequence->items[task->index] == task;
}

static void describe_task(tw_builder *builder, tw_insertion_point insertion, tw_task *task) {
    tw_graph *graph = builder->graph;
    if (task->kind == TW_TASK_UPDATE && tw_box_is_empty(&task->box) && task->roots[TW_INTERIOR].count) {
        task->box = (tw_box){0}; /* It computes nothing, but it still defines its values. */
        TW_EACH (root, task->roots[TW_INTERIOR]) *root = tw_constant(graph, 0);
    }
    if (!task->at) task->at = graph->unit->at;
    task->exact |= insertion.routine->exact;
    task->routine = insertion.routine;
    task->state = insertion.state;
    task->group = builder->group;
    TW_EACH (root, task->roots[TW_INTERIOR]) {
        task->has_regions |= ((*root)->traits & TW_HAS_REGION) != 0;
        TW_PUSH(graph->unit, task->as_written, tw_without_regions(graph, *root));
    }
}

tw_task *tw_add_tasks(tw_builder *builder, tw_insertion_point insertion, tw_task *tasks, int count) {
    if (!count) return NULL;
    if (!builder->passes_begun) builder->group++;
    tw_task *added = tw_unit_copy(builder->graph->unit, tasks, (size_t)count * sizeof *tasks);
    for (int i = 0; i < count; i++) {
        describe_task(builder, insertion, &added[i]);
        added[i].next_in_group = i + 1 < count ? &added[i + 1] : NULL;
    }
    for (int i = 0; i < count; i++) {
        tw_catch_up(builder, &added[i]);
        tw_append_task(builder, &added[i]);
    }
    return &added[count - 1];
}

tw_task *tw_add_task(tw_builder *builder, tw_insertion_point insertion, tw_task task) {
    return tw_add_tasks(builder, insertion, &task, 1);
}
