#include "matrix/common/blas.h"

#if defined(TW_OPENBLAS_SONAME) && defined(TW_LAPACKE_SONAME)
#include <stddef.h>

#define NAME(result, name, ...) #name,

tw_status tw_blas_open(tw_blas *blas, tw_error *error) {
    static const char *const blas_names[] = {TW_BLAS_FUNCTIONS(NAME) NULL};
    static const char *const lapack_names[] = {TW_LAPACK_FUNCTIONS(NAME) NULL};
    char *lapack_part = (char *)blas + (TW_COUNT(blas_names) - 1) * sizeof(void (*)(void));
    TW_TRY(tw_openblas_open(TW_OPENBLAS_SONAME, blas_names, blas, error));
    return tw_library_open(TW_LAPACKE_SONAME, "liblapacke-dev", lapack_names, lapack_part, error);
}
#else
tw_status tw_blas_open(tw_blas *blas, tw_error *error) {
    (void)blas;
    return tw_fail(error, TW_SYSTEM, "for this, install libopenblas-dev and liblapacke-dev and build Tilewave again");
}
#endif
