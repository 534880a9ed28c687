/* Reverse-mode differentiation: one sweep from the root gives the derivative by every leaf. */
#include "ir/calculus.h"

#include <math.h>

/* The share of a node's adjoint that goes to its argument `which`; null for none. */
static const tw_node *pull_back(tw_graph *graph, const tw_node *node, int which, const tw_node *adjoint) {
    const tw_node *zero = tw_constant(graph, 0);
    switch (node->op) {
    case TW_ADD: return adjoint;
    case TW_SUBTRACT: return which ? tw_scale(graph, -1, adjoint) : adjoint;
    case TW_NEGATE: return tw_scale(graph, -1, adjoint);
    case TW_MULTIPLY: return tw_multiply(graph, adjoint, node->args[1 - which]);
    case TW_DIVIDE:
        return tw_divide(graph, which ? tw_multiply(graph, adjoint, tw_scale(graph, -1, node)) : adjoint,
                         node->args[1]);
    case TW_WHERE:
        if (which == 0) return NULL;
        if (which == 1) return tw_where(graph, node->args[0], adjoint, zero);
        return tw_where(graph, node->args[0], zero, adjoint);
    default:
        if (!tw_op_is_pointwise(node->op) || !tw_ops[node->op].derivative) return NULL;
        return tw_multiply(graph, adjoint, tw_ops[node->op].derivative(graph, node, which));
    }
}

/* An adjoint where(c, A, 0) stays masked on its way down, so that a NaN in a branch not taken does no harm. */
static const tw_node *masked_pull_back(tw_graph *graph, const tw_node *node, int which, const tw_node *adjoint) {
    if (adjoint->op != TW_WHERE || !(tw_is(adjoint->args[1], 0) || tw_is(adjoint->args[2], 0)))
        return pull_back(graph, node, which, adjoint);
    int live = tw_is(adjoint->args[1], 0) ? 2 : 1;
    const tw_node *branches[3] = {adjoint->args[0], adjoint->args[1], adjoint->args[2]};
    branches[live] = masked_pull_back(graph, node, which, branches[live]);
    return branches[live] ? tw_where(graph, branches[0], branches[1], branches[2]) : NULL;
}

tw_partials tw_gradient(tw_graph *graph, const tw_node *root, unsigned traits) {
    tw_partials partials = {0};
    tw_table adjoints = {0};
    tw_nodes order = tw_collect(graph, &root, 1, NULL);
    *tw_memo(graph, &adjoints, root) = tw_constant(graph, 1);
    for (int i = order.count - 1; i >= 0; i--) {
        const tw_node *node = order.items[i], *adjoint = *tw_memo(graph, &adjoints, node);
        if (!adjoint || tw_is(adjoint, 0) || (node->traits & traits) != traits) continue;
        if (!node->count) TW_PUSH(graph->unit, partials, ((tw_partial){node, adjoint}));
        for (int which = 0; which < node->count; which++) {
            if ((node->args[which]->traits & traits) != traits) continue;
            const tw_node *share = masked_pull_back(graph, node, which, adjoint);
            const void **sum = tw_memo(graph, &adjoints, node->args[which]);
            if (share) *sum = *sum ? tw_add(graph, *sum, share) : share;
        }
    }
    return partials;
}

static bool is_known(const tw_node *node) {
    return !(node->traits & TW_UNKNOWN);
}

static bool keeps_linearity(const tw_node *node) {
    switch (node->op) {
    case TW_ADD:
    case TW_SUBTRACT:
    case TW_NEGATE: return true;
    case TW_MULTIPLY: return is_known(node->args[0]) || is_known(node->args[1]);
    case TW_DIVIDE: return is_known(node->args[1]);
    case TW_WHERE: return is_known(node->args[0]);
    default: return is_known(node) || !node->count;
    }
}

static const tw_node *without_unknowns(tw_rewriter *rewriter, const tw_node *node) {
    if (is_known(node)) return node;
    if (!node->count) return tw_constant(rewriter->graph, 0);
    if (node->op != TW_DIVIDE) return NULL;
    const tw_node *numerator = tw_rewrite(rewriter, node->args[0]);
    return tw_is(numerator, 0) ? numerator : NULL;
}

bool tw_linear_split(tw_graph *graph, const tw_node *root, tw_linear *linear) {
    tw_nodes order = tw_collect(graph, &root, 1, is_known);
    TW_EACH (node, order)
        if (!keeps_linearity(*node)) return false;
    tw_rewriter rewriter = {.graph = graph, .rule = without_unknowns};
    *linear = (tw_linear){tw_gradient(graph, root, TW_UNKNOWN), tw_rewrite(&rewriter, root)};
    return true;
}
