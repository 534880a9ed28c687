/* Jacobi's method, which `async` builds on. */
#ifndef TW_SOLVE_RELAX_H
#define TW_SOLVE_RELAX_H

#include "solve/iterate.h"
#include "solve/passes.h"

/* The state of tw_method_jacobi. */
typedef struct tw_jacobi {
    const tw_problem *problem;
    double omega, *x[2];
} tw_jacobi;

tw_status tw_jacobi_prepare(tw_jacobi *self, const tw_problem *problem, tw_pool *pool, tw_error *error);

/* An even number of sweeps, at most 64, with no talk. */
void tw_jacobi_sweep(const tw_jacobi *self, int count);

#endif
