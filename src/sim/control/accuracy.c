/* Whether a step is accurate enough, from its estimates (scheme/estimates.c).
 *
 * The errors of all the steps together are to stay under a thousandth of each unknown's variation, so each step gets a
 * share of that. A step may also make as much error as the grid does in the same time, since a shorter one would then
 * gain nothing. Only differences of an unknown enter, so its units and its background play no part. */
#include "sim/control/accuracy.h"

#include <float.h>
#include <math.h>

#include "scheme/time/rosenbrock.h"
#include "sim/audit/audit.h"
#include "sim/control/automatic.h"
#include "sim/control/forcing.h"
#include "sim/fields.h"

static const double run_tolerance = 1e-3;
static const double factorials[] = {1, 1, 2, 6, 24, 120};
static const double loosest_adaptive_tolerance = 1e-6;

int tw_error_order(const tw_scheme *scheme) {
    return scheme->rosenbrock ? scheme->rosenbrock->order - 1 : (int)tw_min(4, scheme->integrator->order);
}

/* ---- The grid's error ---- */

/* The relative error of the centred second difference, for a wave on which that of second order has the symbol
 * `roughness`. The square of the wave number is a series in that symbol, which each order sums one term further. */
static double centred_error(int order, double roughness) {
    double angle = 2 * asin(sqrt(roughness) / 2), sum = 0, term = roughness;
    for (int m = 1; m <= order / 2; m++) {
        sum += term;
        term *= roughness * m * m / ((2.0 * m + 1) * (2 * m + 2));
    }
    return (roughness < 0.1 ? term : angle * angle - sum) / sum;
}

/* The mean error in a rate from one kind of difference. An upwind one is an order less accurate. */
static double transport_error(int order, const double sizes[2], bool is_upwind) {
    double roughness = fmin(sizes[1] / sizes[0], 4);
    if (!(sizes[0] > 0 && sizes[1] > 0 && isfinite(sizes[0] + sizes[1]))) return 0;
    double relative = centred_error(order, roughness);
    return sizes[0] * (is_upwind ? fmin(6 * relative / sqrt(roughness), 1.5) : relative);
}

static bool has_transport(const double *survey) {
    return survey[TW_SURVEY_CENTRED] > 0 || survey[TW_SURVEY_UPWIND] > 0;
}

static double mean_rate(const double *survey) {
    return survey[TW_SURVEY_RATE] > 0 ? survey[TW_SURVEY_RATE] : survey[TW_SURVEY_CENTRED] + survey[TW_SURVEY_UPWIND];
}

/* A field with no transport of its own is as wrong, in proportion, as the fields that its rate reads. */
void tw_take_surveys(tw_simulation *sim, const double *results) {
    enum { LONGEST_CHAIN = 3 };
    const tw_scheme *scheme = sim->scheme;
    for (int i = 0; i < scheme->unknowns.count; i++) {
        const double *survey = results + (ptrdiff_t)i * TW_SURVEYS;
        double error = transport_error(scheme->order, survey + TW_SURVEY_CENTRED, false) +
                       transport_error(scheme->order, survey + TW_SURVEY_UPWIND, true);
        sim->accuracy.variations[i].grid_error = error > 0 ? error / mean_rate(survey) : 0;
    }
    for (int link = 0; link < LONGEST_CHAIN; link++)
        for (int i = 0; i < scheme->unknowns.count; i++) {
            double *own = &sim->accuracy.variations[i].grid_error;
            bool is_field = scheme->pde->variables.items[scheme->unknowns.items[i].variable].axes;
            if (!is_field || has_transport(results + (ptrdiff_t)i * TW_SURVEYS)) continue;
            TW_EACH (source, scheme->unknowns.items[i].sources)
                *own = fmax(*own, fmin(sim->accuracy.variations[*source].grid_error, 1));
        }
}

/* ---- Variation ---- */

/* One unknown in one step. */
typedef struct motion {
    double error, change;
    double noise;     /* what rounding alone could add to the error */
    double pace;      /* the step, as a fraction of the unknown's time scale */
    double variation; /* the scale of its error */
    double greatest;  /* variation so far */
    double scale;     /* that variation, or the size of an unknown that is the same everywhere */
    bool is_growing;  /* beyond any variation that it has had */
} motion;

static double rounding_of(const tw_scheme *scheme, double size) {
    static const double epsilons[] = {
        [TW_F64] = DBL_EPSILON, [TW_F32] = FLT_EPSILON, [TW_BF16] = 0x1p-7, [TW_F16] = 0x1p-10};
    static const double least[] = {
        [TW_F64] = 1e3 * DBL_MIN, [TW_F32] = 1e3 * FLT_MIN, [TW_BF16] = 1e3 * FLT_MIN, [TW_F16] = 0x1p-24};
    return epsilons[scheme->precision] * size + least[scheme->precision];
}

