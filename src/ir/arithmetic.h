/* The passes that fix a kernel's arithmetic, and so its bits on every back end. Each replaces the roots in place. */
#ifndef TW_IR_ARITHMETIC_H
#define TW_IR_ARITHMETIC_H

#include "ir/graph.h"

/* Merges uniform factors, so that dt*(k*(sum/dx^2)) is one multiplication. Sums keep the order they were written in. */
void tw_gather_factors(tw_graph *graph, tw_type type, tw_nodes *roots);

/* Turns a*b + c into a fused multiply-add wherever the product has no other use. */
void tw_fuse_products(tw_graph *graph, tw_nodes *roots);

/* Replaces every function from TW_MIN to TW_POW with primitive operations at `type`. */
void tw_expand_functions(tw_graph *graph, tw_type type, tw_nodes *roots);

#endif
