/* Operators whose eigenvectors are sines or cosines. */
#ifndef TW_SOLVE_DIRECT_WAVES_H
#define TW_SOLVE_DIRECT_WAVES_H

#include "solve/direct/separate.h"

/* Mode k of a family is the sine or cosine of theta_k (j + j0) at point j, with theta_k = pi turns (k + k0)/(n +
 * extra). `turns` is 2 on a periodic axis, and otherwise 1. */
typedef struct tw_wave_family {
    bool is_sine;
    double j0, k0;
    int extra, turns;
} tw_wave_family;

enum { TW_WAVE_FAMILIES = 9 };
extern const tw_wave_family tw_wave_families[TW_WAVE_FAMILIES];

/* The number of the operator's family, or -1. */
int tw_find_wave_family(const tw_axis_operator *line);

double tw_wave_eigenvalue(const tw_axis_operator *line, const tw_wave_family *modes, int64_t k);

#endif
