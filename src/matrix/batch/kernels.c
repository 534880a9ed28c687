/* Chooses the micro-kernels for this processor, from those that products.c builds for each instruction set. */
#include "matrix/batch/kernels.h"

#include "base/simd.h"

tw_product_kernel tw_products_baseline_f32, tw_products_baseline_f64, tw_products_avx2_f32, tw_products_avx2_f64,
    tw_products_avx512_f32, tw_products_avx512_f64;

const tw_gemm_kernels *tw_gemm_kernels_for_host(int choice) {
    static const tw_gemm_kernels set_baseline = {"baseline", tw_products_baseline_f32, tw_products_baseline_f64};
#ifdef __x86_64__
    static const tw_gemm_kernels set_avx2 = {"avx2", tw_products_avx2_f32, tw_products_avx2_f64};
    static const tw_gemm_kernels set_avx512 = {"avx512", tw_products_avx512_f32, tw_products_avx512_f64};
#endif
    return tw_simd_choose(TW_SIMD_VARIANTS(set), choice);
}
