/* One step. Its length comes from the controller, and is shortened to land on a limit or just before a jump in the
 * forcing. Then the step's routine is queued, and the clock moves on. */
#include "sim/step.h"

#include <math.h>

#include "backend/distributed/distributed.h"
#include "compile/series_ends.h"
#include "exec/execute.h"
#include "sim/audit/audit.h"
#include "sim/audit/runaway.h"
#include "sim/control/adaptive.h"
#include "sim/control/automatic.h"
#include "sim/control/blowup.h"
#include "sim/control/courant.h"

void tw_carry_slots(tw_simulation *sim, const tw_routine *routine) {
    tw_formula_evaluate(&routine->results, sim->exec->slots, 0, sim->exec->scratch, sim->exec->results);
    const double *result = sim->exec->results;
    const bool *is_late = tw_finishes_late(sim->exec, routine) ? sim->scheme->program.is_late : NULL;
    TW_EACH (carried, sim->scheme->carried) {
        if (carried->value >= 0) continue;
        if (!is_late || !is_late[carried->slot]) sim->exec->slots[carried->slot] = *result;
        result++;
    }
}

tw_status tw_hold_rates(tw_simulation *sim, tw_error *error) {
    if (!sim->scheme->to_rates || sim->exec->slots[TW_SLOT_LAG] == 0) return TW_OK;
    TW_TRY(tw_execute(sim->exec, sim->scheme->to_rates, error));
    tw_carry_slots(sim, sim->scheme->to_rates);
    sim->exec->slots[TW_SLOT_LAG] = 0;
    return TW_OK;
}

tw_status tw_set_step(tw_simulation *sim, double dt, tw_error *error) {
    if (dt == sim->exec->slots[TW_SLOT_DT]) return TW_OK;
    TW_TRY(tw_hold_rates(sim, error));
    sim->exec->slots[TW_SLOT_DT] = dt;
    sim->control.origin_time = tw_simulation_time(sim);
    sim->control.origin_step = (double)sim->steps;
    if (!tw_dt_is_steady(sim->scheme)) return TW_OK;
    TW_TRY(tw_flush(sim->exec, error));
    return tw_simulation_prepare(sim, 1, error);
}

/* Two levels that are very close have too few digits between them to give the rate. */
static const tw_routine *step_routine(const tw_simulation *sim) {
    const tw_scheme *scheme = sim->scheme;
    if (scheme->integrator->kind != TW_INTEGRATOR_TWO_LEVEL) return sim->steps ? scheme->step : scheme->first_step;
    if (sim->exec->slots[TW_SLOT_LAG] != 0) return scheme->step;
    double usual = scheme->precision == TW_F64 ? sim->control.wanted : sim->stability.safe / 2;
    return scheme->verlet && tw_simulation_dt(sim) < usual / 4 ? scheme->verlet : scheme->first_step;
}

tw_status tw_attempt_step(tw_simulation *sim, tw_error *error) {
    const tw_routine *routine = step_routine(sim);
    if (routine->is_reversible) tw_mark_state(sim, &sim->attempt.before);
    tw_begin_step(sim->exec);
    sim->attempt.is_judged = false;
    sim->stale.pressures = sim->scheme->pressures;
    tw_deferred_estimates later = sim->attempt.deferred;
    if (later.base && sim->exec->skips_optional_tasks)
        TW_TRY(tw_defer(sim->exec, routine, later.base, later.offset, error));
    else
        TW_TRY(tw_execute(sim->exec, routine, error));
    if (sim->attempt.is_judged && sim->accuracy.verdict.ratio > 1) return TW_OK;
    if (sim->scheme->integrator->kind == TW_INTEGRATOR_TWO_LEVEL && routine != sim->scheme->verlet)
        sim->exec->slots[TW_SLOT_LAG] = tw_simulation_dt(sim);
    if (!routine->outputs.count) return TW_OK;
    tw_carry_slots(sim, routine);
    TW_EACH (carried, sim->scheme->carried) {
        if (carried->value >= 0 || isfinite(sim->exec->slots[carried->slot])) continue;
        TW_TRY(tw_flush(sim->exec, error)); /* a field may have gone first */
        return tw_fail_at(sim->compiled, error, TW_DIVERGED, NULL, "'%s' stopped being finite in step %lld",
                          carried->name, (long long)sim->steps + 1);
    }
    return TW_OK;
}

