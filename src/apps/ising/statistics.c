/* Thermodynamic averages, with error bars that allow for autocorrelation.
 *
 * Each result is a function of a few means. Its error is that of the mean of the series that the function's gradient
 * makes of them (Wolff, 2004), with autocovariances summed for as long as their pairs are positive (Geyer, 1992). */
#include "apps/ising/statistics.h"

#include <math.h>
#include <string.h>

/* The powers of e - e0, of |m| - |m0|, and of m. */
enum { E1, E2, A1, A2, M1, M2, M4 };

typedef struct moments {
    double of[TW_ISING_MOMENTS];
} moments;

static void merge_pairs(tw_ising_record *record) {
    for (int bin = 0; bin < TW_ISING_BINS / 2; bin++)
        for (int k = 0; k < TW_ISING_MOMENTS; k++)
            record->bins[bin][k] = record->bins[2 * bin][k] + record->bins[2 * bin + 1][k];
    memset(record->bins[TW_ISING_BINS / 2], 0, sizeof record->bins / 2);
    record->doublings++;
}

void tw_ising_record_add(tw_ising_record *record, double energy, double magnetisation) {
    if (!record->sweeps) {
        record->first_energy = energy;
        record->first_size = fabs(magnetisation);
    }
    if (record->sweeps >> record->doublings == TW_ISING_BINS) merge_pairs(record);
    double e = energy - record->first_energy, a = fabs(magnetisation) - record->first_size, m = magnetisation;
    moments terms = {{[E1] = e, [E2] = e * e, [A1] = a, [A2] = a * a, [M1] = m, [M2] = m * m, [M4] = m * m * m * m}};
    double *bin = record->bins[record->sweeps++ >> record->doublings];
    for (int k = 0; k < TW_ISING_MOMENTS; k++) bin[k] += terms.of[k];
}

static double autocovariance(const double *series, int count, int lag) {
    double sum = 0;
    for (int i = lag; i < count; i++) sum += series[i] * series[i - lag];
    return sum / (count - 1);
}

/* A series that alternates can have a sum near zero, which a short run measures badly: so it is never taken to be
 * better than independent. */
static double error_along(const tw_ising_record *record, moments gradient) {
    int count = (int)(record->sweeps >> record->doublings);
    if (count < 2) return NAN;
    double series[TW_ISING_BINS], mean = 0, width = ldexp(1, record->doublings);
    for (int bin = 0; bin < count; bin++) {
        series[bin] = 0;
        for (int k = 0; k < TW_ISING_MOMENTS; k++)
            series[bin] += gradient.of[k] * (record->bins[bin][k] - record->bins[0][k]) / width;
        mean += series[bin] / count;
    }
    for (int bin = 0; bin < count; bin++) series[bin] -= mean;
    double variance = autocovariance(series, count, 0), sum = -variance;
    for (int lag = 0; lag + 1 < count; lag += 2) {
        double pair = autocovariance(series, count, lag) + autocovariance(series, count, lag + 1);
        if (!(pair > 0)) break;
        sum += 2 * pair;
    }
    return sqrt(fmax(sum, variance) * width / (double)record->sweeps);
}

static tw_ising_estimate estimate(const tw_ising_record *record, double value, moments gradient) {
    return (tw_ising_estimate){value, isnan(value) ? NAN : error_along(record, gradient)};
}

tw_ising_result tw_ising_record_summarise(const tw_ising_record *record, double spins, double temperature) {
    double mean[TW_ISING_MOMENTS] = {0}, sweeps = (double)record->sweeps;
    for (int k = 0; k < TW_ISING_MOMENTS; k++) {
        for (int bin = 0; bin < TW_ISING_BINS; bin++) mean[k] += record->bins[bin][k];
        mean[k] /= sweeps;
    }
    double e_variance = fmax(mean[E2] - mean[E1] * mean[E1], 0), a_variance = fmax(mean[A2] - mean[A1] * mean[A1], 0);
    double chi = spins / temperature, heat = chi / temperature, ratio = mean[M4] / (3 * mean[M2] * mean[M2]);
    tw_ising_result r = {
        .temperature = temperature,
        .sweeps = record->sweeps,
        .energy = estimate(record, record->first_energy + mean[E1], (moments){{[E1] = 1}}),
        .magnetisation = estimate(record, record->first_size + mean[A1], (moments){{[A1] = 1}}),
        .signed_magnetisation = estimate(record, mean[M1], (moments){{[M1] = 1}}),
        .heat_capacity = estimate(record, heat * e_variance, (moments){{[E1] = -2 * heat * mean[E1], [E2] = heat}}),
        .susceptibility = estimate(record, chi * a_variance, (moments){{[A1] = -2 * chi * mean[A1], [A2] = chi}}),
        .binder = estimate(record, 1 - ratio,
                           (moments){{[M2] = 2 * ratio / mean[M2], [M4] = -1 / (3 * mean[M2] * mean[M2])}}),
    };
    /* error^2 = 2 tau variance / sweeps. With no variance, tau is NaN. */
    r.correlation_time =
        sweeps / 2 * fmax(pow(r.energy.error, 2) / e_variance, pow(r.magnetisation.error, 2) / a_variance);
    return r;
}
