/* Checks that a step which the model gives is stable. */
#ifndef TW_SIM_CONTROL_BLOWUP_H
#define TW_SIM_CONTROL_BLOWUP_H

#include "scheme/scheme.h"
#include "tilewave.h"

/* Refuses a given dt that is sure to be unstable. */
tw_status tw_require_stable_step(const tw_simulation *sim, double dt, tw_error *error);
/* Fails if a given dt has become unstable. */
tw_status tw_review_given_step(tw_simulation *sim, bool is_last, tw_error *error);

#endif
