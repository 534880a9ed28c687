/* tilewave gp: the likelihood, fit and kriging of a Gaussian process. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/tool.h"
#include "tilewave_chart.h"
#include "tilewave_gp.h"

enum { LOGLIK = 1, FIT = 2, PREDICT = 4, GIVEN_MODEL = LOGLIK | PREDICT };

typedef struct arguments {
    tw_gp_model model; /* NaN where it is not given */
    tw_gp_options options;
    tw_gp_columns columns;
    tw_gp_search search;
    const char *mean, *fix, *at;
    int grid;
    cli_texts outputs;
} arguments;

#define AT(member) offsetof(arguments, member)

/* clang-format off */
static const cli_option options[] = {
    {.name = "variance", .value = "V", .kind = CLI_POSITIVE, .offset = AT(model.variance), .required = GIVEN_MODEL,
     .help = "of the field"},
    {.name = "range", .value = "R", .kind = CLI_POSITIVE, .offset = AT(model.range), .required = GIVEN_MODEL,
     .help = "the distance that divides all others; in km on the sphere"},
    {.name = "smoothness", .value = "NU", .kind = CLI_POSITIVE, .offset = AT(model.smoothness),
     .help = "Matern's order (0.5, the exponential)"},
    {.name = "nugget", .value = "N", .kind = CLI_NUMBER, .offset = AT(model.nugget), .commands = GIVEN_MODEL,
     .help = "variance of the noise (0)"},
    {.name = "nugget", .value = "N", .kind = CLI_NUMBER, .offset = AT(model.nugget), .commands = FIT,
     .help = "variance of the noise; 0 stays 0 (a tenth of the values' variance)"},
    {.name = "mean", .value = "M", .kind = CLI_TEXT, .offset = AT(mean),
     .help = "a number, or `sample` for the values' own mean (estimated, as in ordinary kriging)"},
    {.name = "distance", .value = "euclidean|great-circle|chord", .kind = CLI_CHOICE, .offset = AT(model.distance),
     .help = "the last two take latitude and longitude (euclidean)"},
    {.name = "tolerance", .value = "E", .kind = CLI_POSITIVE, .offset = AT(options.tolerance),
     .help = "error allowed in a tile, as a share of the variance (1e-7)"},
    {.name = "tile", .value = "N", .kind = CLI_COUNT, .offset = AT(options.tile), .help = "sites in a tile (256)"},
    {.name = "coordinates", .value = "A,B[,C]", .kind = CLI_TEXT, .offset = AT(columns.coordinates),
     .help = "their columns, by heading or by number from 1; latitude first"},
    {.name = "value", .value = "COLUMN", .kind = CLI_TEXT, .offset = AT(columns.value),
     .help = "its column, likewise"},
    {.name = "values", .value = "FILE", .kind = CLI_TEXT, .offset = AT(columns.values_path),
     .help = "one value a line, for sites that have none"},
    {.name = "fix", .value = "NAMES", .kind = CLI_TEXT, .offset = AT(fix), .commands = FIT,
     .help = "keep these as given: variance,range,smoothness,nugget"},
    {.name = "evaluations", .value = "N", .kind = CLI_COUNT, .offset = AT(search.most_evaluations), .commands = FIT,
     .help = "the most to spend (500)"},
    {.name = "at", .value = "POINTS.csv", .kind = CLI_TEXT, .offset = AT(at), .commands = PREDICT,
     .help = "where to predict; any values there are scored (a grid over the sites)"},
    {.name = "grid", .value = "N", .kind = CLI_COUNT, .offset = AT(grid), .commands = PREDICT,
     .help = "points along the grid's longer side (80)"},
    {.name = "out", .value = "FILE", .kind = CLI_TEXTS, .offset = AT(outputs), .commands = PREDICT,
     .help = ".csv or .npy for the numbers, .png for the map; may be repeated (map.png for a grid)"},
    {0},
};
/* clang-format on */

static const arguments defaults = {.model = {NAN, NAN, NAN, NAN, 0, TW_GP_EUCLIDEAN}};

/* Reads the sites and settles the mean. `guess` is the model that the values suggest. */
static tw_status load_sites(cli_task *task, arguments *a, tw_gp_table *table, tw_gp_model *guess, tw_error *error) {
    const char *mean = a->mean;
    bool of_sample = mean && !strcmp(mean, "sample");
    *table = (tw_gp_table){0};
    if (mean && !of_sample && !cli_read_number(&mean, 0, &a->model.mean))
        return cli_fail(error, TW_INPUT, "--mean needs a number or `sample`, not '%s'", a->mean);
    a->columns.distance = a->model.distance;
    a->options.threads = task->threads;
    a->options.notes = task->notes;
    a->options.watcher = task->watcher;
    tw_status status = tw_gp_table_load(task->operands.items[0], &a->columns, &task->notes, table, error);
    if (status == TW_OK) status = tw_gp_guess(&table->sites, a->model.distance, guess, error);
    if (status != TW_OK) return status;
    a->model.mean_is_known = a->mean;
    if (of_sample) a->model.mean = tw_gp_sample_mean(&table->sites);
    return TW_OK;
}

