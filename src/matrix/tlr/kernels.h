/* The two loops of a product, built once for each instruction set.
 *
 * Both run through `count` vectors of `length` floats that lie one after another, and serve `lanes` real right-hand
 * sides at once. `length` is a multiple of 16, and every array of vectors starts on a cache line. */
#ifndef TW_MATRIX_TLR_KERNELS_H
#define TW_MATRIX_TLR_KERNELS_H

#include <stdint.h>

typedef struct tw_tlr_kernels {
    /* weights[k][lane] = vectors[k] . x[lane] */
    void (*dots)(const float *vectors, int64_t count, int64_t length, int64_t lanes, const float *x, float *weights);
    /* y[lane] += the sum over k of weights[k][lane] vectors[k] */
    void (*sums)(const float *vectors, int64_t count, int64_t length, int64_t lanes, const float *weights, float *y);
} tw_tlr_kernels;

/* Those that this host can run, from the fastest (0); then null. */
const tw_tlr_kernels *tw_tlr_kernels_for_host(int choice);

#endif
