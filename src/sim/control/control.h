/* The length of the step: what limits it, and what the run remembers in order to choose it.
 *
 * The run *reviews* its step from time to time. Between two reviews the step is constant, unless it is adaptive or set
 * by a formula, so those steps can be time-tiled. Every choice comes from the state and from counts, never from a
 * clock, so it is the same on all back ends and ranks, and in a resumed run. */
#ifndef TW_SIM_CONTROL_CONTROL_H
#define TW_SIM_CONTROL_CONTROL_H

/* Each member is a double, as checkpoints store them, and has an entry in the list of sim/state.c. */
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

#endif
