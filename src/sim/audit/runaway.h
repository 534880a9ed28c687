/* A check for a blow-up in a scheme that has no stability bound. */
#ifndef TW_SIM_AUDIT_RUNAWAY_H
#define TW_SIM_AUDIT_RUNAWAY_H

#include "scheme/scheme.h"
#include "tilewave.h"

/* Remembers the range of each field that is watched, for the comparison at the end. */
tw_status tw_note_initial_ranges(tw_simulation *sim, tw_error *error);
/* At the end of a run, fails if a scheme that has no stability bound has blown up. */
tw_status tw_require_no_runaway(tw_simulation *sim, tw_error *error);

#endif
