/* Pictures of a lattice, and of a scan over the exact solution. */
#include <math.h>
#include <stdlib.h>

#include "apps/ising/ising.h"
#include "base/array.h"
#include "tilewave_chart.h"

enum { PICTURE_SIDE = 1024, LEAST_PICTURE_SIDE = 512, CURVE_POINTS = 801, QUANTITIES = 6, EXACT_QUANTITIES = 3 };

static void describe(const tw_ising_options *options, bool has_temperature, char *text, size_t size) {
    int length = snprintf(text, size, "Ising model, %lld × %lld", (long long)options->size, (long long)options->size);
    if (has_temperature) length += snprintf(text + length, size - (size_t)length, ", T = %g", options->temperature);
    if (options->field != 0) snprintf(text + length, size - (size_t)length, ", field %g", options->field);
}

/* The mean spin of each of side x side nearly equal squares. `row` and `sums` are scratch, of a row each. */
static tw_status average(tw_ising *ising, int64_t side, int8_t *row, int *sums, float *means, tw_error *error) {
    int64_t size = ising->options.size;
    for (int64_t y = 0; y < side; y++) {
        int64_t top = y * size / side, bottom = (y + 1) * size / side;
        for (int64_t i = top; i < bottom; i++) {
            TW_TRY(tw_ising_get_spins(ising, i, 1, row, error));
            for (int64_t j = 0; j < size; j++) sums[j] += row[j];
        }
        for (int64_t x = 0; x < side; x++) {
            int64_t left = x * size / side, right = (x + 1) * size / side, sum = 0;
            for (int64_t j = left; j < right; j++) {
                sum += sums[j];
                sums[j] = 0;
            }
            means[y * side + x] = (float)sum / (float)((bottom - top) * (right - left));
        }
    }
    return TW_OK;
}

tw_status tw_ising_draw_lattice(tw_ising *ising, const char *path, tw_error *error) {
    int64_t size = ising->options.size, side = tw_min(size, PICTURE_SIDE);
    int pixels = (int)(side * ((LEAST_PICTURE_SIDE + side - 1) / side));
    int8_t *row = calloc((size_t)size, 1);
    int *sums = calloc((size_t)size, sizeof *sums);
    float *means = malloc((size_t)(side * side) * sizeof *means);
    char title[128];
    describe(&ising->options, true, title, sizeof title);
    double edge = (double)size - 0.5;
    tw_chart_panel panel = {
        .x.label = "column",
        .y.label = "row",
        .colour = {.label = side < size ? "mean spin" : "spin", .from = -1, .to = 1},
        .image = {
            .f32 = means, .rows = side, .columns = side, .left = -0.5, .right = edge, .top = -0.5, .bottom = edge}};
    tw_chart chart = {.title = title, .panels = &panel, .panel_count = 1, .width = pixels, .height = pixels};
    tw_status status = row && sums && means ? average(ising, side, row, sums, means, error) : tw_fail_memory(error);
    if (status == TW_OK) status = tw_chart_write(&chart, path, error);
    free(row);
    free(sums);
    free(means);
    return status;
}

/* Rows of doubles, so that a series may stride down a column. */
typedef struct scan_row {
    double temperature, values[QUANTITIES], errors[QUANTITIES];
} scan_row;

static scan_row measured_row(const tw_ising_result *r) {
    tw_ising_estimate all[QUANTITIES] = {r->energy,         r->magnetisation, r->heat_capacity,
                                         r->susceptibility, r->binder,        {r->correlation_time, NAN}};
    scan_row row = {.temperature = r->temperature};
    for (int k = 0; k < QUANTITIES; k++) {
        row.values[k] = all[k].value;
        row.errors[k] = all[k].error;
    }
    return row;
}

/* The heat capacity has no bound at the critical point, so its curve is cut off a little above the measurements. */
static void fill_exact(const scan_row *measured, int count, scan_row *exact) {
    double lo = INFINITY, hi = 0, peak = 1.5;
    for (int i = 0; i < count; i++) {
        lo = fmin(lo, measured[i].temperature);
        hi = fmax(hi, measured[i].temperature);
        peak = fmax(peak, measured[i].values[2]);
    }
    for (int i = 0; i < CURVE_POINTS; i++) {
        double temperature = lo + (hi - lo) * i / (CURVE_POINTS - 1);
        tw_ising_exact at = tw_ising_onsager(temperature);
        exact[i] =
            (scan_row){.temperature = temperature,
                       .values = {at.energy, at.magnetisation, at.heat_capacity < 2 * peak ? at.heat_capacity : NAN}};
    }
}

static tw_chart_series column_of(const scan_row *rows, int count, int quantity, const char *name, bool is_exact) {
    return (tw_chart_series){.style = is_exact ? TW_CHART_LINE : TW_CHART_POINTS,
                             .name = name,
                             .count = count,
                             .x = &rows->temperature,
                             .y = rows->values + quantity,
                             .spread = is_exact ? NULL : rows->errors + quantity,
                             .stride = sizeof *rows / sizeof rows->temperature,
                             .colour = is_exact ? 1 : 2};
}

tw_status tw_ising_draw_scan(const tw_ising_options *options, const tw_ising_result *results, int count,
                             const char *path, tw_error *error) {
    static const char *const labels[QUANTITIES] = {"energy per spin", "|magnetisation|", "heat capacity",
                                                   "susceptibility",  "Binder cumulant", "correlation time (sweeps)"};
    static const double critical = TW_ISING_CRITICAL_TEMPERATURE;
    scan_row *exact = calloc(CURVE_POINTS + (size_t)count, sizeof *exact);
    if (!exact) return tw_fail_memory(error);
    scan_row *measured = exact + CURVE_POINTS;
    int finished = 0;
    for (int i = 0; i < count; i++)
        if (results[i].sweeps) measured[finished++] = measured_row(&results[i]);
    fill_exact(measured, finished, exact);
    bool spans_critical = exact[0].temperature < critical && critical < exact[CURVE_POINTS - 1].temperature;

    tw_chart_series series[QUANTITIES][3];
    tw_chart_panel panels[QUANTITIES];
    const char *exact_name = options->field != 0 ? "Onsager (no field)" : "Onsager";
    for (int k = 0; k < QUANTITIES; k++) {
        int used = 0;
        if (spans_critical)
            series[k][used++] = (tw_chart_series){
                .style = TW_CHART_MARK, .name = k ? NULL : "critical point", .count = 1, .x = &critical, .colour = 8};
        if (k < EXACT_QUANTITIES) series[k][used++] = column_of(exact, CURVE_POINTS, k, k ? NULL : exact_name, true);
        series[k][used++] = column_of(measured, finished, k, k ? NULL : "simulated", false);
        panels[k] = (tw_chart_panel){.x.label = "temperature",
                                     .y = {.label = labels[k], .log = k == 3 || k == 5},
                                     .series = series[k],
                                     .series_count = used};
    }
    char title[128];
    describe(options, false, title, sizeof title);
    tw_status status =
        tw_chart_write(&(tw_chart){.title = title, .panels = panels, .panel_count = QUANTITIES}, path, error);
    free(exact);
    return status;
}
