/* Measures the two limits of a roofline model: memory bandwidth (stream.c) and peak arithmetic (peak.c). This file
 * chooses the threads, the array size and the instruction set. */
#include <omp.h>

#include "base/array.h"
#include "base/host.h"
#include "machine/probes.h"

enum { MOST_THREADS = 1024 };

/* OpenMP may grant fewer threads than were asked for. */
static int granted_threads(int threads) {
    int granted = 0;
#pragma omp parallel num_threads(threads) reduction(+ : granted)
    granted++;
    return granted;
}

/* STREAM's rule is four times the last cache for each array. The size that the system reports may be one of several
 * such caches, or a whole socket's of which a few threads reach a small part. So a thread's share is kept between 16
 * and 128 MiB. */
static int64_t stream_count(int threads) {
    int64_t share = tw_min(tw_max(4 * tw_host_cache_bytes(3) / threads, 16 << 20), 128 << 20);
    int64_t bytes = tw_max(share * threads, 128 << 20);
    return tw_min(bytes, tw_host_memory_bytes() / 6) / (int64_t)sizeof(double);
}

static const tw_simd *widest_simd(void) {
    const tw_simd *simd = tw_simds;
    while (simd->level > tw_host_simd()) simd++;
    return simd;
}

tw_status tw_machine_measure(int threads, tw_machine *result, tw_error *error) {
    if (threads < 0 || threads > MOST_THREADS)
        return tw_fail(error, TW_INPUT, "threads must be from 1 to %d, or 0 for all, not %d", MOST_THREADS, threads);
    const tw_simd *simd = widest_simd();
    tw_machine machine = {.threads = granted_threads(threads ? threads : tw_host_threads()), .simd = simd->name};
    TW_TRY(tw_stream_measure(stream_count(machine.threads), 1.0, &machine, error));
    TW_TRY(tw_peak_measure(&simd->f32, machine.threads, 0.35, &machine.flops_f32, error));
    TW_TRY(tw_peak_measure(&simd->f64, machine.threads, 0.35, &machine.flops_f64, error));
    *result = machine;
    return TW_OK;
}
