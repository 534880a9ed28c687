/* Jacobi's method, which `async` builds on. */
#ifndef TW_SOLVE_RELAX_JACOBI_H
#define TW_SOLVE_RELAX_JACOBI_H

#include "solve/iterative/iterate.h"
#include "solve/iterative/operations.h"

/* The state of tw_iteration_jacobi. */
typedef struct tw_jacobi {
    const tw_problem *problem;
    double omega;
    tw_vector *x[2]; /* the problem's x, and another */
} tw_jacobi;

tw_status tw_jacobi_prepare(tw_jacobi *self, const tw_problem *problem, tw_pool *pool, tw_error *error);

/* How many sweeps to make before the residual is next computed, when so many have been made. */
int tw_jacobi_sweeps_after(int64_t done);

/* Makes an even number of sweeps, at most 64, with no halo exchange. */
void tw_jacobi_sweep(const tw_jacobi *self, int count);

extern const tw_iterative_method tw_iteration_jacobi, tw_iteration_async_ranks;

#endif
