/* Predicts the time loop, as a trace for the device. With a constant step the clock is known, and the loop's own code
 * moves a copy of the simulation along. With a varying step, the clock and the error test become scalar
 * instructions. The trace ends, or the device halts, wherever the host has work of its own: a review, an audit, a
 * frame, a switch in the forcing, a rejected step or a `stop` that holds. */
#include "sim/run_ahead.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "exec/execute.h"
#include "exec/tracer.h"
#include "sim/control/courant.h"
#include "sim/control/forcing.h"

/* The host and the device work in turn, and a long trace is slow to record as a graph and seldom repeats. On an H100,
 * traces of 128 steps were a tenth slower than these. */
enum { FEWEST_STEPS = 2, FIRST_STEPS = 16, MOST_STEPS = 32 };
enum { PAUSE_FOR_HOST = 128, LONGEST_PAUSE = 4096 };

typedef struct prediction {
    tw_tracer *tracer;
    const tw_time_loop *loop;
    tw_simulation sim; /* the copy, whose executor has the tracer's slots */
    tw_executor exec;
    double limit;
    double *ticks; /* of each clock, if the trace goes on past the records of measures; otherwise null */

    double clear_until; /* under the adaptive method, no switch comes before this time */
} prediction;

static tw_scalar apply(const prediction *p, tw_op op, tw_scalar a, tw_scalar b) {
    return tw_trace_binary(p->tracer, op, a, b);
}

static tw_scalar apply_known(const prediction *p, tw_op op, tw_scalar a, double b) {
    return apply(p, op, a, tw_known(b));
}

static tw_scalar time_of(const prediction *p) {
    return tw_trace_slot(p->tracer, TW_SLOT_TIME);
}

static void halt_if_above(const prediction *p, tw_scalar value, double most) {
    tw_trace_halt_if(p->tracer, apply(p, TW_LESS, tw_known(most), value));
}

static const tw_scalar *trace_outputs(const prediction *p, const tw_routine *routine, const tw_trace_hooks *hooks) {
    tw_trace_routine(p->tracer, routine, hooks);
    return tw_trace_formula(p->tracer, &routine->results, 0);
}

static void trace_step_routine(const prediction *p, const tw_routine *routine, const tw_trace_hooks *hooks) {
    const tw_scalar *output = trace_outputs(p, routine, hooks);
    TW_EACH (carried, p->sim.scheme->carried)
        if (carried->value < 0 && routine->outputs.count) tw_trace_set_slot(p->tracer, carried->slot, *output++);
}

/* ---- The adaptive controller (control/adaptive.c) ---- */

static bool has_signals(const tw_simulation *sim, tw_signal_kind kind) {
    return sim->scheme->signals[kind][0] || sim->scheme->signals[kind][1];
}

/* The search leaves the steps room to grow. */
static double find_clear_time(tw_simulation *sim, int64_t steps) {
    if (!has_signals(sim, TW_SIGNAL_SWITCH) && !has_signals(sim, TW_SIGNAL_PREDICTED_SWITCH)) return INFINITY;
    double dt = tw_simulation_dt(sim), span = 4 * (double)steps * dt;
    span = fmin(span, tw_find_switch(sim, TW_SIGNAL_SWITCH, 0, span, dt).before);
    span = fmin(span, tw_find_switch(sim, TW_SIGNAL_PREDICTED_SWITCH, 0, span, dt).before);
    return tw_simulation_time(sim) + 0.999 * span;
}

/* The host looks ahead at the forcing, once its last look no longer serves. */
static tw_scalar trace_adaptive_length(const prediction *p, tw_scalar longest) {
    const tw_control *control = &p->sim.control;
    tw_scalar dt = apply_known(p, TW_MIN, longest, fmin(control->wanted, control->proposal));
    dt = apply_known(p, TW_MIN, dt, p->sim.schedule.longest_given_step);
    tw_scalar end = apply(p, TW_ADD, time_of(p), dt);
    if (isfinite(p->clear_until)) halt_if_above(p, end, p->clear_until);
    if (has_signals(&p->sim, TW_SIGNAL_SHAPE)) {
        halt_if_above(p, dt, control->resolved_step);
        halt_if_above(p, end, control->resolved_until);
    }
    return dt;
}

/* A step that measures the unknowns' variations is judged by the host, so the trace ends with its estimates. */
static bool measures_variations(const prediction *p) {
    return (double)p->sim.steps >= p->sim.control.measuring_step;
}

