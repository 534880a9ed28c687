/* Orders and eliminates the variables that exchange matter under an implicit method; reactions.h gives the equations. A
 * variable is advanced after those that feed it. Cycles are opened by Gaussian elimination where that is pointwise, and
 * are otherwise corrected after the step. */
#include "scheme/time/reactions.h"

#include <math.h>

#include "scheme/time/implicit.h"

typedef struct marking {
    tw_lowering *l;
    const tw_variable *own;
} marking;

static const tw_node *mark_pointwise(tw_rewriter *rewriter, const tw_node *node) {
    const marking *m = rewriter->context;
    if (node->op == TW_TERM_VARIABLE && tw_variable_of(m->l, node->id)->degree)
        return tw_unknown_term(rewriter->graph, node);
    if (node->op == TW_TERM_SHIFT && tw_reads(m->l, node, m->own->term)) return tw_rewrite(rewriter, node->args[0]);
    return tw_op_is_pointwise(node->op) ? NULL : node;
}

static const tw_node *unmark(tw_rewriter *rewriter, const tw_node *node) {
    if (!(node->traits & TW_UNKNOWN)) return node;
    return node->op == TW_TERM_VARIABLE ? tw_variable_of(rewriter->context, node->id)->term : NULL;
}

/* A slope such as that of sqrt(u) at 0 counts as none. */
static const tw_node *if_finite(tw_graph *graph, const tw_node *slope) {
    const tw_node *is_finite = tw_compare(graph, TW_LESS, tw_unary(graph, TW_ABS, slope), INFINITY);
    return tw_where(graph, is_finite, slope, tw_constant(graph, 0));
}

tw_partials tw_pointwise_jacobian(tw_lowering *l, const tw_node *term, const tw_variable *own) {
    tw_rewriter marker = {.graph = l->graph, .rule = mark_pointwise, .context = &(marking){l, own}};
    tw_rewriter unmarker = {.graph = l->graph, .rule = unmark, .context = l};
    tw_partials partials = tw_gradient(l->graph, tw_rewrite(&marker, term), TW_UNKNOWN);
    TW_EACH (partial, partials) {
        partial->leaf = tw_rewrite(&unmarker, partial->leaf);
        partial->coefficient = if_finite(l->graph, tw_rewrite(&unmarker, partial->coefficient));
    }
    return partials;
}

const tw_node *tw_decay_rate(tw_lowering *l, const tw_variable *variable) {
    const tw_node *zero = tw_constant(l->graph, 0);
    tw_partials partials = tw_pointwise_jacobian(l, tw_explicit_part(l, variable), variable);
    TW_EACH (partial, partials)
        if (partial->leaf == variable->term)
            return tw_binary(l->graph, TW_MAX, tw_scale(l->graph, -1, partial->coefficient), zero);
    return zero;
}

/* With z = k dt, backward Euler multiplies a pure decay by 1/(1 + z). Under `adi` theta is (1 + z)/(2 + z), which gives
 * 1/(1 + z + z^2/2): of second order, like theta = 1/2, but a fast decay dies out where that would make it ring. */
static const tw_node *theta_for(tw_lowering *l, const tw_node *z) {
    if (l->scheme->integrator->order == 1) return tw_constant(l->graph, 1);
    return tw_divide(l->graph, tw_plus(l->graph, z, 1), tw_plus(l->graph, z, 2));
}

static const tw_variable *variable_at(const tw_reactions *r, int position) {
    return tw_variable_of(r->l, r->targets[position]);
}

static bool share_points(const tw_variable *a, const tw_variable *b) {
    return a->axes == b->axes && a->parity == b->parity;
}

/* A scalar reads a field through reductions and point values. Its entry in `transfers` is then just theta dt. */
static bool is_gathered(const tw_variable *from, const tw_variable *to) {
    return from->axes && !to->axes;
}

/* `weights` has theta dt where each variable decays, and 0 elsewhere. */
static void find_transfers(tw_reactions *r, int b, const tw_node *const *weights) {
    tw_lowering *l = r->l;
    const tw_variable *to = variable_at(r, b);
    const tw_node *part = tw_explicit_part(l, to);
    tw_partials partials = tw_pointwise_jacobian(l, part, to);
    for (int a = 0; a < r->count; a++) {
        const tw_variable *from = variable_at(r, a);
        const tw_node **transfer = &r->transfers[b * r->count + a];
        if (a == b || tw_is(weights[a], 0)) continue;
        if (is_gathered(from, to) && tw_reads(l, part, from->term)) {
            const tw_node *usual = theta_for(l, tw_constant(l->graph, 0));
            *transfer = tw_is_uniform(weights[a]) ? weights[a] : tw_multiply(l->graph, usual, tw_dt_term(l->graph));
        }
        TW_EACH (partial, partials)
            if (partial->leaf == from->term && (!from->axes || share_points(from, to)))
                *transfer = tw_multiply(l->graph, weights[a], partial->coefficient);
    }
}

