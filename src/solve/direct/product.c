/* Opens cuBLAS and calls its batched product, or launches the tiled kernel of transform.cu in its place. */
#include "solve/direct/product.h"

#include <stdlib.h>

#include "base/library.h"
#include "solve/direct/cublas_api.h"

#define CUBLAS_FUNCTIONS(F) F(cublasCreate_v2) F(cublasDestroy_v2) F(cublasSetStream_v2) F(cublasDgemmStridedBatched)

struct tw_cublas {
    struct {
        CUBLAS_FUNCTIONS(TW_FUNCTION_POINTER)
    } api;
    void *handle;
};

static tw_status check(int result, const char *action, tw_error *error) {
    return result ? tw_fail(error, TW_SYSTEM, "cuBLAS could not %s (status %d)", action, result) : TW_OK;
}

static tw_status start(tw_device *device, tw_cublas *blas, tw_error *error) {
    static const char *const names[] = {CUBLAS_FUNCTIONS(TW_FUNCTION_NAME) NULL};
    TW_TRY(tw_cuda_library_open("libcublas", tw_device_about(device)->toolkit, names, &blas->api, error));
    TW_IN_CUDA_CONTEXT(scope, device);
    TW_TRY(check(blas->api.cublasCreate_v2(&blas->handle), "start", error));
    return check(blas->api.cublasSetStream_v2(blas->handle, scope.stream), "use the device's queue", error);
}

tw_status tw_product_open(tw_device *device, double multiplications, tw_cublas **blas, tw_error *error) {
    enum { FEWEST_FOR_CUBLAS = 1 << 24 };
    if (*blas || tw_device_about(device)->kind != TW_CUDA || multiplications < FEWEST_FOR_CUBLAS) return TW_OK;
    tw_cublas *made = calloc(1, sizeof *made);
    if (!made) return tw_fail_memory(error);
    tw_status status = start(device, made, error);
    if (status == TW_OK)
        *blas = made;
    else
        tw_product_close(device, made);
    return status;
}

void tw_product_close(tw_device *device, tw_cublas *blas) {
    if (blas && blas->handle) {
        TW_IN_CUDA_CONTEXT(scope, device);
#pragma omp critical(tw_cuda_capture) /* it waits for the whole context */
        blas->api.cublasDestroy_v2(blas->handle);
    }
    free(blas);
}

/* By columns, the same memory holds the transposes, and C^T = B^T A^T. */
static tw_status call_cublas(const tw_cublas *blas, const tw_product_record *size, tw_address a, tw_address b,
                             tw_address c, tw_error *error) {
    if (tw_max(size->batch, tw_max(size->m, size->n)) > INT32_MAX)
        return tw_fail(error, TW_SYSTEM, "the grid has too many lines for cuBLAS: try `using multigrid`");
    const double one = 1, zero = 0;
    int m = (int)size->m, n = (int)size->n, k = (int)size->k;
    return check(blas->api.cublasDgemmStridedBatched(
                     blas->handle, size->b_is_transposed, size->a_is_transposed, n, m, k, &one, (const double *)b,
                     size->b_is_transposed ? k : n, size->b_step, (const double *)a, size->a_is_transposed ? m : k,
                     size->a_step, &zero, (double *)c, n, size->m * size->n, (int)size->batch),
                 "multiply", error);
}

tw_status tw_product(const tw_solver_device *gpu, const tw_cublas *blas, tw_product_record size, tw_address a,
                     tw_address b, tw_address c, tw_error *error) {
    if (blas) {
        TW_IN_CUDA_CONTEXT(scope, gpu->device);
        return call_cublas(blas, &size, a, b, c, error);
    }
    int64_t tiles = size.batch * tw_blocks_for(size.m, TW_PRODUCT_TILE) * tw_blocks_for(size.n, TW_PRODUCT_TILE);
    tw_launch launch = tw_launch_for(tiles * TW_POINT_THREADS, TW_POINT_THREADS);
    TW_LAUNCH(gpu->multiply, &launch, TW_VALUE(size), TW_ADDRESS(a), TW_ADDRESS(b), TW_ADDRESS(c));
    return TW_OK;
}
