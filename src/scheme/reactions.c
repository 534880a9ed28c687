#include "scheme/reactions.h"

#include <math.h>

#include "scheme/implicit.h"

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
    if (l->scheme->method == TW_IMPLICIT) return tw_constant(l->graph, 1);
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

static bool waits(const tw_reactions *r, int b, const bool *placed) {
    for (int a = 0; a < r->count; a++)
        if (!placed[a] && r->transfers[b * r->count + a]) return true;
    return false;
}

/* Within a cycle the order is that of the file, with fields before scalars. */
static int choose_next(const tw_reactions *r, const bool *placed) {
    int first = -1;
    for (int b = 0; b < r->count; b++) {
        if (placed[b]) continue;
        if (!waits(r, b, placed)) return b;
        if (first < 0 || is_gathered(variable_at(r, b), variable_at(r, first))) first = b;
    }
    return first;
}

tw_reactions tw_linearise_reactions(tw_lowering *l, tw_place place, const tw_action *rates) {
    tw_graph *graph = l->graph;
    int count = rates->targets.count;
    tw_reactions r = {l, place, count, rates->targets.items, .order = TW_NEW(l->unit, int, count)};
    r.damping = TW_NEW(l->unit, const tw_node *, count);
    r.transfers = TW_NEW(l->unit, const tw_node *, (int64_t)count *count);
    const tw_node **weights = TW_NEW(l->unit, const tw_node *, count);
    for (int a = 0; a < count; a++) {
        const tw_node *decay = tw_decay_rate(l, variable_at(&r, a));
        const tw_node *z = tw_multiply(graph, tw_dt_term(graph), decay);
        const tw_node *theta = theta_for(l, z);
        const tw_node *decays = tw_compare(graph, TW_NOT_EQUAL, decay, 0);
        r.damping[a] = tw_plus(graph, tw_multiply(graph, theta, z), 1);
        weights[a] = tw_where(graph, decays, tw_multiply(graph, theta, tw_dt_term(graph)), tw_constant(graph, 0));
    }
    for (int b = 0; b < count; b++) find_transfers(&r, b, weights);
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
static const tw_node *gain(const tw_reactions *r, int b, int a, const tw_moment *after, int onto) {
    tw_lowering *l = r->l;
    const tw_node *transfer = r->transfers[b * r->count + a];
    if (!transfer) return tw_constant(l->graph, 0);
    const tw_variable *from = variable_at(r, a), *to = variable_at(r, b);
    const tw_node *term = is_gathered(from, to) ? tw_explicit_part(l, to) : from->term;
    tw_place changed = r->place;
    changed.moment = tw_moment_with(l, r->place.moment, r->targets[a], after->bindings[r->targets[a]]);
    const tw_node *later = tw_lower_update(l, changed, onto, term);
    const tw_node *change = tw_subtract(l->graph, later, tw_lower_update(l, r->place, onto, term));
    return tw_multiply(l->graph, tw_lower_update(l, r->place, onto, transfer), change);
}

const tw_node *tw_reactions_inflow(const tw_reactions *reactions, int turn, const tw_moment *after) {
    int b = reactions->order[turn];
    const tw_node *sum = tw_constant(reactions->l->graph, 0);
    for (int earlier = 0; earlier < turn; earlier++)
        sum = tw_add(reactions->l->graph, sum,
                     gain(reactions, b, reactions->order[earlier], after, reactions->targets[b]));
    return sum;
}

/* The equations (I - theta dt J) c = what is owed, for the variables that share a point. Each row ends in its right
 * side. */
typedef struct block {
    int size, own;
    const tw_node **entries;
} block;

static const tw_node **row_of(const block *equations, int row) {
    return equations->entries + (int64_t)row * (equations->size + 1);
}

static block make_block(const tw_reactions *r, int position, const tw_moment *after) {
    tw_lowering *l = r->l;
    int onto = r->targets[position], *members = TW_NEW(l->unit, int, r->count);
    block equations = {0};
    for (int turn = 0; turn < r->count; turn++) {
        if (r->order[turn] == position) equations.own = equations.size;
        if (share_points(variable_at(r, r->order[turn]), variable_at(r, position)))
            members[equations.size++] = r->order[turn];
    }
    equations.entries = TW_NEW(l->unit, const tw_node *, (int64_t)equations.size *(equations.size + 1));
    for (int i = 0; i < equations.size; i++) {
        const tw_node **row = row_of(&equations, i), *owed = tw_constant(l->graph, 0);
        for (int j = 0; j < equations.size; j++) {
            const tw_node *transfer = r->transfers[members[i] * r->count + members[j]];
            const tw_node *entry = transfer ? tw_scale(l->graph, -1, transfer) : tw_constant(l->graph, 0);
            row[j] = tw_lower_update(l, r->place, onto, i == j ? r->damping[members[i]] : entry);
            if (j > i) owed = tw_add(l->graph, owed, gain(r, members[i], members[j], after, onto));
        }
        row[equations.size] = owed;
    }
    return equations;
}

static const tw_node *over(tw_graph *graph, const tw_node *numerator, const tw_node *denominator) {
    return tw_is(numerator, 0) ? numerator : tw_divide(graph, numerator, denominator);
}

/* Gaussian elimination. An exchange leaves every pivot at 1 or more. Only variables that make each other grow can
 * lower one, and that growth stays explicit. */
static const tw_node *solve_block(tw_graph *graph, const block *equations) {
    int size = equations->size;
    for (int k = 0; k < size; k++) {
        const tw_node **above = row_of(equations, k);
        above[k] = tw_compare(graph, TW_MAX, above[k], 1);
        for (int i = k + 1; i < size; i++) {
            const tw_node **row = row_of(equations, i), *factor = over(graph, row[k], above[k]);
            for (int j = k + 1; j <= size && !tw_is(factor, 0); j++)
                row[j] = tw_subtract(graph, row[j], tw_multiply(graph, factor, above[j]));
        }
    }
    for (int i = size - 1; i >= equations->own; i--) {
        const tw_node **row = row_of(equations, i);
        for (int j = i + 1; j < size; j++)
            row[size] = tw_subtract(graph, row[size], tw_multiply(graph, row[j], row_of(equations, j)[size]));
        row[size] = over(graph, row[size], row[i]);
    }
    return row_of(equations, equations->own)[size];
}

static bool has_cycle(const tw_reactions *r) {
    for (int turn = 0; turn < r->count; turn++)
        for (int later = turn + 1; later < r->count; later++)
            if (r->transfers[r->order[turn] * r->count + r->order[later]]) return true;
    return false;
}

const tw_moment *tw_reactions_close_cycles(const tw_reactions *reactions, const tw_moment *after) {
    tw_lowering *l = reactions->l;
    if (!has_cycle(reactions)) return after;
    tw_updates updates = {0};
    for (int position = 0; position < reactions->count; position++) {
        int target = reactions->targets[position];
        block equations = make_block(reactions, position, after);
        const tw_node *correction = solve_block(l->graph, &equations);
        const tw_node *root = tw_add(l->graph, tw_load_binding(l, &after->bindings[target]), correction);
        if (!tw_is(correction, 0)) TW_PUSH(l->unit, updates, ((tw_update){target, target, root, 0}));
    }
    return tw_commit(l, reactions->place, after, &updates, tw_add(l->graph, l->time, l->dt), true);
}