static double size_of(const double *estimates) {
    return fmax(fabs(estimates[TW_ESTIMATE_LEAST]), fabs(estimates[TW_ESTIMATE_GREATEST]));
}

/* The estimates of the other part of a complex unknown, or else its own. The two parts have one scale, since either
 * may hold nothing but the other's rounding. */
static const double *other_part(const tw_scheme *scheme, int unknown, const double *all_estimates) {
    const tw_unknown *own = &scheme->unknowns.items[unknown];
    tw_complex_part part = scheme->pde->variables.items[own->variable].part;
    TW_EACH (other, scheme->unknowns)
        if (part && other->index == own->index + (part == TW_REAL_PART ? 1 : -1))
            return all_estimates + (other - scheme->unknowns.items) * TW_ESTIMATES;
    return all_estimates + (ptrdiff_t)unknown * TW_ESTIMATES;
}

/* An unknown's own rounding, and what that of the others does to it in a step. Leapfrog damps nothing, so its rounding
 * builds up as a random walk. `estimates` are those of all the unknowns. */
static double rounding_in_step(const tw_simulation *sim, int unknown, const double *estimates) {
    ptrdiff_t count = sim->scheme->unknowns.count;
    const double *couplings = sim->accuracy.couplings + unknown * count;
    double from_others = 0;
    for (ptrdiff_t other = 0; other < count; other++)
        if (other != unknown && couplings[other] > 0)
            from_others += tw_simulation_dt(sim) * couplings[other] * size_of(estimates + other * TW_ESTIMATES) / 4;
    if (sim->scheme->integrator->kind == TW_INTEGRATOR_TWO_LEVEL) from_others *= 1 + sqrt((double)sim->steps) / 4;
    double size = size_of(estimates + (ptrdiff_t)unknown * TW_ESTIMATES);
    size = fmax(size, size_of(other_part(sim->scheme, unknown, estimates))) + from_others;
    return isfinite(size) ? rounding_of(sim->scheme, size) : 0;
}

static double minute_step(const tw_simulation *sim) {
    double longest = sim->scheme->rosenbrock ? tw_shortest_period(sim) / 100 : tw_longest_step(sim);
    return fmax(1e-8 * (isfinite(longest) ? longest : 1), 1e-13 * fabs(tw_simulation_time(sim)));
}

/* An earlier variation counts for up to a few times the present one. Beyond that it fades at the rate at which the
 * unknown was last seen to move, which carries an oscillation through its turning points. So a decay keeps its relative
 * accuracy. */
static tw_variation_record updated_record(const tw_simulation *sim, tw_variation_record record, double present,
                                          double pace) {
    enum { MEMORY = 8 };
    double time = tw_simulation_time(sim), faded = record.recent * exp(-record.rate * fmax(0, time - record.time));
    if (MEMORY * present >= record.recent) record.rate = pace / tw_simulation_dt(sim);
    record.recent = fmax(fmax(present, faded), fmin(record.recent, MEMORY * present));
    record.greatest = fmax(record.greatest, present);
    record.time = time;
    return record;
}

/* The present variation is the range over the grid, or the change that the unknown is on course to make. */
static motion motion_of(tw_simulation *sim, int unknown, const double *all_estimates, double to_error,
                        double roundings) {
    const double *estimates = all_estimates + (ptrdiff_t)unknown * TW_ESTIMATES;
    enum { MOST_STEPS_ON_COURSE = 1000000 };
    int order = tw_error_order(sim->scheme);
    double least = estimates[TW_ESTIMATE_LEAST], greatest = estimates[TW_ESTIMATE_GREATEST];
    motion m = {.error = to_error * estimates[TW_ESTIMATE_ERROR], .change = estimates[TW_ESTIMATE_CHANGE]};
    if (!isfinite(m.error + m.change + least + greatest)) return (motion){.error = INFINITY};
    m.noise = roundings * rounding_in_step(sim, unknown, all_estimates);
    if (m.error > m.noise) m.pace = pow(fmin(factorials[order + 1] * (m.error - m.noise) / m.change, 1), 1.0 / order);
    double steps_on_course = m.pace > 0 ? fmin(1 / m.pace, MOST_STEPS_ON_COURSE) : 1;
    double present = fmax(greatest - least, m.change * steps_on_course);
    const double *other = other_part(sim->scheme, unknown, all_estimates);
    present = fmax(present, other[TW_ESTIMATE_GREATEST] - other[TW_ESTIMATE_LEAST]);

    const tw_variation_record *past = &sim->accuracy.variations[unknown];
    double negligible = order > 2 ? 1e-12 : 1e-6;
    tw_variation_record now = sim->accuracy.tried_variations[unknown] = updated_record(sim, *past, present, m.pace);
    m.variation = fmax(now.recent, negligible * now.greatest);
    m.greatest = now.greatest;
    m.scale = fmax(now.greatest, greatest - least <= m.noise ? size_of(estimates) : 0);
    m.is_growing = present >= past->greatest;
    /* An unknown that leaves rest abruptly has the same relative error at any step, so a minute one is let through. */
    if (past->greatest == 0 && tw_simulation_dt(sim) <= minute_step(sim)) m.error = 0;
    return m;
}

