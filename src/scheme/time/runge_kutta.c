/* One step of an explicit Runge-Kutta method, from its tableau. Each stage is one update of all the unknowns. To save
 * memory the slopes are not all kept: linear equations use Horner's rule, a *chain* keeps one running sum, and any
 * other tableau keeps the slopes or their sums, whichever are fewer, or in f64 only the stages themselves. */
#include <string.h>

#include "scheme/time/courant.h"
#include "scheme/time/projection.h"
#include "scheme/time/response.h"

enum { LONGEST_REPEATED = 120 }; /* operations */

static const tw_node *rate_as_unknown(tw_rewriter *rewriter, const tw_node *node) {
    if (!(node->traits & TW_HAS_RATE)) return node;
    bool is_own = node->op == TW_TERM_RATE && node->id == *(const int *)rewriter->context;
    return is_own ? tw_unknown_term(rewriter->graph, node) : NULL;
}

tw_equation tw_split_damping(tw_lowering *l, const tw_variable *variable) {
    int own = variable->term->id;
    tw_rewriter rewriter = {.graph = l->graph, .rule = rate_as_unknown, .context = &own, .literal = true};
    tw_linear linear;
    if (!tw_linear_split(l->graph, tw_rewrite(&rewriter, variable->rate), &linear))
        tw_reject(l->unit, variable->rate_at,
                  "d(%s,t) can stand here only linearly, at the point itself; for other damping, write two first-order "
                  "equations",
                  variable->name);
    return (tw_equation){linear.constant,
                         linear.terms.count ? linear.terms.items->coefficient : tw_constant(l->graph, 0)};
}

/* An unknown, in the course of a step. */
typedef struct unknown {
    const tw_unknown *is;
    int index, variable;
    const tw_node *start;
    const tw_node *slope; /* of the stage in hand */
    /* Of the weighted slopes so far: for each stage, then for the whole step, then for its error. */
    const tw_node *sums[TW_MOST_STAGES + 2];
    bool reads_stages;                    /* it keeps no slopes, and its last sum includes dt */
    const tw_node *moves[TW_MOST_STAGES]; /* if so: each stage's result, less the start */
} unknown;

typedef TW_LIST(unknown) unknowns;

const tw_node *tw_slope_of(tw_lowering *l, tw_insertion_point insertion, const tw_unknown *y,
                           const tw_variable *variable) {
    const tw_stage_state *state = insertion.state;
    l->unit->at = variable->rate_at;
    if (tw_driver_of(l, y->variable)) return tw_free_slope(l, insertion, y->variable);
    if (variable->degree == 1) return tw_lower_update(l, insertion, y->variable, variable->rate);
    const tw_node *rate = tw_load_binding(l, &state->bindings[l->count + y->variable]);
    if (y->index == y->variable) return rate;
    tw_equation equation = tw_split_damping(l, variable);
    return tw_add(l->graph, tw_lower_update(l, insertion, y->variable, equation.force),
                  tw_multiply(l->graph, tw_lower_update(l, insertion, y->variable, equation.damping), rate));
}

const tw_stage_state *tw_find_slopes(tw_lowering *l, tw_insertion_point insertion, bool with_pressures,
                                     const tw_node **slopes) {
    if (with_pressures) insertion.state = tw_find_pressures(l, insertion, slopes);
    TW_EACH (y, l->scheme->unknowns)
        if (!slopes[y->index]) slopes[y->index] = tw_slope_of(l, insertion, y, tw_variable_of(l, y->variable));
    return insertion.state;
}

static const tw_node *advanced(tw_lowering *l, const unknown *y, const tw_node *slope) {
    return tw_add(l->graph, y->start, tw_multiply(l->graph, l->dt, slope));
}

static const tw_node *stored(tw_lowering *l, const tw_update *update) {
    return tw_variable_of(l, update->variable)->axes ? tw_load_value(&l->builder, update->value, NULL) : update->root;
}

/* Whether a stage takes the slopes before it in the same proportions as the whole step does. */
static bool follows_sum(const tw_tableau *tableau, int stage) {
    for (int s = 1; s < stage; s++)
        if (tableau->a[stage][s] * tableau->weights[0] != tableau->a[stage][0] * tableau->weights[s]) return false;
    return stage > 1;
}

