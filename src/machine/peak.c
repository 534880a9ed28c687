/* Peak arithmetic: multiply-adds on registers alone, in enough independent chains to fill the pipelines. That takes
 * latency times units: up to 10 on x86-64, where AVX2 has 16 registers, and 16 on AArch64, which has 32. */
#include <math.h>

#include "base/host.h"
#include "machine/probes.h"

#if defined(__x86_64__)
#define CHAINS 12
#define NARROWEST "SSE2"
#elif defined(__aarch64__)
#define CHAINS 24
#define NARROWEST "NEON"
#else
#define CHAINS 12
#define NARROWEST "generic"
#endif

/* NOLINTBEGIN(readability-duplicate-include): chains.h is a template */
#define TARGET
#define VECTOR_BYTES 16
#define NAME narrow_f32
#define REAL float
#include "machine/chains.h"
#define NAME narrow_f64
#define REAL double
#include "machine/chains.h"
#undef TARGET
#undef VECTOR_BYTES

#if defined(__x86_64__)
#define TARGET __attribute__((target("avx2,fma")))
#define VECTOR_BYTES 32
#define NAME avx2_f32
#define REAL float
#include "machine/chains.h"
#define NAME avx2_f64
#define REAL double
#include "machine/chains.h"
#undef TARGET
#undef VECTOR_BYTES

#define TARGET __attribute__((target("avx512f")))
#define VECTOR_BYTES 64
#define NAME avx512_f32
#define REAL float
#include "machine/chains.h"
#define NAME avx512_f64
#define REAL double
#include "machine/chains.h"
/* NOLINTEND(readability-duplicate-include) */
#endif

const tw_simd tw_simds[] = {
#if defined(__x86_64__)
    {"AVX-512", TW_SIMD_AVX512, {avx512_f32, 16 * CHAINS}, {avx512_f64, 8 * CHAINS}},
    {"AVX2", TW_SIMD_AVX2, {avx2_f32, 8 * CHAINS}, {avx2_f64, 4 * CHAINS}},
#endif
    {NARROWEST, TW_SIMD_BASELINE, {narrow_f32, 4 * CHAINS}, {narrow_f64, 2 * CHAINS}},
};
const int tw_simd_count = TW_COUNT(tw_simds);

/* With a factor of 1 each lane counts its own multiply-adds, exactly while CHAINS*REPEATS stays below 2^24. So the
 * operations are read from the results, and a lane that did less work shows. */
enum { REPEATS = 1 << 19, CALLS = 8 };

static double count_operations(const tw_chains *chains, int threads) {
    double start_sum = chains->width * (chains->width - 1.0) / 2, operations = 0;
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : operations)
    for (int call = 0; call < threads * CALLS; call++) operations += 2 * (chains->run(REPEATS, 1) - start_sum);
    return operations;
}

tw_status tw_peak_measure(const tw_chains *chains, int threads, double seconds, double *flops, tw_error *error) {
    double expected = 2.0 * chains->width * REPEATS * CALLS * threads, end = tw_seconds() + seconds;
    *flops = 0;
    do {
        double start = tw_seconds(), operations = count_operations(chains, threads);
        *flops = fmax(*flops, operations / (tw_seconds() - start));
        if (operations != expected) return tw_fail(error, TW_SYSTEM, "the arithmetic test gave a wrong result");
    } while (tw_seconds() < end);
    return TW_OK;
}
