/* The micro-kernels: real products C = alpha A B + beta C, built once for each instruction set. */
#ifndef TW_MATRIX_BATCH_KERNELS_H
#define TW_MATRIX_BATCH_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* `count` products of one shape, with m, n and k all positive. Strides count elements. A and C are column-major, and
 * entry (l, j) of B is at l * b_down + j * b_across, so B may be transposed and A may not. */
typedef struct tw_products {
    const void *a, *b;
    void *c;
    int64_t m, n, k, lda, b_down, b_across, ldc;
    int64_t count, stride_a, stride_b, stride_c;
    double alpha, beta; /* with beta 0, C is not read */
    bool streaming;     /* the items come from memory, so later ones are prefetched */
} tw_products;

typedef void tw_product_kernel(const tw_products *products);

typedef struct tw_gemm_kernels {
    const char *name;
    tw_product_kernel *f32, *f64;
} tw_gemm_kernels;

/* The sets that this processor can run, best first, and then null. */
const tw_gemm_kernels *tw_gemm_kernels_for_host(int choice);

#endif
