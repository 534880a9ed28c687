/* Solves a batch of your own tridiagonal systems, with the kernels behind Tilewave's `tridiagonal` solver. */
#ifndef TILEWAVE_TRIDIAGONAL_H
#define TILEWAVE_TRIDIAGONAL_H

#include <stdbool.h>
#include <stdint.h>

#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Row i of system s is element [s * system + i * row] of an array. Strides count elements, and may be negative.
 * A stride of 1, on either side, is fastest. */
typedef struct tw_batch_strides {
    int64_t system, row;
} tw_batch_strides;

typedef struct tw_tridiagonal_batch {
    int64_t systems, rows;
    /* Of the three coefficient arrays. With `system` 0 all systems share one matrix, which is factored once;
     * with `row` 0 each diagonal is constant. */
    tw_batch_strides matrix;
    tw_batch_strides x; /* must give each unknown an element of its own */
    bool cyclic;        /* the first row's `lower` multiplies the last unknown, and the last row's `upper` the first */
    int threads;        /* 0 for OpenMP's default; the result has the same bits for any number */
} tw_tridiagonal_batch;

/* Solves lower[i] x[i-1] + diagonal[i] x[i] + upper[i] x[i+1] = b[i] for every system. `x` holds b on entry and the
 * solution on return. Unless the batch is cyclic, the first `lower` and the last `upper` must exist but are ignored.
 *
 * Rows are not exchanged, so each matrix should be diagonally dominant or definite. A pivot that is zero to rounding
 * gives TW_DIVERGED and a message with its (system, row); x is then partly solved. A bad batch gives TW_INPUT, and a
 * lack of memory TW_SYSTEM. Calls may run concurrently. */
tw_status tw_tridiagonal_solve_f64(const tw_tridiagonal_batch *batch, const double *lower, const double *diagonal,
                                   const double *upper, double *x, tw_error *error);
tw_status tw_tridiagonal_solve_f32(const tw_tridiagonal_batch *batch, const float *lower, const float *diagonal,
                                   const float *upper, float *x, tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
