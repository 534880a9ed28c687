/* One step down a multigrid hierarchy. It halves the most strongly coupled axis, keeping the points of even index,
 * interpolates the others with weights taken from the matrix, and forms the Galerkin product P^T A P. */
#ifndef TW_SOLVE_COARSEN_H
#define TW_SOLVE_COARSEN_H

#include "solve/stencil.h"

typedef struct tw_coarsening {
    const tw_stencil *fine;
    tw_stencil coarse;
    int axis;
    double *weight[2]; /* coarse vectors: fine point 2J + 1 is weight[0][J] of point J and weight[1][J] of J + 1 */
    double *spare[2];  /* coarse vectors that only the set-up needed */
} tw_coarsening;

/* `fine` has more than one point. `zeros` and the two in `scratch` are vectors of its own. */
tw_status tw_coarsen(tw_coarsening *step, const tw_stencil *fine, const double *zeros, double *const scratch[2],
                     tw_pool *pool, tw_error *error);

/* coarse = P^T fine */
void tw_restrict(const tw_coarsening *step, const double *fine, double *coarse);

/* One line of fine += P coarse, with its ghosts. */
void tw_prolong_line(const tw_coarsening *step, int64_t line, const double *coarse, double *fine);

#endif
