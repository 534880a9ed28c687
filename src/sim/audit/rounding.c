/* Updates that rounding swallows.
 *
 * A step should add dt r to a field. The part that rounding loses, l, is harmless while it is random. But where dt r is
 * only a few gaps and hardly changes, every step loses the same, and the error e follows e' = J e + l/dt, where J is
 * the Jacobian of the rate. So an audit takes a sample of points before and after one step, compares their change with
 * the rate in double, projects l and J on two smooth shapes, and carries that equation on to the present. Its decay
 * term is what tells a steady state, where the error stays small, from a field that has stalled short of one.
 *
 * Under leapfrog the same holds for the change in one step, to which each step adds dt^2 r. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "backend/reference/interpreter.h"
#include "exec/execute.h"
#include "sim/audit/audit.h"

enum { SAMPLED_POINTS = 1 << 14 };

static const double tolerated_share = 3e-3; /* of the field's variation */
static const double tolerated_gaps = 4;

/* One point of a sample. */
typedef struct tw_sampled_point {
    double level; /* the value, or under leapfrog its change in the last step */
    double rate, damping;
    double shapes[TW_SHAPES], responses[TW_SHAPES];
} point;

/* Sums over the points, for a shape s, a change c that was made, and the increments i that the rates call for. */
typedef struct projection {
    double points, weight, norm;  /* 1, |s|, s^2 */
    double response;              /* s J s */
    double damping;               /* s^2 times the factor on d(u,t) */
    double change;                /* s c */
    double increments[2];         /* s i, before and after the step */
    double increment_size;        /* |s i| */
    double change_power;          /* (s c)^2 */
    double loss_size, loss_power; /* |s l|, (s l)^2 */
} projection;

typedef enum sampling { BEFORE_STEP, AFTER_STEP, PREDICTED, STALLED, FIRST_LEAP } sampling;

typedef struct sample {
    const tw_simulation *sim;
    const tw_formula *formula;
    sampling kind;
    bool is_leapfrog;
    double dt; /* 1 for `next` */
    point *points;
    int64_t count;
    projection sums[TW_SHAPES];
} sample;

static double as_stored(tw_type type, double value) {
    double storage = 0, stored = 0;
    tw_encode(type, &value, &storage, 1);
    tw_decode(type, &storage, &stored, 1);
    return fabs(stored) < FLT_MIN ? 0 : stored;
}

static void add_point(sample *s, const point *at, double change, double before, double after) {
    double loss = (before + after) / 2 - change;
    for (int k = 0; k < TW_SHAPES && isfinite(loss); k++) {
        projection *sums = &s->sums[k];
        double shape = at->shapes[k];
        sums->points++;
        sums->weight += fabs(shape);
        sums->norm += shape * shape;
        sums->response += isfinite(at->responses[k]) ? shape * at->responses[k] : 0;
        sums->damping += shape * shape * at->damping;
        sums->change += shape * change;
        sums->increments[0] += shape * before;
        sums->increments[1] += shape * after;
        sums->increment_size += fabs(shape * before);
        sums->change_power += shape * change * shape * change;
        sums->loss_size += fabs(shape * loss);
        sums->loss_power += shape * loss * shape * loss;
    }
}

static void take_point(sample *s, const double *roots) {
    double value = roots[TW_ROOT_VALUE], factor = s->is_leapfrog ? s->dt * s->dt : s->dt;
    point now = {value, roots[TW_ROOT_RATE], roots[TW_ROOT_DAMPING]};
    if (s->is_leapfrog) {
        now.level =
            s->sim->exec->slots[TW_SLOT_LAG] != 0 ? value - roots[TW_ROOT_COMPANION] : s->dt * roots[TW_ROOT_COMPANION];
        now.rate += now.damping * now.level / s->dt;
    }
    for (int k = 0; k < TW_SHAPES; k++) {
        now.shapes[k] = roots[TW_ROOT_SHAPES + k];
        now.responses[k] = roots[TW_ROOT_RESPONSES + k];
    }
    if (s->kind == BEFORE_STEP) {
        s->points[s->count++] = now;
    } else if (s->kind == AFTER_STEP) {
        const point *before = &s->points[s->count++];
        add_point(s, before, now.level - before->level, factor * before->rate, factor * now.rate);
    } else if (s->kind == STALLED) {
        add_point(s, &now, 0, factor * now.rate, factor * now.rate);
    } else {
        double increment = s->kind == FIRST_LEAP ? s->dt * roots[TW_ROOT_COMPANION] : factor * now.rate;
        add_point(s, &now, as_stored(s->sim->scheme->precision, value + increment) - value, increment, increment);
    }
}

