/* The numbers from which the run judges a step's accuracy.
 *
 * The error in time is an embedded method's estimate, or else the difference between one step and two of half the
 * length. The error in space is judged from the *transport* in each rate, which is the part that differences make: the
 * rougher that is from point to point, the further the differences are from the derivatives. */
#include "scheme/time/courant.h"
#include "scheme/time/projection.h"
#include "scheme/time/response.h"

/* A region sets its points' values, so their rates and errors play no part. */
static const tw_node *outside_regions(tw_lowering *l, tw_insertion_point insertion, int variable, const tw_node *node) {
    TW_EACH (inside, tw_variable_of(l, variable)->insides)
        node = tw_where(l->graph, tw_lower_update(l, insertion, variable, inside->condition), tw_constant(l->graph, 0),
                        node);
    return node;
}

static const tw_node *reduced(tw_lowering *l, tw_insertion_point insertion, int variable, tw_reduction how,
                              const tw_node *node) {
    const tw_loop_context *loop = tw_update_loop(l, insertion, variable);
    if (tw_box_is_empty(&loop->box)) return tw_constant(l->graph, 0);
    return loop->gridless || node->op == TW_CONSTANT ? node : tw_reduce(l, loop, how, node);
}

const tw_node *tw_reduced_size(tw_lowering *l, tw_insertion_point insertion, int variable, tw_reduction how,
                               const tw_node *node) {
    return reduced(l, insertion, variable, how,
                   outside_regions(l, insertion, variable, tw_unary(l->graph, TW_ABS, node)));
}

static void add_estimates(tw_lowering *l, tw_insertion_point insertion, const tw_unknown *y, const tw_node *start,
                          const tw_node *error, tw_nodes *estimates) {
    const tw_stage_state *after = insertion.state;
    const tw_node *end = tw_load_binding(l, &after->bindings[y->index]), *nodes[TW_ESTIMATES];
    const tw_node *value = y->index == y->variable ? end : outside_regions(l, insertion, y->variable, end);
    nodes[TW_ESTIMATE_ERROR] = tw_reduced_size(l, insertion, y->variable, TW_MAXIMUM, error);
    int first_optional = insertion.routine->tasks.count;
    nodes[TW_ESTIMATE_CHANGE] =
        tw_reduced_size(l, insertion, y->variable, TW_MAXIMUM, tw_subtract(l->graph, end, start));
    nodes[TW_ESTIMATE_LEAST] = reduced(l, insertion, y->variable, TW_MINIMUM, value);
    nodes[TW_ESTIMATE_GREATEST] = reduced(l, insertion, y->variable, TW_MAXIMUM, value);
    for (int i = first_optional; i < insertion.routine->tasks.count; i++)
        insertion.routine->tasks.items[i]->is_optional = tw_finds_extreme(insertion.routine->tasks.items[i]);
    for (int i = 0; i < TW_ESTIMATES; i++) TW_PUSH(l->unit, *estimates, nodes[i]);
}

/* The TW_ESTIMATES numbers of each unknown. */
static tw_nodes estimate_all(tw_lowering *l, tw_insertion_point start, const tw_stage_state *end,
                             const tw_node *const *errors) {
    tw_nodes estimates = {0};
    TW_EACH (y, l->scheme->unknowns)
        add_estimates(l, (tw_insertion_point){start.routine, end}, y,
                      tw_load_binding(l, &start.state->bindings[y->index]), errors[y->index], &estimates);
    tw_pool_estimates(l, start, estimates.items);
    return estimates;
}

/* A step that fails starts again from the top, so all that the step began with must last until here. */
void tw_add_acceptance(tw_lowering *l, tw_insertion_point start, const tw_stage_state *end,
                       const tw_node *const *errors) {
    tw_task accept = {.kind = TW_TASK_ACCEPT, .label = "the error test", .host = estimate_all(l, start, end, errors)};
    TW_EACH (carried, l->scheme->carried)
        if (carried->value >= 0) TW_PUSH(l->unit, accept.uses, carried->value);
    tw_add_task(&l->builder, (tw_insertion_point){start.routine, end}, accept);
}

/* Takes one kind of difference out of a term. */
typedef struct remover {
    bool takes_upwind;
    unsigned axes; /* along which it has met any */
} remover;

