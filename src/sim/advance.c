/* Stepping towards a goal, with pauses. It takes the same steps as the time loop of a job. */
#include <math.h>

#include "base/host.h"
#include "sim/audit/audit.h"
#include "tilewave_session.h"

/* Whichever comes first. One that is not set is infinite. */
typedef struct finish {
    double step, time;
} finish;

/* Steps that cannot be shortened end on the first that reaches a time. */
static finish finish_of(const tw_simulation *sim, const tw_goal *goal) {
    const tw_calendar *calendar = &sim->calendar;
    if (goal->kind == TW_GOAL_STEP) return (finish){(double)goal->step, INFINITY};
    if (goal->kind == TW_GOAL_END && isinf(calendar->until) && calendar->steps >= 0)
        return (finish){(double)calendar->steps, INFINITY};
    if (goal->kind == TW_GOAL_END) return (finish){INFINITY, calendar->until};
    if (!sim->scheme->counts_iterations || sim->scheme->dt_varies) return (finish){INFINITY, goal->time};
    return (finish){tw_steps_to_cover(goal->time - calendar->start, tw_simulation_dt(sim)), INFINITY};
}

double tw_simulation_arrival(const tw_simulation *sim, const tw_goal *goal) {
    finish end = finish_of(sim, goal);
    if (isinf(end.step) || sim->scheme->dt_varies) return end.time;
    return tw_simulation_time(sim) + (end.step - (double)sim->steps) * sim->control.wanted;
}

static tw_status check_goal(const tw_simulation *sim, const tw_goal *goal, tw_error *error) {
    if (!(goal->every >= 0)) return tw_fail(error, TW_INPUT, "`every` must be a positive time");
    if (goal->frames && sim->scheme->counts_iterations)
        TW_TRY(tw_require_period_fits(sim, goal->every, sim->control.wanted, NULL, error));
    if (goal->kind == TW_GOAL_END) return tw_require_end(sim, error);
    if (goal->kind == TW_GOAL_STEP)
        return goal->step >= sim->steps ? TW_OK : tw_fail(error, TW_INPUT, "the number of steps cannot be negative");
    finish end = finish_of(sim, goal);
    double now = tw_simulation_time(sim);
    bool is_ahead = end.step >= (double)sim->steps && end.time >= now - tw_time_slack(sim, now, tw_simulation_dt(sim));
    if (isfinite(goal->time) && is_ahead) return TW_OK;
    return tw_fail(error, TW_INPUT, "`until` must be finite, and no earlier than the present time, %.9g",
                   tw_simulation_time(sim));
}

/* Steps land on every tick of the model's clocks, and on its end, whether or not anything is recorded. */
static tw_status take_leg(tw_simulation *sim, const tw_goal *goal, tw_leg_end *end, tw_error *error) {
    finish last = finish_of(sim, goal);
    double period = !goal->frames ? 0 : goal->every > 0 ? goal->every : sim->calendar.periods[0];
    double frame = tw_next_tick(sim, period), deadline = goal->seconds > 0 ? tw_seconds() + goal->seconds : INFINITY;
    if (period > 0 && fabs(frame - last.time) < 1e-6 * period) frame = last.time;
    bool stopped = false;
    *end = TW_LEG_AT_GOAL;
    for (int64_t flushes = sim->queue.flushes;
         !stopped && (double)sim->steps < last.step && !tw_has_reached(sim, last.time);) {
        if (tw_has_reached(sim, frame)) return *end = TW_LEG_AT_FRAME, TW_OK;
        int64_t is_late = 0;
        if (flushes != sim->queue.flushes && goal->seconds > 0) {
            TW_TRY(tw_ranks_agree(sim->grid.part.ranks, "a leg's deadline", 0, TW_OK, error));
            is_late = tw_seconds() > deadline;
            tw_ranks_combine(sim->grid.part.ranks, TW_WHOLE_MAX, &is_late, 1);
        }
        if (is_late) return *end = TW_LEG_OUT_OF_TIME, TW_OK;
        flushes = sim->queue.flushes;
        TW_TRY(tw_take_step(sim, fmin(tw_next_landing(sim), fmin(frame, last.time)), error));
        if (goal->kind == TW_GOAL_END) TW_TRY(tw_look_for_stop(sim, &stopped, error));
        TW_TRY(tw_flush_if_full(sim, error));
    }
    return tw_check_last_steps(sim, goal->kind == TW_GOAL_END, error);
}

static tw_status advance(tw_simulation *sim, const tw_goal *goal, tw_leg_end *end, tw_error *error) {
    TW_TRY(check_goal(sim, goal, error));
    TW_TRY(tw_simulation_ready(sim, error));
    if (goal->kind == TW_GOAL_TIME && sim->scheme->dt_is_automatic && !sim->answers_for_time) {
        sim->answers_for_time = true;
        tw_restart_control(sim);
    }
    tw_status status = take_leg(sim, goal, end, error), flushed = tw_flush(sim, status == TW_OK ? error : NULL);
    TW_TRY(status == TW_OK ? flushed : status);
    return *end == TW_LEG_AT_GOAL ? tw_audit_result(sim, goal->kind == TW_GOAL_END, error) : TW_OK;
}

tw_status tw_simulation_advance(tw_simulation *sim, const tw_goal *goal, tw_leg_end *end, tw_error *error) {
    return tw_ranks_conclude(sim->grid.part.ranks, advance(sim, goal, end, error), error);
}
