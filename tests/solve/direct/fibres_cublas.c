/* The stand-in for cuBLAS that goes with the fibres, whose device memory is the host's. It follows the reference BLAS,
 * and refuses the arguments that cuBLAS would. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#include "solve/direct/cublas_api.h"

enum { NOT_INITIALISED = 1, INVALID_VALUE = 7 };

static int context;

static bool has_current_context(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *current = NULL;
    unsigned (*get_current)(void **) = NULL;
    *(void **)&get_current = dlsym(driver, "cuCtxGetCurrent");
    get_current(&current);
    dlclose(driver);
    return current;
}

int cublasCreate_v2(void **handle) {
    *handle = &context;
    return has_current_context() ? 0 : NOT_INITIALISED;
}

int cublasDestroy_v2(void *handle) {
    return handle == &context ? 0 : NOT_INITIALISED;
}

int cublasSetStream_v2(void *handle, void *stream) {
    (void)stream;
    return handle == &context ? 0 : NOT_INITIALISED;
}

int cublasDgemmStridedBatched(void *handle, int operation_a, int operation_b, int m, int n, int k, const double *alpha,
                              const double *a, int a_pitch, long long a_step, const double *b, int b_pitch,
                              long long b_step, const double *beta, double *c, int c_pitch, long long c_step,
                              int batch) {
    if (handle != &context || !has_current_context()) return NOT_INITIALISED;
    if (a_pitch < (operation_a ? k : m) || b_pitch < (operation_b ? n : k) || c_pitch < m) return INVALID_VALUE;
    for (int member = 0; member < batch; member++, a += a_step, b += b_step, c += c_step)
        for (ptrdiff_t j = 0; j < n; j++)
            for (ptrdiff_t i = 0; i < m; i++) {
                double sum = 0, *target = &c[j * c_pitch + i];
                for (ptrdiff_t l = 0; l < k; l++)
                    sum += a[operation_a ? i * a_pitch + l : l * a_pitch + i] *
                           b[operation_b ? l * b_pitch + j : j * b_pitch + l];
                *target = *alpha * sum + (*beta == 0 ? 0 : *beta * *target);
            }
    return 0;
}
