/* OpenBLAS and LAPACKE, opened when first used. Under TW_OPENBLAS_ON_ONE_THREAD, each call runs on the thread that
 * makes it.
 *
 * The routines keep their names and arguments from cblas.h and lapacke.h. They are declared here so that callers build
 * without those headers. Complex arrays and scalars are passed as void pointers. */
#ifndef TW_MATRIX_COMMON_BLAS_H
#define TW_MATRIX_COMMON_BLAS_H

#include "base/openblas.h"

enum {
    TW_BLAS_COLUMNS = 102,
    TW_BLAS_PLAIN = 111,
    TW_BLAS_TRANSPOSE = 112,
    TW_BLAS_ADJOINT = 113,
    TW_BLAS_LOWER = 122,
    TW_BLAS_NON_UNIT = 131,
    TW_BLAS_LEFT = 141,
    TW_BLAS_RIGHT = 142
};

/* clang-format off */
#define TW_BLAS_FUNCTIONS(F) \
    F(char *, openblas_get_corename, void) \
    F(void, cblas_sgemm, int layout, int op_a, int op_b, int m, int n, int k, float alpha, const float *a, int lda, \
      const float *b, int ldb, float beta, float *c, int ldc) \
    F(void, cblas_dgemm, int layout, int op_a, int op_b, int m, int n, int k, double alpha, const double *a, int lda, \
      const double *b, int ldb, double beta, double *c, int ldc) \
    F(void, cblas_zgemm, int layout, int op_a, int op_b, int m, int n, int k, const void *alpha, const void *a, \
      int lda, const void *b, int ldb, const void *beta, void *c, int ldc) \
    F(void, cblas_dtrsm, int layout, int side, int triangle, int op, int diagonal, int m, int n, double alpha, \
      const double *a, int lda, double *b, int ldb)

/* These return 0, a positive number for a numerical failure, or a negative one for NaN input or a lack of memory. */
#define TW_LAPACK_FUNCTIONS(F) \
    F(int, LAPACKE_dpotrf, int layout, char triangle, int n, double *a, int lda) \
    F(int, LAPACKE_dgeqrf, int layout, int m, int n, double *a, int lda, double *tau) \
    F(int, LAPACKE_zgeqrf, int layout, int m, int n, void *a, int lda, void *tau) \
    F(int, LAPACKE_dorgqr, int layout, int m, int n, int k, double *a, int lda, const double *tau) \
    F(int, LAPACKE_zungqr, int layout, int m, int n, int k, void *a, int lda, const void *tau) \
    F(int, LAPACKE_dsyevd, int layout, char job, char triangle, int n, double *a, int lda, double *values) \
    F(int, LAPACKE_zheevd, int layout, char job, char triangle, int n, void *a, int lda, double *values) \
    F(int, LAPACKE_dgesdd, int layout, char job, int m, int n, double *a, int lda, double *sigma, double *u, int ldu, \
      double *vt, int ldvt)
/* clang-format on */

#define TW_BLAS_POINTER(result, name, ...) result (*(name))(__VA_ARGS__);

typedef struct tw_blas {
    TW_BLAS_FUNCTIONS(TW_BLAS_POINTER)
    TW_LAPACK_FUNCTIONS(TW_BLAS_POINTER)
} tw_blas;

/* Fills the caller's table, which needs no closing. A failure names the package. */
tw_status tw_blas_open(tw_blas *blas, tw_error *error);

#endif
