/* The hoisting pass, which moves loop-invariant code out of the time loop. What does not change in time is computed
 * once, in double, into a table along its own axes. Kernels have no loop index, so every formula of the coordinates
 * becomes such a table. */
#include "ir/passes.h"

enum { WORTH_A_FIELD = 8, WORTH_A_PLANE = 2 }; /* operations saved, against one more array to stream */

typedef struct hoister {
    tw_builder *builder;
    tw_insertion_point insertion;
    const tw_box *box;
    bool few_points; /* so only a decision is worth a new field */
} hoister;

static bool is_worth_storing(const hoister *h, const tw_node *node, const tw_nodes *parts, bool is_stored) {
    unsigned axes = node->traits & TW_VARIES;
    int rank = __builtin_popcount(axes), cost = 0;
    bool whole = rank == h->builder->program->domain.rank;
    if (rank == 1 && (!whole || node->traits & TW_INDEXED)) return true;
    TW_EACH (each, *parts) {
        const tw_node *part = *each;
        if ((part->traits & TW_VARIES) != axes || !part->count) continue;
        /* An outline must fall on the same points at every precision, and as it did in the initial values. */
        if (tw_op_is_logical(part->op) && part->traits & TW_INDEXED) return true;
        cost += part->op == TW_DIVIDE && tw_is_uniform(part->args[1]) ? 1 : tw_ops[part->op].cost;
    }
    if (h->builder->level < TW_OPTIMISED) return false;
    return is_stored || (!h->few_points && cost >= (whole ? WORTH_A_FIELD : WORTH_A_PLANE));
}

/* Translates of one formula share a table, except along a periodic axis whose coordinate they read: it does not wrap.
 */
static void find_shift(const tw_domain *domain, const tw_node *node, const tw_nodes *parts, int64_t shift[TW_AXES]) {
    for (int axis = 0; axis < domain->rank; axis++) {
        if (domain->periodic[axis] && node->traits >> (3 + axis) & 1) continue;
        TW_EACH (part, *parts)
            if ((*part)->traits >> axis & 1) {
                shift[axis] = (*part)->offset[axis];
                break;
            }
    }
}

/* The values of one steady formula, and the tasks that compute more and more of them. */
typedef struct table {
    int value; /* -1 until the formula is found worth storing */
    TW_LIST(const tw_task *) tasks;
} table;

static table *table_for(tw_builder *builder, const tw_node *formula) {
    const void **known = tw_memo(builder->graph, &builder->hoisted, formula);
    if (!*known) *known = tw_unit_copy(builder->graph->unit, &(table){.value = -1}, sizeof(table));
    return (table *)*known;
}

/* A task counts only on what was computed for its own group or an earlier one. A table is rounded differently from
 * the same formula in a kernel, so otherwise a later statement, such as a measure, could change the bits of a step. */
static tw_box computed_part(const table *t, int group) {
    tw_box box = {0};
    TW_EACH (task, t->tasks)
        if ((*task)->group <= group) box = tw_box_hull(&box, &(*task)->box);
    return box;
}

static const tw_node *hoist(tw_rewriter *rewriter, const tw_node *node) {
    hoister *h = rewriter->context;
    tw_builder *builder = h->builder;
    tw_program *program = builder->program;
    if (tw_is_uniform(node) || node->op == TW_LOAD) return node;
    if (node->traits & TW_UNSTEADY) return NULL;

    tw_nodes parts = tw_collect(builder->graph, &node, 1, tw_is_uniform);
    int64_t shift[TW_AXES] = {0};
    find_shift(&program->domain, node, &parts, shift);
    const tw_node *formula = tw_translate(builder->graph, node, (int64_t[]){-shift[0], -shift[1], -shift[2]});
    table *known = table_for(builder, formula);
    tw_box computed = computed_part(known, builder->group);
    if (!is_worth_storing(h, node, &parts, !tw_box_is_empty(&computed))) return NULL;

    unsigned traits = node->traits & (TW_VARIES | TW_TIMED);
    if (known->value < 0)
        known->value =
            tw_add_value(builder, (tw_buffer){"table", program->type, traits, TW_NO_FAMILY, NULL}, &(tw_box){0});
    tw_box needed = tw_shifted_box(&program->domain, h->box, shift, traits);
    tw_task task = {.kind = TW_TASK_UPDATE, .label = "table", .box = tw_box_hull(&computed, &needed)};
    if (tw_box_count(&task.box) > tw_box_count(&computed)) {
        tw_box *extent = &program->values.items[known->value].extent;
        *extent = tw_box_hull(extent, &task.box);
        tw_task_store(builder, &task, (tw_store){.value = known->value}, formula);
        const tw_task *added = tw_add_task(builder, tw_insertion_point_for(h->insertion, traits), task);
        TW_PUSH(builder->graph->unit, known->tasks, added);
    }
    return tw_load_value(builder, known->value, shift);
}

void tw_hoist_steady(tw_builder *builder, tw_task *task) {
    for (int variant = 0; variant < TW_VARIANTS; variant++) {
        bool few_points = variant == TW_PEELED || task->on_wall || task->kind == TW_TASK_SAMPLE;
        hoister h = {
            .builder = builder, .insertion = tw_insertion_point_of(task), .box = &task->box, .few_points = few_points};
        tw_rewriter rewriter = {.graph = builder->graph, .rule = hoist, .context = &h};
        TW_EACH (root, task->roots[variant]) *root = tw_rewrite(&rewriter, *root);
    }
}