static tw_status condition(arguments *a, const tw_gp_table *table, tw_gp **gp, tw_error *error) {
    if (isnan(a->model.smoothness)) a->model.smoothness = 0.5;
    if (isnan(a->model.nugget)) a->model.nugget = 0;
    return tw_gp_create(&table->sites, &a->model, &a->options, gp, error);
}

static void report_likelihood(cli_task *task, const tw_gp_likelihood *l) {
    cli_report_number(task, "loglik", l->loglik, NULL);
    cli_report_number(task, "log_determinant", l->log_determinant, NULL);
    cli_report_number(task, "quadratic_form", l->quadratic_form, NULL);
    cli_report_number(task, "sites", (double)l->factor.size, NULL);
    cli_report_number(task, "mean", l->mean, NULL);
    cli_report_number(task, "mean_variance", l->mean_variance, NULL);
    cli_report_number(task, "tolerance", l->tolerance, NULL);
    cli_report_number(task, "mean_rank", l->factor.mean_rank, NULL);
    cli_report_number(task, "largest_rank", l->factor.largest_rank, NULL);
    cli_report_number(task, "factor_bytes", (double)l->factor.bytes, NULL);
    cli_report_number(task, "flops", l->factor.flops, NULL);
}

static tw_status loglik(cli_task *task, void *given, tw_error *error) {
    arguments *a = given;
    tw_gp_table table;
    tw_gp_model guess = {0};
    tw_gp *gp = NULL;
    tw_status status = load_sites(task, a, &table, &guess, error);
    if (status == TW_OK) status = condition(a, &table, &gp, error);
    if (status == TW_OK) report_likelihood(task, tw_gp_about(gp));
    tw_gp_destroy(gp);
    tw_gp_table_release(&table);
    return status;
}

/* In the order of their bits, from TW_GP_VARIANCE. */
enum { PARAMETERS = 4 };
static const char *const parameter_names[PARAMETERS] = {"variance", "range", "smoothness", "nugget"};

static double *parameter(tw_gp_model *model, int which) {
    return (double *[]){&model->variance, &model->range, &model->smoothness, &model->nugget}[which];
}

static tw_status read_fixed(arguments *a, tw_error *error) {
    for (const char *word = a->fix; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        int which = 0, length = (int)strcspn(word, ",");
        while (which < PARAMETERS &&
               (strncmp(word, parameter_names[which], (size_t)length) != 0 || parameter_names[which][length]))
            which++;
        if (which == PARAMETERS)
            return cli_fail(error, TW_INPUT, "--fix takes variance, range, smoothness and nugget, not '%.*s'", length,
                            word);
        if (isnan(*parameter(&a->model, which)))
            return cli_fail(error, TW_INPUT, "--fix %s needs its value from --%s", parameter_names[which],
                            parameter_names[which]);
        a->search.fixed |= 1U << which;
    }
    return TW_OK;
}

static tw_status fit(cli_task *task, void *given, tw_error *error) {
    arguments *a = given;
    tw_gp_table table = {0};
    tw_gp_model guess = {0};
    tw_gp_estimate found;
    tw_status status = read_fixed(a, error);
    if (status == TW_OK) status = load_sites(task, a, &table, &guess, error);
    for (int i = 0; status == TW_OK && i < PARAMETERS; i++)
        if (isnan(*parameter(&a->model, i))) *parameter(&a->model, i) = *parameter(&guess, i);
    if (status == TW_OK) status = tw_gp_fit(&table.sites, &a->model, &a->search, &a->options, &found, error);
    tw_gp_table_release(&table);
    if (status != TW_OK) return status;
    for (int i = 0; i < PARAMETERS; i++) cli_report_number(task, parameter_names[i], *parameter(&found.model, i), NULL);
    report_likelihood(task, &found.likelihood);
    cli_report_number(task, "evaluations", found.evaluations, NULL);
    cli_report_boolean(task, "converged", found.converged);
    return TW_OK;
}

typedef struct prediction {
    tw_gp_table sites, listed;
    tw_gp_sites points;
    int east;             /* the coordinate that runs across the map */
    tw_chart_image frame; /* of a grid */
    double *grid, *means, *variances;
} prediction;

