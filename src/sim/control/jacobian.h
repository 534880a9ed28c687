/* The rate equations linearised about the present state: what the stability analysis reads of the grid. */
#ifndef TW_SIM_CONTROL_JACOBIAN_H
#define TW_SIM_CONTROL_JACOBIAN_H

#include "sim/simulation.h"

/* The first samples are spread over the grid. The others lie where some coupling is strongest. */
enum { TW_SPREAD_SAMPLES = 5, TW_MOST_SAMPLES = 21 };

/* The unknowns are the rows of the scheme's Jacobian, and after them the rates of those with second-order equations. */
typedef struct tw_jacobian {
    int rows, n, entries;
    int *equation;                    /* by row: the unknown whose derivative the row gives */
    double *sizes[TW_JACOBIAN_PARTS]; /* n by n: the greatest sum of |derivative| over a stencil */
    double *coefficients;             /* of every interior entry, at each sample */
    int sample_count, spread_count;
} tw_jacobian;

/* Looks at about `most_points` of the grid, in slices across its first axis. It is collective, and all ranks get the
 * same numbers. The Jacobian is to be released even if this fails. */
tw_status tw_jacobian_read(tw_simulation *sim, int64_t most_points, tw_jacobian *jacobian, tw_error *error);
void tw_jacobian_release(tw_jacobian *jacobian);

/* The unknown by which an entry of a row is the derivative. */
static inline int tw_jacobian_column(const tw_jacobian *jacobian, int row, const tw_jacobian_entry *entry) {
    return entry->column >= 0 ? entry->column : jacobian->equation[row];
}

#endif