double tw_stage_fraction(const tw_tableau *tableau, int stage) {
    double fraction = 0;
    for (int earlier = 0; earlier < stage; earlier++) fraction += tableau->a[stage][earlier];
    return fraction;
}

static const tw_node *time_after(tw_lowering *l, const tw_tableau *tableau, int stage) {
    double fraction = stage + 1 < tableau->stages ? tw_stage_fraction(tableau, stage + 1) : 1;
    return tw_add(l->graph, l->time, tw_scale(l->graph, fraction, l->dt));
}

/* Whether each stage needs only the slope before it, or the weighted sum of the slopes so far. */
static bool is_chain(const tw_tableau *tableau) {
    if (tableau->weights[0] == 0) return false;
    for (int stage = 2; stage < tableau->stages; stage++)
        for (int earlier = 0; earlier + 1 < stage; earlier++)
            if (tableau->a[stage][earlier] != 0 && !follows_sum(tableau, stage)) return false;
    return true;
}

/* The slope along which a chain goes from the start of the step to its next stage, or to its end. */
static const tw_node *chain_slope(tw_lowering *l, const unknown *y, const tw_node *sum, int stage) {
    const tw_tableau *tableau = l->scheme->integrator->tableau;
    if (stage + 1 == tableau->stages) return tw_scale(l->graph, tableau->weights[0], sum);
    if (follows_sum(tableau, stage + 1)) return tw_scale(l->graph, tableau->a[stage + 1][0], sum);
    return tw_scale(l->graph, tableau->a[stage + 1][stage], y->slope);
}

/* One stage of a chain, which stores nothing but the new state and the sum. */
static const tw_stage_state *chain_stage(tw_lowering *l, tw_insertion_point insertion, const tw_stage_state *base,
                                         unknowns *ys, int stage) {
    const tw_tableau *tableau = l->scheme->integrator->tableau;
    int whole = tableau->stages;
    bool last = stage + 1 == whole;
    tw_updates updates = {0};
    TW_EACH (y, *ys) { /* the sum is in units of the first weight, which merges with dt */
        const tw_node *share = tw_scale(l->graph, tableau->weights[stage] / tableau->weights[0], y->slope);
        const tw_node *sum = stage ? tw_add(l->graph, y->sums[whole], share) : share;
        const tw_node *slope = chain_slope(l, y, sum, stage);
        TW_PUSH(l->unit, updates, ((tw_update){y->index, y->variable, advanced(l, y, slope), 0}));
        if (!last) TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, sum, 0}));
    }
    const tw_stage_state *after = tw_commit(l, insertion, base, &updates, time_after(l, tableau, stage), last);
    for (int i = 0; i < ys->count && !last; i++) ys->items[i].sums[whole] = stored(l, &updates.items[2 * i + 1]);
    return after;
}

/* Long slopes have a task of their own, so that one kernel serves every stage. Short ones compile quickly, and are
 * used as they are found. Gives whether they were stored. */
static bool store_long_slopes(tw_lowering *l, tw_insertion_point insertion, const tw_stage_state *base, unknowns *ys) {
    tw_nodes slopes = {0};
    tw_updates updates = {0};
    TW_EACH (y, *ys) {
        TW_PUSH(l->unit, slopes, y->slope);
        TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, y->slope, 0}));
    }
    if (tw_collect(l->graph, slopes.items, slopes.count, tw_is_uniform).count <= LONGEST_REPEATED) return false;
    tw_commit(l, insertion, base, &updates, l->time, false);
    TW_EACH (y, *ys) y->slope = stored(l, &updates.items[y - ys->items]);
    return true;
}

static const double *weights_of(const tw_tableau *tableau, int sum) {
    if (sum < tableau->stages) return tableau->a[sum];
    return sum == tableau->stages ? tableau->weights : tableau->error;
}

/* One of an unknown's sums, with this stage's slope in it. */
static const tw_node *extended_sum(tw_lowering *l, const unknown *y, int sum, int stage) {
    const tw_node *share = tw_scale(l->graph, weights_of(l->scheme->integrator->tableau, sum)[stage], y->slope);
    return stage ? tw_add(l->graph, y->sums[sum], share) : share;
}

