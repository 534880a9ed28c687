/* The explicit Runge-Kutta methods. */
#include "scheme/lowering.h"

enum { LONGEST_REPEATED = 120 }; /* operations */

static const tw_tableau tableaux[] = {
    [TW_RK4] = {4, {{0}, {0.5}, {0, 0.5}, {0, 0, 1}}, {1. / 6, 1. / 3, 1. / 3, 1. / 6}, {0}},
    [TW_RK3] = {3, {{0}, {1}, {0.25, 0.25}}, {1. / 6, 1. / 6, 2. / 3}, {0}},
    [TW_RK2] = {2, {{0}, {1}}, {0.5, 0.5}, {0}},
    [TW_EULER] = {1, {{0}}, {1}, {0}},
    /* Cash and Karp's 5(4) pair. Its estimate, unlike that of the usual 3(2) pair, vanishes for no decaying mode. */
    [TW_ADAPTIVE] = {6,
                     {{0},
                      {1. / 5},
                      {3. / 40, 9. / 40},
                      {3. / 10, -9. / 10, 6. / 5},
                      {-11. / 54, 5. / 2, -70. / 27, 35. / 27},
                      {1631. / 55296, 175. / 512, 575. / 13824, 44275. / 110592, 253. / 4096}},
                     {37. / 378, 0, 250. / 621, 125. / 594, 0, 512. / 1771},
                     {37. / 378 - 2825. / 27648, 0, 250. / 621 - 18575. / 48384, 125. / 594 - 13525. / 55296,
                      -277. / 14336, 512. / 1771 - 1. / 4}},
};

const tw_tableau *tw_method_tableau(tw_method method) {
    return (int)method < TW_COUNT(tableaux) && tableaux[method].stages ? &tableaux[method] : NULL;
}

static const tw_node *rate_as_unknown(tw_rewriter *rewriter, const tw_node *node) {
    if (!(node->traits & TW_HAS_RATE)) return node;
    return node->op == TW_TERM_RATE ? tw_unknown_term(rewriter->graph, node) : NULL;
}

tw_equation tw_split_damping(tw_lowering *l, const tw_variable *variable) {
    tw_rewriter rewriter = {.graph = l->graph, .rule = rate_as_unknown, .literal = true};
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
} unknown;

typedef TW_LIST(unknown) unknowns;

const tw_node *tw_slope_of(tw_lowering *l, tw_place place, const tw_unknown *y, const tw_variable *variable) {
    const tw_moment *moment = place.moment;
    l->unit->at = variable->rate_at;
    if (variable->degree == 1) return tw_lower_update(l, place, y->variable, variable->rate);
    const tw_node *rate = tw_load_binding(l, &moment->bindings[l->count + y->variable]);
    if (y->index == y->variable) return rate;
    tw_equation equation = tw_split_damping(l, variable);
    return tw_add(l->graph, tw_lower_update(l, place, y->variable, equation.force),
                  tw_multiply(l->graph, tw_lower_update(l, place, y->variable, equation.damping), rate));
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

/* Each stage of the fixed methods needs only the slope before it, or the sum so far. So only that sum is stored. */
static const tw_moment *chain_stage(tw_lowering *l, tw_place place, const tw_moment *base, unknowns *ys, int stage) {
    const tw_tableau *tableau = tw_method_tableau(l->scheme->method);
    int whole = tableau->stages;
    bool last = stage + 1 == whole;
    tw_updates updates = {0};
    TW_EACH (y, *ys) { /* the sum is in units of the first weight, which merges with dt */
        const tw_node *share = tw_scale(l->graph, tableau->weights[stage] / tableau->weights[0], y->slope);
        const tw_node *sum = stage ? tw_add(l->graph, y->sums[whole], share) : share;
        const tw_node *slope = last ? tw_scale(l->graph, tableau->weights[0], sum)
                               : follows_sum(tableau, stage + 1)
                                   ? tw_scale(l->graph, tableau->a[stage + 1][0], sum)
                                   : tw_scale(l->graph, tableau->a[stage + 1][stage], y->slope);
        TW_PUSH(l->unit, updates, ((tw_update){y->index, y->variable, advanced(l, y, slope), 0}));
        if (!last) TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, sum, 0}));
    }
    const tw_moment *after = tw_commit(l, place, base, &updates, time_after(l, tableau, stage), last);
    for (int i = 0; i < ys->count && !last; i++) ys->items[i].sums[whole] = stored(l, &updates.items[2 * i + 1]);
    return after;
}

/* Long slopes have a task of their own, so that one kernel serves every stage. Short ones compile quickly, and are
 * used as they are found. Gives whether they were stored. */
static bool store_long_slopes(tw_lowering *l, tw_place place, const tw_moment *base, unknowns *ys) {
    tw_nodes slopes = {0};
    tw_updates updates = {0};
    TW_EACH (y, *ys) {
        TW_PUSH(l->unit, slopes, y->slope);
        TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, y->slope, 0}));
    }
    if (tw_collect(l->graph, slopes.items, slopes.count, tw_is_uniform).count <= LONGEST_REPEATED) return false;
    tw_commit(l, place, base, &updates, l->time, false);
    TW_EACH (y, *ys) y->slope = stored(l, &updates.items[y - ys->items]);
    return true;
}

