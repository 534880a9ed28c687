/* Fits a covariance model by maximum likelihood, with NLopt, over the logarithms of the parameters. Where the
 * variance and the nugget may be scaled together, the best scale is z^T Sigma^-1 z / n, so the search has one
 * dimension fewer. An unknown mean adds no dimension, since every evaluation finds the best one for its covariance.
 *
 * BOBYQA is tried first. Its quadratic model cannot take the minus infinity of a failed factorisation, so after one
 * of those, Nelder-Mead takes over. */
#include <math.h>
#include <stdio.h>

#include "apps/gp/process.h"
#include "apps/gp/sites.h"
#include "base/library.h"

tw_status tw_gp_guess(const tw_gp_sites *sites, tw_gp_distance distance, tw_gp_model *model, tw_error *error) {
    TW_TRY(tw_sites_check(sites, distance, true, "site", error));
    double mean = tw_gp_sample_mean(sites);
    double spread = 0;
    double n = (double)sites->count;
    double extent = tw_sites_extent(sites, distance);
    for (int64_t i = 0; i < sites->count; i++) spread += pow(sites->values[i] - mean, 2) / n;
    spread = spread > 0 ? spread : 1;
    *model = (tw_gp_model){0.9 * spread, extent > 0 ? extent / 10 : 1, 0.5, 0.1 * spread, .distance = distance};
    return TW_OK;
}

#ifdef TW_NLOPT_SONAME
#include <nlopt.h>

/* clang-format off */
#define FUNCTIONS(F) \
    F(nlopt_create) F(nlopt_destroy) F(nlopt_set_max_objective) F(nlopt_set_lower_bounds) F(nlopt_set_upper_bounds) \
    F(nlopt_set_initial_step1) F(nlopt_set_xtol_abs1) F(nlopt_force_stop) F(nlopt_optimize)
/* clang-format on */

enum { VARIANCE, RANGE, SMOOTHNESS, NUGGET, PARAMETERS };

typedef struct optimisation {
    struct {
        FUNCTIONS(TW_FUNCTION_POINTER)
    } api;
    nlopt_opt optimiser;
    const tw_gp_sites *sites;
    const tw_gp_model *start;
    const tw_gp_options *options;
    int most_evaluations;
    bool rescales, needs_smoothness;
    unsigned count;
    int which[PARAMETERS];
    double low[PARAMETERS], high[PARAMETERS], best[PARAMETERS];
    tw_gp_estimate *estimate;
    tw_status status; /* of the evaluation that stopped the search */
    tw_error failure;
} optimisation;

static double *parameter(tw_gp_model *model, int which) {
    return (double *[]){&model->variance, &model->range, &model->smoothness, &model->nugget}[which];
}

/* An axis of the search is log((parameter + offset) / (start + offset)). The offset keeps a nugget whose best value is
 * 0 from drifting down an endless, flat slope. */
static double offset(const tw_gp_model *start, int which) {
    return which == NUGGET ? 1e-4 * start->variance : 0;
}

static int report(void *context, const char *activity, double fraction) {
    const optimisation *c = context;
    const tw_watcher *watcher = &c->options->watcher;
    char line[100];
    snprintf(line, sizeof line, "%s %3.0f%%  evaluation %d  best loglik %.4f", activity, 100 * fraction,
             c->estimate->evaluations, c->estimate->likelihood.loglik);
    return watcher->report ? watcher->report(watcher->context, line, -1) : 0;
}

static void rescale(tw_gp_model *model, tw_gp_likelihood *l) {
    double n = (double)l->factor.size, scale = l->quadratic_form / n;
    model->variance *= scale;
    model->nugget *= scale;
    l->mean_variance *= scale;
    l->quadratic_form = n;
    l->log_determinant += n * log(scale);
    tw_gp_total(l);
}

static tw_status evaluate(optimisation *c, const double *logs, double *loglik) {
    tw_gp_model model = *c->start;
    for (unsigned i = 0; i < c->count; i++) {
        double *value = parameter(&model, c->which[i]), shift = offset(c->start, c->which[i]);
        *value = fmax(0, (*value + shift) * exp(logs[i]) - shift);
    }
    tw_gp_options quiet = *c->options;
    quiet.notes = (tw_notes){0};
    quiet.watcher = (tw_watcher){report, c};
    tw_gp *gp = NULL;
    c->estimate->evaluations++;
    TW_TRY(tw_gp_create(c->sites, &model, &quiet, &gp, &c->failure));
    tw_gp_likelihood found = *tw_gp_about(gp);
    tw_gp_destroy(gp);
    if (c->rescales) rescale(&model, &found);
    *loglik = found.loglik;
    if (found.loglik > c->estimate->likelihood.loglik) {
        c->estimate->model = model;
        c->estimate->likelihood = found;
        for (unsigned i = 0; i < c->count; i++) c->best[i] = logs[i];
    }
    return TW_OK;
}

static double objective(unsigned count, const double *logs, double *gradient, void *context) {
    (void)count;
    (void)gradient;
    optimisation *c = context;
    double loglik = -INFINITY;
    if (c->status == TW_OK && c->estimate->evaluations < c->most_evaluations) {
        c->status = evaluate(c, logs, &loglik);
        if (c->status == TW_DIVERGED && !c->needs_smoothness) c->status = TW_OK;
        if (c->status == TW_OK) return loglik;
    }
    c->api.nlopt_force_stop(c->optimiser);
    return loglik;
}