/* The same times dt, in the form of Shu and Osher: the earlier slopes follow from the stages that they led to, by back
 * substitution in the tableau. */
static const tw_node *sum_from_stages(tw_lowering *l, const unknown *y, int sum, int stage) {
    const tw_tableau *tableau = l->scheme->integrator->tableau;
    double left[TW_MOST_STAGES];
    memcpy(left, weights_of(tableau, sum), sizeof left);
    const tw_node *past = tw_constant(l->graph, 0);
    for (int earlier = stage - 1; earlier >= 0; earlier--) {
        double share = left[earlier] / tableau->a[earlier + 1][earlier];
        for (int slope = 0; slope < earlier; slope++) left[slope] -= share * tableau->a[earlier + 1][slope];
        past = tw_add(l->graph, past, tw_scale(l->graph, share, y->moves[earlier]));
    }
    return tw_add(l->graph, past, tw_multiply(l->graph, tw_scale(l->graph, left[stage], l->dt), y->slope));
}

/* Whether a wall may hold some of the points that an update writes, as one that is Dirichlet only in part does. */
static bool is_held_within_update(const tw_lowering *l, const tw_variable *field) {
    tw_plane planes[2 * TW_AXES];
    tw_box updated = tw_update_box(l, field);
    for (int i = 0, count = tw_planes_of(field, planes); i < count; i++) {
        tw_box wall = tw_plane_box(l, field, planes[i]), both = tw_box_intersect(&wall, &updated);
        if (!tw_box_is_empty(&both)) return true;
    }
    return false;
}

/* That form stores half as many arrays in a step, and rounds about three times as much, which f64 can afford. It needs
 * stages that nothing has pinned or projected. */
static bool can_read_stages(tw_lowering *l, const unknown *y) {
    const tw_variable *variable = tw_variable_of(l, y->variable);
    return tw_integrator_is(l, TW_INTEGRATOR_EMBEDDED) && l->scheme->precision == TW_F64 && variable->axes &&
           !variable->insides.count && !l->pde->constraints.count && !is_held_within_update(l, variable);
}

/* One stage of any tableau. Early stages store their slopes. Once fewer sums are open than there are slopes, the sums
 * are stored instead, in the slopes' arrays. So six stages need three. */
static const tw_stage_state *general_stage(tw_lowering *l, tw_insertion_point insertion, const tw_stage_state *base,
                                           unknowns *ys, int stage) {
    const tw_tableau *tableau = l->scheme->integrator->tableau;
    bool is_embedded = tw_integrator_is(l, TW_INTEGRATOR_EMBEDDED);
    int first_open = stage + 2;
    int open = tableau->stages - stage - 1 + is_embedded;
    bool keeps_sums = open <= stage + 1;
    bool keeps_slope = !store_long_slopes(l, insertion, base, ys) && !keeps_sums;
    tw_updates updates = {0};
    bool is_last = stage + 1 == tableau->stages;
    TW_EACH (y, *ys) {
        if (y->reads_stages) {
            const tw_node *result = tw_add(l->graph, y->start, sum_from_stages(l, y, stage + 1, stage));
            TW_PUSH(l->unit, updates, ((tw_update){y->index, y->variable, result, 0}));
            if (is_last)
                TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, sum_from_stages(l, y, first_open, stage), 0}));
            continue;
        }
        TW_PUSH(l->unit, updates,
                ((tw_update){y->index, y->variable, advanced(l, y, extended_sum(l, y, stage + 1, stage)), 0}));
        if (keeps_slope) TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, y->slope, 0}));
        for (int i = 0; i < open && keeps_sums; i++)
            TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, extended_sum(l, y, first_open + i, stage), 0}));
    }
    /* An embedded method tries a shorter step if the result is not finite, so its result is not watched. */
    bool is_watched = !is_embedded && is_last;
    const tw_stage_state *after = tw_commit(l, insertion, base, &updates, time_after(l, tableau, stage), is_watched);
    const tw_update *update = updates.items;
    TW_EACH (y, *ys) {
        y->moves[stage] = tw_subtract(l->graph, stored(l, update++), y->start);
        if (y->reads_stages && is_last) y->sums[first_open] = stored(l, update++);
        if (y->reads_stages) continue;
        if (keeps_slope) y->slope = stored(l, update++);
        for (int sum = first_open; sum < first_open + open; sum++)
            y->sums[sum] = keeps_sums ? stored(l, update++) : extended_sum(l, y, sum, stage);
    }
    return after;
}