static void take_piece(void *context, const tw_row_piece *piece) {
    sample *s = context;
    for (int64_t p = 0; p < piece->count; p++) {
        double roots[TW_ROOTS];
        for (int i = 0; i < TW_ROOTS; i++) roots[i] = piece->registers[s->formula->roots[i] * piece->width + p];
        take_point(s, roots);
    }
}

static bool is_leapfrog(const tw_simulation *sim, int variable) {
    return sim->pde->variables.items[variable].degree == 2 && sim->scheme->integrator->kind == TW_INTEGRATOR_TWO_LEVEL;
}

static double gap_of(const tw_simulation *sim, const tw_field_history *history) {
    return tw_gap_at(sim->scheme->precision, tw_greatest_size(history->low, history->high));
}

static tw_status take_sample(tw_simulation *sim, int variable, sampling kind, double dt, int64_t most, sample *s,
                             tw_error *error) {
    const tw_audits *audits = sim->scheme->audits;
    const tw_field_audit *audit = &audits->fields[variable];
    const tw_field_history *history = &sim->audit->fields[variable];
    const tw_survey *now = &history->latest;
    *s = (sample){.sim = sim,
                  .formula = &audit->rounding_task->formulas[TW_INTERIOR],
                  .kind = kind,
                  .is_leapfrog = is_leapfrog(sim, variable),
                  .dt = sim->pde->variables.items[variable].degree ? dt : 1,
                  .points = history->points};
    sim->exec->slots[audits->mean->id] = now->mean;
    sim->exec->slots[audits->inverse_range->id] = now->high > now->low ? 1 / (now->high - now->low) : 0;
    sim->exec->slots[audits->perturbation->id] =
        1e-6 * fmax(tw_greatest_size(now->low, now->high), gap_of(sim, history));
    TW_TRY(tw_execute(sim->exec, audit->rounding, error));
    TW_TRY(tw_survey_task(sim, audit->rounding_task, most, take_piece, s, error));
    tw_ranks_allreduce(sim->ranks, TW_ALLREDUCE_SUM, s->sums, TW_SHAPES * (sizeof(projection) / sizeof(double)));
    return TW_OK;
}

/* ---- From a sample to an error ---- */

/* The root mean square, along the shape, of what a step loses, if that is rounding and is systematic. Any change
 * between the increments before and after the step is taken to be right, whatever the method. On the whole grid, the
 * increments' noise cancels, so that a field which has stalled is seen at once. */
static double systematic_loss(const tw_field_audit *audit, const projection *sums, double gap) {
    bool is_whole = sums->points == (double)tw_box_count(&audit->rounding_task->box);
    double least = fmin(sums->increments[0], sums->increments[1]),
           most = fmax(sums->increments[0], sums->increments[1]);
    double loss = fmin(fmax(sums->change, least), most) - sums->change, size = fabs(loss);
    double noise = sqrt(is_whole ? fmin(sums->loss_power, sums->change_power) : sums->loss_power);
    bool is_rounding =
        size < 4 * gap * sums->weight && (audit->is_only_change || sums->loss_power < 16 * gap * gap * sums->norm);
    bool is_coherent = size > 0.7 * sums->loss_size || size > 4 * noise;
    if (!is_rounding || !is_coherent || size < tolerated_share * fabs(sums->change)) return 0;
    return loss / sqrt(sums->norm * sums->points);
}

/* How many steps it takes an error of this shape to decay, or for a wave, to turn round. Other variables may feed back
 * on the field in ways that its own Jacobian does not show, but no more slowly than it came to rest. */
static double memory_in_steps(const tw_simulation *sim, int variable, const projection *sums, double dt) {
    const tw_field_audit *audit = &sim->scheme->audits->fields[variable];
    double decay = fmax(-sums->response / sums->norm, 0), longest = 0x1p60;
    if (sim->pde->variables.items[variable].degree == 2) decay = sqrt(decay);
    if (audit->is_coupled) longest = (double)tw_max(sim->audit->fields[variable].moved_at, 64);
    int64_t count = 0;
    for (int axis = 0; axis < sim->pde->rank; axis++) count = tw_max(count, sim->pde->axes[axis].count);
    if (audit->is_carried) longest = fmin(longest, 4 * (double)count); /* about a crossing of the grid */
    return decay > 0 ? fmin(1 / (decay * dt), longest) : longest;
}