/* One of an unknown's sums, with this stage's slope in it. */
static const tw_node *extended_sum(tw_lowering *l, const unknown *y, int sum, int stage) {
    const tw_tableau *tableau = tw_method_tableau(l->scheme->method);
    const double *weights = sum < tableau->stages    ? tableau->a[sum]
                            : sum == tableau->stages ? tableau->weights
                                                     : tableau->error;
    const tw_node *share = tw_scale(l->graph, weights[stage], y->slope);
    return stage ? tw_add(l->graph, y->sums[sum], share) : share;
}

/* Early stages store their slopes. Once fewer sums are open than there are slopes, the sums are stored instead, in
 * the slopes' arrays. So six stages need three. */
static const tw_moment *embedded_stage(tw_lowering *l, tw_place place, const tw_moment *base, unknowns *ys, int stage) {
    const tw_tableau *tableau = tw_method_tableau(l->scheme->method);
    int first_open = stage + 2, open = tableau->stages - stage;
    bool keeps_sums = open <= stage + 1, keeps_slope = !store_long_slopes(l, place, base, ys) && !keeps_sums;
    tw_updates updates = {0};
    TW_EACH (y, *ys) {
        TW_PUSH(l->unit, updates,
                ((tw_update){y->index, y->variable, advanced(l, y, extended_sum(l, y, stage + 1, stage)), 0}));
        if (keeps_slope) TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, y->slope, 0}));
        for (int i = 0; i < open && keeps_sums; i++)
            TW_PUSH(l->unit, updates, ((tw_update){-1, y->variable, extended_sum(l, y, first_open + i, stage), 0}));
    }
    /* A step that is not finite is tried again, shorter, so no stage is watched. */
    const tw_moment *after = tw_commit(l, place, base, &updates, time_after(l, tableau, stage), false);
    const tw_update *update = updates.items;
    TW_EACH (y, *ys) {
        update++;
        if (keeps_slope) y->slope = stored(l, update++);
        for (int sum = first_open; sum < first_open + open; sum++)
            y->sums[sum] = keeps_sums ? stored(l, update++) : extended_sum(l, y, sum, stage);
    }
    return after;
}

static const tw_moment *by_horner(tw_lowering *l, tw_place place, const unknowns *ys) {
    const tw_moment *base = place.moment, *after = base;
    for (int power = tw_method_tableau(l->scheme->method)->stages - 1; power >= 0; power--) {
        place.moment = tw_moment_at(l, after, l->time);
        tw_updates updates = {0};
        TW_EACH (y, *ys) {
            tw_variable blended = *tw_variable_of(l, y->variable);
            blended.rate = tw_horner_rate(l, blended.rate, power);
            const tw_node *slope = tw_scale(l->graph, 1.0 / (power + 1), tw_slope_of(l, place, y->is, &blended));
            TW_PUSH(l->unit, updates, ((tw_update){y->index, y->variable, advanced(l, y, slope), 0}));
        }
        after = tw_commit(l, place, base, &updates, tw_add(l->graph, l->time, l->dt), !power);
    }
    return after;
}

/* A step that fails starts again from the top, so all that the step began with must last until here. */
static void add_acceptance(tw_lowering *l, tw_place place, const unknowns *ys) {
    int error_sum = tw_method_tableau(TW_ADAPTIVE)->stages + 1;
    tw_task accept = {.kind = TW_TASK_ACCEPT, .label = "the error test"};
    TW_EACH (y, *ys)
        tw_add_estimates(l, place, y->is, y->start, tw_multiply(l->graph, l->dt, y->sums[error_sum]), &accept.host);
    TW_EACH (carried, l->scheme->carried)
        if (carried->value >= 0) TW_PUSH(l->unit, accept.uses, carried->value);
    tw_add_task(&l->builder, place, accept);
}

/* Each stage starts from the same base, but for the diagnostic fields: their latest values are the best first guess. */
static const tw_moment *with_diagnostics_of(tw_lowering *l, const tw_moment *base, const tw_moment *stage) {
    for (int variable = 0; variable < l->count; variable++)
        if (l->diagnosed_by[variable]) base = tw_moment_with(l, base, variable, stage->bindings[variable]);
    return base;
}

const tw_moment *tw_runge_kutta(tw_lowering *l, tw_place place) {
    const tw_tableau *tableau = tw_method_tableau(l->scheme->method);
    const tw_moment *base = place.moment, *after = base;
    unknowns ys = {0};
    TW_EACH (y, l->scheme->unknowns)
        TW_PUSH(l->unit, ys, ((unknown){y, y->index, y->variable, tw_load_binding(l, &base->bindings[y->index])}));
    if (tw_suits_horner(l, l->rates)) return by_horner(l, place, &ys);
    for (int stage = 0; stage < tableau->stages; stage++) {
        const tw_node *time = stage ? time_after(l, tableau, stage - 1) : l->time;
        if (stage) after = tw_diagnose(l, (tw_place){place.routine, after}, time);
        base = with_diagnostics_of(l, base, after);
        place.moment = tw_moment_at(l, after, time);
        TW_EACH (y, ys) y->slope = tw_slope_of(l, place, y->is, tw_variable_of(l, y->variable));
        after = (l->scheme->method == TW_ADAPTIVE ? embedded_stage : chain_stage)(l, place, base, &ys, stage);
    }
    if (l->scheme->method == TW_ADAPTIVE)
        add_acceptance(l, (tw_place){place.routine, tw_moment_at(l, after, tw_add(l->graph, l->time, l->dt))}, &ys);
    return after;
}