/* While dt stays the same, the time is a product and not a sum, so that its rounding does not build up. */
static void count_step(tw_simulation *sim) {
    const tw_control *control = &sim->control;
    sim->steps++;
    sim->exec->slots[TW_SLOT_STEP] = (double)sim->steps;
    sim->exec->slots[TW_SLOT_TIME] =
        control->origin_time + ((double)sim->steps - control->origin_step) * tw_simulation_dt(sim);
}

static void set_time(tw_simulation *sim, double time) {
    sim->exec->slots[TW_SLOT_TIME] = time;
    sim->control.origin_time = time;
    sim->control.origin_step = (double)sim->steps;
}

static tw_status attempt_unjudged(tw_simulation *sim, double dt, tw_error *error) {
    TW_TRY(tw_set_step(sim, dt, error));
    sim->attempt.is_forced = true;
    tw_status status = tw_attempt_step(sim, error);
    sim->attempt.is_forced = false;
    return status;
}

tw_status tw_force_step(tw_simulation *sim, double dt, tw_error *error) {
    TW_TRY(attempt_unjudged(sim, dt, error));
    count_step(sim);
    return TW_OK;
}

/* A switch is crossed by a tiny step of its own, which is not counted. Every stage of the steps before and after it
 * then sees one side of the switch only, and so do the Dirichlet boundary values. */
static tw_status cross_switch(tw_simulation *sim, tw_error *error) {
    tw_control *control = &sim->control;
    TW_TRY(attempt_unjudged(sim, control->crossing, error));
    set_time(sim, tw_simulation_time(sim) + control->crossing);
    control->has_landed = false;
    control->landing = INFINITY;
    control->activity = control->measuring_step = control->resolved_step = 0;
    control->interval = fmin(control->interval, 1);
    control->review_step = (double)sim->steps;
    return TW_OK;
}

/* The step, no longer than the one wanted, of which a whole number reach the limit. */
static double step_towards(const tw_simulation *sim, double limit) {
    double remaining = limit - tw_simulation_time(sim), wanted = sim->control.wanted, present = tw_simulation_dt(sim);
    if (isinf(limit) || sim->scheme->counts_iterations) return wanted;
    double slack = tw_time_slack(sim, limit, wanted), steps = fmax(1, ceil((remaining - slack) / wanted));
    if (steps == 1 && limit == sim->control.landing) return remaining;
    if (fabs(steps * present - remaining) <= slack) return present;
    return fabs(steps * wanted - remaining) <= slack ? wanted : remaining / steps;
}

static tw_status take_constant_step(tw_simulation *sim, double limit, tw_error *error) {
    if (sim->scheme->dt_is_automatic && (double)sim->steps >= sim->control.review_step) {
        TW_TRY(tw_simulation_ready(sim, error)); /* Its surveys read the pressures. */
        TW_TRY(tw_review_automatic_step(sim, error));
        if (sim->control.has_landed != 0) return TW_OK;
    }
    TW_TRY(tw_set_step(sim, step_towards(sim, fmin(limit, sim->control.landing)), error));
    return tw_attempt_step(sim, error);
}

static tw_status take_varying_step(tw_simulation *sim, double limit, tw_error *error) {
    double dt = INFINITY;
    if (sim->scheme->step_size && sim->scheme->dt_reads_pressure) TW_TRY(tw_simulation_ready(sim, error));
    if (sim->scheme->step_size) TW_TRY(tw_evaluate(sim->exec, sim->scheme->step_size, &dt, error));
    double time = tw_simulation_time(sim);
    if (!(time + dt > time) || (isinf(fmin(dt, limit)) && sim->scheme->integrator->kind != TW_INTEGRATOR_EMBEDDED))
        return tw_fail_at(sim->compiled, error, TW_DIVERGED, sim->pde->settings.at[TW_SET_DT],
                          "in step %lld, at t = %.9g, dt became %g", (long long)sim->steps + 1, time, dt);
    if (sim->scheme->integrator->kind == TW_INTEGRATOR_EMBEDDED)
        return tw_take_adaptive_step(sim, fmin(dt, sim->schedule.longest_given_step), limit, error);
    TW_TRY(tw_set_step(sim, limit - time <= dt * (1 + 1e-9) ? limit - time : dt, error));
    return tw_attempt_step(sim, error);
}

/* A step that ends within rounding of the limit, or at a switch that is, ends on the limit. A step that has been the
 * same from the start keeps its own time. */