static void optimise(optimisation *c, nlopt_algorithm algorithm) {
    c->optimiser = c->api.nlopt_create(algorithm, c->count);
    c->status = c->optimiser ? TW_OK : tw_fail_memory(&c->failure);
    if (!c->optimiser) return;
    c->needs_smoothness = algorithm == NLOPT_LN_BOBYQA;
    c->api.nlopt_set_max_objective(c->optimiser, objective, c);
    c->api.nlopt_set_lower_bounds(c->optimiser, c->low);
    c->api.nlopt_set_upper_bounds(c->optimiser, c->high);
    c->api.nlopt_set_initial_step1(c->optimiser, 0.5);
    c->api.nlopt_set_xtol_abs1(c->optimiser, 1e-4);
    double logs[PARAMETERS] = {c->best[0], c->best[1], c->best[2], c->best[3]}, value = 0;
    nlopt_result result = c->api.nlopt_optimize(c->optimiser, logs, &value);
    c->estimate->converged = result > 0 || result == NLOPT_ROUNDOFF_LIMITED;
    if (result == NLOPT_OUT_OF_MEMORY) c->status = tw_fail_memory(&c->failure);
    c->api.nlopt_destroy(c->optimiser);
}

/* Bounds are widened to hold the start. */
static void choose_axes(optimisation *c, unsigned fixed) {
    tw_gp_model start = *c->start;
    if (start.nugget == 0) fixed |= TW_GP_NUGGET;
    c->rescales = !(fixed & TW_GP_VARIANCE) && (start.nugget == 0 || !(fixed & TW_GP_NUGGET));
    if (c->rescales) fixed |= TW_GP_VARIANCE;
    double extent = tw_sites_extent(c->sites, start.distance);
    const double bounds[PARAMETERS][2] = {[VARIANCE] = {1e-8 * start.variance, 1e8 * start.variance},
                                          [RANGE] = {1e-5 * extent, 1e3 * extent},
                                          [SMOOTHNESS] = {0.05, start.distance == TW_GP_GREAT_CIRCLE ? 0.5 : 10},
                                          [NUGGET] = {1e-9 * start.variance, 1e4 * start.variance}};
    for (int which = 0; which < PARAMETERS; which++) {
        if (fixed >> which & 1) continue;
        double shift = offset(&start, which), from = *parameter(&start, which) + shift;
        c->low[c->count] = fmin(0, log((bounds[which][0] + shift) / from));
        c->high[c->count] = fmax(0, log((bounds[which][1] + shift) / from));
        c->which[c->count++] = which;
    }
}

static void warn(const optimisation *c) {
    static const char *const names[] = {"variance", "range", "smoothness", "nugget"};
    const tw_notes *notes = &c->options->notes;
    for (unsigned i = 0; i < c->count; i++)
        if (fmin(c->best[i] - c->low[i], c->high[i] - c->best[i]) < 1e-3)
            tw_note(notes, "warning: the %s ended on a bound of the search, at %g", names[c->which[i]],
                    *parameter(&c->estimate->model, c->which[i]));
    if (!c->estimate->converged)
        tw_note(notes, "warning: the search had not converged after %d evaluations", c->estimate->evaluations);
    tw_gp_warn(&c->estimate->model, &c->estimate->likelihood, notes);
}

static tw_status check_informative(const tw_gp_sites *sites, const tw_gp_model *start, tw_error *error) {
    bool varies = false;
    for (int64_t i = 0; i < sites->count; i++) varies |= sites->values[i] != sites->values[0];
    if (varies && tw_sites_extent(sites, start->distance) > 0) return TW_OK;
    return tw_fail(error, TW_INPUT, "there is nothing to fit: all the sites have the same %s",
                   varies ? "place" : "value");
}

tw_status tw_gp_fit(const tw_gp_sites *sites, const tw_gp_model *start, const tw_gp_search *search,
                    const tw_gp_options *options, tw_gp_estimate *estimate, tw_error *error) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    const tw_gp_model first = *start; /* it may be the estimate's own */
    optimisation c = {.sites = sites, .start = &first, .options = options, .estimate = estimate};
    c.most_evaluations = search->most_evaluations > 0 ? search->most_evaluations : 500;
    TW_TRY(tw_gp_check(sites, start, options, error));
    TW_TRY(check_informative(sites, start, error));
    TW_TRY(tw_library_open(TW_NLOPT_SONAME, "libnlopt-dev", names, &c.api, error));
    choose_axes(&c, search->fixed);
    *estimate = (tw_gp_estimate){.model = first, .likelihood.loglik = -INFINITY, .converged = true};
    if (c.count)
        optimise(&c, NLOPT_LN_BOBYQA);
    else
        c.status = evaluate(&c, c.best, &(double){0});
    if (c.status == TW_DIVERGED && isfinite(estimate->likelihood.loglik)) optimise(&c, NLOPT_LN_NELDERMEAD);
    if (c.status != TW_OK) return tw_fail(error, c.status, "%s", c.failure.message);
    if (!isfinite(estimate->likelihood.loglik))
        return tw_fail(error, TW_DIVERGED, "the search found no finite likelihood: start it elsewhere");
    warn(&c);
    return TW_OK;
}
#else
tw_status tw_gp_fit(const tw_gp_sites *sites, const tw_gp_model *start, const tw_gp_search *search,
                    const tw_gp_options *options, tw_gp_estimate *estimate, tw_error *error) {
    (void)sites;
    (void)start;
    (void)search;
    (void)options;
    (void)estimate;
    return tw_fail(error, TW_SYSTEM, "to fit a model, install libnlopt-dev and build Tilewave again");
}
#endif
