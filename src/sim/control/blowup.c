/* A step that the model gives, and that may be unstable.
 *
 * The stability bound is certain only for constant coefficients. Elsewhere it can be too low, so a step above it is
 * only doubtful. The run then *rehearses* a few steps from its present state, with this step and with a stable one, and
 * goes back. If the two end far apart, the solution is being driven by the method and not by the equations. */
#include "sim/control/blowup.h"

#include <math.h>
#include <stdio.h>

#include "exec/execute.h"
#include "sim/fields.h"

static const char *method_name(const tw_simulation *sim) {
    return tw_integrator_name(sim->scheme->integrator);
}

tw_status tw_require_stable_step(const tw_simulation *sim, double dt, tw_error *error) {
    if (!(dt > sim->stability.certain)) return TW_OK;
    return tw_fail_at(sim->compiled, error, TW_INPUT, sim->pde->settings.at[TW_SET_DT],
                      "dt = %.6g is above the stability bound of %.6g for method %s, so the run would blow up: give a "
                      "shorter dt, or none to have one chosen",
                      dt, sim->stability.bound, method_name(sim));
}

/* The range of each variable that has a rate equation, in the order of the unknowns. */
static tw_status find_ranges(tw_simulation *sim, tw_interval *ranges, tw_error *error) {
    TW_TRY(tw_flush(sim->exec, error));
    TW_TRY(tw_ranks_agree(sim->ranks, "ranges", 0, TW_OK, error));
    for (int i = 0; i < sim->scheme->unknowns.count; i++)
        ranges[i] = tw_variable_range(sim, sim->scheme->unknowns.items[i].variable);
    return tw_grid_check(&sim->exec->grid, error);
}

/* Gives TW_DIVERGED if the steps could not be taken, for whatever fault of the model. */
static tw_status rehearse(tw_simulation *sim, const tw_saved_state *start, double dt, int steps, tw_interval *ranges,
                          tw_error *error) {
    tw_status status = TW_OK;
    for (int i = 0; i < steps && status == TW_OK; i++) status = tw_force_step(sim, dt, error);
    if (status == TW_OK) status = find_ranges(sim, ranges, error);
    if (status != TW_OK && status != TW_DIVERGED && status != TW_INPUT) return status;
    TW_TRY(tw_state_restore(sim, start, error));
    return status == TW_OK ? TW_OK : TW_DIVERGED;
}

static double hull_width(tw_interval a, tw_interval b) {
    return fmax(a.hi, b.hi) - fmin(a.lo, b.lo);
}

static double rounding_in(tw_interval range) {
    return 1e-9 * fmax(fabs(range.lo), fabs(range.hi));
}

/* How far the given step's rehearsal ends from the stable one's, as a fraction of the variable's variation. An implicit
 * method may lag far behind and still be sound, so there only an overshoot counts. */
static double discrepancy(const tw_simulation *sim, int unknown, tw_interval start, tw_interval given,
                          tw_interval stable) {
    double apart = fmax(fabs(given.lo - stable.lo), fabs(given.hi - stable.hi));
    if (sim->scheme->integrator->kind == TW_INTEGRATOR_IMPLICIT)
        apart = fmax(given.hi - fmax(start.hi, stable.hi), fmin(start.lo, stable.lo) - given.lo);
    double variation = fmin(hull_width(start, given), hull_width(start, stable));
    return apart > rounding_in(start) ? apart / fmax(variation, sim->accuracy.variations[unknown].greatest) : 0;
}

/* The first unknown whose discrepancy is too large, or -1. */
static int find_unstable(const tw_simulation *sim, const tw_interval *start, const tw_interval *given,
                         const tw_interval *stable, double tolerated) {
    for (int i = 0; i < sim->scheme->unknowns.count; i++)
        if (discrepancy(sim, i, start[i], given[i], stable[i]) > tolerated) return i;
    return -1;
}

static tw_status fail_as_unstable(const tw_simulation *sim, int unknown, tw_error *error) {
    char why[200];
    if (sim->scheme->integrator->kind == TW_INTEGRATOR_IMPLICIT)
        snprintf(why, sizeof why, "that is too long for the terms that method %s takes explicitly. Give a shorter dt",
                 method_name(sim));
    else if (sim->stability.why_none)
        snprintf(why, sizeof why, "%s", sim->stability.why_none);
    else
        snprintf(why, sizeof why, "that is above the stability bound of %.6g for method %s. Give a shorter dt",
                 sim->stability.doubtful, method_name(sim));
    return tw_fail_at(sim->compiled, error, TW_DIVERGED, sim->pde->settings.at[TW_SET_DT],
                      "'%s' is blowing up by step %lld, at t = %.9g, with dt = %.6g: %s",
                      sim->pde->variables.items[sim->scheme->unknowns.items[unknown].variable].name,
                      (long long)sim->steps, tw_simulation_time(sim), tw_simulation_dt(sim), why);
}

/* A rehearsal ends by restoring the variations, so this follows each one. */
static void remember_ranges(tw_simulation *sim, const tw_interval *ranges) {
    for (int i = 0; i < sim->scheme->unknowns.count; i++)
        sim->accuracy.variations[i].greatest = fmax(sim->accuracy.variations[i].greatest, ranges[i].hi - ranges[i].lo);
}

/* The logarithm of the factor by which Euler's steps so far have amplified an oscillation of this frequency. */
static double e_folds_so_far(const tw_simulation *sim, double frequency) {
    double turn = frequency * tw_simulation_dt(sim);
    return (double)sim->steps * log1p(turn * turn) / 2;
}