static void trace_verdict(void *context, const tw_scalar *estimates) {
    const prediction *p = context;
    tw_trace_halt_if(p->tracer, tw_known(measures_variations(p)));
    tw_scalar ratio = tw_known(0);
    for (int i = 0; i < p->sim.scheme->unknowns.count; i++) {
        double allowed = p->sim.accuracy.variations[i].allowed;
        tw_scalar error = estimates[i * TW_ESTIMATES + TW_ESTIMATE_ERROR];
        ratio = apply(p, TW_MAX, ratio, apply_known(p, TW_DIVIDE, error, fmax(allowed, DBL_TRUE_MIN)));
    }
    tw_trace_halt_if(p->tracer, apply_known(p, TW_EQUAL, apply_known(p, TW_LESS_EQUAL, ratio, 1), 0));
}

/* ---- Steps ---- */

/* The host reviews a step that has come to exceed the Courant limit (control/courant.c). */
static void trace_speed_look(prediction *p) {
    int64_t interval = tw_steps_between_speed_looks(&p->sim);
    if (!interval || p->sim.steps % interval) return;
    tw_scalar step = tw_known(p->sim.control.wanted);
    if (p->sim.scheme->dt_varies) step = apply_known(p, TW_MIN, step, p->sim.control.proposal);
    tw_scalar rate = *trace_outputs(p, p->sim.scheme->courant, NULL);
    p->sim.crossing_rate = 1; /* at which the longest step is the Courant number itself */
    halt_if_above(p, apply(p, TW_MULTIPLY, step, rate), tw_courant_step(&p->sim));
}

/* The step that lands on the limit is the last. */
static void trace_varying_step(prediction *p, const tw_routine *routine) {
    const tw_scheme *scheme = p->sim.scheme;
    bool adapts = scheme->integrator->kind == TW_INTEGRATOR_EMBEDDED;
    tw_scalar dt = scheme->step_size ? *trace_outputs(p, scheme->step_size, NULL) : tw_known(INFINITY);
    if (adapts) dt = trace_adaptive_length(p, dt);
    tw_scalar remaining = apply(p, TW_SUBTRACT, tw_known(p->limit), time_of(p));
    tw_scalar lands = apply(p, TW_LESS_EQUAL, remaining, apply_known(p, TW_MULTIPLY, dt, 1 + 1e-9));
    dt = tw_trace_apply(p->tracer, TW_WHERE, lands, remaining, dt);
    tw_trace_set_slot(p->tracer, TW_SLOT_DT, dt);

    tw_trace_hooks hooks = {p, trace_verdict, adapts && !measures_variations(p)};
    trace_step_routine(p, routine, &hooks);
    p->sim.steps++;
    tw_trace_set_slot(p->tracer, TW_SLOT_STEP, tw_known((double)p->sim.steps));
    tw_trace_set_slot(p->tracer, TW_SLOT_TIME, apply(p, TW_ADD, time_of(p), dt));
    tw_trace_halt_if(p->tracer, apply(p, TW_LESS_EQUAL, remaining, apply_known(p, TW_MULTIPLY, dt, 1.001)));
}

static void trace_stops(const prediction *p) {
    for (int i = 0; p->loop->stopped && i < p->sim.pde->stops.count; i++) {
        if (p->sim.steps % (int64_t)p->sim.pde->stops.items[i].every->value) continue;
        tw_trace_halt_if(p->tracer, *trace_outputs(p, p->sim.scheme->stops[i], NULL));
    }
}

/* Traces the measures that are due, in a job's order, and moves the limit on. It stays at a frame. */
static void trace_records(prediction *p) {
    p->limit = fmin(p->loop->end.time, p->ticks[0]);
    for (int clock = p->sim.pde->measures.count; clock > 0; clock--) {
        if (tw_has_reached(&p->sim, p->ticks[clock])) {
            p->ticks[clock] = tw_next_tick(&p->sim, p->sim.schedule.periods[clock]);
            tw_trace_routine(p->tracer, p->sim.scheme->measures[clock - 1], NULL);
        }
        p->limit = fmin(p->limit, p->ticks[clock]);
    }
}

/* The routine of the next step, or null if the host has to begin it. */
static const tw_routine *next_routine(const prediction *p) {
    const tw_simulation *sim = &p->sim;
    if (p->tracer->has_ended || (double)sim->steps >= p->loop->end.step) return NULL;
    if (!sim->scheme->dt_varies && isfinite(p->limit) && tw_has_reached(sim, p->limit)) return NULL;
    return tw_plain_step_routine(sim, p->limit);
}

