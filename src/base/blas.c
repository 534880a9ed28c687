/* Opens OpenBLAS and LAPACKE, corrects OpenBLAS's choice of kernels, and holds it to one thread while we use it. */
#include "base/blas.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"

typedef struct controls {
    char *(*core_name)(void);
    int (*get_threads)(void);
    void (*set_threads)(int);
} controls;

/* OpenBLAS's thread count is global, so the count of its users must be global too. */
static struct {
    controls library;
    int users, host_threads;
} shared;

#if TW_HAS_BLAS
/* OpenBLAS picks its kernels by the processor's model number, and gives a model newer than itself the SSE3 kernels of
 * the Prescott, which are several times slower. Its only other input is an environment variable. */
static void correct_core(const char *chosen) {
    static const char *const names[] = {"gotoblas_dynamic_quit", "gotoblas_dynamic_init", NULL};
    struct {
        void (*forget)(void), (*choose)(void);
    } kernels;
    const char *core = tw_host_simd() >= TW_SIMD_AVX512 ? "SkylakeX" : "Haswell";
    if (tw_host_simd() < TW_SIMD_AVX2 || getenv("OPENBLAS_CORETYPE") || strcmp(chosen, "Prescott") != 0) return;
    /* An OpenBLAS that was built for one kind of processor lacks these two functions. */
    if (tw_library_open(TW_OPENBLAS_SONAME, "", names, &kernels, NULL) != TW_OK) return;
    setenv("OPENBLAS_CORETYPE", core, 1);
    kernels.forget();
    kernels.choose();
    unsetenv("OPENBLAS_CORETYPE");
}

tw_status tw_blas_open_without_lapacke(tw_blas *blas, tw_error *error) {
    static const char *const names[] = {TW_OPENBLAS_FUNCTIONS(TW_FUNCTION_NAME) NULL};
    static const char *const control_names[] = {"openblas_get_corename", "openblas_get_num_threads",
                                                "openblas_set_num_threads", NULL};
    controls library;
    TW_TRY(tw_library_open(TW_OPENBLAS_SONAME, "libopenblas-dev", control_names, &library, error));
#pragma omp critical(tw_openblas)
    {
        correct_core(library.core_name());
        shared.library = library;
    }
    return tw_library_open(TW_OPENBLAS_SONAME, "libopenblas-dev", names, blas, error);
}

tw_status tw_blas_open(tw_blas *blas, tw_error *error) {
    static const char *const names[] = {TW_LAPACKE_FUNCTIONS(TW_FUNCTION_NAME) NULL};
    TW_TRY(tw_blas_open_without_lapacke(blas, error));
    void *first_of_lapacke = (char *)blas + offsetof(tw_blas, LAPACKE_dpotrf);
    return tw_library_open(TW_LAPACKE_SONAME, "liblapacke-dev", names, first_of_lapacke, error);
}
#else
tw_status tw_blas_open_without_lapacke(tw_blas *blas, tw_error *error) {
    (void)blas;
    return tw_fail(error, TW_SYSTEM, "for this, install libopenblas-dev and liblapacke-dev and build Tilewave again");
}

tw_status tw_blas_open(tw_blas *blas, tw_error *error) {
    return tw_blas_open_without_lapacke(blas, error);
}
#endif

bool tw_openblas_enter(void) {
    bool is_open = false;
#pragma omp critical(tw_openblas)
    {
        is_open = shared.library.set_threads;
        if (is_open && shared.users++ == 0) {
            shared.host_threads = shared.library.get_threads();
            if (shared.host_threads != 1) shared.library.set_threads(1);
        }
    }
    return is_open;
}

void tw_openblas_leave(const bool *has_entered) {
#pragma omp critical(tw_openblas)
    if (*has_entered && --shared.users == 0 && shared.host_threads != 1)
        shared.library.set_threads(shared.host_threads);
}
