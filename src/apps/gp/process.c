/* The likelihood and kriging. What is factored is Sigma / variance = L L^T, with the sites in a compact order. With
 * L w = z, the quadratic form is w.w / variance. At a new point with correlations c and L q = c, the mean is q.w and
 * the variance is variance (1 - q.q).
 *
 * With L e = (1, ..., 1), the generalised least squares estimate of an unknown mean is the one that makes e.w = 0. Its
 * variance is variance / e.e, and it adds variance (1 - e.q)^2 / e.e to that of a prediction (Cressie 1993, 3.2). */
#include "apps/gp/process.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "apps/gp/sites.h"
#include "base/array.h"
#include "base/host.h"

#define TIGHTEST 1e-13
#define LARGEST_VARIANCE 1e250

struct tw_gp {
    tw_gp_model model;
    tw_gp_likelihood likelihood;
    int64_t count;
    int dimensions, threads;
    int64_t *order;
    tw_gp_point *points;
    double *whitened; /* w */
    double *ones;     /* e, or null if the mean is given */
    tw_matern *matern;
    tw_cholesky *factor;
};

static tw_status check_between(const char *name, double value, double least, double most, tw_error *error) {
    if (value >= least && value <= most) return TW_OK;
    return tw_fail(error, TW_INPUT, "the %s must be from %g to %g, not %g", name, least, most, value);
}

tw_status tw_gp_check(const tw_gp_sites *sites, const tw_gp_model *model, const tw_gp_options *options,
                      tw_error *error) {
    TW_TRY(tw_sites_check(sites, model->distance, true, "site", error));
    TW_TRY(check_between("variance", model->variance, 1 / LARGEST_VARIANCE, LARGEST_VARIANCE, error));
    TW_TRY(check_between("range", model->range, 1e-100, 1e100, error));
    TW_TRY(check_between("smoothness", model->smoothness, 0.001, 50, error));
    TW_TRY(check_between("nugget", model->nugget, 0, LARGEST_VARIANCE, error));
    TW_TRY(check_between("mean", model->mean, -1e100, 1e100, error));
    TW_TRY(check_between("tolerance", options->tolerance, 0, 1, error));
    TW_TRY(check_between("tile", options->tile, 0, 8192, error));
    return model->nugget > 0 ? TW_OK : tw_sites_check_distinct(sites, model->distance, error);
}

void tw_gp_total(tw_gp_likelihood *l) {
    l->loglik = -(l->quadratic_form + l->log_determinant + (double)l->factor.size * log(2 * M_PI)) / 2;
}

static bool may_be_indefinite(const tw_gp_model *model) {
    return model->distance == TW_GP_GREAT_CIRCLE && model->smoothness > 0.5;
}

void tw_gp_warn(const tw_gp_model *model, const tw_gp_likelihood *l, const tw_notes *notes) {
    if (may_be_indefinite(model))
        tw_note(notes, "warning: along great circles, a smoothness above 0.5 is not a valid covariance: use the chord");
    if (l->factor.smallest_pivot < 1e-11)
        tw_note(notes,
                "warning: the covariance is nearly singular, with a pivot of %.1e times the variance, so rounding "
                "spoils the results: add a nugget",
                l->factor.smallest_pivot);
    else if (l->factor.size > l->factor.tile && l->factor.smallest_pivot < 10 * l->tolerance)
        tw_note(notes,
                "warning: the smallest pivot is %.1e times the variance, too near the tolerance of %g for the "
                "results to be accurate: tighten it",
                l->factor.smallest_pivot, l->tolerance);
}

static void fill(void *context, int64_t row, int64_t column, int64_t rows, int64_t columns, double *block, int64_t ld) {
    const tw_gp *gp = context;
    for (int64_t j = 0; j < columns; j++) {
        tw_matern_column(gp->matern, gp->points + row, rows, gp->points[column + j], block + j * ld);
        if (row == column) block[j + j * ld] += gp->model.nugget / gp->model.variance;
    }
}

