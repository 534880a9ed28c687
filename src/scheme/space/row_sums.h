/* What the equation itself says about adding a constant to its unknown. */
#ifndef TW_SCHEME_SPACE_ROW_SUMS_H
#define TW_SCHEME_SPACE_ROW_SUMS_H

#include "ir/graph.h"

/* The sum of a row of the matrix, as constant + rest. */
typedef struct tw_row_sum {
    double constant;
    const tw_node *rest;
} tw_row_sum;

/* By how much a lowered equation, linear in its unknowns, changes when 1 is added to them all. Derivatives give exactly
 * 0 except beside a wall that holds the unknown, so a weak term in the unknown itself keeps all its digits. */
tw_row_sum tw_row_sum_of(tw_graph *graph, const tw_node *equation);

/* The value that a lowered formula would have if no term of a sum cancelled another, and its unknowns were 0. Rounding
 * errors in the formula are in proportion to it. */
const tw_node *tw_magnitude(tw_graph *graph, const tw_node *formula);

/* The formula, or 0 where its terms cancel to less than `rounding` times their magnitude. */
const tw_node *tw_without_noise(tw_graph *graph, const tw_node *formula, double rounding);

#endif
