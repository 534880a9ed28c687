/* The loader of OpenBLAS. */
#include <stdlib.h>

#include "base/blas.h"
#include "unit.h"

/* OpenBLAS is first loaded as it would be on a processor that it does not know. */
static void the_fallback_kernels_are_replaced(void **state) {
    (void)state;
    setenv("OPENBLAS_CORETYPE", "Prescott", 1);
    tw_blas blas;
    assert_int_equal(tw_blas_open(&blas, NULL), TW_OK);
    unsetenv("OPENBLAS_CORETYPE");
#if defined(__x86_64__)
    assert_string_equal(blas.openblas_get_corename(), "Prescott");
    assert_int_equal(tw_blas_open(&blas, NULL), TW_OK);
    if (__builtin_cpu_supports("avx2")) assert_string_not_equal(blas.openblas_get_corename(), "Prescott");
#endif
    double a[] = {4, 2, 2, 10}, square[4];
    assert_int_equal(blas.LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 2, a, 2), 0);
    a[2] = 0;
    blas.cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, 2, 2, 2, 1, a, 2, a, 2, 0, square, 2);
    assert_memory_equal(square, ((double[]){4, 2, 2, 10}), sizeof square);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_fallback_kernels_are_replaced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
