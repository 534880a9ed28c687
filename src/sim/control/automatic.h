/* The automatic step of a method that has no embedded error estimate. */
#ifndef TW_SIM_CONTROL_AUTOMATIC_H
#define TW_SIM_CONTROL_AUTOMATIC_H

#include "scheme/scheme.h"
#include "tilewave.h"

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

#endif
