#include "ir/builder.h"

#include "ir/arithmetic.h"

tw_routine *tw_add_routine(tw_builder *builder, const char *name, bool exact) {
    tw_routine *routine = TW_NEW(builder->graph->unit, tw_routine, 1);
    routine->name = name;
    routine->exact = exact;
    TW_PUSH(builder->graph->unit, builder->program->routines, routine);
    return routine;
}

int tw_add_value(tw_builder *builder, tw_buffer form, const tw_box *extent) {
    tw_unit *unit = builder->graph->unit;
    int value = builder->program->values.count;
    TW_PUSH(unit, builder->program->values, ((tw_value){.form = form, .extent = *extent, .buffer = -1}));
    TW_PUSH(unit, builder->fillings, (tw_filling){0});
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

tw_place tw_place_for(const tw_builder *builder, tw_place place, unsigned traits) {
    if (builder->prepare[0] && !(traits & TW_UNSTEADY)) place.routine = builder->prepare[(traits & TW_TIMED) != 0];
    return place;
}

void tw_task_store(tw_builder *builder, tw_task *task, tw_store store, const tw_node *root) {
    TW_PUSH(builder->graph->unit, task->stores, store);
    TW_PUSH(builder->graph->unit, task->roots[TW_PLAIN], root);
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
    return tw_rewrite(&rewriter, node);
}

/* Makes `ghosts` cover `more`. True if it had to grow. */
static bool widen(tw_ghosts *ghosts, const tw_ghosts *more) {
    bool grew = more->corners && !ghosts->corners;
    ghosts->corners |= more->corners;
    for (int axis = 0; axis < TW_AXES; axis++)
        for (int side = 0; side < 2; side++) {
            grew |= more->depth[axis][side] > ghosts->depth[axis][side];
            ghosts->depth[axis][side] = tw_max(ghosts->depth[axis][side], more->depth[axis][side]);
        }
    return grew;
}

static tw_ghosts ghosts_read(const tw_value *value, const tw_box *box, const tw_node *load) {
    tw_ghosts ghosts = {0};
    int axes_crossed = 0;
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (!(load->traits >> axis & 1)) continue;
        ghosts.depth[axis][0] = tw_max(0, value->extent.lo[axis] - (box->lo[axis] + load->offset[axis]));
        ghosts.depth[axis][1] = tw_max(0, box->hi[axis] + load->offset[axis] - value->extent.hi[axis]);
        axes_crossed += ghosts.depth[axis][0] || ghosts.depth[axis][1];
    }
    ghosts.corners = axes_crossed > 1;
    return ghosts;
}

/* Periodic axes come last, and carry the other axes' ghosts round with them. */
static void add_wraps(tw_builder *builder, tw_place place, int value, const tw_ghosts *ghosts) {
    const tw_domain *domain = &builder->program->domain;
    tw_box box = builder->program->values.items[value].extent;
    for (int periodic = 0; periodic < 2; periodic++)
        for (int axis = 0; axis < domain->rank; axis++) {
            int64_t depth = tw_max(ghosts->depth[axis][0], ghosts->depth[axis][1]);
            if (domain->periodic[axis] != periodic || !depth) continue;
            if (periodic) {
                tw_task wrap = {.kind = TW_TASK_WRAP,
                                .label = "periodic ghosts",
                                .box = box,
                                .axis = axis,
                                .depth = depth,
                                .exact = place.routine->exact};
                TW_APPEND(builder->graph->unit, wrap.stores)->value = value;
                TW_PUSH(builder->graph->unit, place.routine->tasks,
                        tw_unit_copy(builder->graph->unit, &wrap, sizeof wrap));
            }
            if (ghosts->corners) box.lo[axis] -= ghosts->depth[axis][0], box.hi[axis] += ghosts->depth[axis][1];
        }
}