/* Marks a variable and all that it feeds, directly or not; or else all that feed it. */
static void mark_connected(const tw_reactions *r, int a, bool downstream, bool *marks) {
    marks[a] = true;
    for (int b = 0; b < r->count; b++)
        if (!marks[b] && r->transfers[downstream ? b * r->count + a : a * r->count + b])
            mark_connected(r, b, downstream, marks);
}

/* Marks the variables that both feed this one and are fed by it. */
static bool *cycle_of(const tw_reactions *r, int position) {
    bool *in_cycle = TW_NEW(r->l->unit, bool, r->count), *is_fed = TW_NEW(r->l->unit, bool, r->count);
    mark_connected(r, position, false, in_cycle);
    mark_connected(r, position, true, is_fed);
    for (int a = 0; a < r->count; a++) in_cycle[a] &= is_fed[a];
    return in_cycle;
}

/* Whether the variable's change follows, point by point, from its rate and from the changes of those that feed it. */
static bool is_local(const tw_reactions *r, int k) {
    const tw_variable *variable = variable_at(r, k);
    tw_plane planes[2 * TW_AXES];
    for (int j = 0; j < r->count; j++)
        if (r->transfers[k * r->count + j] && is_gathered(variable_at(r, j), variable)) return false;
    return tw_explicit_part(r->l, variable) == variable->rate && !variable->insides.count &&
           !tw_planes_of(variable, planes);
}

/* Puts the formula for the change in k into the equation of i, which k then no longer feeds. An exchange leaves the
 * damping at 1 or more. Only variables that make each other grow can lower it, and that growth stays explicit. */
static void substitute(tw_reactions *r, int k, int i) {
    tw_graph *graph = r->l->graph;
    const tw_node **row = r->transfers + (int64_t)i * r->count, *const *above = r->transfers + (int64_t)k * r->count;
    const tw_node *share = tw_divide(graph, row[k], r->damping[k]);
    const tw_node *rate = tw_add(graph, variable_at(r, k)->rate, r->relayed[k]);
    row[k] = NULL;
    r->relayed[i] = tw_add(graph, r->relayed[i], tw_multiply(graph, share, rate));
    for (int j = 0; j < r->count; j++) {
        if (!above[j]) continue;
        const tw_node *passed = tw_multiply(graph, share, above[j]);
        if (j == i)
            r->damping[i] = tw_compare(graph, TW_MAX, tw_subtract(graph, r->damping[i], passed), 1);
        else
            row[j] = row[j] ? tw_add(graph, row[j], passed) : passed;
    }
}

/* Takes the local variables out of their cycles by Gaussian elimination, which is exact at any step. */
static void open_cycles(tw_reactions *r) {
    for (int k = 0; k < r->count; k++) {
        if (!is_local(r, k)) continue;
        const bool *in_cycle = cycle_of(r, k);
        for (int i = 0; i < r->count; i++)
            if (in_cycle[i] && r->transfers[i * r->count + k] && share_points(variable_at(r, i), variable_at(r, k)))
                substitute(r, k, i);
    }
}

/* Whether a variable has yet to be placed that feeds b, directly or not, and is not fed by b in turn. */
static bool waits(const tw_reactions *r, int b, const bool *placed) {
    bool *feeds = TW_NEW(r->l->unit, bool, r->count);
    const bool *in_cycle = cycle_of(r, b);
    mark_connected(r, b, false, feeds);
    for (int a = 0; a < r->count; a++)
        if (!placed[a] && feeds[a] && !in_cycle[a]) return true;
    return false;
}

/* Otherwise the order is that of the file, with fields before scalars. */
static int choose_next(const tw_reactions *r, const bool *placed) {
    int first = 0;
    while (placed[first] || waits(r, first, placed)) first++;
    for (int b = first + 1; b < r->count; b++)
        if (is_gathered(variable_at(r, b), variable_at(r, first)) && !placed[b] && !waits(r, b, placed)) return b;
    return first;
}