/* Gives the number of steps that it began. */
static int64_t trace_steps(prediction *p, int64_t most) {
    int64_t count = 0;
    for (const tw_routine *routine = next_routine(p); routine && count < most; routine = next_routine(p)) {
        trace_speed_look(p);
        if (p->sim.scheme->dt_varies) {
            trace_varying_step(p, routine);
        } else {
            trace_step_routine(p, routine, NULL);
            tw_finish_step(&p->sim, p->limit);
        }
        trace_stops(p);
        if (p->ticks) trace_records(p);
        count++;
    }
    return count;
}

static tw_status predict(tw_simulation *sim, const tw_time_loop *loop, double limit, int64_t *steps, tw_error *error) {
    tw_speculation *state = &sim->exec->speculation;
    if (!state->tracer) TW_TRY(tw_tracer_create(sim->exec, &state->tracer, error));
    prediction p = {.tracer = state->tracer, .loop = loop, .sim = *sim, .exec = *sim->exec, .limit = limit};
    p.sim.exec = &p.exec;
    p.exec.slots = p.tracer->slots;
    int64_t most = state->length;
    if (sim->scheme->dt_varies) {
        double dt = fmax(tw_simulation_dt(sim), state->longest_dt);
        most = (int64_t)fmin((double)most, 2 + 1.1 * (limit - tw_simulation_time(sim)) / dt);
        if (sim->scheme->integrator->kind == TW_INTEGRATOR_EMBEDDED) p.clear_until = find_clear_time(sim, most);
    } else if (loop->records_measures) {
        p.ticks = malloc(((size_t)sim->pde->measures.count + 1) * sizeof *p.ticks);
        if (!p.ticks) return tw_fail_memory(error);
        for (int clock = 0; clock <= sim->pde->measures.count; clock++)
            p.ticks[clock] = tw_next_tick(sim, sim->schedule.periods[clock]);
    }
    tw_tracer_begin(p.tracer);
    *steps = trace_steps(&p, most);
    free(p.ticks);
    return TW_OK;
}

/* ---- When to run ahead, and how far ---- */

/* On a grid of any size the speeds are looked at in each of the first steps, which is not worth a copy of the state. */
static bool waits_at_every_step(const tw_simulation *sim) {
    return sim->compiled->options.obstacle || (sim->steps >= FIRST_STEPS && tw_steps_between_speed_looks(sim) == 1);
}

static void start(tw_executor *exec) {
    bool is_suitable = exec->backend->speculator && exec->backend->speculator->suits(exec->engine);
    exec->speculation = (tw_speculation){.next_step = is_suitable ? 0 : INT64_MAX, .length = FIRST_STEPS};
}

/* Traces grow while they run to their end. After one that was wasted, the host takes the steps for a while, and for
 * twice as long each time, so that a model which cannot be predicted loses little. */
static void learn_from_trace(tw_simulation *sim) {
    tw_speculation *state = &sim->exec->speculation;
    int64_t rollbacks = sim->exec->backend->speculator->rollbacks(sim->exec->engine);
    int64_t taken = sim->steps - state->first_step;
    if (rollbacks > state->rollbacks || (taken < FEWEST_STEPS && !tw_has_reached(sim, state->limit))) {
        state->pause = tw_min(2 * state->pause + 1, LONGEST_PAUSE);
        state->next_step = sim->steps + state->pause;
        state->length = tw_max(state->length / 2, 2 * FEWEST_STEPS);
    } else {
        state->pause /= 2;
        if (taken >= state->length) state->length = tw_min(2 * state->length, MOST_STEPS);
    }
    state->rollbacks = rollbacks;
    state->is_under_way = false;
}

tw_status tw_run_ahead(tw_simulation *sim, const tw_time_loop *loop, double limit, tw_error *error) {
    tw_executor *exec = sim->exec;
    tw_speculation *state = &exec->speculation;
    if (!state->length) start(exec);
    if (sim->steps < state->next_step) return TW_OK;
    if (!waits_at_every_step(sim)) return TW_OK;
    const tw_speculator *speculator = exec->backend->speculator;
    state->longest_dt = fmax(tw_simulation_dt(sim), state->longest_dt / 2);
    if (speculator->is_ahead(exec->engine)) TW_TRY(tw_flush(exec, error));
    if (speculator->is_ahead(exec->engine)) return TW_OK;
    if (state->is_under_way) learn_from_trace(sim);
    if (sim->steps < state->next_step || !tw_plain_step_routine(sim, limit)) return TW_OK;

    int64_t steps = 0;
    TW_TRY(predict(sim, loop, limit, &steps, error));
    if (steps < FEWEST_STEPS) {
        if (state->tracer->needs_host) state->next_step = sim->steps + PAUSE_FOR_HOST;
        return TW_OK;
    }
    state->is_under_way = true;
    state->first_step = sim->steps;
    state->limit = limit;
    return tw_tracer_submit(state->tracer, error);
}