static const tw_stage_state *by_horner(tw_lowering *l, tw_insertion_point insertion, const unknowns *ys) {
    const tw_stage_state *base = insertion.state, *after = base;
    for (int power = l->scheme->integrator->tableau->stages - 1; power >= 0; power--) {
        insertion.state = tw_state_at(l, after, l->time);
        tw_updates updates = {0};
        TW_EACH (y, *ys) {
            tw_variable blended = *tw_variable_of(l, y->variable);
            blended.rate = tw_horner_rate(l, blended.rate, power);
            const tw_node *slope = tw_scale(l->graph, 1.0 / (power + 1), tw_slope_of(l, insertion, y->is, &blended));
            TW_PUSH(l->unit, updates, ((tw_update){y->index, y->variable, advanced(l, y, slope), 0}));
        }
        after = tw_commit(l, insertion, base, &updates, tw_add(l->graph, l->time, l->dt), !power);
    }
    return after;
}

static void add_acceptance(tw_lowering *l, tw_insertion_point start, const tw_stage_state *end, const unknowns *ys) {
    int error_sum = l->scheme->integrator->tableau->stages + 1;
    const tw_node **errors = tw_new_vector(l);
    TW_EACH (y, *ys)
        errors[y->index] = y->reads_stages ? y->sums[error_sum] : tw_multiply(l->graph, l->dt, y->sums[error_sum]);
    tw_add_acceptance(l, start, tw_state_at(l, end, tw_add(l->graph, l->time, l->dt)), errors);
}

/* Each stage starts from the same base, but for the diagnostic fields: their latest values are the best first guess. */
const tw_stage_state *tw_runge_kutta(tw_lowering *l, tw_insertion_point insertion) {
    const tw_tableau *tableau = l->scheme->integrator->tableau;
    const tw_stage_state *base = insertion.state, *after = base;
    unknowns ys = {0};
    TW_EACH (y, l->scheme->unknowns)
        TW_PUSH(l->unit, ys, ((unknown){y, y->index, y->variable, tw_load_binding(l, &base->bindings[y->index])}));
    TW_EACH (y, ys) y->reads_stages = can_read_stages(l, y);
    if (tw_suits_horner(l, l->rates)) return by_horner(l, insertion, &ys);
    tw_insertion_point start = {insertion.routine, tw_state_at(l, base, l->time)};
    bool needs_pressures = tw_stages_need_pressures(l, start);
    for (int stage = 0; stage < tableau->stages; stage++) {
        const tw_node *time = stage ? time_after(l, tableau, stage - 1) : l->time;
        if (stage) after = tw_diagnose(l, (tw_insertion_point){insertion.routine, after}, time);
        base = tw_with_diagnostics_of(l, base, after);
        insertion.state = tw_state_at(l, after, time);
        const tw_node **slopes = tw_new_vector(l);
        insertion.state = tw_find_slopes(l, insertion, needs_pressures, slopes);
        TW_EACH (y, ys) y->slope = slopes[y->index];
        bool is_chained = is_chain(tableau) && !tw_integrator_is(l, TW_INTEGRATOR_EMBEDDED);
        if (is_chained && tw_rates_have_transport(l)) store_long_slopes(l, insertion, base, &ys);
        if (is_chained)
            after = chain_stage(l, insertion, base, &ys, stage);
        else
            after = general_stage(l, insertion, base, &ys, stage);
        if (!needs_pressures || stage + 1 == tableau->stages)
            after = tw_project(l, (tw_insertion_point){insertion.routine, after}, time_after(l, tableau, stage));
    }
    if (tw_integrator_is(l, TW_INTEGRATOR_EMBEDDED)) add_acceptance(l, start, after, &ys);
    return after;
}
