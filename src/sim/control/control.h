/* The length of the step: what limits it, and what the run remembers in order to choose it.
 *
 * The run *reviews* its step from time to time. Between two reviews the step is constant, unless it is adaptive or set
 * by a formula, so those steps can be time-tiled. Every choice comes from the state and from counts, never from a
 * clock, so it is the same on all back ends and ranks, and in a resumed run. */
#ifndef TW_RUN_CONTROL_H
#define TW_RUN_CONTROL_H

#include "scheme/scheme.h"
#include "tilewave.h"

/* The bounds are on dt. Each is infinite if nothing limits the step, and 0 if no step is stable. */
typedef struct tw_stability {
    double bound;       /* of von Neumann's analysis, in which growth counts as decay at the same rate */
    double safe;        /* no larger, allowing for coefficients that change from point to point */
    double doubtful;    /* beyond it, a mode that should not grow may do so */
    double certain;     /* beyond it, one is sure to */
    double growth;      /* the fastest rate at which the equations amplify anything */
    double oscillation; /* the highest frequency of a lasting oscillation that is uniform, and so has no grid error */
    double is_damped;   /* 1 if the modes that set the bound decay faster than they turn */
    /* The spectral radius of the Jacobian's sizes: at the last full analysis, and at the last look. */
    double analysed_radius, radius;
    const char *why_none;
} tw_stability;

/* Checkpoints store all of this, so each member is a double. */
typedef struct tw_control {
    double wanted;                        /* the step, unless it has to be shortened to land on a time */
    double origin_time, origin_step;      /* since when the step has had its present length */
    double review_step, interval;         /* the next review, and the steps between the last two */
    double proposal;                      /* the longest step that the next review may try */
    double activity;                      /* the fastest change in the forcing at which this step has been tried */
    double landing;                       /* the time just before the next switch; infinite if none is near */
    double crossing;                      /* the time from there to just after it */
    double has_landed;                    /* 1 if the next step begins by crossing the switch */
    double last_error;                    /* of the adaptive method, over its tolerance */
    double resolved_step, resolved_until; /* an adaptive step of this length resolves the forcing until this time */
    double measuring_step;                /* from which an adaptive step measures its variations again */
    double rehearsal_step;                /* before which a doubtful step is not rehearsed again */
} tw_control;

/* What is remembered of each unknown. Checkpoints store it too. */
typedef struct tw_variation_record {
    double recent, greatest; /* its variation */
    double time, rate;       /* of the recent one, and the rate at which it fades */
    double allowed;          /* the error of an adaptive step */
    double mean_grid_error;  /* in its rate, at the last review */
    double grid_error;       /* relative to its rate */
} tw_variation_record;

/* What is known of the step that is being judged. */
typedef struct tw_verdict {
    double ratio; /* of its error to what is allowed */
    int worst;    /* the variable that has it */
    double pace;  /* the greatest fraction of its own time scale that any unknown covers in the step */
    double lasts; /* the steps for which the variations that were measured will serve */
} tw_verdict;

/* ---- stability.c ---- */

/* A full analysis at the present state. Unless it is thorough, it looks at only part of a large grid. */
tw_status tw_probe_stability(tw_simulation *sim, bool thorough, tw_error *error);
/* A quick look, which scales the bounds if the Jacobian has changed little, and otherwise repeats the analysis. It
 * gives the factor, at least 1, by which the Jacobian's size has changed since the last look. */
tw_status tw_follow_stability(tw_simulation *sim, bool thorough, double *drift, tw_error *error);

/* ---- forcing.c. Times are counted from the present. ---- */

/* The first switch within the span lies between these. Both are infinite if there is none. */
typedef struct tw_time_bracket {
    double before, after;
} tw_time_bracket;
tw_time_bracket tw_find_switch(tw_simulation *sim, tw_signal_kind kind, double from, double span, double dt);
/* The greatest fraction of its whole range that any shape covers in the next step. */
double tw_forcing_activity(tw_simulation *sim, double dt);
/* How many of the next `most` steps have no more than that activity. */
double tw_count_calm_steps(tw_simulation *sim, double dt, double most, double activity);
/* The activity at which a step still resolves a shape: about twelve steps for each period of a sinusoid. */
#define TW_RESOLVED_ACTIVITY 0.25
/* The longest step, up to dt, that resolves the shapes for this many steps, or until the next switch. */
enum { TW_RESOLVED_STEPS = 16 };
double tw_resolving_step(tw_simulation *sim, double dt);
/* Whether a shape is rising from a tiny fraction of its range, as in the tail of a pulse that is to come. */
bool tw_is_before_pulse(tw_simulation *sim, double dt);