void tw_accept_attempt(tw_simulation *sim) {
    for (int i = 0; i < sim->scheme->unknowns.count; i++)
        sim->accuracy.variations[i] = sim->accuracy.tried_variations[i];
}

/* ---- The share of the run's error that one step may make ---- */

/* Shares that fall as 1/n add up to less than the whole in any run that can be finished. They need no knowledge of its
 * end, and they let a brief transient pass in a long run. */
static double open_ended_share(const tw_simulation *sim) {
    return 1 / (16 * ((double)sim->steps + 1000));
}

static const double many_steps = 1e5;

/* The length of the run, or if that is not known, its length so far. */
static double known_span(const tw_simulation *sim) {
    return (isfinite(sim->schedule.until) ? sim->schedule.until : tw_simulation_time(sim)) - sim->schedule.start;
}

bool tw_is_chattering(const tw_simulation *sim) {
    double done = isfinite(sim->schedule.until) ? (tw_simulation_time(sim) - sim->schedule.start) / known_span(sim) : 0;
    return sim->scheme->has_unlocated_jumps && (double)sim->steps > many_steps * (0.2 + done);
}

/* Across a jump the error is of first order, so a short step may make more than its share. The errors of chatter do not
 * build up. */
static double jump_allowance(const tw_simulation *sim, const motion *m) {
    if (!sim->scheme->has_unlocated_jumps || tw_simulation_dt(sim) > known_span(sim) / many_steps) return 0;
    return (tw_is_chattering(sim) ? 3e-5 : 1e-7) * m->greatest;
}

/* Nonlinear equations can amplify an error, as a wrong amplitude makes a pendulum drift in phase. */
static double step_tolerance(const tw_simulation *sim) {
    const tw_schedule *schedule = &sim->schedule;
    double share = open_ended_share(sim);
    if (tw_simulation_time(sim) < schedule->until)
        share = fmax(share, tw_simulation_dt(sim) / (schedule->until - schedule->start));
    double margin = sim->scheme->jacobian_is_steady ? 0.5 : 0.4 * pow(0.25, tw_error_order(sim->scheme));
    return margin * run_tolerance * share;
}

/* As it leaves rest, or in the tail before a pulse, an unknown grows by many powers of ten. Unless the equations
 * amplify it, the errors that it makes on the way are small beside what it grows to. */
static double growth_allowance(tw_simulation *sim, const motion *m, double tolerance) {
    double dt = tw_simulation_dt(sim), rate = m->pace / dt;
    if (!m->is_growing || rate <= 4 * sim->stability.growth) return 0;
    bool is_abrupt = rate > 4 * sim->stability.radius && m->pace > 4 * tw_forcing_activity(sim, dt);
    return is_abrupt || tw_is_before_pulse(sim, dt) ? tolerance * m->change : 0;
}

/* A quadrature of a small difference, such as a misfit to exact data, is mostly the noise in what it reads, which no
 * shorter step lessens. So it may not hold the step below one that is a minute part of the run, and in which its
 * sources hardly move. A jump is no noise, and is met as closely as ever. This gives the greatest ratio that
 * its error can count for. */
static double greatest_ratio(const tw_simulation *sim, int unknown, const double *all_estimates) {
    const tw_unknown *y = &sim->scheme->unknowns.items[unknown];
    if (!y->is_quadrature || sim->scheme->has_unlocated_jumps) return INFINITY;
    double share = tw_simulation_dt(sim) / known_span(sim);
    if (isinf(sim->schedule.until)) share = 0;
    TW_EACH (source, y->sources) {
        const double *estimates = all_estimates + (ptrdiff_t)*source * TW_ESTIMATES;
        double range = estimates[TW_ESTIMATE_GREATEST] - estimates[TW_ESTIMATE_LEAST];
        double scale = fmax(sim->accuracy.variations[*source].greatest, range > 0 ? range : size_of(estimates));
        if (*source != unknown && estimates[TW_ESTIMATE_CHANGE] > 0)
            share = fmax(share, estimates[TW_ESTIMATE_CHANGE] / scale);
    }
    return share > 0 ? pow(many_steps * share, tw_error_order(sim->scheme)) : INFINITY;
}

