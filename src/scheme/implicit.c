/* `solve`, backward Euler and ADI, as linear equations for a field's next value. */
#include "scheme/lowering.h"

static const tw_node *mark_unknown(tw_rewriter *rewriter, const tw_node *node) {
    if (node->op == TW_TERM_PREVIOUS) return node;
    return node->op == TW_TERM_VARIABLE && node->id == *(const int *)rewriter->context
               ? tw_unknown_term(rewriter->graph, node)
               : NULL;
}

static tw_binding solved(tw_lowering *l, tw_place place, int variable, int value) {
    tw_binding binding = {value, NULL, tw_add(l->graph, l->time, l->dt)};
    place.moment = tw_moment_with(l, place.moment, variable, binding);
    return tw_apply_thresholds(l, place, variable)->bindings[variable];
}

static int chosen_solver(const tw_lowering *l, int named) {
    return named >= 0 ? named : (int)tw_setting_or(&l->pde->settings, TW_SET_SOLVER, 0);
}

const tw_moment *tw_solve_statement(tw_lowering *l, tw_place place, const tw_action *action) {
    int variable = action->targets.items[0];
    tw_rewriter rewriter = {.graph = l->graph, .rule = mark_unknown, .context = &variable, .literal = true};
    int value = tw_solve_for(l, place, variable, tw_rewrite(&rewriter, action->terms.items[0]), NULL,
                             chosen_solver(l, action->solver));
    return tw_moment_with(l, place.moment, variable, solved(l, place, variable, value));
}

/* Picks out of a rate its implicit terms along one axis, as an operator on `operand`; 0 if there are none. */
typedef struct splitter {
    const tw_node *field, *operand;
    int axis, rank;
    tw_rewriter *all_axes;
} splitter;

static bool has_implicit_terms(const splitter *s, const tw_node *term) {
    for (int axis = 0; axis < s->rank; axis++)
        if (!tw_is(tw_rewrite(&s->all_axes[axis], term), 0)) return true;
    return false;
}

static const tw_node *differentiate(tw_rewriter *rewriter, const tw_node *operand, int axis, int degree) {
    const splitter *s = rewriter->context;
    const tw_node *inner = operand == s->field ? s->operand : tw_rewrite(rewriter, operand);
    return axis == s->axis && !tw_is(inner, 0) ? tw_derivative_term(rewriter->graph, inner, axis, degree)
                                               : tw_constant(rewriter->graph, 0);
}

static const tw_node *implicit_terms(tw_rewriter *rewriter, const tw_node *term) {
    tw_graph *graph = rewriter->graph;
    const splitter *s = rewriter->context;
    const tw_node *a = term->args[0], *b = term->args[1], *zero = tw_constant(graph, 0);
    switch (term->op) {
    case TW_ADD:
    case TW_SUBTRACT:
    case TW_NEGATE: {
        const tw_node *sum = tw_rewrite_args(rewriter, term);
        return tw_is(sum, 0) ? zero : sum;
    }
    case TW_WHERE: return tw_where(graph, a, tw_rewrite(rewriter, b), tw_rewrite(rewriter, term->args[2]));
    case TW_MULTIPLY:
        if (!has_implicit_terms(s, a)) return tw_multiply(graph, a, tw_rewrite(rewriter, b));
        return has_implicit_terms(s, b) ? zero : tw_multiply(graph, tw_rewrite(rewriter, a), b);
    case TW_DIVIDE: return tw_is(tw_rewrite(rewriter, a), 0) ? zero : tw_divide(graph, tw_rewrite(rewriter, a), b);
    case TW_TERM_DERIVATIVE: return differentiate(rewriter, a, term->id, (int)term->offset[0]);
    case TW_TERM_LAPLACE: return differentiate(rewriter, a, s->axis, 2);
    case TW_TERM_ADVECT:
        if (b != s->field || term->id != s->axis) return zero;
        return tw_node_make(graph, (tw_node){.op = term->op, .id = term->id, .count = 2, .args = {a, s->operand}}, 0);
    default: return zero;
    }
}

