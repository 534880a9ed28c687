/* Choosing the step, and when the run records and ends. */
#include <math.h>

#include "run/simulation.h"

static const double whole_slack = 1e-9, most_steps = 0x1p53;

static bool is_set(const tw_simulation *sim, tw_setting setting) {
    return sim->pde->settings.terms[setting];
}

static bool is_whole(double number) {
    return fabs(number - round(number)) <= fmax(whole_slack, 1e-15 * number);
}

double tw_steps_to_cover(double span, double dt) {
    return is_whole(span / dt) && round(span / dt) > 0 ? round(span / dt) : ceil(span / dt);
}

/* The longest step, no longer than dt, that divides the span. */
static double fitted(double span, double dt) {
    return span > 0 && isfinite(span) && !(is_whole(span / dt) && span / dt > 0.5) ? span / tw_steps_to_cover(span, dt)
                                                                                   : dt;
}

/* These settings may read dt, so they are read again when it changes. */
static tw_status read_schedule(tw_simulation *sim, bool ends_too, tw_error *error) {
    const char *const *at = sim->pde->settings.at;
    tw_calendar *calendar = &sim->calendar;
    const double *values = sim->results;
    if (sim->scheme->schedule->results.traits & TW_TIMED) TW_TRY(tw_execute(sim, sim->scheme->prepare[1], error));
    TW_TRY(tw_evaluate(sim, sim->scheme->schedule, sim->results, error));
    for (int i = 0; i <= sim->pde->measures.count; i++) {
        const tw_query *measure = i ? &sim->pde->measures.items[i - 1] : NULL;
        calendar->periods[i] = values[TW_SCHEDULE_EVERY + i];
        if ((measure ? measure->every != NULL : is_set(sim, TW_SET_EVERY)) && !(calendar->periods[i] > 0))
            return tw_fail_at(sim, error, TW_INPUT, measure ? measure->at : at[TW_SET_EVERY],
                              "`every` must be a positive time");
    }
    if (!ends_too) return TW_OK;
    double steps = values[TW_SCHEDULE_STEPS];
    calendar->until = is_set(sim, TW_SET_UNTIL) ? values[TW_SCHEDULE_UNTIL] : INFINITY;
    if (is_set(sim, TW_SET_UNTIL) && !(calendar->until >= calendar->start && isfinite(calendar->until)))
        return tw_fail_at(sim, error, TW_INPUT, at[TW_SET_UNTIL],
                          "`until` must be finite, and no earlier than the start, %.9g", calendar->start);
    if (!(steps >= 0 && steps <= most_steps && is_whole(steps)))
        return tw_fail_at(sim, error, TW_INPUT, at[TW_SET_STEPS],
                          "`steps` must be a whole number from 0 to 2^53, not %.15g", steps);
    bool one_step = !sim->scheme->has_rates && !sim->pde->stops.count && !is_set(sim, TW_SET_UNTIL);
    calendar->steps = is_set(sim, TW_SET_STEPS) ? (int64_t)round(steps) : one_step ? 1 : -1;
    return TW_OK;
}

static const char *first_rate(const tw_simulation *sim) {
    TW_EACH (action, sim->pde->actions)
        if (action->kind == TW_ACTION_RATES) return action->at;
    return NULL;
}

tw_status tw_require_end(const tw_simulation *sim, tw_error *error) {
    if (!sim->scheme->has_rates || is_set(sim, TW_SET_UNTIL) || is_set(sim, TW_SET_STEPS) || sim->pde->stops.count)
        return TW_OK;
    return tw_fail_at(sim, error, TW_INPUT, first_rate(sim),
                      "the run has no end: add `set until = ...`, `set steps = ...` or `stop when ...`");
}

static tw_status read_given_step(tw_simulation *sim, double *dt, tw_error *error) {
    const char *at = sim->pde->settings.at[TW_SET_DT];
    TW_TRY(tw_evaluate(sim, sim->scheme->first_step_size, dt, error));
    if (!(*dt > 0) || (isinf(*dt) && !sim->scheme->dt_varies))
        return tw_fail_at(sim, error, TW_INPUT, at, "dt must be positive and finite, not %g", *dt);
    if (!sim->scheme->probe || sim->scheme->method == TW_ADAPTIVE || isinf(*dt)) return TW_OK;
    if (!sim->scheme->start_reads_dt) sim->slots[TW_SLOT_DT] = *dt; /* the rates may read it */
    TW_TRY(tw_probe_stability(sim, false, error));
    if (sim->stability.why_none)
        tw_warn(&sim->unit, at, "there is no stability bound: %s", sim->stability.why_none);
    else if (*dt > sim->stability.bound * (1 + 1e-6))
        tw_warn(&sim->unit, at, "dt = %.6g is above the stability bound of %.6g", *dt, sim->stability.bound);
    return TW_OK;
}

