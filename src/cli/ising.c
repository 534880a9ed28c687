/* tilewave ising: simulates the Ising model at one temperature or over a scan. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tool.h"
#include "tilewave_ising.h"

enum { ISING = 1, MOST_TEMPERATURES = 100000 };

typedef struct arguments {
    tw_ising_options options;
    cli_range temperatures;
    int64_t warmup, sweeps, seed;
    cli_texts outputs;
} arguments;

#define AT(member) offsetof(arguments, member)

/* clang-format off */
static const cli_option options[] = {
    {.name = "size", .value = "L", .kind = CLI_WHOLE, .offset = AT(options.size), .required = ISING,
     .help = "spins along a side; even"},
    {.name = "temperature", .value = "T", .kind = CLI_RANGE, .offset = AT(temperatures), .required = ISING,
     .help = "or FIRST:LAST:COUNT, to scan; 2.269 is critical"},
    {.name = "warmup", .value = "N", .kind = CLI_WHOLE, .offset = AT(warmup),
     .help = "sweeps before measuring (1000)"},
    {.name = "sweeps", .value = "N", .kind = CLI_WHOLE, .offset = AT(sweeps), .help = "sweeps measured (10000)"},
    {.name = "field", .value = "H", .kind = CLI_NUMBER, .offset = AT(options.field),
     .help = "the external field (0)"},
    {.name = "method", .value = "metropolis|heat-bath", .kind = CLI_CHOICE, .offset = AT(options.method),
     .help = "(metropolis)"},
    {.name = "start", .value = "aligned|random", .kind = CLI_CHOICE, .offset = AT(options.start),
     .help = "aligned is up, or along the field (aligned)"},
    {.name = "seed", .value = "S", .kind = CLI_WHOLE, .offset = AT(seed), .help = "(0)"},
    {.name = "backend", .value = "NAME", .kind = CLI_TEXT, .offset = AT(options.backend),
     .help = "cpu, cuda or opencl (cpu)"},
    {.name = "out", .value = "PATH", .kind = CLI_TEXTS, .offset = AT(outputs),
     .help = ".npy (spins), .csv (results), .png (lattice, or curves) or none; may be repeated"},
    {0},
};
/* clang-format on */

