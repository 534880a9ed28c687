/* Counts errors, and writes their rates as a table and as curves. */
#ifndef TW_APPS_MIMO_RATES_H
#define TW_APPS_MIMO_RATES_H

#include "base/error.h"
#include "tilewave_mimo.h"

enum { TW_MIMO_MOST_DETECTORS = 32 };

/* Errors come in bursts, so their spread is taken from the square of each vector's count. */
typedef struct tw_mimo_tally {
    int64_t bits, squared_bits, symbols;
} tw_mimo_tally;

tw_mimo_tally tw_mimo_compare(const int32_t *sent, const int32_t *detected, int senders);
tw_mimo_errors tw_mimo_rates(tw_mimo_tally tally, int points, int64_t vectors, int senders);

tw_status tw_mimo_write_table(const tw_mimo_experiment *experiment, const tw_mimo_errors *errors, const char *path,
                              tw_error *error);
tw_status tw_mimo_draw_curves(const tw_mimo_experiment *experiment, const tw_mimo_errors *errors, const char *path,
                              tw_error *error);

#endif
