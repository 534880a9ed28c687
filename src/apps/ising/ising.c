/* The public calls on one Ising lattice. They run sweeps on the host or a device, in batches, and turn each sweep's
 * counts of spins and bonds into its energy and magnetisation. */
#include "apps/ising/ising.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "apps/ising/statistics.h"
#include "base/array.h"

enum { LARGEST_SIZE = 1 << 24, ENOUGH_SWEEPS = 100, ENOUGH_WARMUP = 10 }; /* the last two in correlation times */

bool tw_ising_is_on_host(const tw_ising_options *options) {
    return !options->backend || !strcmp(options->backend, "cpu");
}

static tw_status check_conditions(double temperature, double field, tw_error *error) {
    if (!(temperature > 0) || isinf(temperature))
        return tw_fail(error, TW_INPUT, "the temperature must be positive and finite, not %g", temperature);
    if (!(fabs(field) <= 1e100)) return tw_fail(error, TW_INPUT, "the field must be within ±1e100, not %g", field);
    return TW_OK;
}

tw_status tw_ising_check(const tw_ising_options *options, tw_error *error) {
    tw_device_kind kind = TW_CUDA;
    if (options->size < 2 || options->size % 2)
        return tw_fail(error, TW_INPUT,
                       "the size must be even and at least 2, for a checkerboard to wrap round; not %lld",
                       (long long)options->size);
    if (options->size > LARGEST_SIZE) return tw_fail(error, TW_INPUT, "the size must be at most %d", LARGEST_SIZE);
    TW_TRY(check_conditions(options->temperature, options->field, error));
    if ((unsigned)options->method > TW_ISING_HEAT_BATH) return tw_fail(error, TW_INPUT, "unknown method");
    if ((unsigned)options->start > TW_ISING_RANDOM) return tw_fail(error, TW_INPUT, "unknown start");
    if (options->threads < 0 || options->threads > 4096)
        return tw_fail(error, TW_INPUT, "threads must be at most 4096, and not negative");
    if (!tw_ising_is_on_host(options) && !tw_device_kind_named(options->backend, &kind))
        return tw_fail(error, TW_INPUT, "the back end must be cpu, cuda or opencl, not '%s'", options->backend);
    tw_ising_layout layout = tw_lattice_lay_out(options->size);
    if (tw_lattice_bytes(&layout) > tw_host_memory_bytes())
        return tw_fail(error, TW_SYSTEM, "a lattice of size %lld needs %.1f GB of memory, and there are %.1f",
                       (long long)options->size, 1e-9 * (double)tw_lattice_bytes(&layout),
                       1e-9 * (double)tw_host_memory_bytes());
    return TW_OK;
}

tw_status tw_ising_check_sweeps(int64_t warmup, int64_t sweeps, tw_error *error) {
    if (warmup < 0) return tw_fail(error, TW_INPUT, "the warm-up cannot be negative");
    if (sweeps < 1) return tw_fail(error, TW_INPUT, "at least one sweep must be measured");
    return TW_OK;
}

tw_status tw_ising_create(const tw_ising_options *options, tw_ising **ising, tw_error *error) {
    *ising = NULL;
    TW_TRY(tw_ising_check(options, error));
    tw_ising *made = calloc(1, sizeof *made);
    if (!made) return tw_fail_memory(error);
    made->options = *options;
    made->options.backend = NULL; /* only borrowed */
    tw_device_kind kind = TW_CUDA;
    tw_status status = tw_lattice_create(options, &made->lattice, error);
    if (status == TW_OK && !tw_ising_is_on_host(options) && tw_device_kind_named(options->backend, &kind))
        status = tw_lattice_copy_open(&made->lattice, kind, &made->copy, error);
    if (status == TW_OK)
        *ising = made;
    else
        tw_ising_destroy(made);
    return status;
}

void tw_ising_destroy(tw_ising *ising) {
    if (!ising) return;
    tw_device_close(ising->copy.device);
    tw_lattice_release(&ising->lattice);
    free(ising);
}

tw_status tw_ising_set_conditions(tw_ising *ising, double temperature, double field, tw_error *error) {
    TW_TRY(check_conditions(temperature, field, error));
    ising->options.temperature = temperature;
    ising->options.field = field;
    ising->lattice.odds = tw_ising_odds_of(ising->options.method, temperature, field);
    return TW_OK;
}

/* Where the measurements go. Any of them may be null. */
typedef struct sink {
    double *energies, *magnetisations;
    tw_ising_record *record;
} sink;

static double spin_count(const tw_ising *ising) {
    return (double)ising->options.size * (double)ising->options.size;
}

static void deliver(const tw_ising *ising, tw_ising_census census, int64_t sweep, sink to) {
    double spins = spin_count(ising), m = (2 * (double)census.up - spins) / spins;
    double e = 2 * ((double)census.unlike - spins) / spins - ising->options.field * m;
    if (to.energies) to.energies[sweep] = e;
    if (to.magnetisations) to.magnetisations[sweep] = m;
    if (to.record) tw_ising_record_add(to.record, e, m);
}

/* Sweeps in batches that are long beside the cost of a launch or of starting threads, and short enough for the
 * watcher to interrupt. */
