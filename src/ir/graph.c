/* Making, simplifying, listing and rewriting expression graphs. Each node is looked up by its bytes in one table, so
 * equal expressions are made once. */
#include "ir/graph.h"

#include <math.h>
#include <string.h>

#include "ir/lists.h"

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { MOST_NODES = 300000 }; /* under the sanitizers, the usual limit takes minutes to reach */
#else
enum { MOST_NODES = 3000000 }; /* a model's 10^6 operations, and what the passes make of them */
#endif
enum { DEEPEST = 3000 }; /* the passes recurse this far */

const tw_node *tw_node_make(tw_graph *graph, tw_node prototype, unsigned hidden) {
    tw_unit *unit = graph->unit;
    for (int i = 0; i < prototype.count; i++) {
        const tw_node *arg = prototype.args[i];
        prototype.traits |= arg->traits & ~hidden;
        prototype.depth = (int)tw_max(prototype.depth, arg->depth + 1);
        if (!(arg->traits & ~hidden & TW_VECTOR)) continue;
        if (prototype.length && prototype.length != arg->length)
            tw_reject(unit, unit->at, "vectors of %lld and %lld values cannot be combined", (long long)prototype.length,
                      (long long)arg->length);
        prototype.length = arg->length;
    }
    const void **slot = tw_table_slot(unit, &graph->nodes, &prototype, offsetof(tw_node, at));
    if (*slot) return *slot;
    if (prototype.depth > DEEPEST)
        tw_reject(unit, unit->at, "this formula is a chain of over %d operations, each on the last one's result",
                  DEEPEST);
    if (graph->nodes.count > MOST_NODES) tw_reject(unit, unit->at, "the model is over the limit of 10^6 operations");
    if (!prototype.at) prototype.at = unit->at;
    *slot = tw_unit_copy(unit, &prototype, sizeof prototype);
    return *slot;
}

const tw_node *tw_constant(tw_graph *graph, double value) {
    return tw_node_make(graph, (tw_node){.op = TW_CONSTANT, .value = value}, 0);
}

const tw_node *tw_load_node(tw_graph *graph, int array, unsigned traits, const int64_t offset[TW_AXES]) {
    tw_node load = {.op = TW_LOAD, .id = array, .traits = traits & ~(unsigned)TW_NEIGHBOUR};
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (offset && traits >> axis & 1) load.offset[axis] = offset[axis];
        if (load.offset[axis]) load.traits |= TW_NEIGHBOUR;
    }
    return tw_node_make(graph, load, 0);
}

const tw_node *tw_index_node(tw_graph *graph, int axis, int64_t offset) {
    tw_node index = {.op = TW_INDEX, .id = axis, .traits = (1U | 1U << 3) << axis};
    index.offset[axis] = offset;
    return tw_node_make(graph, index, 0);
}

const tw_node *tw_literal(tw_graph *graph, tw_op op, const tw_node *a, const tw_node *b, const tw_node *c) {
    tw_node node = {
        .op = (int)op,
        .count = tw_ops[op].arity,
    };
    const tw_node *const args[] = {a, b, c};
    double values[3] = {0};
    memcpy(node.args, args, (size_t)node.count * sizeof(const tw_node *));
    for (int i = 0; i < node.count; i++) {
        if (node.args[i]->op != TW_CONSTANT) return tw_node_make(graph, node, 0);
        values[i] = node.args[i]->value;
    }
    if (tw_op_reads_list((int)op)) return tw_constant(graph, tw_list_apply(op, a, values[1]));
    return tw_constant(graph, tw_op_apply(op, values[0], values[1], values[2]));
}

/* base^(halves/2), by squaring. */
static const tw_node *small_power(tw_graph *graph, const tw_node *base, int halves) {
    if (halves < 0) return tw_divide(graph, tw_constant(graph, 1), small_power(graph, base, -halves));
    if (halves % 2) return tw_multiply(graph, small_power(graph, base, halves - 1), tw_unary(graph, TW_SQRT, base));
    if (halves == 0) return tw_constant(graph, 1);
    const tw_node *root = small_power(graph, base, halves / 4 * 2), *square = tw_multiply(graph, root, root);
    return halves % 4 ? tw_multiply(graph, square, base) : square;
}

static const tw_node *shorter_sum(tw_graph *graph, tw_op op, const tw_node *a, const tw_node *b) {
    if (tw_is(b, 0)) return a;
    if (tw_is(a, 0)) return op == TW_ADD ? b : tw_unary(graph, TW_NEGATE, b);
    if (b->op == TW_NEGATE) return tw_binary(graph, op == TW_ADD ? TW_SUBTRACT : TW_ADD, a, b->args[0]);
    if (a->op == TW_NEGATE && op == TW_ADD) return tw_subtract(graph, b, a->args[0]);
    return NULL;
}

static const tw_node *shorter_product(tw_graph *graph, const tw_node *factor, const tw_node *other) {
    if (tw_is(factor, 0)) return factor;
    if (tw_is(factor, 1)) return other;
    return tw_is(factor, -1) ? tw_unary(graph, TW_NEGATE, other) : NULL;
}

