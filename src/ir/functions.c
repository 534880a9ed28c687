/* The pass that replaces each function in a kernel with primitive operations. */
#include <math.h>

#include "ir/arithmetic.h"
#include "ir/expander.h"
#include "ir/passes.h"

const format tw_formats[] = {
    [TW_F64] = {.type = TW_F64,
                .exp_degree = 13,
                .log_terms = 10,
                .sine_terms = 11,
                .tangent_levels = 9,
                .smallest = 0x1p-1022,
                .largest = 0x1.fffffffffffffp1023,
                .rounder = 0x1.8p52,
                .ln2 = {M_LN2, 2.3190468138462996e-17},
                .pi = {M_PI, 1.2246467991473532e-16, -2.9947698097183397e-33},
                .short_ln2 = {0x1.62e42fefap-1, M_LN2 - 0x1.62e42fefap-1 + 2.3190468138462996e-17},
                .log10_of_2 = {0.3010299956639812, -2.8037281277851704e-18},
                .two_thirds = {2.0 / 3, 0x1p-53 / 3}},
    [TW_F32] = {.type = TW_F32,
                .exp_degree = 7,
                .log_terms = 4,
                .sine_terms = 6,
                .tangent_levels = 6,
                .smallest = 0x1p-126,
                .largest = 0x1.fffffep127,
                .rounder = 0x1.8p23,
                .ln2 = {0x1.62e43p-1, -1.904654299957768e-9},
                .pi = {0x1.921fb6p1, -0x1.777a5cp-24, -3.4302489988857658e-15},
                .short_ln2 = {0x1.62e4p-1, M_LN2 - 0x1.62e4p-1},
                .log10_of_2 = {0x1.344136p-2, 0.3010299956639812 - 0x1.344136p-2},
                .two_thirds = {0x1.555556p-1, 2.0 / 3 - 0x1.555556p-1}},
};

const tw_node *tw_expand_round(expander e, const tw_node *x) {
    tw_graph *graph = e.graph;
    const tw_node *size = tw_unary(graph, TW_ABS, x), *whole = tw_unary(graph, TW_FLOOR, size);
    const tw_node *up = tw_binary(graph, TW_LESS_EQUAL, number(e, 0.5), tw_subtract(graph, size, whole));
    return with_sign_of(e, x, tw_add(graph, whole, up));
}

const tw_node *tw_expand_ceil(expander e, const tw_node *x) {
    return negative(e, tw_unary(e.graph, TW_FLOOR, negative(e, x)));
}

const tw_node *tw_expand_sign(expander e, const tw_node *x) {
    return tw_where(e.graph, above(e, x, 0), number(e, 1), tw_where(e.graph, below(e, x, 0), number(e, -1), x));
}

/* Gives x where it wins or is NaN, and y elsewhere. */
static const tw_node *first_if(expander e, const tw_node *wins, const tw_node *x, const tw_node *y) {
    bool may_be_nan = x->op != TW_CONSTANT || isnan(x->value);
    if (may_be_nan) wins = tw_binary(e.graph, TW_OR, wins, tw_binary(e.graph, TW_NOT_EQUAL, x, x));
    return tw_where(e.graph, wins, x, y);
}

const tw_node *tw_expand_min(expander e, const tw_node *x, const tw_node *y) {
    return first_if(e, tw_binary(e.graph, TW_LESS, x, y), x, y);
}

const tw_node *tw_expand_max(expander e, const tw_node *x, const tw_node *y) {
    return first_if(e, tw_binary(e.graph, TW_LESS, y, x), x, y);
}

static const tw_node *expand(tw_rewriter *rewriter, const tw_node *node) {
    if (tw_is_uniform(node)) return node;
    if (!tw_op_is_expanded(node->op)) return NULL;
    expander e = *(const expander *)rewriter->context;
    const tw_op_info *function = &tw_ops[node->op];
    const tw_node *x = tw_rewrite(rewriter, node->args[0]);
    if (function->expand_unary) return function->expand_unary(e, x);
    return function->expand_binary(e, x, tw_rewrite(rewriter, node->args[1]));
}

void tw_expand_functions(tw_graph *graph, tw_type type, tw_nodes *roots) {
    expander e = {graph, &tw_formats[type]};
    tw_rewriter rewriter = {.graph = graph, .rule = expand, .context = &e};
    TW_EACH (root, *roots) *root = tw_rewrite(&rewriter, *root);
}

void tw_expand_task_functions(tw_builder *builder, tw_task *task) {
    for (int variant = 0; variant < TW_VARIANTS; variant++)
        tw_expand_functions(builder->graph, builder->program->type, &task->roots[variant]);
}