/* A point source goes with the centred differences, since they balance it where it stands. */
static const tw_node *remove_differences(tw_rewriter *rewriter, const tw_node *term) {
    remover *r = rewriter->context;
    const tw_node *zero = tw_constant(rewriter->graph, 0);
    if (term->op == TW_TERM_REDUCE || term->op == TW_TERM_SAMPLE) return term;
    bool is_upwind = term->op == TW_TERM_ADVECT || term->op == TW_TERM_TRANSPORT;
    if (is_upwind && r->takes_upwind) r->axes |= 1U << term->id;
    if (is_upwind) return r->takes_upwind ? zero : term;
    if (r->takes_upwind) return NULL;
    if (term->op == TW_TERM_DELTA) return zero;
    if (!tw_is_difference(term->op)) return NULL;
    for (int axis = 0; axis < TW_AXES; axis++) {
        bool is_along = term->op == TW_TERM_DERIVATIVE ? axis == term->id : term->offset[axis] != 0;
        if (is_along || term->op == TW_TERM_LAPLACE) r->axes |= 1U << axis;
    }
    return term->op == TW_TERM_SHIFT ? tw_rewrite(rewriter, term->args[0]) : zero;
}

/* The greatest second difference of a value along any of the axes. Beyond a wall the value is taken to stay level. */
static const tw_node *roughness_of(tw_lowering *l, const tw_loop_context *loop, int value, unsigned axes) {
    tw_graph *graph = l->graph;
    const tw_node *centre = tw_load_value(&l->builder, value, NULL), *greatest = NULL;
    for (int axis = 0; axis < l->pde->rank; axis++) {
        if (!(axes >> axis & 1) || loop->box.hi[axis] - loop->box.lo[axis] < 2) continue;
        const tw_node *bend = tw_constant(graph, 0);
        for (int side = 0; side < 2; side++) {
            int64_t offset[TW_AXES] = {0}, edge = side ? loop->box.hi[axis] - 1 : loop->box.lo[axis];
            offset[axis] = side ? 1 : -1;
            const tw_node *step = tw_subtract(graph, tw_load_value(&l->builder, value, offset), centre);
            const tw_node *index = tw_fractional_index(l, loop, axis, loop->parity >> axis & 1);
            step = tw_multiply(graph, step, tw_evening_factor(l->pde, axis, index, side));
            if (!l->pde->axes[axis].periodic) step = tw_except_at(l, loop, axis, edge, tw_constant(graph, 0), step);
            bend = tw_add(graph, bend, step);
        }
        bend = tw_unary(graph, TW_ABS, bend);
        greatest = greatest ? tw_binary(graph, TW_MAX, greatest, bend) : bend;
    }
    return greatest ? greatest : tw_constant(graph, 0);
}

/* Gives the mean size of one kind of transport in a rate, and that of its second differences. `stored` is the
 * rate, if it has been computed; the upwind terms then need not be. */
static void survey_transport(tw_lowering *l, tw_insertion_point insertion, int variable, bool is_upwind,
                             const tw_node *stored, const tw_node *sizes[2]) {
    tw_graph *graph = l->graph;
    const tw_node *force = tw_split_damping(l, tw_variable_of(l, variable)).force;
    if (stored && !is_upwind)
        force = tw_rewrite(&(tw_rewriter){graph, remove_differences, &(remover){.takes_upwind = true}}, force);
    remover r = {.takes_upwind = is_upwind};
    tw_rewriter rewriter = {.graph = graph, .rule = remove_differences, .context = &r};
    const tw_node *rest = tw_rewrite(&rewriter, force);
    if (!r.axes) return;
    const tw_node *transport = stored && is_upwind
                                   ? tw_subtract(graph, stored, tw_lower_update(l, insertion, variable, rest))
                                   : tw_lower_update(l, insertion, variable, tw_subtract(graph, force, rest));
    tw_updates updates = {0};
    TW_PUSH(l->unit, updates, ((tw_update){-1, variable, outside_regions(l, insertion, variable, transport), 0}));
    tw_commit(l, insertion, insertion.state, &updates, l->time, false);
    int value = updates.items->value;
    sizes[0] =
        reduced(l, insertion, variable, TW_MEAN, tw_unary(graph, TW_ABS, tw_load_value(&l->builder, value, NULL)));
    sizes[1] = reduced(l, insertion, variable, TW_MEAN,
                       roughness_of(l, tw_update_loop(l, insertion, variable), value, r.axes));
}

