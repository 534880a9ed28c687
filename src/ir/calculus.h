/* Derivatives of an expression with respect to some of its nodes, and its split into linear terms. */
#ifndef TW_IR_CALCULUS_H
#define TW_IR_CALCULUS_H

#include "ir/graph.h"

typedef struct tw_partial {
    const tw_node *leaf, *coefficient;
} tw_partial;

typedef TW_LIST(tw_partial) tw_partials;

/* The derivative by each leaf that has all of `traits`. Jumps, as of `floor` or a comparison, count as flat. */
tw_partials tw_gradient(tw_graph *graph, const tw_node *root, unsigned traits);

/* root = constant + the sum of coefficient*leaf, over the leaves with the trait TW_UNKNOWN. */
typedef struct tw_linear {
    tw_partials terms;
    const tw_node *constant;
} tw_linear;

/* False if the root is not of that form. */
bool tw_linear_split(tw_graph *graph, const tw_node *root, tw_linear *linear);

#endif
