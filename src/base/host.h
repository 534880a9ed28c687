/* Facts about this computer, its clock, and its floating-point mode. */
#ifndef TW_BASE_HOST_H
#define TW_BASE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Compiles a function also for AVX with FMA, and for AVX-512, and picks among them when the library is loaded. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define TW_SIMD_CLONES __attribute__((target_clones("default", "fma", "avx512f")))
#else
#define TW_SIMD_CLONES
#endif

/* The sets of vector instructions that kernels are built for. Each includes those before it. */
typedef enum tw_simd_level {
    TW_SIMD_BASELINE,
    TW_SIMD_AVX2,           /* with FMA */
    TW_SIMD_AVX512,         /* F, VL, DQ and BW */
    TW_SIMD_AVX512_POPCOUNT /* VPOPCNTDQ */
} tw_simd_level;

tw_simd_level tw_host_simd(void);

/* Seconds on a clock that never goes back. */
double tw_seconds(void);

/* Bytes of data cache at level 1, 2 or 3. */
int64_t tw_host_cache_bytes(int level);

/* True where each group of up to eight cores has a third cache of its own, nearly as fast as the second: AMD's Zen. */
bool tw_host_has_near_third_cache(void);

/* Bytes of memory that a process may use. */
int64_t tw_host_memory_bytes(void);

/* Asks for huge pages, for as many as lie wholly within the memory. */
enum { TW_HUGE_PAGE = 2 << 20 };
void tw_advise_huge_pages(void *memory, size_t bytes);

/* The default number of threads: OpenMP's, but no more than a quota of processor time can keep running. */
int tw_host_threads(void);

/* Arithmetic on denormals is up to a hundred times slower, and a wave that spreads into zeros is full of them.
 * This treats them as zero on the calling thread, and returns the mode to restore. */
uint64_t tw_denormals_flush(void);
void tw_denormals_restore(uint64_t mode);

#endif
