#include "matrix/common/blas.h"

#if defined(TW_OPENBLAS_SONAME) && defined(TW_LAPACKE_SONAME)
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "base/library.h"

#define NAME(result, name, ...) #name,

/* OpenBLAS picks its kernels by the processor's model number, and gives a model newer than itself the SSE3 kernels of
 * the Prescott, which are several times slower. Its only other input is an environment variable. */
static void correct_core(const tw_blas *blas) {
    static const char *const names[] = {"gotoblas_dynamic_quit", "gotoblas_dynamic_init", NULL};
    struct {
        void (*forget)(void), (*choose)(void);
    } kernels;
    const char *core = tw_host_simd() >= TW_SIMD_AVX512 ? "SkylakeX"
                       : tw_host_simd() == TW_SIMD_AVX2 ? "Haswell"
                                                        : NULL;
    if (!core || getenv("OPENBLAS_CORETYPE") || strcmp(blas->openblas_get_corename(), "Prescott") != 0) return;
    if (tw_library_open(TW_OPENBLAS_SONAME, "", names, &kernels, NULL) != TW_OK) return; /* built for one core */
    setenv("OPENBLAS_CORETYPE", core, 1);
    kernels.forget();
    kernels.choose();
    unsetenv("OPENBLAS_CORETYPE");
}

tw_status tw_blas_open(tw_blas *blas, tw_error *error) {
    static const char *const blas_names[] = {TW_BLAS_FUNCTIONS(NAME) NULL};
    static const char *const lapack_names[] = {TW_LAPACK_FUNCTIONS(NAME) NULL};
    char *lapack_part = (char *)blas + (TW_COUNT(blas_names) - 1) * sizeof(void (*)(void));
    TW_TRY(tw_library_open(TW_OPENBLAS_SONAME, "libopenblas-dev", blas_names, blas, error));
    TW_TRY(tw_library_open(TW_LAPACKE_SONAME, "liblapacke-dev", lapack_names, lapack_part, error));
#pragma omp critical(tw_blas_open)
    {
        correct_core(blas);
        blas->openblas_set_num_threads(1);
    }
    return TW_OK;
}
#else
tw_status tw_blas_open(tw_blas *blas, tw_error *error) {
    (void)blas;
    return tw_fail(error, TW_SYSTEM, "for this, install libopenblas-dev and liblapacke-dev and build Tilewave again");
}
#endif