static void adopt_sample(tw_simulation *sim, int variable, const sample *s) {
    tw_field_history *history = &sim->audit->fields[variable];
    if (!(s->sums[0].weight > 0)) return;
    double gap = gap_of(sim, history), increment = s->sums[0].increment_size / s->sums[0].weight;
    const tw_field_audit *audit = &sim->scheme->audits->fields[variable];
    /* While the increment sweeps over many gaps, it is rounded up as often as down. */
    double persistence = s->kind == FIRST_LEAP ? 1 : fmin(1, gap / fabs(increment - history->increment));
    history->increment = increment;
    history->is_still = fabs(s->sums[0].change) < 0.05 * gap * s->sums[0].weight;
    history->damping = fmax(0, -s->dt * s->sums[0].damping / s->sums[0].norm);
    for (int k = 0; k < TW_SHAPES; k++) {
        tw_drift *drift = &history->drifts[k];
        drift->loss = s->sums[k].norm > 0 ? persistence * systematic_loss(audit, &s->sums[k], gap) : 0;
        drift->memory = s->sums[k].norm > 0 ? memory_in_steps(sim, variable, &s->sums[k], s->dt) : 1;
    }
}

/* For how many steps an error in a leapfrog velocity goes on moving the field. */
static double coasting_steps(const tw_simulation *sim, const tw_field_history *history, const tw_drift *drift) {
    double steps = fmin(drift->memory, (double)sim->steps);
    return history->damping > 0 ? fmin(steps, 1 / history->damping) : steps;
}

/* The latest loss stands for all the steps since the errors were last brought up to date. */
static void advance_errors(tw_simulation *sim, int variable) {
    tw_field_history *history = &sim->audit->fields[variable];
    double steps = (double)(sim->steps - history->advanced_at);
    history->advanced_at = sim->steps;
    history->ringing *= exp(-history->damping * steps / 2);
    for (tw_drift *drift = history->drifts; drift < history->drifts + TW_SHAPES; drift++) {
        if (drift->memory == 0) continue;
        double loss = drift->loss * (is_leapfrog(sim, variable) ? coasting_steps(sim, history, drift) : 1);
        drift->error =
            drift->error * exp(-steps / drift->memory) - loss * drift->memory * expm1(-steps / drift->memory);
        if (is_leapfrog(sim, variable)) history->ringing = fmax(history->ringing, fabs(drift->error));
    }
}

static double tolerated_error(const tw_simulation *sim, const tw_field_history *history) {
    return fmax(tolerated_share * (history->high - history->low), tolerated_gaps * gap_of(sim, history));
}

/* Whether the error could matter even if every step lost half a gap. */
static bool could_matter(const tw_simulation *sim, int variable) {
    const tw_field_history *history = &sim->audit->fields[variable];
    double steps = (double)sim->steps, worst = gap_of(sim, history) / 2 * steps;
    if (is_leapfrog(sim, variable)) worst *= steps / 2;
    return sim->scheme->audits->fields[variable].rounding_task && worst > tolerated_error(sim, history);
}

/* ---- The audits ---- */

/* Leapfrog keeps a velocity only as the difference of two rounded values. So it may lose its initial rate, and if it
 * loses most of the initial force, no later state is a guide to what went wrong. */
tw_status tw_sample_first_leap(tw_simulation *sim, int variable, tw_error *error) {
    tw_field_history *history = &sim->audit->fields[variable];
    if (!is_leapfrog(sim, variable) || !sim->scheme->audits->fields[variable].rounding_task || sim->steps) return TW_OK;
    sample s;
    if (sim->pde->variables.items[variable].initial_rate) {
        TW_TRY(take_sample(sim, variable, FIRST_LEAP, tw_simulation_dt(sim), SAMPLED_POINTS, &s, error));
        adopt_sample(sim, variable, &s);
        history->first_leap = history->drifts[0];
    }
    if (history->high > history->low) {
        TW_TRY(take_sample(sim, variable, PREDICTED, tw_simulation_dt(sim), SAMPLED_POINTS, &s, error));
        adopt_sample(sim, variable, &s);
        const projection *own = &s.sums[1];
        if (fabs(own->change) < fabs(own->increments[0]) / 2) history->first_push = history->drifts[1];
        history->first_tolerance = tolerated_error(sim, history);
    }
    for (int k = 0; k < TW_SHAPES; k++) history->drifts[k] = (tw_drift){0};
    history->increment = 0;
    return TW_OK;
}

static void allocate_points(void *context) {
    tw_simulation *sim = context;
    TW_EACH (field, sim->pde->variables) {
        tw_field_history *history = &sim->audit->fields[field->term->id];
        if (!history->is_sampled || history->points) continue;
        int64_t count = tw_box_count(&sim->scheme->audits->fields[field->term->id].rounding_task->box);
        history->points = TW_NEW(&sim->compiled->unit, point, tw_min(count, SAMPLED_POINTS));
    }
}

