/* The model's `stop` conditions. */
#ifndef TW_SIM_STOP_H
#define TW_SIM_STOP_H

#include "sim/simulation.h"

/* Sets *stopped if a `stop` that is tested at this step holds. */
tw_status tw_look_for_stop(tw_simulation *sim, bool *stopped, tw_error *error);

#endif
