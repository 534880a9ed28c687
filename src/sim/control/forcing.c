/* Looking ahead at the parts of the equations whose future is known (scheme/forcing.c). Interval arithmetic bounds them
 * over a whole stretch of time, so nothing can hide between two samples, however brief it is. */
#include "sim/control/forcing.h"

#include <math.h>

#include "ir/interval.h"
#include "sim/simulation.h"

/* One kind of signal, at one sample point or everywhere alike. */
typedef struct signals {
    tw_simulation *sim;
    const tw_formula *formula;
    int64_t element;
    tw_interval *ranges, *bounds; /* of each signal: over all time, and over the stretch that was last enclosed */
} signals;

/* Starting from {sim}, goes through all the signals of a kind. False after the last. */
static bool next_signals(signals *s, tw_signal_kind kind) {
    tw_routine *const *routines = s->sim->scheme->signals[kind];
    const tw_formula *sampled = routines[1] ? &routines[1]->results : NULL;
    if (!s->formula && routines[0]) {
        s->formula = &routines[0]->results;
    } else if (sampled && s->formula != sampled) {
        s->formula = sampled;
    } else if (!sampled || ++s->element == routines[1]->length) {
        return false;
    }
    s->ranges = s->sim->intervals + s->formula->count;
    s->bounds = s->ranges + s->formula->root_count;
    return true;
}

static void enclose(const signals *s, double from, double to, tw_interval *bounds) {
    tw_formula_enclose(s->formula, s->sim->exec->slots, s->sim->scheme->lookahead_slot, (tw_interval){from, to},
                       s->element, s->sim->intervals, bounds);
}

/* Whether the bounds show that nothing switches. One that is not a number shows nothing, and never will. */
static bool stays_constant(const signals *s, double from, double to) {
    enclose(s, from, to, s->bounds);
    for (int i = 0; i < s->formula->root_count; i++)
        if (s->bounds[i].lo != s->bounds[i].hi && isfinite(s->bounds[i].lo)) return false;
    return true;
}

static bool ends_differ(const signals *s, double from, double to) {
    enclose(s, from, from, s->ranges);
    enclose(s, to, to, s->bounds);
    for (int i = 0; i < s->formula->root_count; i++)
        if (s->ranges[i].lo != s->bounds[i].lo) return true;
    return false;
}

/* The ends of the bracket differ. */
static tw_time_bracket narrowed(const signals *s, tw_time_bracket bracket, double precision) {
    enum { MOST_HALVINGS = 100 };
    for (int i = 0; i < MOST_HALVINGS && bracket.after - bracket.before > precision * bracket.after; i++) {
        double middle = (bracket.before + bracket.after) / 2;
        if (ends_differ(s, bracket.before, middle))
            bracket.after = middle;
        else
            bracket.before = middle;
    }
    return bracket;
}

/* Marches in stretches that double while they are constant, and halve where they may not be. Bounds can stay in doubt
 * where nothing switches, as where two curves touch. The shortest stretch then grows, and only its ends are compared.
 */
static tw_time_bracket first_switch(const signals *s, double from, double span, double dt, double precision) {
    double finest = 1e-3 * precision * dt, shortest = finest, stretch = span - from;
    while (from < span) {
        double to = fmin(span, from + stretch);
        if (to > from && stays_constant(s, from, to)) {
            shortest = fmax(finest, shortest / 2);
        } else if (stretch > fmax(shortest, 1e-15 * to)) {
            stretch /= 2;
            continue;
        } else if (ends_differ(s, from, to)) {
            return narrowed(s, (tw_time_bracket){from, to}, precision);
        } else {
            shortest = fmin(2 * fmax(shortest, stretch), dt / 8);
        }
        from = to;
        stretch *= 2;
    }
    return (tw_time_bracket){INFINITY, INFINITY};
}

