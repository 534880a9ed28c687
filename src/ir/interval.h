/* Interval arithmetic: bounds on the values that a uniform formula takes while one of its slots covers a range. */
#ifndef TW_IR_INTERVAL_H
#define TW_IR_INTERVAL_H

#include "ir/formula.h"

/* Either end may be infinite. A value that is not a number lies in the whole line. */
typedef struct tw_interval {
    double lo, hi;
} tw_interval;

/* As tw_formula_evaluate, but the slot `varied` takes every value in `range`. `scratch` holds an interval for each
 * instruction. The bounds may be wider than the true ones, by an amount that shrinks with the range. */
void tw_formula_enclose(const tw_formula *formula, const double *slots, int varied, tw_interval range, int64_t element,
                        tw_interval *scratch, tw_interval *results);

#endif
