/* Random batches of products, checked against a triple loop in long double. */
#ifndef TW_TESTS_MATRIX_GEMM_TRIAL_H
#define TW_TESTS_MATRIX_GEMM_TRIAL_H

#include "matrix/batch/job.h"

enum { MOST = 40 };
typedef enum form { STRIDED, SHARED_A, SHARED_B, POINTERS, VARYING, FORMS } form;

typedef struct trial {
    tw_gemm_batch batch;
    form form;
    const tw_gemm_kernels *kernels; /* null for the public call */
    tw_gemm_shape shapes[MOST];
} trial;

int64_t below(int64_t limit);
bool is_single(tw_dtype dtype);

/* Draws all but the type and the sizes. In a varying batch, those are the first item's and bound the others'. */
trial draw(tw_dtype dtype, int64_t m, int64_t n, int64_t k, int64_t count);
void check(const trial *t);

/* Odd, tiny and empty shapes, of every type. `gpu` may be null. */
void check_random_shapes(int rounds, tw_gemm_gpu *gpu);

#endif
