/* Leapfrog, for u'' = f + g u' with the damping centred. Beside u it keeps a companion: the older level u(t - lag), or
 * if the lag is 0 the rate v. The rate serves at the start, and wherever the step changes. With h = g dt/2:
 *
 *     from two levels    (1 - h) (next - u) = (1 + h) (u - old) + dt^2 f
 *     from the rate      next - u = (1 + h) dt v + dt^2 f/2
 *     back to the rate   (1 - h) v = (u - old)/dt + dt f/2
 *
 * The last two together are the velocity Verlet method, which differs from the first only by rounding. */
#include "scheme/time/time.h"

/* One variable's equation, on its own points. */
typedef struct oscillator {
    const tw_node *u, *companion, *force, *damping;
} oscillator;

static oscillator oscillator_at(tw_lowering *l, tw_insertion_point insertion, int variable) {
    const tw_stage_state *state = insertion.state;
    l->unit->at = tw_variable_of(l, variable)->rate_at;
    tw_equation equation = tw_split_damping(l, tw_variable_of(l, variable));
    return (oscillator){tw_load_binding(l, &state->bindings[variable]),
                        tw_load_binding(l, &state->bindings[l->count + variable]),
                        tw_lower_update(l, insertion, variable, equation.force),
                        tw_lower_update(l, insertion, variable, equation.damping)};
}

static const tw_node *leap(tw_lowering *l, const oscillator *y, bool from_rate) {
    tw_graph *graph = l->graph;
    const tw_node *h = tw_multiply(graph, tw_scale(graph, 0.5, l->dt), y->damping);
    const tw_node *push = tw_multiply(graph, tw_multiply(graph, l->dt, l->dt), y->force);
    const tw_node *motion =
        from_rate ? tw_multiply(graph, l->dt, y->companion) : tw_subtract(graph, y->u, y->companion);
    const tw_node *drift = tw_multiply(graph, tw_plus(graph, h, 1), motion);
    if (from_rate) return tw_add(graph, y->u, tw_add(graph, drift, tw_scale(graph, 0.5, push)));
    return tw_add(graph, y->u,
                  tw_divide(graph, tw_add(graph, drift, push), tw_subtract(graph, tw_constant(graph, 1), h)));
}

static const tw_stage_state *two_level_step(tw_lowering *l, tw_insertion_point insertion, bool from_rate) {
    tw_stage_state *base = tw_state_draft(l, insertion.state);
    insertion.state = tw_state_at(l, insertion.state, l->time);
    tw_updates updates = {0};
    TW_EACH (target, l->rates->targets) {
        oscillator y = oscillator_at(l, insertion, *target);
        TW_PUSH(l->unit, updates, ((tw_update){*target, *target, leap(l, &y, from_rate), 0}));
        base->bindings[l->count + *target] = base->bindings[*target];
    }
    return tw_commit(l, insertion, tw_state_intern(l, base), &updates, tw_add(l->graph, l->time, l->dt), true);
}

const tw_stage_state *tw_leapfrog(tw_lowering *l, tw_insertion_point insertion) {
    return two_level_step(l, insertion, false);
}

const tw_stage_state *tw_leapfrog_from_rates(tw_lowering *l, tw_insertion_point insertion) {
    return two_level_step(l, insertion, true);
}

/* The rate at the end of a step of this length, from the rate half way through it. */
static const tw_node *closing_rate(tw_graph *graph, const oscillator *y, const tw_node *midway, const tw_node *length) {
    const tw_node *half = tw_scale(graph, 0.5, length);
    return tw_divide(graph, tw_add(graph, midway, tw_multiply(graph, half, y->force)),
                     tw_subtract(graph, tw_constant(graph, 1), tw_multiply(graph, half, y->damping)));
}

const tw_stage_state *tw_leapfrog_rates(tw_lowering *l, tw_insertion_point insertion) {
    tw_graph *graph = l->graph;
    tw_updates updates = {0};
    TW_EACH (target, l->rates->targets) {
        oscillator y = oscillator_at(l, insertion, *target);
        const tw_node *midway = tw_divide(graph, tw_subtract(graph, y.u, y.companion), l->lag);
        const tw_node *rate = tw_where(graph, l->lag, closing_rate(graph, &y, midway, l->lag), y.companion);
        TW_PUSH(l->unit, updates, ((tw_update){l->count + *target, *target, rate, 0}));
    }
    return tw_commit(l, insertion, insertion.state, &updates, l->time, false);
}

/* No two levels are subtracted, so the rate keeps its digits however short the step. */
const tw_stage_state *tw_verlet(tw_lowering *l, tw_insertion_point insertion) {
    tw_graph *graph = l->graph;
    const tw_stage_state *base = insertion.state;
    const tw_node *end = tw_add(graph, l->time, l->dt);
    insertion.state = tw_state_at(l, base, l->time);
    tw_updates drifts = {0}, kicks = {0};
    TW_EACH (target, l->rates->targets) {
        oscillator y = oscillator_at(l, insertion, *target);
        const tw_node *acceleration = tw_add(graph, y.force, tw_multiply(graph, y.damping, y.companion));
        const tw_node *midway =
            tw_add(graph, y.companion, tw_multiply(graph, tw_scale(graph, 0.5, l->dt), acceleration));
        TW_PUSH(l->unit, drifts,
                ((tw_update){*target, *target, tw_add(graph, y.u, tw_multiply(graph, l->dt, midway)), 0}));
        TW_PUSH(l->unit, drifts, ((tw_update){l->count + *target, *target, midway, 0}));
    }
    insertion.state = tw_commit(l, insertion, base, &drifts, end, true);
    const tw_stage_state *drifted = tw_diagnose(l, insertion, end);
    insertion.state = tw_state_at(l, drifted, end);
    TW_EACH (target, l->rates->targets) {
        oscillator y = oscillator_at(l, insertion, *target);
        TW_PUSH(l->unit, kicks,
                ((tw_update){l->count + *target, *target, closing_rate(graph, &y, y.companion, l->dt), 0}));
    }
    return tw_commit(l, insertion, drifted, &kicks, end, false);
}