/* ---- Verdicts ---- */

static double ratio_of(double error, double allowed) {
    return error <= 0 ? 0 : error / allowed;
}

static void add_to_verdict(tw_verdict *verdict, const tw_unknown *y, const motion *m, double ratio) {
    if (isinf(m->error) || isnan(ratio)) ratio = INFINITY;
    verdict->pace = fmax(verdict->pace, m->pace);
    if (m->change > m->noise) verdict->travel = fmax(verdict->travel, m->change / m->scale);
    if (ratio <= verdict->ratio) return;
    verdict->ratio = ratio;
    verdict->worst = y->variable;
}

/* The error in time over the grid's, both as means over the grid. */
static double ratio_to_grid(tw_simulation *sim, int unknown, const motion *m, const double *survey, double mean_error) {
    enum { LIFETIMES = 10, FLEETING = 8, MEMORY = 4 };
    const tw_unknown *y = &sim->scheme->unknowns.items[unknown];
    const tw_variation_record *past = &sim->accuracy.variations[unknown];
    double dt = tw_simulation_dt(sim), in_rate = past->grid_error * mean_rate(survey);
    sim->accuracy.tried_variations[unknown].mean_grid_error = in_rate;
    /* The grid's error in a standing wave passes through 0 a little before the error in time does. */
    if (sim->stability.is_damped == 0) in_rate = fmax(in_rate, fmin(past->mean_grid_error, MEMORY * in_rate));
    double allowed = dt * in_rate;
    /* Verlet's error in u swings to and fro. Only that in the rate builds up, and the rate is the next unknown. */
    if (sim->scheme->integrator->kind == TW_INTEGRATOR_TWO_LEVEL && y->index == y->variable && allowed > 0) return 0;
    /* An error in modes that die out before the next record matters less. */
    double steps_to_record = (tw_next_landing(sim) - tw_simulation_time(sim)) / dt;
    if (sim->stability.is_damped != 0 && m->pace * steps_to_record > LIFETIMES) allowed *= FLEETING;
    return allowed > 0 ? mean_error / allowed : INFINITY;
}

/* Neither rounding nor the grid's error excuses an error in a uniform oscillation, where the grid makes none. */
static double ratio_in_oscillation(const tw_simulation *sim, double tolerance) {
    int order = tw_error_order(sim->scheme);
    double constant = sim->scheme->integrator->kind == TW_INTEGRATOR_TWO_LEVEL ? 24 : factorials[order + 1];
    double pace = sim->scheme->jacobian_is_steady ? sim->stability.oscillation * tw_simulation_dt(sim) : 0;
    return pow(pace, order + 1) / constant / tolerance;
}

tw_verdict tw_judge_trial(tw_simulation *sim, const double *results) {
    enum { ROUNDINGS = 4 };
    const tw_scheme *scheme = sim->scheme;
    ptrdiff_t count = scheme->unknowns.count;
    const double *estimates = results + count * TW_SURVEYS, *mean_errors = estimates + count * TW_ESTIMATES;
    /* The two half steps have 2^-p of the whole step's error. Less than half of leapfrog's builds up. */
    double doubling = 1 / (1 - pow(2, -tw_error_order(scheme))),
           lasting = scheme->integrator->kind == TW_INTEGRATOR_TWO_LEVEL ? 0.4 : 1;
    double tolerance = step_tolerance(sim), in_oscillation = ratio_in_oscillation(sim, tolerance);
    tw_verdict verdict = {0};
    tw_take_surveys(sim, results);
    for (int i = 0; i < count; i++) {
        motion m = motion_of(sim, i, estimates, doubling * lasting, ROUNDINGS);
        double allowed =
            tolerance * m.variation + growth_allowance(sim, &m, run_tolerance / 4) + jump_allowance(sim, &m);
        double to_grid = ratio_to_grid(sim, i, &m, results + (ptrdiff_t)i * TW_SURVEYS, doubling * mean_errors[i]);
        double excused = fmax(fmin(ratio_of(m.error - m.noise, allowed), to_grid), in_oscillation);
        excused = fmin(excused, fmax(greatest_ratio(sim, i, estimates), in_oscillation));
        add_to_verdict(&verdict, &scheme->unknowns.items[i], &m, fmin(ratio_of(m.error + m.noise, allowed), excused));
    }
    return verdict;
}