static void note_arrival(tw_simulation *sim, double limit) {
    tw_control *control = &sim->control;
    double time = tw_simulation_time(sim), dt = tw_simulation_dt(sim);
    bool keeps_time = control->origin_step == 0 && !sim->scheme->dt_varies;
    control->has_landed = control->landing - time <= control->crossing / 4;
    double slack = control->has_landed != 0 ? 2 * control->crossing : tw_time_slack(sim, time, dt);
    if (fabs(limit - time) <= slack && (!keeps_time || control->has_landed != 0)) set_time(sim, limit);
    if (sim->scheme->dt_varies) set_time(sim, tw_simulation_time(sim));
}

bool tw_has_given_step(const tw_simulation *sim) {
    return sim->scheme->jacobian && !sim->scheme->trial;
}

/* After a write, even a Jacobian that is otherwise steady may have changed. */
tw_status tw_catch_up_with_writes(tw_simulation *sim, tw_error *error) {
    if (!sim->stale.bound) return TW_OK;
    sim->stale.bound = false;
    return tw_analyse_stability(sim, sim->scheme->dt_is_automatic && !sim->scheme->dt_varies, error);
}

/* The search for a switch may find the step to be standing on one, which it then crosses first. */
tw_status tw_take_step(tw_simulation *sim, double limit, tw_error *error) {
    tw_control *control = &sim->control;
    bool is_audited = sim->audit && sim->steps >= sim->audit->next_step;
    bool is_reviewed = sim->scheme->jacobian && (double)sim->steps >= control->review_step;
    if (is_audited || is_reviewed) TW_TRY(tw_await_scalars(sim->exec, error));
    if (is_audited) TW_TRY(tw_simulation_ready(sim, error));
    TW_TRY(tw_audit_step(sim, error));
    sim->accuracy.verdict.travel = INFINITY;
    TW_TRY(tw_catch_up_with_writes(sim, error));
    if (tw_has_given_step(sim) && (double)sim->steps >= control->review_step)
        TW_TRY(tw_review_given_step(sim, false, error));
    do {
        if (control->has_landed != 0) TW_TRY(cross_switch(sim, error));
        if (isfinite(limit) && limit <= tw_simulation_time(sim)) return TW_OK;
        TW_TRY(tw_watch_speeds(sim, error));
        TW_TRY(sim->scheme->dt_varies ? take_varying_step(sim, limit, error) : take_constant_step(sim, limit, error));
    } while (control->has_landed != 0);
    tw_finish_step(sim, limit);
    return TW_OK;
}

void tw_finish_step(tw_simulation *sim, double limit) {
    count_step(sim);
    note_arrival(sim, limit);
}

const tw_routine *tw_plain_step_routine(const tw_simulation *sim, double limit) {
    const tw_control *control = &sim->control;
    bool has_reviews = tw_has_given_step(sim) || sim->scheme->trial;
    if (sim->scheme->rosenbrock) return NULL;
    if (has_reviews && (double)sim->steps >= control->review_step) return NULL;
    if ((sim->audit && sim->steps >= sim->audit->next_step) || sim->stale.bound || control->has_landed != 0)
        return NULL;
    if (!sim->scheme->dt_varies && step_towards(sim, fmin(limit, control->landing)) != tw_simulation_dt(sim))
        return NULL;
    return step_routine(sim) == sim->scheme->step ? sim->scheme->step : NULL;
}

void tw_restart_control(tw_simulation *sim) {
    tw_control *control = &sim->control;
    control->review_step = (double)sim->steps;
    control->interval = 0;
    control->activity = 0;
    control->rehearsal_step = 0;
    control->measuring_step = 0;
    control->resolved_step = 0;
    control->proposal = control->landing = INFINITY;
}

tw_status tw_check_last_steps(tw_simulation *sim, bool is_end, tw_error *error) {
    enum { FEW_STEPS = 16 };
    TW_TRY(tw_await_scalars(sim->exec, error));
    double unreviewed = (double)sim->steps - (sim->control.review_step - sim->control.interval);
    if (tw_has_given_step(sim) && unreviewed >= (is_end ? 1 : FEW_STEPS))
        TW_TRY(tw_review_given_step(sim, true, error));
    if (is_end)
        TW_TRY(tw_warn_of_series_ends(sim->compiled, sim->schedule.start, tw_simulation_time(sim),
                                      tw_simulation_dt(sim), error));
    return is_end ? tw_require_no_runaway(sim, error) : TW_OK;
}

int64_t tw_simulation_steps(const tw_simulation *sim) {
    return sim->steps;
}

double tw_simulation_time(const tw_simulation *sim) {
    return sim->exec->slots[TW_SLOT_TIME];
}

double tw_simulation_dt(const tw_simulation *sim) {
    return sim->exec->slots[TW_SLOT_DT];
}
