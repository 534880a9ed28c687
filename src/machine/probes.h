/* The parts of tw_machine_measure. Each repeats its trials for about `seconds`, and at least once. */
#ifndef TW_MACHINE_PROBES_H
#define TW_MACHINE_PROBES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/host.h"
#include "tilewave_machine.h"

/* Fills in the four bandwidths, from three arrays of `count` doubles and `machine->threads` threads. */
tw_status tw_stream_measure(int64_t count, double seconds, tw_machine *machine, tw_error *error);

/* Repeats x = factor*x + 1 in `width` independent lanes, where lane k starts at k. Returns the sum of the lanes. */
typedef struct tw_chains {
    double (*run)(int repeats, double factor);
    int width;
} tw_chains;

typedef struct tw_simd {
    const char *name;
    tw_simd_level level;
    tw_chains f32, f64;
} tw_simd;

/* Widest first. The last one runs on every processor of this architecture. */
extern const tw_simd tw_simds[];
extern const int tw_simd_count;

tw_status tw_peak_measure(const tw_chains *chains, int threads, double seconds, double *flops, tw_error *error);

#endif
