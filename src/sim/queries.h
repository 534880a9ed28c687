/* The model's expectations. Its measures are in the public API. */
#ifndef TW_SIM_QUERIES_H
#define TW_SIM_QUERIES_H

#include "sim/simulation.h"

/* The work of tw_simulation_expect, for use within a longer collective call. */
tw_status tw_check_expectations(tw_simulation *sim, tw_error *error);

#endif