/* A method of fifth order pays little for a wide margin. The tolerance loosens where the grid's error is far larger.
 * That of `stiff` is loose from the start, since each of its steps is dear. Both fall as the steps add up. */
static double adaptive_allowance(tw_simulation *sim, int unknown, const motion *m) {
    const tw_node *given = sim->pde->settings.terms[TW_SET_TOLERANCE];
    if (given) return given->value * m->variation;
    if (sim->scheme->rosenbrock) return tw_stiff_tolerance * 1000 / ((double)sim->steps + 1000) * m->variation;
    double tolerance = 0.016 * run_tolerance * open_ended_share(sim);
    double allowed = fmax(tolerance * m->variation, 0.01 * sim->accuracy.variations[unknown].grid_error * m->change);
    return fmin(allowed + growth_allowance(sim, m, loosest_adaptive_tolerance),
                loosest_adaptive_tolerance * m->variation);
}

/* An explicit method's estimate is a small difference of slopes, or in f64 of stages. That of `stiff` is one of
 * states, with large weights, and f64 can afford a wide margin for it. */
static double roundings_in_estimate(const tw_scheme *scheme) {
    if (!scheme->rosenbrock) return scheme->precision == TW_F64 ? 1 : 0.25;
    return scheme->precision == TW_F64 ? 256 : 32;
}

/* An unknown's variation changes slowly, so most steps measure only their error. One whose error is mere rounding
 * has no pace from which to tell how slowly. */
tw_verdict tw_judge_adaptive(tw_simulation *sim, const double *estimates) {
    enum { MOST_STEPS = 64 };
    double roundings = roundings_in_estimate(sim->scheme);
    tw_verdict verdict = {.lasts = sim->scheme->rosenbrock ? 0 : MOST_STEPS,
                          .travel = sim->exec->skips_optional_tasks ? INFINITY : 0};
    for (int i = 0; i < sim->scheme->unknowns.count; i++) {
        tw_variation_record *record = &sim->accuracy.tried_variations[i];
        motion m = {.error = estimates[i * TW_ESTIMATES + TW_ESTIMATE_ERROR],
                    .greatest = sim->accuracy.variations[i].greatest};
        *record = sim->accuracy.variations[i];
        if (!sim->exec->skips_optional_tasks) {
            m = motion_of(sim, i, estimates, 1, roundings);
            record->allowed = adaptive_allowance(sim, i, &m) + m.noise;
            if (m.change > 0 && m.pace > 0) verdict.lasts = fmin(verdict.lasts, floor(0.25 * m.variation / m.change));
        }
        double ratio = ratio_of(m.error, record->allowed + jump_allowance(sim, &m));
        double greatest = sim->exec->skips_optional_tasks ? INFINITY : greatest_ratio(sim, i, estimates);
        if (ratio > greatest) {
            ratio = greatest;
            verdict.lasts = 0;
        }
        add_to_verdict(&verdict, &sim->scheme->unknowns.items[i], &m, ratio);
    }
    return verdict;
}

bool tw_passes_held_allowance(const tw_simulation *sim, const double *estimates) {
    for (int i = 0; i < sim->scheme->unknowns.count; i++)
        if (!(ratio_of(estimates[i * TW_ESTIMATES + TW_ESTIMATE_ERROR], sim->accuracy.variations[i].allowed) <= 1))
            return false;
    return true;
}

tw_status tw_fail_to_adapt(const tw_simulation *sim, tw_error *error) {
    int64_t index[TW_AXES] = {0};
    int variable = sim->accuracy.verdict.worst, value = sim->scheme->variables[variable].value;
    TW_TRY(tw_ranks_agree(sim->ranks, "giving up", 0, TW_OK, error));
    if (value >= 0) tw_find_worst_of(sim, value, index, false);
    return tw_fail_at(sim->compiled, error, TW_DIVERGED, NULL,
                      "'%s' does not stay finite: in step %lld, at t = %.9g, dt fell to %.3g without meeting the "
                      "tolerance. It is largest%s%s",
                      sim->pde->variables.items[variable].name, (long long)sim->steps + 1, tw_simulation_time(sim),
                      tw_simulation_dt(sim),
                      value >= 0 ? tw_describe_place(sim->compiled, variable, index).text : " there",
                      tw_range_hint(sim));
}
