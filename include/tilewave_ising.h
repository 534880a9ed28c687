/* The two-dimensional Ising model on a periodic square, one spin to a bit. Spins s are +1 or -1, and the energy is
 * -(sum over bonds of s s') - field (sum of s). A sweep updates the sites whose row + column is even, then the rest.
 * The lattice depends only on the options' physics and seed: not on threads, processor or back end. */
#ifndef TILEWAVE_ISING_H
#define TILEWAVE_ISING_H

#include <stdint.h>

#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TW_ISING_CRITICAL_TEMPERATURE 2.269185314213022

typedef enum tw_ising_method { TW_ISING_METROPOLIS, TW_ISING_HEAT_BATH } tw_ising_method;

/* Aligned spins point along the field, or up if there is none. */
typedef enum tw_ising_start { TW_ISING_ALIGNED, TW_ISING_RANDOM } tw_ising_start;

/* Start from {0}, and give the size and temperature. */
typedef struct tw_ising_options {
    int64_t size; /* spins along a side; even */
    double temperature, field;
    tw_ising_method method;
    tw_ising_start start;
    uint64_t seed;
    uint32_t replica;    /* each number has random numbers of its own, from the same seed */
    const char *backend; /* "cpu" (or null), "cuda" or "opencl" */
    int threads;         /* 0 for OpenMP's default */
    tw_notes notes;
    tw_watcher watcher;
} tw_ising_options;

/* One standard error, which allows for correlation between sweeps. It is NaN after a single sweep. */
typedef struct tw_ising_estimate {
    double value, error;
} tw_ising_estimate;

/* With e and m the energy and the mean spin of one lattice, N its spins, and <> the mean over sweeps: */
typedef struct tw_ising_result {
    double temperature;
    int64_t sweeps;                         /* that were measured */
    tw_ising_estimate energy;               /* <e>, per spin */
    tw_ising_estimate magnetisation;        /* <|m|> */
    tw_ising_estimate signed_magnetisation; /* <m> */
    tw_ising_estimate heat_capacity;        /* N (<e^2> - <e>^2) / T^2 */
    tw_ising_estimate susceptibility;       /* N (<m^2> - <|m|>^2) / T */
    tw_ising_estimate binder;               /* 1 - <m^4> / (3 <m^2>^2) */
    double correlation_time;                /* integrated, in sweeps: the longer of e's and |m|'s; 1/2 if independent */
    double seconds;                         /* of sweeping, warm-up included */
} tw_ising_result;

/* ---- A lattice, swept by the caller. It serves one thread at a time. ---- */

typedef struct tw_ising tw_ising;

tw_status tw_ising_create(const tw_ising_options *options, tw_ising **ising, tw_error *error);
void tw_ising_destroy(tw_ising *ising);

/* For later sweeps: to anneal, or to trace a hysteresis loop. */
tw_status tw_ising_set_conditions(tw_ising *ising, double temperature, double field, tw_error *error);

/* Each array, unless it is null, receives e or m after each sweep. */
tw_status tw_ising_sweep(tw_ising *ising, int64_t sweeps, double *energies, double *magnetisations, tw_error *error);

/* Sweeps `warmup` times, then measures after each of `sweeps`. Warns if either is short beside the correlation time. */
tw_status tw_ising_measure(tw_ising *ising, int64_t warmup, int64_t sweeps, tw_ising_result *result, tw_error *error);

/* Copy whole rows of spins, each +1 or -1, out of or into the lattice. */
tw_status tw_ising_get_spins(tw_ising *ising, int64_t first_row, int64_t rows, int8_t *spins, tw_error *error);
tw_status tw_ising_set_spins(tw_ising *ising, int64_t first_row, int64_t rows, const int8_t *spins, tw_error *error);

/* ---- A whole run, as the command line does it ---- */

typedef struct tw_ising_job {
    const double *temperatures; /* in place of the options' own; number i runs as replica `options->replica + i` */
    int count;
    int64_t warmup, sweeps;
    /* By ending. .csv: a row of results for each temperature. .npy: the final spins as int8, [size, size] or, in a
     * scan, [count, size, size]. .png: the final lattice or, in a scan, the results over Onsager's solution. */
    const char *const *outputs;
    int output_count;
} tw_ising_job;

/* Fills `count` results, and *seconds (if not null) with the time spent sweeping. Small lattices share the threads by
 * temperature. If the watcher stops a scan, unfinished results have no `sweeps`, and the table and the curves are
 * written from the others. */
tw_status tw_ising_run(const tw_ising_options *options, const tw_ising_job *job, tw_ising_result *results,
                       double *seconds, tw_error *error);

/* ---- The infinite lattice with no field: the solution of Onsager and Yang, per spin ---- */

typedef struct tw_ising_exact {
    double energy, magnetisation, heat_capacity;
} tw_ising_exact;

tw_ising_exact tw_ising_onsager(double temperature);

#ifdef __cplusplus
}
#endif

#endif