static tw_status advance(tw_ising *ising, int64_t sweeps, sink to, tw_watch *watch, tw_error *error) {
    const tw_lattice *lattice = &ising->lattice;
    int threads = tw_lattice_threads(&lattice->layout, ising->options.threads);
    double flips = ising->copy.device ? 3e10 : 2e8 * threads;
    int64_t batch = (int64_t)fmin(ceil(flips / spin_count(ising)), TW_ISING_MOST_SWEEPS);
    tw_ising_census storage[TW_ISING_MOST_SWEEPS];
    tw_ising_census *censuses = to.energies || to.magnetisations || to.record ? storage : NULL;
    for (int64_t done = 0, count = 0; done < sweeps; done += count) {
        if (!tw_watch_advance(watch, 0)) return tw_watch_end(watch, error);
        count = tw_min(batch, sweeps - done);
        memset(storage, 0, (size_t)count * sizeof *storage);
        if (ising->copy.device)
            TW_TRY(tw_lattice_copy_sweep(lattice, &ising->copy, (int)count, censuses, error));
        else
            tw_lattice_sweep(lattice, tw_ising_kernel_choose(0), threads, (int)count, censuses);
        for (int64_t i = 0; censuses && i < count; i++) deliver(ising, censuses[i], done + i, to);
        watch->done += count;
    }
    return TW_OK;
}

tw_status tw_ising_sweep(tw_ising *ising, int64_t sweeps, double *energies, double *magnetisations, tw_error *error) {
    if (sweeps < 0) return tw_fail(error, TW_INPUT, "the number of sweeps cannot be negative");
    tw_watch watch = {.watcher = ising->options.watcher, .activity = "sweeping", .total = (double)sweeps};
    return advance(ising, sweeps, (sink){energies, magnetisations, NULL}, &watch, error);
}

tw_status tw_ising_sample(tw_ising *ising, int64_t warmup, int64_t sweeps, tw_watch *watch, tw_ising_result *result,
                          tw_error *error) {
    tw_ising_record *record = calloc(1, sizeof *record);
    if (!record) return tw_fail_memory(error);
    double start = tw_seconds();
    tw_status status = advance(ising, warmup, (sink){0}, watch, error);
    if (status == TW_OK) status = advance(ising, sweeps, (sink){.record = record}, watch, error);
    if (status == TW_OK) {
        double seconds = tw_seconds() - start;
        *result = tw_ising_record_summarise(record, spin_count(ising), ising->options.temperature);
        result->seconds = seconds;
    }
    free(record);
    return status;
}

/* A run of only a few correlation times underestimates that time, so the advice gives a lower bound. */
void tw_ising_warn(const tw_notes *notes, int64_t warmup, const tw_ising_result *result) {
    double tau = result->correlation_time;
    if (result->sweeps < 2)
        tw_note(notes, "warning: at T = %g, one sweep is too short a run to give error bars", result->temperature);
    else if (isnan(tau))
        tw_note(notes, "warning: at T = %g, neither the energy nor |m| ever changed, so the error bars say nothing",
                result->temperature);
    else if ((double)result->sweeps < ENOUGH_SWEEPS * tau)
        tw_note(notes,
                "warning: at T = %g, the run is too short for its correlation time of at least %.1f sweeps, and the "
                "error bars may be too small; measure %.0f sweeps or more",
                result->temperature, tau, ceil(ENOUGH_SWEEPS * tau));
    else if ((double)warmup < ENOUGH_WARMUP * tau)
        tw_note(notes,
                "warning: at T = %g, the warm-up is too short for the correlation time of %.1f sweeps, and the start "
                "may bias the results; warm up for %.0f sweeps or more",
                result->temperature, tau, ceil(ENOUGH_WARMUP * tau));
}

tw_status tw_ising_measure(tw_ising *ising, int64_t warmup, int64_t sweeps, tw_ising_result *result, tw_error *error) {
    TW_TRY(tw_ising_check_sweeps(warmup, sweeps, error));
    tw_watch watch = {
        .watcher = ising->options.watcher, .activity = "sweeping", .total = (double)warmup + (double)sweeps};
    TW_TRY(tw_ising_sample(ising, warmup, sweeps, &watch, result, error));
    tw_ising_warn(&ising->options.notes, warmup, result);
    return TW_OK;
}

static tw_status fetch_rows(tw_ising *ising, int64_t first_row, int64_t rows, tw_error *error) {
    if (first_row < 0 || rows < 0 || rows > ising->options.size - first_row)
        return tw_fail(error, TW_INPUT, "a lattice of size %lld does not have %lld rows from row %lld",
                       (long long)ising->options.size, (long long)rows, (long long)first_row);
    return tw_lattice_copy_fetch(&ising->lattice, &ising->copy, error);
}

tw_status tw_ising_get_spins(tw_ising *ising, int64_t first_row, int64_t rows, int8_t *spins, tw_error *error) {
    TW_TRY(fetch_rows(ising, first_row, rows, error));
    for (int64_t i = 0; i < rows; i++)
        tw_lattice_get_row(&ising->lattice, first_row + i, spins + i * ising->options.size);
    return TW_OK;
}

tw_status tw_ising_set_spins(tw_ising *ising, int64_t first_row, int64_t rows, const int8_t *spins, tw_error *error) {
    int64_t size = ising->options.size;
    TW_TRY(fetch_rows(ising, first_row, rows, error));
    for (int64_t i = 0; i < rows * size; i++)
        if (spins[i] != 1 && spins[i] != -1)
            return tw_fail(error, TW_INPUT, "the spin at (%lld, %lld) is %d, and must be 1 or -1",
                           (long long)(first_row + i / size), (long long)(i % size), spins[i]);
    for (int64_t i = 0; i < rows; i++) tw_lattice_set_row(&ising->lattice, first_row + i, spins + i * size);
    ising->copy.is_behind = true;
    return TW_OK;
}