static void fill_ghosts(tw_builder *builder, tw_place place, int value, const tw_ghosts *needed) {
    tw_unit *unit = builder->graph->unit;
    tw_buffer form = builder->program->values.items[value].form;
    tw_filling filling = builder->fillings.items[value];
    place = tw_place_for(builder, place, form.traits);
    bool stale = filling.place.moment != place.moment && builder->walls_vary(builder, value);
    if (filling.place.routine != place.routine || stale) filling.ghosts = (tw_ghosts){0};
    if (!widen(&filling.ghosts, needed)) return;
    if (form.external) tw_reject(unit, unit->at, "to read a file's neighbouring values, first load it into a field");
    if (filling.busy) tw_reject(unit, unit->at, "the wall conditions of '%s' depend on themselves", form.name);
    builder->fillings.items[value].busy = true;
    builder->fill_walls(builder, place, value, &filling.ghosts);
    add_wraps(builder, place, value, &filling.ghosts);
    builder->fillings.items[value] = (tw_filling){place, filling.ghosts, false};
}

static void provide_ghosts(tw_builder *builder, tw_place place, const tw_task *task) {
    tw_nodes loads = tw_task_loads(builder->graph, task);
    tw_table done = {0};
    TW_EACH (first, loads) {
        int value = (*first)->id;
        const void **seen = tw_table_slot(builder->graph->unit, &done, &value, sizeof value);
        bool is_stored = false; /* a wall task reads ghosts of its own value only where they are already filled */
        TW_EACH (store, task->stores) is_stored |= store->value == value;
        if (*seen || is_stored) continue;
        *seen = *first;
        tw_ghosts needed = {0};
        TW_EACH (load, loads) {
            if ((*load)->id != value) continue;
            tw_ghosts more = ghosts_read(&builder->program->values.items[value], &task->box, *load);
            widen(&needed, &more);
        }
        fill_ghosts(builder, place, value, &needed);
    }
}

static bool is_tuned(const tw_task *task) {
    return !task->exact && task->roots[TW_PLAIN].count;
}

static void simplify(tw_builder *builder, tw_place place, tw_task *task) {
    if (task->kind == TW_TASK_UPDATE && tw_box_is_empty(&task->box) && task->roots[TW_PLAIN].count) {
        task->box = (tw_box){0}; /* it still defines its values */
        TW_EACH (root, task->roots[TW_PLAIN]) *root = tw_constant(builder->graph, 0);
    }
    if (!task->at) task->at = builder->graph->unit->at;
    task->exact |= place.routine->exact;
    if (!is_tuned(task)) return;
    tw_split_patches(builder, task);
    for (int variant = 0; variant < TW_VARIANTS; variant++) tw_hoist_steady(builder, place, task, variant);
}

static void fix_arithmetic(const tw_builder *builder, tw_nodes *roots) {
    if (builder->optimise) tw_gather_factors(builder->graph, builder->program->type, roots);
    if (builder->optimise) tw_fuse_products(builder->graph, roots);
    tw_expand_functions(builder->graph, builder->program->type, roots);
}

static tw_task *append(tw_builder *builder, tw_place place, const tw_task *task) {
    provide_ghosts(builder, place, task);
    TW_EACH (store, task->stores) {
        tw_filling *filling = &builder->fillings.items[store->value];
        if (!filling->busy) *filling = (tw_filling){0};
    }
    tw_task *added = tw_unit_copy(builder->graph->unit, task, sizeof *task);
    TW_PUSH(builder->graph->unit, place.routine->tasks, added);
    return added;
}

tw_task *tw_add_tasks(tw_builder *builder, tw_place place, tw_task *tasks, int count) {
    if (!count) return NULL;
    tw_task *added = NULL, *end = tasks + count;
    for (tw_task *task = tasks; task < end; task++) simplify(builder, place, task);
    for (tw_task *task = tasks; task < end; task++) {
        if (is_tuned(task) && builder->optimise && !task->on_wall && task->kind != TW_TASK_SAMPLE)
            tw_stage_shifted(builder, place, task, end);
        for (int variant = 0; variant < TW_VARIANTS && is_tuned(task); variant++)
            fix_arithmetic(builder, &task->roots[variant]);
        added = append(builder, place, task);
    }
    return added;
}

tw_task *tw_add_task(tw_builder *builder, tw_place place, tw_task task) {
    return tw_add_tasks(builder, place, &task, 1);
}
