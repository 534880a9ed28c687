#include "base/openblas.h"

#include <stdlib.h>
#include <string.h>

#include "base/host.h"

/* OpenBLAS picks its kernels by the processor's model number, and gives a model newer than itself the SSE3 kernels of
 * the Prescott, which are several times slower. Its only other input is an environment variable. */
static void correct_core(const char *soname, const char *chosen) {
    static const char *const names[] = {"gotoblas_dynamic_quit", "gotoblas_dynamic_init", NULL};
    struct {
        void (*forget)(void), (*choose)(void);
    } kernels;
    const char *core = tw_host_simd() >= TW_SIMD_AVX512 ? "SkylakeX"
                       : tw_host_simd() == TW_SIMD_AVX2 ? "Haswell"
                                                        : NULL;
    if (!core || getenv("OPENBLAS_CORETYPE") || strcmp(chosen, "Prescott") != 0) return;
    if (tw_library_open(soname, "", names, &kernels, NULL) != TW_OK) return; /* built for one core */
    setenv("OPENBLAS_CORETYPE", core, 1);
    kernels.forget();
    kernels.choose();
    unsetenv("OPENBLAS_CORETYPE");
}

typedef struct controls {
    char *(*core_name)(void);
    int (*get_threads)(void);
    void (*set_threads)(int);
} controls;

/* It stands for a global of OpenBLAS's, so it is one too. */
static struct {
    controls library;
    int users, host_threads;
} shared;

tw_status tw_openblas_open(const char *soname, const char *const *names, void *table, tw_error *error) {
    static const char *const control_names[] = {"openblas_get_corename", "openblas_get_num_threads",
                                                "openblas_set_num_threads", NULL};
    controls library;
    TW_TRY(tw_library_open(soname, "libopenblas-dev", control_names, &library, error));
#pragma omp critical(tw_openblas)
    {
        correct_core(soname, library.core_name());
        shared.library = library;
    }
    return tw_library_open(soname, "libopenblas-dev", names, table, error);
}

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
