#include "solve/kernels.h"

#include "base/simd.h"

extern const tw_kernels tw_kernels_baseline, tw_kernels_avx2, tw_kernels_avx512;

const tw_kernels *tw_kernels_for_host(int choice) {
    return tw_simd_choose(TW_SIMD_VARIANTS(tw_kernels), choice);
}
