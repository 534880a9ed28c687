/* The order in which the solvers add up sums, and the sums of an audit. This text is also part of the device's kernels.
 */
#ifndef TW_SOLVE_CORE_SUMS_H
#define TW_SOLVE_CORE_SUMS_H

/* Totals have the same bits everywhere, because their order is fixed. Within a line, lane l adds up the points l,
 * l + TW_DOT_LANES, ...; the upper half of the lanes is then added to the lower until one is left. The lines are cut
 * into at most TW_CHUNKS runs, which are summed one by one, and then together. */
enum { TW_DOT_LANES = 32, TW_CHUNKS = 256 };

/* What an audit adds up over the rows. r is b - A x, and s_i is the sum of row i. */
enum {
    TW_AUDIT_RIGHT_SIDE, /* |b| */
    TW_AUDIT_DEFECT,     /* |r|, less the constant that a singular system loses */
    TW_AUDIT_TERMS,      /* |s_i x_i| and each |a_ij (x_j - x_i)| */
    TW_AUDIT_PRODUCTS,   /* |s_i x_i| and each |a_ij x_j| */
    TW_AUDIT_SHIFT,      /* r, if the system is singular */
    TW_AUDIT_SHIFT_SIZE, /* |r|, likewise */
    TW_AUDIT_SUMS
};

#endif
