/* A singular equation has a solution only if its sources and wall fluxes balance. These routines let a run judge
 * whether what is left over is more than discretisation error and rounding. */
#ifndef TW_SCHEME_SPACE_IMBALANCE_H
#define TW_SCHEME_SPACE_IMBALANCE_H

#include "scheme/space/space.h"

/* Gives the solve task's system the routines `net_source` and `term_sizes`, and has the task keep what they read. The
 * equation is term = 0, lowered for the site. */
void tw_add_imbalance_routines(tw_lowering *l, const tw_site *site, const tw_node *term, tw_task *solve);

#endif