/* Outputs each unknown's survey, with zeros for a scalar. */
static void add_surveys(tw_lowering *l, tw_insertion_point insertion) {
    const tw_node **slopes = tw_rates_have_transport(l) ? tw_store_slopes(l, insertion) : NULL;
    TW_EACH (y, l->scheme->unknowns) {
        const tw_variable *variable = tw_variable_of(l, y->variable);
        const tw_node *stored = slopes && variable->degree == 1 ? slopes[y - l->scheme->unknowns.items] : NULL;
        const tw_node *nodes[TW_SURVEYS];
        for (int i = 0; i < TW_SURVEYS; i++) nodes[i] = tw_constant(l->graph, 0);
        l->unit->at = variable->rate_at;
        if (variable->axes && y->index / l->count == variable->degree - 1) {
            survey_transport(l, insertion, y->variable, false, stored, &nodes[TW_SURVEY_CENTRED]);
            survey_transport(l, insertion, y->variable, true, stored, &nodes[TW_SURVEY_UPWIND]);
        }
        if (variable->axes && l->scheme->unknowns.count > 1)
            nodes[TW_SURVEY_RATE] = tw_reduced_size(l, insertion, y->variable, TW_MEAN,
                                                    stored ? stored : tw_slope_of(l, insertion, y, variable));
        for (int i = 0; i < TW_SURVEYS; i++) TW_PUSH(l->unit, insertion.routine->outputs, nodes[i]);
    }
}

static const tw_stage_state *step_over(tw_lowering *l, tw_insertion_point insertion, tw_step_span span) {
    tw_step_span whole = tw_set_span(l, span);
    insertion.state = tw_constrain_first_stage(l, insertion, l->rates);
    const tw_stage_state *after =
        tw_integrator_is(l, TW_INTEGRATOR_TWO_LEVEL) ? tw_verlet(l, insertion) : tw_runge_kutta(l, insertion);
    after = tw_state_at(l, after, tw_add(l->graph, l->time, l->dt));
    tw_set_span(l, whole);
    return after;
}

/* Step doubling, which leaves the state as it was. The survey is of the state half way. */
static void add_trial(tw_lowering *l, tw_insertion_point insertion) {
    tw_graph *graph = l->graph;
    tw_routine *routine = insertion.routine;
    const tw_node *half = tw_scale(graph, 0.5, l->dt), *middle = tw_add(graph, l->time, half);
    if (tw_integrator_is(l, TW_INTEGRATOR_TWO_LEVEL)) insertion.state = tw_leapfrog_rates(l, insertion);
    const tw_stage_state *start = insertion.state;
    insertion.state = step_over(l, insertion, (tw_step_span){l->time, half});
    if (!tw_integrator_is(l, TW_INTEGRATOR_TWO_LEVEL)) insertion.state = tw_diagnose(l, insertion, middle);
    add_surveys(l, insertion);
    insertion.state = step_over(l, insertion, (tw_step_span){middle, half});
    const tw_stage_state *fine = insertion.state;
    const tw_stage_state *coarse = step_over(l, (tw_insertion_point){routine, start}, (tw_step_span){l->time, l->dt});
    const tw_node **errors = tw_new_vector(l);
    TW_EACH (y, l->scheme->unknowns)
        errors[y->index] = tw_subtract(graph, tw_load_binding(l, &coarse->bindings[y->index]),
                                       tw_load_binding(l, &fine->bindings[y->index]));
    tw_nodes estimates = estimate_all(l, (tw_insertion_point){routine, start}, fine, errors);
    TW_EACH (estimate, estimates) TW_PUSH(l->unit, routine->outputs, *estimate);
    TW_EACH (y, l->scheme->unknowns)
        TW_PUSH(l->unit, routine->outputs, tw_reduced_size(l, insertion, y->variable, TW_MEAN, errors[y->index]));
}

tw_routine *tw_build_trial(tw_lowering *l, const tw_stage_state *rest) {
    tw_insertion_point insertion = {tw_add_routine(&l->builder, "trial", false), rest};
    if (tw_integrator_is(l, TW_INTEGRATOR_EMBEDDED))
        add_surveys(l, insertion);
    else
        add_trial(l, insertion);
    return insertion.routine;
}
