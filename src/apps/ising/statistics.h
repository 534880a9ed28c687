/* Means and their errors over a run of any length, in fixed memory. */
#ifndef TW_APPS_ISING_STATISTICS_H
#define TW_APPS_ISING_STATISTICS_H

#include "tilewave_ising.h"

enum { TW_ISING_BINS = 4096, TW_ISING_MOMENTS = 7 };

/* Starts as {0}. Sweeps are summed in bins of 2^`doublings`, which merge in pairs when they run out. */
typedef struct tw_ising_record {
    int64_t sweeps;
    int doublings;
    double first_energy, first_size; /* variances are taken about these, so as to lose no digits */
    double bins[TW_ISING_BINS][TW_ISING_MOMENTS];
} tw_ising_record;

void tw_ising_record_add(tw_ising_record *record, double energy, double magnetisation);
tw_ising_result tw_ising_record_summarise(const tw_ising_record *record, double spins, double temperature);

#endif