tw_reactions tw_linearise_reactions(tw_lowering *l, tw_insertion_point insertion, const tw_action *rates) {
    tw_graph *graph = l->graph;
    int count = rates->targets.count;
    tw_reactions r = {l, insertion, count, rates->targets.items, .order = TW_NEW(l->unit, int, count)};
    r.damping = TW_NEW(l->unit, const tw_node *, count);
    r.relayed = TW_NEW(l->unit, const tw_node *, count);
    int64_t pairs = (int64_t)count * count;
    r.transfers = TW_NEW(l->unit, const tw_node *, pairs);
    const tw_node **weights = TW_NEW(l->unit, const tw_node *, count);
    for (int a = 0; a < count; a++) {
        const tw_node *decay = tw_decay_rate(l, variable_at(&r, a));
        const tw_node *z = tw_multiply(graph, tw_dt_term(graph), decay);
        const tw_node *theta = theta_for(l, z);
        const tw_node *decays = tw_compare(graph, TW_NOT_EQUAL, decay, 0);
        r.relayed[a] = tw_constant(graph, 0);
        r.damping[a] = tw_plus(graph, tw_multiply(graph, theta, z), 1);
        weights[a] = tw_where(graph, decays, tw_multiply(graph, theta, tw_dt_term(graph)), tw_constant(graph, 0));
    }
    for (int b = 0; b < count; b++) find_transfers(&r, b, weights);
    open_cycles(&r);
    bool *placed = TW_NEW(l->unit, bool, count);
    for (int turn = 0; turn < count; turn++) {
        r.order[turn] = choose_next(&r, placed);
        placed[r.order[turn]] = true;
    }
    return r;
}

bool tw_reactions_feed(const tw_reactions *reactions, int position) {
    for (int b = 0; b < reactions->count; b++)
        if (reactions->transfers[b * reactions->count + position]) return true;
    return false;
}

/* What b gains from the change in a, lowered at the points of the variable `onto`. */
static const tw_node *gain(const tw_reactions *r, int b, int a, const tw_stage_state *after, int onto) {
    tw_lowering *l = r->l;
    const tw_node *transfer = r->transfers[b * r->count + a];
    if (!transfer) return tw_constant(l->graph, 0);
    const tw_variable *from = variable_at(r, a), *to = variable_at(r, b);
    const tw_node *term = is_gathered(from, to) ? tw_explicit_part(l, to) : from->term;
    tw_insertion_point changed = r->insertion;
    changed.state = tw_state_with(l, r->insertion.state, r->targets[a], after->bindings[r->targets[a]]);
    const tw_node *later = tw_lower_update(l, changed, onto, term);
    const tw_node *change = tw_subtract(l->graph, later, tw_lower_update(l, r->insertion, onto, term));
    return tw_multiply(l->graph, tw_lower_update(l, r->insertion, onto, transfer), change);
}

const tw_node *tw_reactions_inflow(const tw_reactions *reactions, int turn, const tw_stage_state *after) {
    int b = reactions->order[turn];
    tw_lowering *l = reactions->l;
    const tw_node *relayed = tw_lower_update(l, reactions->insertion, reactions->targets[b], reactions->relayed[b]);
    const tw_node *sum = tw_multiply(l->graph, l->dt, relayed);
    for (int earlier = 0; earlier < turn; earlier++)
        sum = tw_add(l->graph, sum, gain(reactions, b, reactions->order[earlier], after, reactions->targets[b]));
    return sum;
}

/* The LU factors of I - theta dt J for some variables that share their points, as terms. */
typedef struct block {
    int size, *members;
    const tw_node **entries;
} block;

static const tw_node **row_of(const block *factors, int row) {
    return factors->entries + (int64_t)row * factors->size;
}

static const tw_node *over(tw_graph *graph, const tw_node *numerator, const tw_node *denominator) {
    return tw_is(numerator, 0) ? numerator : tw_divide(graph, numerator, denominator);
}

/* The pivots are kept at 1 or more, as in `substitute`. */
static void eliminate(tw_graph *graph, const block *factors) {
    for (int k = 0; k < factors->size; k++) {
        const tw_node **above = row_of(factors, k);
        above[k] = tw_compare(graph, TW_MAX, above[k], 1);
        for (int i = k + 1; i < factors->size; i++) {
            const tw_node **row = row_of(factors, i);
            row[k] = over(graph, row[k], above[k]);
            for (int j = k + 1; j < factors->size && !tw_is(row[k], 0); j++)
                row[j] = tw_subtract(graph, row[j], tw_multiply(graph, row[k], above[j]));
        }
    }
}

/* Of the `chosen` variables that share the points of the one at `position`, in their order. */
static block factor_block(const tw_reactions *r, int position, const bool *chosen) {
    tw_lowering *l = r->l;
    block factors = {.members = TW_NEW(l->unit, int, r->count)};
    for (int turn = 0; turn < r->count; turn++)
        if (chosen[r->order[turn]] && share_points(variable_at(r, r->order[turn]), variable_at(r, position)))
            factors.members[factors.size++] = r->order[turn];
    int64_t entries = (int64_t)factors.size * factors.size;
    factors.entries = TW_NEW(l->unit, const tw_node *, entries);
    for (int i = 0; i < factors.size; i++) {
        const tw_node **row = row_of(&factors, i);
        for (int j = 0; j < factors.size; j++) {
            const tw_node *transfer = r->transfers[factors.members[i] * r->count + factors.members[j]];
            row[j] = transfer ? tw_scale(l->graph, -1, transfer) : tw_constant(l->graph, 0);
        }
        row[i] = r->damping[factors.members[i]];
    }
    eliminate(l->graph, &factors);
    return factors;
}

