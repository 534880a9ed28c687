/* The instrument's minimum-variance reconstructor, as if its aperture were infinite. Each spatial frequency k is then a
 * problem of its own. The channels see the layers through M(k), the layers have the diagonal covariance P(k), and with
 * the noise variance v
 *     R(k) = P M^H (M P M^H + v I)^-1 = (M^H M + v P^-1)^-1 M^H,
 * where the second form has only one unknown for each layer. Transformed back, R is a filter for each layer and
 * channel, and the matrix reads it at the actuator's position less the subaperture's. */
#include <math.h>
#include <stdlib.h>

#include "apps/ao/instrument.h"

enum { LAYERS = TW_AO_LAYERS, WIDEST = LAYERS + 2 * TW_AO_MOST_STARS };

static const double noise_share = 0.05; /* of the mean variance of a slope */

static double complex response(const tw_ao_instrument *instrument, int channel, int layer, const double k[2]) {
    double at[2];
    tw_ao_footprint(instrument, channel, layer, at);
    return 2 * I / instrument->pitch * sin(M_PI * k[channel % 2]) * cexp(2 * M_PI * I * (k[0] * at[0] + k[1] * at[1]));
}

static double noise_variance(const tw_ao_instrument *instrument, int64_t cells) {
    double sum = 0, k[2];
    for (int64_t cell = 0; cell < cells; cell++) {
        tw_ao_frequency(instrument, cell, k);
        for (int layer = 0; layer < LAYERS; layer++)
            sum += tw_ao_spectrum(instrument, layer, k) * pow(cabs(response(instrument, 0, layer, k)), 2);
    }
    return noise_share * sum / (double)cells; /* by symmetry, every channel has the same */
}

/* Gauss-Jordan on [M^H M + v P^-1 | M^H]. The first block is positive definite, so no rows are exchanged. */
static void solve_frequency(const tw_ao_instrument *instrument, double noise, int64_t cell, double complex *filters) {
    double complex rows[LAYERS][WIDEST] = {0};
    double k[2];
    int64_t channels = instrument->channels, cells = (int64_t)instrument->side * instrument->side;
    tw_ao_frequency(instrument, cell, k);
    for (int l = 0; l < LAYERS; l++) rows[l][l] = noise / tw_ao_spectrum(instrument, l, k);
    for (int c = 0; c < channels; c++) {
        for (int l = 0; l < LAYERS; l++) rows[l][LAYERS + c] = conj(response(instrument, c, l, k));
        for (int l = 0; l < LAYERS; l++)
            for (int other = 0; other < LAYERS; other++)
                rows[l][other] += rows[l][LAYERS + c] * conj(rows[other][LAYERS + c]);
    }
    for (int pivot = 0; pivot < LAYERS; pivot++)
        for (int l = 0; l < LAYERS; l++) {
            double complex factor = rows[l][pivot] / creal(rows[pivot][pivot]);
            for (int j = 0; l != pivot && j < LAYERS + channels; j++) rows[l][j] -= factor * rows[pivot][j];
        }
    for (int l = 0; l < LAYERS; l++)
        for (int c = 0; c < channels; c++)
            filters[(l * channels + c) * cells + cell] = rows[l][LAYERS + c] / (creal(rows[l][l]) * (double)cells);
}

/* `table` is [layer][cell][channel], so that a subaperture's channels are copied together. */
static tw_status tabulate(const tw_ao_instrument *instrument, double complex *filters, float *table, tw_error *error) {
    int64_t channels = instrument->channels, cells = (int64_t)instrument->side * instrument->side;
    double noise = noise_variance(instrument, cells);
    for (int64_t cell = 0; cell < cells; cell++) solve_frequency(instrument, noise, cell, filters);
    for (int64_t f = 0; f < LAYERS * channels; f++) {
        TW_TRY(tw_ao_synthesise(instrument, filters + f * cells, error));
        for (int64_t cell = 0; cell < cells; cell++)
            table[(f / channels * cells + cell) * channels + f % channels] = (float)creal(filters[f * cells + cell]);
    }
    return TW_OK;
}

static void fill(const tw_ao_instrument *instrument, const float *table, float *entry) {
    int64_t channels = instrument->channels, cells = (int64_t)instrument->side * instrument->side;
    const tw_ao_sites *pupil = &instrument->subapertures;
    for (int layer = 0; layer < LAYERS; layer++) {
        const tw_ao_sites *mirror = &instrument->mirrors[layer];
        for (const tw_ao_site *a = mirror->items; a < mirror->items + mirror->count; a++)
            for (const tw_ao_site *s = pupil->items; s < pupil->items + pupil->count; s++) {
                const float *from =
                    table + (layer * cells + tw_ao_cell(instrument, a->x - s->x, a->y - s->y)) * channels;
                for (int c = 0; c < channels; c++) *entry++ = from[c];
            }
    }
}

tw_status tw_ao_instrument_control(const tw_ao_instrument *instrument, tw_ndarray *control, tw_error *error) {
    TW_TRY(tw_ndarray_create(TW_FLOAT32, 2, (int64_t[]){instrument->actuators, instrument->slopes}, control, error));
    size_t count = (size_t)LAYERS * (size_t)instrument->channels * (size_t)instrument->side * (size_t)instrument->side;
    double complex *filters = calloc(count, sizeof *filters);
    float *table = calloc(count, sizeof *table);
    tw_status status = filters && table ? tabulate(instrument, filters, table, error) : tw_fail_memory(error);
    if (status == TW_OK)
        fill(instrument, table, control->data);
    else
        tw_ndarray_release(control);
    free(filters);
    free(table);
    return status;
}
