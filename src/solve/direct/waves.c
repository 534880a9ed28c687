/* Recognises an operator whose eigenvectors are sines or cosines, by trying a few modes of each family on it. There is
 * a family for each pair of Dirichlet and Neumann conditions, on grid points or on cell centres, and one for a periodic
 * axis. */
#include "solve/direct/waves.h"

const tw_wave_family tw_wave_families[] = {
    {.turns = 2},                                                     /* periodic */
    {.is_sine = true, .j0 = 1, .k0 = 1, .extra = 1, .turns = 1},      /* points: Dirichlet, Dirichlet */
    {.is_sine = false, .j0 = 0, .k0 = 0, .extra = -1, .turns = 1},    /* points: Neumann, Neumann */
    {.is_sine = true, .j0 = 1, .k0 = 0.5, .extra = 0, .turns = 1},    /* points: Dirichlet, Neumann */
    {.is_sine = false, .j0 = 0, .k0 = 0.5, .extra = 0, .turns = 1},   /* points: Neumann, Dirichlet */
    {.is_sine = true, .j0 = 0.5, .k0 = 1, .extra = 0, .turns = 1},    /* cells: Dirichlet, Dirichlet */
    {.is_sine = false, .j0 = 0.5, .k0 = 0, .extra = 0, .turns = 1},   /* cells: Neumann, Neumann */
    {.is_sine = true, .j0 = 0.5, .k0 = 0.5, .extra = 0, .turns = 1},  /* cells: Dirichlet, Neumann */
    {.is_sine = false, .j0 = 0.5, .k0 = 0.5, .extra = 0, .turns = 1}, /* cells: Neumann, Dirichlet */
};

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