/* An implicit method can overshoot with no instability, as ADI rings after a jump. So the terms that it takes
 * explicitly are blamed only if they can have amplified something. */
static bool can_have_grown(const tw_simulation *sim) {
    if (sim->scheme->integrator->kind != TW_INTEGRATOR_IMPLICIT || !sim->stability.why_none) return true;
    double elapsed = (double)sim->steps * tw_simulation_dt(sim);
    return e_folds_so_far(sim, sim->stability.radius) + sim->stability.growth * elapsed > 0.5;
}

/* Whether the terms that an implicit method takes explicitly have been amplifying a uniform oscillation. The implicit
 * terms may hold it down, so some unknown must also have outgrown every variation that it had at earlier rehearsals. */
static bool is_spiralling_out(const tw_simulation *sim, const tw_interval *start, const tw_interval *given) {
    double e_folds = e_folds_so_far(sim, sim->stability.oscillation);
    for (int i = 0; i < sim->scheme->unknowns.count && e_folds > 1.5; i++) {
        double earlier = sim->accuracy.variations[i].greatest;
        if (earlier > 0 && hull_width(start[i], given[i]) > 1.5 * earlier) return true;
    }
    return false;
}

/* `ranges` has room for three for each unknown. Where no step is stable the growth is slow, but has been going on for
 * the whole run. */
static tw_status compare_rehearsals(tw_simulation *sim, const tw_saved_state *saved, tw_interval *ranges,
                                    tw_error *error) {
    enum { STABLE_STEPS = 28, FEWEST_PARTS = 4, MOST_PARTS = 64 };
    int count = sim->scheme->unknowns.count;
    tw_interval *start = ranges, *given = start + count, *stable = given + count;
    bool is_implicit = sim->scheme->integrator->kind == TW_INTEGRATOR_IMPLICIT;
    double dt = tw_simulation_dt(sim), needed = sim->stability.why_none ? 0 : ceil(1.5 * dt / sim->stability.doubtful);
    int parts = (int)fmin(MOST_PARTS, fmax(FEWEST_PARTS, needed)), steps = (int)tw_max(1, STABLE_STEPS / parts);
    TW_TRY(find_ranges(sim, start, error));
    tw_status as_given = rehearse(sim, saved, dt, steps, given, error);
    if (as_given != TW_OK && as_given != TW_DIVERGED) return as_given;
    bool grows_slowly =
        sim->stability.why_none && as_given == TW_OK && (!is_implicit || is_spiralling_out(sim, start, given));
    double tolerated = grows_slowly ? fmin(0.1, steps / (double)sim->steps) : 0.1;
    remember_ranges(sim, start);
    if (is_implicit && as_given == TW_OK && find_unstable(sim, start, given, start, tolerated) < 0) return TW_OK;
    tw_status status = rehearse(sim, saved, dt / parts, steps * parts, stable, error);
    remember_ranges(sim, start);
    if (status != TW_OK) return status == TW_DIVERGED ? TW_OK : status; /* the equations themselves end here */
    int unstable = as_given == TW_OK ? find_unstable(sim, start, given, stable, tolerated) : 0;
    if (unstable >= 0 && (as_given != TW_OK || can_have_grown(sim))) return fail_as_unstable(sim, unstable, error);
    for (int i = 0; i < count; i++)
        sim->accuracy.variations[i].greatest =
            fmax(sim->accuracy.variations[i].greatest, hull_width(start[i], stable[i]));
    return TW_OK;
}

static tw_status settle_doubt(tw_simulation *sim, tw_error *error) {
    tw_saved_state snapshot;
    tw_status status = tw_state_save(sim, &snapshot, error);
    if (status == TW_OK) status = compare_rehearsals(sim, &snapshot, sim->intervals, error);
    tw_state_release(sim, &snapshot);
    return status;
}

/* A review breaks the time tiling, so a large grid has fewer. The count is odd, so that reviews see both phases of an
 * oscillation from step to step. */
static double steps_to_review(const tw_simulation *sim) {
    enum { POINTS_A_STEP = 4096, SHORTEST = 16, SHORTEST_IF_LARGE = 512, LONGEST = 1024 };
    int64_t shortest = tw_min(SHORTEST_IF_LARGE, tw_max(SHORTEST, tw_grid_points(sim->compiled) / POINTS_A_STEP));
    return (double)(tw_min(LONGEST, tw_max(shortest, sim->steps / 8)) | 1);
}

tw_status tw_review_given_step(tw_simulation *sim, bool is_last, tw_error *error) {
    tw_control *control = &sim->control;
    const tw_scheme *scheme = sim->scheme;
    bool follows_steps = control->interval > 0;
    bool may_change = !scheme->jacobian_is_steady || scheme->dt_varies;
    double drift = 1;
    if (!scheme->jacobian_is_steady && follows_steps) TW_TRY(tw_follow_stability(sim, false, &drift, error));
    TW_TRY(tw_require_stable_step(sim, tw_simulation_dt(sim), error));
    bool is_doubtful = tw_simulation_dt(sim) > sim->stability.doubtful * (1 + 1e-6);
    control->interval = steps_to_review(sim);
    control->review_step = is_doubtful || may_change ? (double)sim->steps + control->interval : INFINITY;
    if (!is_doubtful) control->rehearsal_step = 0;
    if (!is_doubtful || !follows_steps || (!is_last && (double)sim->steps < control->rehearsal_step)) return TW_OK;
    /* An instability that lasts can be caught later. */
    if (drift < 1.01 || scheme->integrator->kind == TW_INTEGRATOR_IMPLICIT)
        control->rehearsal_step = 2 * (double)sim->steps;
    return settle_doubt(sim, error);
}
