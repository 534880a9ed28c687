/* Finds the thin factors of one tile. */
#ifndef TW_MATRIX_TLR_FACTOR_H
#define TW_MATRIX_TLR_FACTOR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/blas.h"

/* One thread's memory. Matrices are column-major with no gaps, and have `parts` doubles an entry. */
typedef struct tw_factoriser {
    const tw_blas *blas;
    int parts;
    int m, n;     /* set by the caller, with the m x n `tile` */
    double *tile; /* kept as it is */
    double *rest, *q, *b, *gram, *left, *right, *sample, *weights, *squares;
} tw_factoriser;

typedef struct tw_factors {
    int rank;      /* or TW_TLR_DENSE */
    double error;  /* squared, of these very floats */
    float *values; /* `rank` vectors of m entries, then `rank` of n; the caller frees them */
} tw_factors;

/* For tiles up to `side` square. With no `blas`, there is only `tile`. Release it even after a failure. */
bool tw_factoriser_create(tw_factoriser *f, const tw_blas *blas, int parts, int side);
void tw_factoriser_release(tw_factoriser *f);

/* Finds factors whose squared error is at most `allowed`, unless the tile is smaller than they would be. False if
 * memory ran out. */
bool tw_factorise(tw_factoriser *f, double allowed, uint64_t seed, tw_factors *factors);

double tw_sum_of_squares(const double *values, int64_t count);

#endif
