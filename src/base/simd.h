/* Run-time dispatch among kernels that are compiled once for each instruction set (see cmake/Simd.cmake). */
#ifndef TW_BASE_SIMD_H
#define TW_BASE_SIMD_H

#include "base/host.h"

/* The width of a vector register in the instruction set that the including file is being compiled for. */
#if defined(__AVX512F__)
#define TW_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define TW_VECTOR_BYTES 32
#else
#define TW_VECTOR_BYTES 16
#endif

/* The addresses of a kernel's copies, indexed by tw_simd_level. A copy that was not built is null. */
typedef struct tw_simd_variants {
    const void *at[TW_SIMD_AVX512_POPCOUNT + 1];
} tw_simd_variants;

/* Collects NAME_baseline, NAME_avx2 and NAME_avx512, as far as this architecture has them. The address of a copy for
 * TW_SIMD_AVX512_POPCOUNT may follow as a second argument. */
#ifdef __x86_64__
#define TW_SIMD_VARIANTS(name, ...) ((tw_simd_variants){{&name##_baseline, &name##_avx2, &name##_avx512, __VA_ARGS__}})
#else
#define TW_SIMD_VARIANTS(name, ...) ((tw_simd_variants){{&name##_baseline}})
#endif

/* Choice 0 gives the widest copy that this processor can run. Later choices, which the tests go through, give the
 * narrower ones in turn, and then null. */
const void *tw_simd_choose(tw_simd_variants variants, int choice);

#endif