tw_time_bracket tw_find_switch(tw_simulation *sim, tw_signal_kind kind, double from, double span, double dt) {
    double precision = kind == TW_SIGNAL_SWITCH ? 1e-12 : 1e-4;
    tw_time_bracket first = {INFINITY, INFINITY};
    for (signals s = {sim}; next_signals(&s, kind);) {
        tw_time_bracket found = first_switch(&s, from, fmin(span, first.after), dt, precision);
        if (found.after <= first.after) first = found;
    }
    return first;
}

/* A shape that grows without limit has no range, and is no pulse. */
static void find_ranges(const signals *s) {
    enclose(s, s->sim->schedule.start - tw_simulation_time(s->sim), INFINITY, s->ranges);
}

static double activity_over(const signals *s, double from, double to) {
    double activity = 0;
    enclose(s, from, to, s->bounds);
    for (int i = 0; i < s->formula->root_count; i++) {
        double range = s->ranges[i].hi - s->ranges[i].lo;
        if (range > 0 && isfinite(range)) activity = fmax(activity, (s->bounds[i].hi - s->bounds[i].lo) / range);
    }
    return activity;
}

double tw_forcing_activity(tw_simulation *sim, double dt) {
    double activity = 0;
    for (signals s = {sim}; next_signals(&s, TW_SIGNAL_SHAPE);) {
        find_ranges(&s);
        activity = fmax(activity, activity_over(&s, 0, dt));
    }
    return activity;
}

/* Several steps are bounded at once, as long as they cover less than a resolved step would. */
static double count_calm_steps(const signals *s, double dt, double most, double activity) {
    double calm = 0, several = ceil(most);
    find_ranges(s);
    while (calm < most) {
        several = fmin(several, ceil(most - calm));
        double allowed = fmin(TW_RESOLVED_ACTIVITY, several * activity);
        if (activity_over(s, calm * dt, fmin(calm + several, most) * dt) <= allowed) {
            calm += several;
            several *= 2;
        } else if (several > 1) {
            several = floor(several / 2);
        } else {
            return calm;
        }
    }
    return most;
}

double tw_count_calm_steps(tw_simulation *sim, double dt, double most, double activity) {
    for (signals s = {sim}; most > 0 && next_signals(&s, TW_SIGNAL_SHAPE);)
        most = count_calm_steps(&s, dt, most, activity);
    return most;
}

/* A shape may jump at a switch, so the look ahead ends there. A jump that no switch marks is given up at `shortest`. */
double tw_resolving_step(tw_simulation *sim, double dt) {
    tw_routine *const *shapes = sim->scheme->signals[TW_SIGNAL_SHAPE];
    if (!shapes[0] && !shapes[1]) return dt;
    double time = tw_simulation_time(sim), shortest = fmax(1e-12 * dt, 1e-13 * fabs(time));
    double clear = tw_find_switch(sim, TW_SIGNAL_SWITCH, 0, TW_RESOLVED_STEPS * dt, dt).before;
    if (time < sim->schedule.until) clear = fmin(clear, sim->schedule.until - time);
    while (dt > shortest) {
        double ahead = fmin(TW_RESOLVED_STEPS, clear / dt);
        double calm = tw_count_calm_steps(sim, dt, ahead, TW_RESOLVED_ACTIVITY);
        if (calm == ahead) break;
        dt *= calm > 0 ? 0.8 : 0.5;
    }
    return dt;
}

bool tw_is_before_pulse(tw_simulation *sim, double dt) {
    for (signals s = {sim}; next_signals(&s, TW_SIGNAL_SHAPE);) {
        find_ranges(&s);
        tw_interval *now = s.bounds, *next = s.bounds + s.formula->root_count;
        enclose(&s, 0, 0, now);
        enclose(&s, dt, dt, next);
        for (int i = 0; i < s.formula->root_count; i++) {
            double range = s.ranges[i].hi - s.ranges[i].lo, size = fabs(next[i].lo);
            if (isfinite(range) && size < 1e-3 * range && size > fabs(now[i].lo)) return true;
        }
    }
    return false;
}