static const tw_node *shorter(tw_graph *graph, tw_op op, const tw_node *a, const tw_node *b, const tw_node *c) {
    switch (op) {
    case TW_ADD:
    case TW_SUBTRACT: return shorter_sum(graph, op, a, b);
    case TW_MULTIPLY: {
        const tw_node *product = shorter_product(graph, a, b);
        return product ? product : shorter_product(graph, b, a);
    }
    case TW_DIVIDE: return tw_is(b, 1) ? a : NULL;
    case TW_NEGATE: return a->op == TW_NEGATE ? a->args[0] : NULL;
    case TW_WHERE:
        if (a->op == TW_CONSTANT) return a->value != 0 ? b : c;
        return b == c ? b : NULL;
    case TW_POW:
        if (b->op != TW_CONSTANT || !(fabs(b->value) <= 32) || 2 * b->value != floor(2 * b->value)) return NULL;
        return small_power(graph, a, (int)(2 * b->value));
    default: return NULL;
    }
}

const tw_node *tw_apply(tw_graph *graph, tw_op op, const tw_node *a, const tw_node *b, const tw_node *c) {
    bool constant = tw_ops[op].arity < 3 && a->op == TW_CONSTANT && (tw_ops[op].arity < 2 || b->op == TW_CONSTANT);
    const tw_node *node = constant ? NULL : shorter(graph, op, a, b, c);
    return node ? node : tw_literal(graph, op, a, b, c);
}

const tw_node *tw_snap(tw_graph *graph, const tw_node *condition, const tw_node *rounded, const tw_node *exact) {
    if (condition->op == TW_CONSTANT) return tw_where(graph, condition, rounded, exact);
    return tw_node_make(graph, (tw_node){.op = TW_WHERE, .id = 1, .count = 3, .args = {condition, rounded, exact}}, 0);
}

const tw_node *tw_modulo(tw_graph *graph, const tw_node *a, const tw_node *b) {
    const tw_node *rest = tw_binary(graph, TW_FMOD, a, b);
    const tw_node *opposed = tw_compare(graph, TW_LESS, tw_multiply(graph, rest, tw_unary(graph, TW_SIGN, b)), 0);
    return tw_where(graph, opposed, tw_add(graph, rest, b), rest);
}

const void **tw_memo(tw_graph *graph, tw_table *memo, const tw_node *node) {
    uintptr_t key = (uintptr_t)node;
    return tw_table_slot(graph->unit, memo, &key, sizeof key);
}

static void visit(tw_graph *graph, const tw_node *node, bool (*is_leaf)(const tw_node *), tw_table *seen,
                  tw_nodes *order) {
    const void **mark = tw_memo(graph, seen, node);
    if (*mark) return;
    *mark = node;
    if (!is_leaf || !is_leaf(node))
        for (int i = 0; i < node->count; i++) visit(graph, node->args[i], is_leaf, seen, order);
    TW_PUSH(graph->unit, *order, node);
}

tw_nodes tw_collect(tw_graph *graph, const tw_node *const *roots, int count, bool (*is_leaf)(const tw_node *)) {
    tw_table seen = {0};
    tw_nodes order = {0};
    for (int i = 0; i < count; i++) visit(graph, roots[i], is_leaf, &seen, &order);
    tw_table_clear(graph->unit, &seen);
    return order;
}

const tw_node *tw_keep_uniform(tw_rewriter *rewriter, const tw_node *node) {
    (void)rewriter;
    return tw_is_uniform(node) ? node : NULL;
}

const tw_node *tw_rewrite_args(tw_rewriter *rewriter, const tw_node *node) {
    const tw_node *args[TW_MOST_ARGS] = {node, node, node, node}; /* spare ones are ignored */
    bool changed = false;
    for (int i = 0; i < node->count; i++) {
        args[i] = tw_rewrite(rewriter, node->args[i]);
        changed |= args[i] != node->args[i];
    }
    if (!changed) return node;
    if (tw_is_snap(node)) return tw_snap(rewriter->graph, args[0], args[1], args[2]);
    if (tw_op_is_pointwise(node->op)) {
        if (rewriter->literal) return tw_literal(rewriter->graph, (tw_op)node->op, args[0], args[1], args[2]);
        return tw_apply(rewriter->graph, (tw_op)node->op, args[0], args[1], args[2]);
    }
    /* An operation of the front end hides again the traits that it hid before. */
    tw_node rebuilt = *node;
    unsigned inherited = 0;
    for (int i = 0; i < node->count; i++) {
        inherited |= node->args[i]->traits;
        rebuilt.args[i] = args[i];
    }
    return tw_node_make(rewriter->graph, rebuilt, inherited & ~node->traits);
}

const tw_node *tw_rewrite(tw_rewriter *rewriter, const tw_node *node) {
    const void **known = tw_memo(rewriter->graph, &rewriter->memo, node);
    if (*known) return *known;
    const tw_node *replacement = rewriter->rule(rewriter, node);
    *known = replacement ? replacement : tw_rewrite_args(rewriter, node);
    return *known;
}
