#include "matrix/batch/kernels.h"

#include <stddef.h>

#include "base/host.h"

tw_product_kernel tw_products_baseline_f32, tw_products_baseline_f64, tw_products_avx2_f32, tw_products_avx2_f64,
    tw_products_avx512_f32, tw_products_avx512_f64;

const tw_gemm_kernels *tw_gemm_kernels_for_host(int choice) {
#if defined(__x86_64__)
    static const tw_gemm_kernels avx512 = {"avx512", tw_products_avx512_f32, tw_products_avx512_f64};
    static const tw_gemm_kernels avx2 = {"avx2", tw_products_avx2_f32, tw_products_avx2_f64};
    if (tw_host_simd() >= TW_SIMD_AVX512 && choice-- == 0) return &avx512;
    if (tw_host_simd() >= TW_SIMD_AVX2 && choice-- == 0) return &avx2;
#endif
    static const tw_gemm_kernels baseline = {"baseline", tw_products_baseline_f32, tw_products_baseline_f64};
    return choice == 0 ? &baseline : NULL;
}