tw_status tw_sample_before_step(tw_simulation *sim, int variable, tw_error *error) {
    tw_field_history *history = &sim->audit->fields[variable];
    history->lag = sim->exec->slots[TW_SLOT_LAG];
    history->is_sampled = could_matter(sim, variable);
    if (!history->is_sampled) return TW_OK;
    TW_TRY(tw_unit_try(&sim->compiled->unit, allocate_points, sim, error));
    sample s;
    return take_sample(sim, variable, BEFORE_STEP, tw_simulation_dt(sim), SAMPLED_POINTS, &s, error);
}

tw_status tw_sample_after_step(tw_simulation *sim, int variable, tw_error *error) {
    tw_field_history *history = &sim->audit->fields[variable];
    if (!history->is_sampled) return TW_OK;
    history->is_sampled = false;
    bool has_leapt = history->lag != 0 && history->lag == sim->exec->slots[TW_SLOT_LAG];
    if (is_leapfrog(sim, variable) && !has_leapt) return TW_OK; /* dt has changed, so the levels do not compare */
    sample s;
    TW_TRY(take_sample(sim, variable, AFTER_STEP, tw_simulation_dt(sim), SAMPLED_POINTS, &s, error));
    adopt_sample(sim, variable, &s);
    history->is_measured = true;
    advance_errors(sim, variable);
    return TW_OK;
}

/* A field that has come to rest has lost all its increments since then. Whether they add up to anything takes every
 * point to tell: a source may be small, and a sample's noise does not cancel. Otherwise, if no step has been measured,
 * the loss is that of one addition. */
static tw_status complete_loss(tw_simulation *sim, int variable, bool is_end, tw_error *error) {
    tw_field_history *history = &sim->audit->fields[variable];
    bool has_rested = history->is_measured && history->is_still && history->moved_at < sim->steps - sim->steps / 8;
    bool is_stalled = is_end && (history->high == history->low || has_rested);
    if (!could_matter(sim, variable) || (history->is_measured && !is_stalled)) return TW_OK;
    double dt = (tw_simulation_time(sim) - sim->schedule.start) / (double)sim->steps;
    sample s;
    TW_TRY(take_sample(sim, variable, is_stalled ? STALLED : PREDICTED, dt, is_stalled ? INT64_MAX : SAMPLED_POINTS, &s,
                       error));
    adopt_sample(sim, variable, &s);
    if (!is_stalled) return TW_OK;
    history->advanced_at = tw_max(history->moved_at, history->written_at);
    for (int k = 0; k < TW_SHAPES; k++) history->drifts[k].error = 0;
    return TW_OK;
}

static double greatest_error(const tw_simulation *sim, const tw_field_history *history) {
    double error = fabs(history->first_leap.loss) * coasting_steps(sim, history, &history->first_leap);
    for (int k = 0; k < TW_SHAPES; k++) error = fmax(error, fabs(history->drifts[k].error));
    return fmax(error, history->ringing);
}

tw_status tw_judge_rounding(tw_simulation *sim, int variable, bool is_end, tw_error *error) {
    const tw_variable *field = &sim->pde->variables.items[variable];
    const tw_field_history *history = &sim->audit->fields[variable];
    if (history->is_measured) advance_errors(sim, variable);
    double estimate = greatest_error(sim, history);
    TW_TRY(complete_loss(sim, variable, is_end, error));
    advance_errors(sim, variable);
    estimate = fmax(estimate, greatest_error(sim, history));
    double lag = fabs(history->first_push.loss) * pow(coasting_steps(sim, history, &history->first_push), 2);
    if (!(estimate > tolerated_error(sim, history))) estimate = lag > history->first_tolerance ? lag : 0;
    if (estimate == 0) return TW_OK;

    tw_type precision = sim->scheme->precision;
    const char *at = field->rate_at ? field->rate_at : field->at;
    double size = tw_greatest_size(history->low, history->high), gap = gap_of(sim, history);
    if (size < 1024 * tw_gap_at(precision, 0)) {
        if (!is_end) return TW_OK; /* it may only be waiting for its source to rise */
        return tw_fail_at(sim->compiled, error, TW_DIVERGED, at,
                          "the changes of '%s', about %.2g a step, are too small for %s and are flushed to zero: write "
                          "`set precision = f64`, or choose units in which it is nearer 1",
                          field->name, history->increment, tw_type_name(precision));
    }
    bool has_background = history->high - history->low < size / 4;
    return tw_fail_at(sim->compiled, error, TW_DIVERGED, at,
                      "rounding to %s has swallowed updates of '%s': near %.3g its values are %.2g apart, and the "
                      "steps change it too little for that, so it is wrong by about %.1g. Write `set precision = %s`%s",
                      tw_type_name(precision), field->name, size, gap, estimate,
                      precision == TW_F32 ? "f64" : "f32` or `f64",
                      has_background ? ", or let the field be the departure from its background" : "");
}
