#include "solve/kernels.h"

extern const tw_kernels tw_kernels_baseline, tw_kernels_avx2, tw_kernels_avx512;

const tw_kernels *tw_kernels_for_host(int choice) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && choice-- == 0)
        return &tw_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && choice-- == 0) return &tw_kernels_avx2;
#endif
    return choice == 0 ? &tw_kernels_baseline : NULL;
}
