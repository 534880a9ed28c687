/* The rate equations' Jacobian, as formulas, for the stability bound. */
#include "scheme/lowering.h"

static bool is_distant(const tw_node *term) {
    return term->op == TW_TERM_REDUCE || term->op == TW_TERM_SAMPLE;
}

static const tw_node *mark_local(tw_rewriter *rewriter, const tw_node *term) {
    if (term->op == TW_TERM_PREVIOUS || is_distant(term)) return term;
    bool has_rate = term->op == TW_TERM_VARIABLE && tw_variable_of(rewriter->context, term->id)->degree;
    return has_rate ? tw_unknown_term(rewriter->graph, term) : NULL;
}

/* A reduction responds to its operand at most as the operand at one point would, times the total weight. */
static const tw_node *mark_distant(tw_rewriter *rewriter, const tw_node *term) {
    tw_lowering *l = rewriter->context;
    if (term->op == TW_TERM_PREVIOUS || term->traits & TW_VECTOR) return term;
    if (!is_distant(term)) return NULL;
    const tw_node *operand = term->args[term->count - 1];
    if (operand->traits & TW_VECTOR) return term;
    double weight = 1;
    for (int axis = 0; axis < l->pde->rank && term->op == TW_TERM_REDUCE; axis++) {
        const tw_axis *along = &l->pde->axes[axis];
        if (term->id == TW_SUM) weight *= (double)along->intervals + 1;
        if (term->id == TW_INTEGRAL) weight *= (double)along->intervals * along->spacing;
    }
    tw_rewriter local = {.graph = l->graph, .rule = mark_local, .context = l, .literal = true};
    const tw_node *marked = tw_rewrite(&local, operand);
    return marked == operand
               ? term
               : tw_add(l->graph, term, tw_scale(l->graph, weight, tw_subtract(l->graph, marked, operand)));
}

static int column_of(const tw_lowering *l, const tw_action *rates, const tw_node *leaf) {
    int column = 0;
    for (; column + 1 < rates->targets.count; column++) {
        const tw_carried *home = &l->scheme->variables[rates->targets.items[column]];
        if (leaf->id == (leaf->op == TW_LOAD ? home->value : home->slot)) break;
    }
    return column;
}

static void add_part(tw_lowering *l, const tw_action *rates, tw_probe_row *row, int part, const tw_site *site,
                     const tw_node *rate, const tw_node *damping) {
    tw_task task = {.kind = TW_TASK_PROBE, .label = "the Jacobian", .box = site->box};
    tw_partials partials = tw_gradient(l->graph, rate, TW_UNKNOWN);
    TW_EACH (partial, partials) {
        const int64_t *offset = partial->leaf->offset;
        TW_PUSH(l->unit, row->parts[part].entries,
                ((tw_probe_entry){column_of(l, rates, partial->leaf), {offset[0], offset[1], offset[2]}}));
        TW_PUSH(l->unit, task.roots[TW_PLAIN], partial->coefficient);
    }
    if (damping && !tw_is(damping, 0)) {
        TW_APPEND(l->unit, row->parts[part].entries)->column = -1;
        TW_PUSH(l->unit, task.roots[TW_PLAIN], damping);
    }
    if (row->parts[part].entries.count && !tw_box_is_empty(&task.box))
        row->parts[part].task = tw_add_task(&l->builder, site->place, task);
}

static void add_row(tw_lowering *l, tw_place place, const tw_action *rates, int variable) {
    tw_probe_row row = {.variable = tw_variable_of(l, variable)};
    l->unit->at = row.variable->rate_at;
    tw_equation equation = tw_split_damping(l, row.variable);
    tw_rewriter local = {.graph = l->graph, .rule = mark_local, .context = l, .literal = true};
    tw_rewriter distant = {.graph = l->graph, .rule = mark_distant, .context = l, .literal = true};
    tw_offset at = tw_own_points(row.variable->parity);
    tw_site site = *tw_update_site(l, place, variable);
    site.unknown = place.moment;
    const tw_node *marked = tw_rewrite(&local, equation.force),
                  *damping = tw_lower_update(l, place, variable, equation.damping);
    const tw_node *interior = tw_without_regions(l->graph, tw_lower(l, tw_site_fix(l, site), marked, at));
    add_part(l, rates, &row, TW_PROBE_INTERIOR, &site, interior, damping);

    site.inlining = TW_INLINE_ROBIN;
    const tw_node *with_walls = tw_lower(l, tw_site_fix(l, site), marked, at);
    if (with_walls != interior) add_part(l, rates, &row, TW_PROBE_WALLS, &site, with_walls, damping);

    site = (tw_site){
        .place = place, .unknown = place.moment, .parity = tw_home_parity(l, row.variable->term), .lenient = true};
    site.box =
        row.variable->axes ? tw_update_box(l, row.variable) : tw_pde_extent(l->pde, tw_pde_axes(l->pde), site.parity);
    marked = tw_rewrite(&distant, equation.force);
    if (marked != equation.force)
        add_part(l, rates, &row, TW_PROBE_DISTANT, &site,
                 tw_lower(l, tw_site_fix(l, site), marked, tw_own_points(site.parity)), NULL);
    TW_PUSH(l->unit, l->scheme->probe_rows, row);
}

void tw_build_probe(tw_lowering *l, const tw_moment *rest, const tw_action *rates) {
    l->scheme->probe = tw_add_routine(&l->builder, "probe", true);
    TW_EACH (target, rates->targets) add_row(l, (tw_place){l->scheme->probe, rest}, rates, *target);
}