static tw_nodes operators_on(tw_lowering *l, const tw_variable *field, const tw_node *operand) {
    tw_rewriter rewriters[TW_AXES];
    splitter splitters[TW_AXES];
    for (int axis = 0; axis < l->pde->rank; axis++) {
        splitters[axis] = (splitter){field->term, operand, axis, l->pde->rank, rewriters};
        rewriters[axis] = (tw_rewriter){.graph = l->graph, .rule = implicit_terms, .context = &splitters[axis]};
    }
    tw_nodes operators = {0};
    for (int axis = 0; axis < l->pde->rank && field->axes; axis++)
        if (!tw_is(tw_rewrite(&rewriters[axis], field->rate), 0))
            TW_PUSH(l->unit, operators, tw_rewrite(&rewriters[axis], field->rate));
    return operators;
}

/* With F the whole rate and L its implicit terms, which see the walls of t + dt when they act on the unknown U:
 *     backward Euler   U - dt (L U - L u) = u + dt F
 *     Douglas          U - dt (L_a U - L_a u)/2 = the result for the axis before, starting from u + dt F */
static int implicit_step(tw_lowering *l, tw_place place, int variable, const tw_nodes *known,
                         const tw_node *increment) {
    tw_graph *graph = l->graph;
    const tw_variable *field = tw_variable_of(l, variable);
    const tw_node *unknown = tw_unknown_term(graph, field->term), *change = tw_constant(graph, 0);
    const tw_node *dt = tw_node_make(graph, (tw_node){.op = TW_TERM_DT, .traits = TW_TIMED}, 0);
    const tw_node *source = tw_add(graph, tw_lower_update(l, place, variable, field->term), increment);
    tw_nodes operators = operators_on(l, field, unknown), equations = {0};
    for (int i = 0; i < operators.count; i++) {
        const tw_node *difference = tw_subtract(graph, operators.items[i], known->items[i]);
        change = tw_add(graph, change, difference);
        TW_PUSH(l->unit, equations,
                tw_subtract(graph, unknown, tw_multiply(graph, tw_scale(graph, 0.5, dt), difference)));
    }
    if (l->scheme->method == TW_IMPLICIT)
        return tw_solve_for(l, place, variable, tw_subtract(graph, unknown, tw_multiply(graph, dt, change)), source,
                            chosen_solver(l, -1));

    /* With steady walls the equations for the increment U - u have no wall terms, and the sweeps can share their
     * passes. */
    bool simple = !l->walls_vary[variable] && !field->insides.count && l->scheme->precision == l->scheme->program.type;
    for (int i = 0; i < 2 * TW_AXES; i++) simple &= !tw_may_be_pinned(field, i / 2, i % 2);
    if (simple) return tw_alternate(l, place, variable, &equations, increment);
    int value = -1;
    TW_EACH (equation, equations) {
        value = tw_solve_for(l, place, variable, *equation, source, TW_SOLVE_TRIDIAGONAL);
        source = tw_load_value(&l->builder, value, NULL);
    }
    return value;
}

const tw_moment *tw_implicit_method(tw_lowering *l, tw_place place, const tw_action *rates) {
    tw_moment *after = tw_moment_draft(l, place.moment);
    place.moment = tw_moment_at(l, place.moment, l->time);
    tw_updates explicit = {0};
    TW_EACH (target, rates->targets) {
        const tw_variable *variable = tw_variable_of(l, *target);
        l->unit->at = variable->rate_at;
        tw_nodes known = operators_on(l, variable, variable->term);
        const tw_node *increment = tw_multiply(l->graph, l->dt, tw_lower_update(l, place, *target, variable->rate));
        if (known.count)
            after->bindings[*target] = solved(l, place, *target, implicit_step(l, place, *target, &known, increment));
        else
            TW_PUSH(l->unit, explicit,
                    ((tw_update){*target, *target,
                                 tw_add(l->graph, tw_load_binding(l, &after->bindings[*target]), increment), 0}));
    }
    return tw_commit(l, place, tw_moment_fix(l, after), &explicit, tw_add(l->graph, l->time, l->dt), true);
}