static tw_status factorise(tw_gp *gp, const tw_gp_options *options, int tile, tw_error *error) {
    int64_t row = 0;
    tw_cholesky_options how = {options->tolerance ? options->tolerance : TW_GP_TOLERANCE, tile, options->threads,
                               options->watcher, &row};
    for (;;) {
        tw_error failure;
        gp->likelihood.tolerance = how.tolerance;
        tw_status status = tw_cholesky_create(&(tw_cholesky_matrix){gp->count, fill, gp}, &how, &gp->factor, &failure);
        if (status == TW_OK) return TW_OK;
        if (status != TW_DIVERGED) return tw_fail(error, status, "%s", failure.message);
        if (row < tile || how.tolerance <= TIGHTEST)
            return tw_fail(error, status, "the covariance is not positive definite: site %ld has no positive pivot; %s",
                           (long)gp->order[row] + 1,
                           may_be_indefinite(&gp->model) ? "a smoothness above 0.5 needs the chord, not great circles"
                                                         : "add a nugget, or lower the range or the smoothness");
        how.tolerance = how.tolerance < 2000 * TIGHTEST ? TIGHTEST : how.tolerance / 1000;
        tw_note(&options->notes, "note: the covariance is not positive definite at a tolerance of %g: trying %g",
                gp->likelihood.tolerance, how.tolerance);
    }
}

static double dot(const double *x, const double *y, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += x[i] * y[i];
    return sum;
}

/* Moves the mean, and the whitened values with it, to the estimate. */
static tw_status estimate_mean(tw_gp *gp, tw_error *error) {
    gp->ones = calloc((size_t)gp->count, sizeof *gp->ones);
    if (!gp->ones) return tw_fail_memory(error);
    for (int64_t i = 0; i < gp->count; i++) gp->ones[i] = 1;
    TW_TRY(tw_cholesky_solve(gp->factor, TW_CHOLESKY_LOWER, 1, gp->ones, gp->count, error));
    double information = dot(gp->ones, gp->ones, gp->count);
    double shift = dot(gp->ones, gp->whitened, gp->count) / information;
    for (int64_t i = 0; i < gp->count; i++) gp->whitened[i] -= shift * gp->ones[i];
    gp->likelihood.mean += shift;
    gp->likelihood.mean_variance = gp->model.variance / information;
    return TW_OK;
}

/* An estimate of the mean starts from the values' own, so that a large background costs no accuracy. */
static tw_status condition(tw_gp *gp, const tw_gp_sites *sites, const tw_gp_options *options, tw_error *error) {
    int tile = options->tile ? options->tile : TW_CHOLESKY_TILE;
    gp->order = calloc((size_t)gp->count, sizeof *gp->order);
    gp->points = calloc((size_t)gp->count, sizeof *gp->points);
    gp->whitened = calloc((size_t)gp->count, sizeof *gp->whitened);
    if (!gp->order || !gp->points || !gp->whitened) return tw_fail_memory(error);
    TW_TRY(tw_sites_order(sites, gp->model.distance, tile, gp->order, error));
    tw_gp_likelihood *l = &gp->likelihood;
    bool mean_is_given = gp->model.mean_is_known || gp->model.mean != 0;
    l->mean = mean_is_given ? gp->model.mean : tw_gp_sample_mean(sites);
    for (int64_t i = 0; i < gp->count; i++) {
        gp->points[i] = tw_sites_point(sites, gp->model.distance, gp->order[i]);
        gp->whitened[i] = sites->values[gp->order[i]] - l->mean;
    }
    TW_TRY(tw_matern_create(&gp->model, &gp->matern, error));
    TW_TRY(factorise(gp, options, tile, error));
    TW_TRY(tw_cholesky_solve(gp->factor, TW_CHOLESKY_LOWER, 1, gp->whitened, gp->count, error));
    if (!mean_is_given) TW_TRY(estimate_mean(gp, error));
    l->factor = *tw_cholesky_about(gp->factor);
    l->log_determinant = l->factor.log_determinant + (double)gp->count * log(gp->model.variance);
    l->quadratic_form = dot(gp->whitened, gp->whitened, gp->count) / gp->model.variance;
    tw_gp_total(l);
    tw_gp_warn(&gp->model, l, &options->notes);
    return TW_OK;
}

