/* The exact solve on the coarsest grid of multigrid, as two dense triangular products. They replace the many visits
 * that a W-cycle would pay to tiny grids, each of which costs a device several launches. */
#ifndef TW_SOLVE_MULTIGRID_COARSEST_H
#define TW_SOLVE_MULTIGRID_COARSEST_H

#include "solve/iterative/stencil.h"

/* With A = L U on n points, table[j * n + i] is (L^-1)_ij for i > j and (U^-1)_ij for i <= j. An unknown whose pivot
 * vanishes is set to 0, which serves Dirichlet points and singular matrices. NULL if memory runs out. */
double *tw_coarsest_table(const tw_stencil *matrix, tw_pool *pool);

#endif
