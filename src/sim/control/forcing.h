/* Looking ahead at the forcing. A switch is a jump in it, and a shape is a smooth change that steps must resolve. Times
 * are counted from the present. */
#ifndef TW_SIM_CONTROL_FORCING_H
#define TW_SIM_CONTROL_FORCING_H

#include "scheme/scheme.h"
#include "tilewave.h"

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

#endif
