#include "solve/direct/waves.h"

const tw_wave_family tw_wave_families[] = {{false, 0, 0, 0, 2},      /* periodic */
                                           {true, 1, 1, 1, 1},       /* points: value, value */
                                           {false, 0, 0, -1, 1},     /* points: flux, flux */
                                           {true, 1, 0.5, 0, 1},     /* points: value, flux */
                                           {false, 0, 0.5, 0, 1},    /* points: flux, value */
                                           {true, 0.5, 1, 0, 1},     /* cells: value, value */
                                           {false, 0.5, 0, 0, 1},    /* cells: flux, flux */
                                           {true, 0.5, 0.5, 0, 1},   /* cells: value, flux */
                                           {false, 0.5, 0.5, 0, 1}}; /* cells: flux, value */

/* theta_k x, reduced before it is rounded. */
static double phase(const tw_wave_family *modes, int64_t length, int64_t k, double x) {
    double half_period = (double)(length + modes->extra);
    return M_PI * remainder(modes->turns * ((double)k + modes->k0) * x, 2 * half_period) / half_period;
}

/* From the middle row, which sums to 0, in a form that keeps small eigenvalues accurate. */
double tw_wave_eigenvalue(const tw_axis_operator *line, const tw_wave_family *modes, int64_t k) {
    double value = 0;
    for (int offset = -line->reach; offset <= line->reach; offset++)
        value -=
            2 * tw_axis_band(line, offset)[line->length / 2] * pow(sin(phase(modes, line->length, k, offset) / 2), 2);
    return value;
}

static bool is_eigenvector(const tw_axis_operator *line, const tw_wave_family *modes, int64_t k) {
    double (*wave)(double) = modes->is_sine ? sin : cos;
    double value = tw_wave_eigenvalue(line, modes, k);
    for (int64_t i = 0; i < line->length; i++) {
        double rest = -value * wave(phase(modes, line->length, k, (double)i + modes->j0)), size = 0;
        for (int offset = -line->reach; offset <= line->reach; offset++) {
            double entry = tw_axis_band(line, offset)[i];
            rest += entry * wave(phase(modes, line->length, k, (double)(i + offset) + modes->j0));
            size += fabs(entry);
        }
        if (!(fabs(rest) <= 2 * line->rounding * size)) return false;
    }
    return true;
}

/* A row has 2 reach + 1 entries, so that many modes, spread over the spectrum, pin it down. */
int tw_find_wave_family(const tw_axis_operator *line) {
    int probes = 2 * line->reach + 1;
    if (line->length < 2 * probes) return -1;
    for (int i = 0; i < TW_WAVE_FAMILIES; i++) {
        bool fits = line->periodic == (tw_wave_families[i].turns == 2);
        if (tw_wave_families[i].k0 == 0) fits &= tw_axis_sums_to_zero(line); /* the first mode is a constant */
        for (int probe = 0; fits && probe < probes; probe++)
            fits = is_eigenvector(line, &tw_wave_families[i],
                                  1 + line->length * probe / probes / tw_wave_families[i].turns);
        if (fits) return i;
    }
    return -1;
}
