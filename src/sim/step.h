/* One step: choosing its length, running its routine, and moving the clock. */
#ifndef TW_SIM_STEP_H
#define TW_SIM_STEP_H

#include "sim/state.h"

/* Where a step of a band puts its estimates: see tw_defer. `base` is null for any other step. */
typedef struct tw_deferred_estimates {
    double *const *base;
    int64_t offset;
} tw_deferred_estimates;

/* The step that is being tried. */
typedef struct tw_attempt {
    bool is_forced; /* it is accepted whatever its error */
    bool is_judged; /* it has reached its ACCEPT task, so the verdict is about this step */
    tw_mark before; /* the state before the latest reversible step */
    tw_deferred_estimates deferred;
    int64_t rejections; /* in the whole run */
} tw_attempt;

/* Takes a step, which lands on `limit` rather than pass it. It may still be in the queue when this returns. */
tw_status tw_take_step(tw_simulation *sim, double limit, tw_error *error);
/* Fails if the steps have been unstable. At a pause that is not the run's end, it looks only every few steps. */
tw_status tw_check_last_steps(tw_simulation *sim, bool is_end, tw_error *error);
/* Takes the outputs of `start` or of a step into the slots that they are for. */
void tw_carry_slots(tw_simulation *sim, const tw_routine *routine);
/* Whether the model gives a dt whose stability can be checked. */
bool tw_has_given_step(const tw_simulation *sim);

/* The routine of the next step, if nothing is due before it, such as a review or a change of a constant dt. Else null.
 */
const tw_routine *tw_plain_step_routine(const tw_simulation *sim, double limit);
/* Moves the clock past the step that has just been taken. */
void tw_finish_step(tw_simulation *sim, double limit);

/* Changes dt between two steps. */
tw_status tw_set_step(tw_simulation *sim, double dt, tw_error *error);
/* Under leapfrog, puts the rates in place of the older levels. */
tw_status tw_hold_rates(tw_simulation *sim, tw_error *error);
/* Runs the step's routine with the present dt, and leaves the clock alone. An adaptive step may be rejected. */
tw_status tw_attempt_step(tw_simulation *sim, tw_error *error);
/* Takes a step of this length, whatever its error. */
tw_status tw_force_step(tw_simulation *sim, double dt, tw_error *error);
/* Finds the stability bound again, if a write has changed it. */
tw_status tw_catch_up_with_writes(tw_simulation *sim, tw_error *error);
/* Has the step chosen afresh, since the state has been changed from outside. */
void tw_restart_control(tw_simulation *sim);

#endif