/* ---- accuracy.c ---- */

/* The order of the method, or of its embedded estimate. */
int tw_error_order(const tw_scheme *scheme);
/* Takes in the surveys with which the trial routine's results begin. */
void tw_take_surveys(tw_simulation *sim, const double *results);
/* These judge the step of the present dt: from the trial routine's results, and from an adaptive step's estimates. */
tw_verdict tw_judge_trial(tw_simulation *sim, const double *results);
tw_verdict tw_judge_adaptive(tw_simulation *sim, const double *estimates);
/* Remembers the variations in the step that was judged last. */
void tw_accept_attempt(tw_simulation *sim);
/* Whether so many steps have been taken that the state must be crossing a threshold in nearly every one. */
bool tw_is_chattering(const tw_simulation *sim);
tw_status tw_fail_to_adapt(const tw_simulation *sim, tw_error *error);

/* ---- automatic.c ---- */

/* The longest step that stability and the length of the run allow. */
double tw_longest_step(const tw_simulation *sim);
/* Looks for the next switch within the span, and plans to land just before it. */
void tw_plan_landing(tw_simulation *sim, double span, double dt);
/* The longest step, up to dt, that goes no further than just past a predicted switch. */
double tw_step_to_predicted_switch(tw_simulation *sim, double dt);
/* Chooses the step of a method that has no embedded estimate, and the next review. */
tw_status tw_review_automatic_step(tw_simulation *sim, tw_error *error);

/* Fails unless the step that has been chosen can serve for the whole run, as it must in an exported program. */
tw_status tw_require_constant_step(tw_simulation *sim, const char *target, tw_error *error);

/* ---- adaptive.c ---- */

/* Takes a step that meets the tolerance, and is no longer than `longest`. It leaves the clock to its caller. */
tw_status tw_take_adaptive_step(tw_simulation *sim, double longest, double limit, tw_error *error);

/* ---- blowup.c ---- */

/* Refuses a given dt that is sure to be unstable. */
tw_status tw_require_stable_step(const tw_simulation *sim, double dt, tw_error *error);
/* Fails if a given dt has become unstable. */
tw_status tw_review_given_step(tw_simulation *sim, bool is_last, tw_error *error);

/* ---- runaway.c ---- */

tw_status tw_note_initial_ranges(tw_simulation *sim, tw_error *error);
/* At the end of a run, fails if a scheme that has no stability bound has blown up. */
tw_status tw_require_no_runaway(tw_simulation *sim, tw_error *error);

/* ---- step.c ---- */

/* Changes dt between two steps. */
tw_status tw_set_step(tw_simulation *sim, double dt, tw_error *error);
/* Under leapfrog, puts the rates in place of the older levels. */
tw_status tw_hold_rates(tw_simulation *sim, tw_error *error);
/* Runs the step's routine with the present dt, and leaves the clock alone. An adaptive step may be rejected. */
tw_status tw_attempt_step(tw_simulation *sim, tw_error *error);
/* Takes a step of this length, whatever its error. */
tw_status tw_force_step(tw_simulation *sim, double dt, tw_error *error);
/* Has the step chosen afresh, since the state has been changed from outside. */
void tw_restart_control(tw_simulation *sim);

/* ---- snapshot.c ---- */

/* The clock, the scalars and the controller's memory, and which buffer holds what. */
typedef struct tw_mark {
    double *slots;
    int *binding;
    int64_t steps;
    tw_control control;
} tw_mark;

/* Returning to a mark undoes one reversible step, and copies no field. The queue must then be empty. */
void tw_mark_state(const tw_simulation *sim, tw_mark *mark);
void tw_return_to_mark(tw_simulation *sim, const tw_mark *mark);

/* A copy of the whole state, in the host's memory. It is to be released even if taking it fails. */
typedef struct tw_saved_state {
    tw_mark mark;
    void **arrays; /* by carried value */
} tw_saved_state;
tw_status tw_state_save(tw_simulation *sim, tw_saved_state *snapshot, tw_error *error);
tw_status tw_state_restore(tw_simulation *sim, const tw_saved_state *snapshot, tw_error *error);
void tw_state_release(const tw_simulation *sim, tw_saved_state *snapshot);

#endif