tw_status tw_gp_create(const tw_gp_sites *sites, const tw_gp_model *model, const tw_gp_options *options, tw_gp **gp,
                       tw_error *error) {
    *gp = NULL;
    TW_TRY(tw_gp_check(sites, model, options, error));
    tw_gp *made = malloc(sizeof *made);
    if (!made) return tw_fail_memory(error);
    *made = (tw_gp){.model = *model, .count = sites->count, .dimensions = sites->dimensions};
    made->threads = options->threads ? options->threads : tw_host_threads();
    tw_status status = condition(made, sites, options, error);
    if (status == TW_OK)
        *gp = made;
    else
        tw_gp_destroy(made);
    return status;
}

void tw_gp_destroy(tw_gp *gp) {
    if (!gp) return;
    tw_cholesky_destroy(gp->factor);
    free(gp->ones);
    free(gp->matern);
    free(gp->whitened);
    free(gp->points);
    free(gp->order);
    free(gp);
}

const tw_gp_likelihood *tw_gp_about(const tw_gp *gp) {
    return &gp->likelihood;
}

/* The mean is c.weights, where L^T weights = w, so only the variances need a solve for each point. */
static tw_status predict_batch(const tw_gp *gp, const tw_gp_sites *points, const double *weights, double *columns,
                               double *means, double *variances, tw_error *error) {
    int64_t n = gp->count;
#pragma omp parallel for num_threads(gp->threads)
    for (int64_t j = 0; j < points->count; j++) {
        tw_matern_column(gp->matern, gp->points, n, tw_sites_point(points, gp->model.distance, j), columns + j * n);
        means[j] = gp->likelihood.mean + dot(columns + j * n, weights, n);
    }
    if (!variances) return TW_OK;
    TW_TRY(tw_cholesky_solve(gp->factor, TW_CHOLESKY_LOWER, points->count, columns, n, error));
    for (int64_t j = 0; j < points->count; j++) {
        const double *q = columns + j * n;
        variances[j] = gp->model.variance * fmax(0, 1 - dot(q, q, n));
        if (gp->ones) variances[j] += gp->likelihood.mean_variance * pow(1 - dot(gp->ones, q, n), 2);
    }
    return TW_OK;
}

tw_status tw_gp_predict(const tw_gp *gp, const tw_gp_sites *points, double *means, double *variances,
                        const tw_watcher *watcher, tw_error *error) {
    /* A multiple of tw_cholesky_solve's group of right-hand sides, so that the bits do not depend on the threads. */
    enum { POINTS_A_THREAD = 96 };
    TW_TRY(tw_sites_check(points, gp->model.distance, false, "point", error));
    if (points->dimensions != gp->dimensions)
        return tw_fail(error, TW_INPUT, "the points have %d coordinates, and the sites %d", points->dimensions,
                       gp->dimensions);
    int64_t n = gp->count, batch = tw_min(points->count, POINTS_A_THREAD * (int64_t)gp->threads);
    double *weights = malloc((size_t)(n * (1 + batch)) * sizeof *weights);
    if (!weights) return tw_fail_memory(error);
    memcpy(weights, gp->whitened, (size_t)n * sizeof *weights);
    tw_status status = tw_cholesky_solve(gp->factor, TW_CHOLESKY_UPPER, 1, weights, n, error);
    for (int64_t first = 0; first < points->count && status == TW_OK; first += batch) {
        tw_gp_sites some = {tw_min(batch, points->count - first), gp->dimensions,
                            points->coordinates + first * gp->dimensions, NULL};
        if (watcher && watcher->report &&
            watcher->report(watcher->context, "predicting", (double)first / (double)points->count))
            status = tw_fail(error, TW_INTERRUPTED, "interrupted");
        else
            status = predict_batch(gp, &some, weights, weights + n, means + first, variances ? variances + first : NULL,
                                   error);
    }
    free(weights);
    return status;
}