static const struct {
    const char *name, *error_name;
    size_t offset;
} estimates[] = {
#define ESTIMATE(name)                                                                                                 \
    { #name, #name "_error", offsetof(tw_ising_result, name) }
    ESTIMATE(energy),        ESTIMATE(magnetisation),  ESTIMATE(signed_magnetisation),
    ESTIMATE(heat_capacity), ESTIMATE(susceptibility), ESTIMATE(binder),
};
enum { ESTIMATES = sizeof estimates / sizeof *estimates };

static tw_ising_estimate estimate_of(const tw_ising_result *result, int k) {
    return *(const tw_ising_estimate *)((const char *)result + estimates[k].offset);
}

/* To the second digit of its error. */
static void print_estimate(tw_ising_estimate estimate, int width) {
    char text[128];
    int decimals = estimate.error > 0 ? (int)fmin(fmax(1 - floor(log10(estimate.error)), 0), 14) : 6;
    snprintf(text, sizeof text, "%.*f ± %.*f", decimals, estimate.value, decimals, estimate.error);
    printf("%-*s", width, text);
}

static void report_lines(cli_task *task, const tw_ising_result *result) {
    for (int k = 0; k < ESTIMATES; k++) {
        cli_report_line(task, estimates[k].name);
        print_estimate(estimate_of(result, k), 0);
    }
    cli_report_line(task, "correlation_time");
    printf("%.1f sweeps", result->correlation_time);
}

static void report_table(cli_task *task, const tw_ising_result *results, int count) {
    static const int shown[] = {0, 1, 3, 4, 5};
    enum { SHOWN = sizeof shown / sizeof *shown, WIDTH = 22 };
    cli_progress_clear(&task->bar);
    printf("%-12s", "temperature");
    for (int k = 0; k < SHOWN; k++) printf(" %-*s", k + 1 < SHOWN ? WIDTH : 0, estimates[shown[k]].name);
    for (int i = 0; i < count; i++) {
        printf("\n%-12g", results[i].temperature);
        for (int k = 0; k < SHOWN; k++) /* ± takes two bytes */
        {
            putchar(' ');
            print_estimate(estimate_of(&results[i], shown[k]), k + 1 < SHOWN ? WIDTH + 1 : 0);
        }
    }
    putchar('\n');
}

/* The double at `offset` in each result: a number for one temperature, and a list for a scan. */
static void report_member(cli_task *task, const char *name, const tw_ising_result *results, int count, size_t offset) {
    tw_json *json = cli_report_json(task);
    if (count > 1) tw_json_begin_array(json, name);
    for (int i = 0; i < count; i++) {
        double value = *(const double *)((const char *)&results[i] + offset);
        tw_json_number(json, count > 1 ? NULL : name, value);
    }
    if (count > 1) tw_json_end_array(json);
}

static void report_json(cli_task *task, const arguments *a, const tw_ising_result *results, int count) {
    cli_report_number(task, "size", (double)a->options.size, NULL);
    cli_report_number(task, "field", a->options.field, NULL);
    cli_report_number(task, "warmup", (double)a->warmup, NULL);
    cli_report_number(task, "sweeps", (double)a->sweeps, NULL);
    cli_report_text(task, "backend", a->options.backend);
    report_member(task, "temperature", results, count, offsetof(tw_ising_result, temperature));
    for (int k = 0; k < ESTIMATES; k++) {
        report_member(task, estimates[k].name, results, count, estimates[k].offset);
        report_member(task, estimates[k].error_name, results, count,
                      estimates[k].offset + offsetof(tw_ising_estimate, error));
    }
    report_member(task, "correlation_time", results, count, offsetof(tw_ising_result, correlation_time));
}

static void report(cli_task *task, const arguments *a, const tw_ising_result *results, double seconds) {
    int count = a->temperatures.count;
    double flips = pow((double)a->options.size, 2) * ((double)a->warmup + (double)a->sweeps) * count;
    if (task->json)
        report_json(task, a, results, count);
    else if (count > 1)
        report_table(task, results, count);
    else
        report_lines(task, results);
    cli_report_number(task, "seconds", seconds, NULL);
    cli_report_number(task, "flips_per_ns", flips / (1e9 * seconds), NULL);
}

static bool names_ending(const cli_texts *paths, const char *ending) {
    for (int i = 0; i < paths->count; i++)
        if (cli_has_ending(paths->items[i], ending)) return true;
    return false;
}

/* A scan writes its table and its curves unless it is told where else they go, or `none`. */
static int list_outputs(const arguments *a, const char **paths) {
    int count = 0;
    for (int i = 0; i < a->outputs.count; i++)
        if (strcmp(a->outputs.items[i], "none") != 0) paths[count++] = a->outputs.items[i];
    if (count < a->outputs.count || a->temperatures.count == 1) return count;
    if (!names_ending(&a->outputs, ".csv")) paths[count++] = "ising.csv";
    if (!names_ending(&a->outputs, ".png")) paths[count++] = "ising.png";
    return count;
}

static tw_status run(cli_task *task, arguments *a, double *temperatures, tw_ising_result *results, tw_error *error) {
    const char *paths[CLI_MOST_TEXTS + 2];
    tw_ising_job job = {temperatures, a->temperatures.count, a->warmup, a->sweeps, paths, list_outputs(a, paths)};
    for (int i = a->outputs.count; i < job.output_count; i++)
        CLI_TRY(cli_check_job_output(paths[i], TW_NAMED_BY_TILEWAVE, NULL, error));
    for (int i = 0; i < job.count; i++) temperatures[i] = cli_range_at(a->temperatures, i);
    a->options.seed = (uint64_t)a->seed;
    a->options.threads = task->threads;
    a->options.notes = task->notes;
    a->options.watcher = task->watcher;
    double seconds = 0;
    tw_status status = tw_ising_run(&a->options, &job, results, &seconds, error);
    if (status != TW_OK) return status;
    cli_progress_clear(&task->bar);
    for (int i = 0; i < job.output_count && !task->bar.quiet; i++) fprintf(stderr, "wrote %s\n", paths[i]);
    report(task, a, results, seconds);
    return TW_OK;
}

static tw_status perform(cli_task *task, void *parsed, tw_error *error) {
    arguments *a = parsed;
    if (a->temperatures.count > MOST_TEMPERATURES)
        return cli_fail(error, TW_INPUT, "a scan has at most %d temperatures", MOST_TEMPERATURES);
    double *temperatures = calloc((size_t)a->temperatures.count, sizeof *temperatures);
    tw_ising_result *results = calloc((size_t)a->temperatures.count, sizeof *results);
    tw_status status = temperatures && results ? run(task, a, temperatures, results, error)
                                               : cli_fail(error, TW_SYSTEM, "out of memory");
    free(temperatures);
    free(results);
    return status;
}

static const arguments defaults = {.options.backend = "cpu", .warmup = 1000, .sweeps = 10000};

const cli_tool cli_ising_tools[] = {
    {"ising", "", "Simulate the two-dimensional Ising model, one spin to a bit.",
     "tilewave ising --size 256 --temperature 1.5:3.5:21 --warmup 5000 --sweeps 50000", ISING, options, &defaults,
     sizeof defaults, perform},
    {0},
};