static tw_status find_stable_step(tw_simulation *sim, double *dt, tw_error *error) {
    TW_TRY(tw_probe_stability(sim, sim->scheme->method != TW_ADAPTIVE, error));
    *dt = 0.9 * sim->stability.safe;
    if (*dt > 0) return TW_OK;
    return tw_fail_at(sim, error, TW_INPUT, first_rate(sim),
                      "no step is stable: %s. To run it all the same, add `set dt = ...`",
                      sim->stability.why_none ? sim->stability.why_none : "the rates are too stiff");
}

/* The longest time that divides both, or 0 if it would be below `least`. An endless span is divided by any. */
static double common_divisor(double span, double period, double least) {
    enum { MOST_PARTS = 1000 };
    for (int parts = 1; parts <= MOST_PARTS && period / parts >= least; parts++) {
        double count = span / period * parts;
        if (isinf(span) || (is_whole(count) && count > 0.5)) return period / parts;
    }
    return 0;
}

/* Frames and records fall on whole steps, so a step that divides their periods keeps them on time. */
static double fitted_to_clocks(const tw_simulation *sim, double span, double dt) {
    for (int i = 0; i <= sim->pde->measures.count; i++) {
        double period = sim->calendar.periods[i], least = i ? fmax(fmin(period, dt), dt / 10) : fmin(period, dt);
        double divisor = period > 0 && isfinite(period) ? common_divisor(span, period, least) : 0;
        if (divisor > 0) span = divisor;
    }
    return fitted(span, dt);
}

/* At most a hundredth of the run. */
static tw_status limit_stable_step(const tw_simulation *sim, double *dt, tw_error *error) {
    double span = sim->calendar.until - sim->calendar.start;
    bool counts_steps = sim->scheme->schedule->outputs.items[TW_SCHEDULE_UNTIL]->traits & TW_TIMED;
    if (span > 0 && !counts_steps) *dt = fmin(*dt, span / 100);
    if (isinf(*dt) && (span == 0 || sim->scheme->method == TW_ADAPTIVE)) *dt = 1;
    if (isinf(*dt))
        return tw_fail_at(sim, error, TW_INPUT, first_rate(sim),
                          "nothing here suggests a step: add `set dt = ...` or `set until = ...`");
    if (!sim->scheme->dt_varies && !counts_steps) *dt = fitted_to_clocks(sim, span, *dt);
    return TW_OK;
}

tw_status tw_adopt_step(tw_simulation *sim, double dt, tw_error *error) {
    sim->slots[TW_SLOT_DT] = sim->next_dt = dt;
    if (!sim->scheme->dt_varies && is_set(sim, TW_SET_UNTIL)) {
        double steps = tw_steps_to_cover(sim->calendar.until - sim->calendar.start, dt);
        if (steps > most_steps)
            return tw_fail_at(sim, error, TW_INPUT, sim->pde->settings.at[TW_SET_UNTIL],
                              "this takes %.3g steps, and the limit is 2^53", steps);
        sim->calendar.steps = (int64_t)steps;
    }
    return read_schedule(sim, false, error);
}

tw_status tw_plan_constant_start(tw_simulation *sim, tw_error *error) {
    const tw_settings *settings = &sim->pde->settings;
    double dt = tw_setting_or(settings, TW_SET_DT, 1);
    if (!(dt > 0)) return tw_fail_at(sim, error, TW_INPUT, settings->at[TW_SET_DT], "dt must be positive, not %g", dt);
    sim->slots[TW_SLOT_DT] = fitted(tw_setting_or(settings, TW_SET_UNTIL, INFINITY) - sim->calendar.start, dt);
    return TW_OK;
}

tw_status tw_plan_calendar(tw_simulation *sim, tw_error *error) {
    bool automatic = sim->scheme->has_rates && !is_set(sim, TW_SET_DT);
    double dt = 1;
    sim->stability = (tw_stability){INFINITY, INFINITY, NULL};
    if (!sim->scheme->start_reads_dt) sim->slots[TW_SLOT_DT] = dt;
    if (is_set(sim, TW_SET_DT))
        TW_TRY(read_given_step(sim, &dt, error));
    else if (automatic)
        TW_TRY(find_stable_step(sim, &dt, error));
    sim->slots[TW_SLOT_DT] = isinf(dt) ? 1 : dt;
    TW_TRY(read_schedule(sim, true, error));
    if (automatic) TW_TRY(limit_stable_step(sim, &dt, error));

    double shortened = sim->scheme->dt_varies ? dt : fitted(sim->calendar.until - sim->calendar.start, dt);
    TW_TRY(tw_adopt_step(sim, shortened, error));
    if (automatic && !sim->scheme->dt_varies)
        tw_note(&sim->unit.notes, "note: chose dt = %.6g; the stability bound is %.6g%s", shortened,
                sim->stability.bound,
                is_set(sim, TW_SET_UNTIL) ? "" : ". If the timing matters, set a shorter dt, or method = adaptive");
    else if (automatic)
        tw_note(&sim->unit.notes, "note: dt adapts to a tolerance of %g, starting from %.6g", sim->tolerance, dt);
    else if (shortened != dt)
        tw_note(&sim->unit.notes, "note: dt is shortened from %.9g to %.9g, so that the run is %lld whole steps", dt,
                shortened, (long long)sim->calendar.steps);
    return TW_OK;
}
