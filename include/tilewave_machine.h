/* The two ceilings of this computer: memory bandwidth and arithmetic. */
#ifndef TILEWAVE_MACHINE_H
#define TILEWAVE_MACHINE_H

#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tw_machine {
    int threads; /* that took part */
    /* McCalpin's STREAM kernels, in bytes a second. As in STREAM, the read that precedes a write is not counted. */
    double copy, scale, sum, triad;
    /* Operations a second at the widest SIMD that the processor has. A fused multiply-add counts as two. */
    double flops_f32, flops_f64;
    const char *simd; /* "AVX-512", "AVX2", "SSE2", "NEON" or "generic"; a static string */
} tw_machine;

/* Takes about two seconds, and reports the best of several trials. `threads` is 0 for all of them. */
tw_status tw_machine_measure(int threads, tw_machine *result, tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
