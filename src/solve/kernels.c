#include "solve/kernels.h"

#include "base/host.h"

extern const tw_kernels tw_kernels_baseline, tw_kernels_avx2, tw_kernels_avx512;

const tw_kernels *tw_kernels_for_host(int choice) {
#if defined(__x86_64__)
    if (tw_host_simd() >= TW_SIMD_AVX512 && choice-- == 0) return &tw_kernels_avx512;
    if (tw_host_simd() >= TW_SIMD_AVX2 && choice-- == 0) return &tw_kernels_avx2;
#endif
    return choice == 0 ? &tw_kernels_baseline : NULL;
}