/* Beyond a gain of 2 the correction is unstable. */
static void require_slow_exchange(const tw_reactions *r, const block *cycle, const tw_node *largest) {
    tw_lowering *l = r->l;
    const tw_variable *first = variable_at(r, cycle->members[0]);
    tw_task guard = {.kind = TW_TASK_GUARD, .at = first->rate_at};
    guard.label = tw_unit_format(l->unit,
                                 "dt is too long for the reactions that run both ways between '%s' and '%s', which are "
                                 "solved for one after the other: shorten dt to the time that the slower way takes, or "
                                 "remove `method` and `dt`",
                                 first->name, variable_at(r, cycle->members[1])->name);
    const tw_node *is_too_fast = tw_binary(l->graph, TW_LESS, tw_constant(l->graph, 2), largest);
    TW_PUSH(l->unit, guard.host, tw_unary(l->graph, TW_NOT, is_too_fast));
    tw_add_task(&l->builder, r->insertion, guard);
}

const tw_node *tw_reactions_cycle_gain(const tw_reactions *reactions, int position) {
    tw_lowering *l = reactions->l;
    block factors = factor_block(reactions, position, cycle_of(reactions, position));
    const tw_node *ratio = tw_constant(l->graph, 1);
    if (factors.size == 1) return ratio;
    for (int i = 1; i < factors.size; i++)
        ratio = tw_multiply(l->graph, ratio,
                            tw_divide(l->graph, reactions->damping[factors.members[i]], row_of(&factors, i)[i]));
    const tw_loop_context *loop = tw_update_loop(l, reactions->insertion, reactions->targets[factors.members[0]]);
    const tw_node *largest = tw_lower(l, loop, ratio, tw_own_points(loop->parity));
    if (!tw_is_uniform(largest)) largest = tw_reduce(l, loop, TW_MAXIMUM, largest);
    require_slow_exchange(reactions, &factors, largest);
    return tw_compare(l->graph, TW_MAX, largest, 1);
}

/* The variable's part of the solution of (I - theta dt J) c = what each is owed by those of later turns. */
static const tw_node *correction_of(const tw_reactions *r, int position, const tw_stage_state *after) {
    tw_lowering *l = r->l;
    tw_graph *graph = l->graph;
    int onto = r->targets[position];
    bool *feeds = TW_NEW(l->unit, bool, r->count);
    mark_connected(r, position, false, feeds);
    block factors = factor_block(r, position, feeds);
    const tw_node **c = TW_NEW(l->unit, const tw_node *, factors.size);
    for (int i = 0; i < factors.size; i++) {
        c[i] = tw_constant(graph, 0);
        for (int j = i + 1; j < factors.size; j++)
            c[i] = tw_add(graph, c[i], gain(r, factors.members[i], factors.members[j], after, onto));
        for (int j = 0; j < i; j++)
            c[i] = tw_subtract(
                graph, c[i], tw_multiply(graph, tw_lower_update(l, r->insertion, onto, row_of(&factors, i)[j]), c[j]));
    }
    for (int i = factors.size - 1;; i--) {
        for (int j = i + 1; j < factors.size; j++)
            c[i] = tw_subtract(
                graph, c[i], tw_multiply(graph, tw_lower_update(l, r->insertion, onto, row_of(&factors, i)[j]), c[j]));
        c[i] = over(graph, c[i], tw_lower_update(l, r->insertion, onto, row_of(&factors, i)[i]));
        if (factors.members[i] == position) return c[i];
    }
}

const tw_stage_state *tw_reactions_close_cycles(const tw_reactions *reactions, const tw_stage_state *after) {
    tw_lowering *l = reactions->l;
    tw_updates updates = {0};
    for (int position = 0; position < reactions->count; position++) {
        int target = reactions->targets[position];
        const tw_node *correction = correction_of(reactions, position, after);
        const tw_node *root = tw_add(l->graph, tw_load_binding(l, &after->bindings[target]), correction);
        if (!tw_is(correction, 0)) TW_PUSH(l->unit, updates, ((tw_update){target, target, root, 0}));
    }
    return tw_commit(l, reactions->insertion, after, &updates, tw_add(l->graph, l->time, l->dt), true);
}