/* Before the work, which may be long. */
static tw_status check_outputs(cli_task *task, arguments *a, tw_error *error) {
    if (a->at && a->grid) return cli_fail(error, TW_INPUT, "give --at or --grid, not both");
    if (a->grid == 1 || a->grid > 4096) return cli_fail(error, TW_INPUT, "--grid needs from 2 to 4096 points");
    if (!a->outputs.count) task->naming = TW_NAMED_BY_TILEWAVE;
    if (!a->at && !a->outputs.count) a->outputs.items[a->outputs.count++] = "map.png";
    for (int i = 0; i < a->outputs.count; i++) {
        const char *path = a->outputs.items[i];
        if (!cli_has_ending(path, ".png") && !cli_has_ending(path, ".csv") && !cli_has_ending(path, ".npy"))
            return cli_fail(error, TW_INPUT, "--out %s must end in .csv, .npy or .png", path);
        CLI_TRY(cli_check_output(task, path, "", &(cli_texts){{a->at, a->columns.values_path}, 2}, error));
        if (cli_has_ending(path, ".png") && tw_chart_available(error) != TW_OK) return TW_SYSTEM;
    }
    return TW_OK;
}

/* Points over the sites' bounding box, row by row from the top. */
static tw_status make_grid(prediction *p, int longer, tw_error *error) {
    const tw_gp_sites *sites = &p->sites.sites;
    if (sites->dimensions != 2) return cli_fail(error, TW_INPUT, "sites in three dimensions need --at POINTS.csv");
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY}, step[2];
    for (int64_t i = 0; i < 2 * sites->count; i++) {
        low[i % 2] = fmin(low[i % 2], sites->coordinates[i]);
        high[i % 2] = fmax(high[i % 2], sites->coordinates[i]);
    }
    if (low[0] == high[0] || low[1] == high[1])
        return cli_fail(error, TW_INPUT, "the sites cover no area to lay a grid on: give --at POINTS.csv");
    int64_t count[2];
    for (int axis = 0; axis < 2; axis++) {
        double share = (high[axis] - low[axis]) / fmax(high[0] - low[0], high[1] - low[1]);
        count[axis] = 1 + lround(fmax(1, (longer - 1) * share));
        step[axis] = (high[axis] - low[axis]) / (double)(count[axis] - 1);
    }
    int x = p->east, y = 1 - x;
    p->frame = (tw_chart_image){.rows = count[y],
                                .columns = count[x],
                                .left = low[x] - step[x] / 2,
                                .right = high[x] + step[x] / 2,
                                .top = high[y] + step[y] / 2,
                                .bottom = low[y] - step[y] / 2};
    if (!(p->grid = calloc((size_t)(2 * count[0] * count[1]), sizeof *p->grid)))
        return cli_fail(error, TW_SYSTEM, "out of memory");
    double *point = p->grid;
    for (int64_t row = 0; row < count[y]; row++)
        for (int64_t column = 0; column < count[x]; column++, point += 2) {
            point[x] = fmin(high[x], low[x] + step[x] * (double)column);
            point[y] = fmax(low[y], high[y] - step[y] * (double)row);
        }
    p->points = (tw_gp_sites){count[0] * count[1], 2, p->grid, NULL};
    return TW_OK;
}

static tw_status choose_points(cli_task *task, const arguments *a, prediction *p, tw_error *error) {
    p->east = a->model.distance != TW_GP_EUCLIDEAN || !strncasecmp(p->sites.names[0], "lat", 3);
    if (!a->at) return make_grid(p, a->grid ? a->grid : 80, error);
    tw_gp_columns columns = {.distance = a->model.distance, .like = &p->sites};
    tw_status status = tw_gp_table_load(a->at, &columns, &task->notes, &p->listed, error);
    p->points = p->listed.sites;
    return status;
}

