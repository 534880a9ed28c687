/* A separable matrix is a constant, plus one operator for each axis that is the same on every line along it. */
#ifndef TW_SOLVE_DIRECT_SEPARATE_H
#define TW_SOLVE_DIRECT_SEPARATE_H

#include "solve/core/system.h"

typedef struct tw_axis_operator {
    int64_t length;
    int reach;
    bool periodic;
    double rounding; /* relative, in its entries */
    double *sum;     /* of each row; 0 for the middle one */
    double *entries; /* [reach + offset][row] */
} tw_axis_operator;

typedef struct tw_separation {
    double constant;
    tw_axis_operator axes[TW_AXES];
} tw_separation;

/* If the system is not separable, TW_INPUT's message is the bare reason. If it is shared, this is collective, and
 * every rank gets the operators of the whole. */
tw_status tw_separate(const tw_band_system *system, tw_separation *separation, tw_pool *pool, tw_error *error);

static inline double *tw_axis_band(const tw_axis_operator *line, int offset) {
    return line->entries + (line->reach + offset) * line->length;
}

bool tw_axis_sums_to_zero(const tw_axis_operator *line);

#endif