/* A grid is an image, with the sites as dots on its variance. Listed points are coloured dots. */
static tw_status draw_map(const prediction *p, const char *path, tw_error *error) {
    const tw_gp_sites *dots = p->grid ? &p->sites.sites : &p->points;
    int64_t count = dots->count;
    double *x = calloc((size_t)(2 * count), sizeof *x);
    if (!x) return cli_fail(error, TW_SYSTEM, "out of memory");
    for (int64_t i = 0; i < count; i++)
        for (int axis = 0; axis < 2; axis++)
            x[axis * count + i] = dots->coordinates[i * dots->dimensions + (axis ^ p->east)];
    double size_over_grid = count > 2000 ? 1 : 3;
    tw_chart_series series[2];
    tw_chart_panel panels[2];
    for (int i = 0; i < 2; i++) {
        const double *values = i ? p->variances : p->means;
        series[i] = (tw_chart_series){.style = TW_CHART_POINTS,
                                      .count = count,
                                      .x = x,
                                      .y = x + count,
                                      .colour = 2,
                                      .value = p->grid ? NULL : values,
                                      .size = p->grid ? size_over_grid : 0};
        panels[i] = (tw_chart_panel){.title = i ? "Variance" : "Mean",
                                     .x.label = p->sites.names[p->east],
                                     .y.label = p->sites.names[1 - p->east],
                                     .equal_scales = true,
                                     .image = p->frame,
                                     .series = &series[i],
                                     .series_count = i || !p->grid};
        panels[i].image.f64 = p->grid ? values : NULL;
    }
    tw_status status =
        tw_chart_write(&(tw_chart){.title = p->sites.names[3], .panels = panels, .panel_count = 2}, path, error);
    free(x);
    return status;
}

static void report_predictions(cli_task *task, const arguments *a, const prediction *p) {
    int64_t count = p->points.count;
    cli_report_number(task, "points", (double)count, NULL);
    if (p->grid)
        cli_report_numbers(task, "grid", (double[]){(double)p->frame.rows, (double)p->frame.columns}, 2,
                           "rows, columns");
    if (!p->grid && (task->json || !a->outputs.count)) {
        cli_report_numbers(task, "means", p->means, count, NULL);
        cli_report_numbers(task, "variances", p->variances, count, NULL);
    }
    double sum = 0;
    int64_t scored = 0;
    for (int64_t i = 0; p->points.values && i < count; i++) {
        if (isnan(p->points.values[i])) continue;
        sum += pow(p->means[i] - p->points.values[i], 2);
        scored++;
    }
    if (scored) cli_report_number(task, "mean_squared_error", sum / (double)scored, NULL);
    for (int i = 0; !task->json && !task->bar.quiet && i < a->outputs.count; i++)
        cli_report_text(task, "wrote", a->outputs.items[i]);
}

static tw_status krige(cli_task *task, const arguments *a, const tw_gp *gp, prediction *p, tw_error *error) {
    if (!(p->means = calloc((size_t)(2 * p->points.count) + 1, sizeof *p->means)))
        return cli_fail(error, TW_SYSTEM, "out of memory");
    p->variances = p->means + p->points.count;
    tw_status status = tw_gp_predict(gp, &p->points, p->means, p->variances, &task->watcher, error);
    for (int i = 0; status == TW_OK && i < a->outputs.count; i++) {
        const char *path = a->outputs.items[i];
        status = cli_has_ending(path, ".png")
                     ? draw_map(p, path, error)
                     : tw_gp_predictions_save(&p->points, a->model.distance, p->means, p->variances, path, error);
    }
    if (status != TW_OK) return status;
    report_likelihood(task, tw_gp_about(gp));
    report_predictions(task, a, p);
    return TW_OK;
}

static tw_status predict(cli_task *task, void *given, tw_error *error) {
    arguments *a = given;
    prediction p = {0};
    tw_gp_model guess = {0};
    tw_gp *gp = NULL;
    tw_status status = check_outputs(task, a, error);
    if (status == TW_OK) status = load_sites(task, a, &p.sites, &guess, error);
    if (status == TW_OK) status = choose_points(task, a, &p, error);
    if (status == TW_OK) status = condition(a, &p.sites, &gp, error);
    if (status == TW_OK) status = krige(task, a, gp, &p, error);
    tw_gp_destroy(gp);
    free(p.means);
    free(p.grid);
    tw_gp_table_release(&p.listed);
    tw_gp_table_release(&p.sites);
    return status;
}

const cli_tool cli_gp_tools[] = {
    {"gp loglik", "SITES.csv", "The log-likelihood of values at scattered sites, under a Matern covariance.",
     "tilewave gp loglik sites.csv --variance 1 --range 0.1 --smoothness 1.5 --nugget 0.01", LOGLIK, options, &defaults,
     sizeof defaults, loglik},
    {"gp fit", "SITES.csv", "Find the covariance of greatest likelihood, starting from any parameters given.",
     "tilewave gp fit sites.csv --smoothness 1.5 --fix smoothness", FIT, options, &defaults, sizeof defaults, fit},
    {"gp predict", "SITES.csv", "Krige: the mean and variance of the field at other points, and a map.",
     "tilewave gp predict sites.csv --variance 1 --range 0.1 --out map.png --out grid.csv", PREDICT, options, &defaults,
     sizeof defaults, predict},
    {0},
};
