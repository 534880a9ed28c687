/* The iterative solvers, and the loop that decides when they have finished or failed. */
#ifndef TW_SOLVE_ITERATE_H
#define TW_SOLVE_ITERATE_H

#include "solve/problem.h"

typedef struct tw_method {
    double share;    /* see tw_stencil_fill */
    double progress; /* a residual counts as better once it is below this fraction of the last that did */
    bool patient;    /* progress may take many calls of `improve` */
    tw_status (*prepare)(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error);
    /* Improves x, given r and its relative norm, and returns the iterations taken. `done` counts the earlier ones. */
    int64_t (*improve)(void *state, int64_t done, double residual, double target);
} tw_method;

extern const tw_method tw_method_multigrid, tw_method_sor, tw_method_jacobi, tw_method_async;

typedef struct tw_iteration {
    const tw_method *method;
    tw_problem problem;
    void *state;
} tw_iteration;

/* The method sets the options' share. */
tw_status tw_iteration_prepare(tw_iteration *iteration, const tw_method *method, const tw_system *system,
                               tw_problem_options options, tw_pool *pool, tw_error *error);

/* As tw_solver_solve, but the arrays have the system's axes. */
tw_status tw_iteration_solve(tw_iteration *iteration, const tw_solver_options *options, const tw_array *b,
                             const tw_array *x, tw_solve_result *result, tw_error *error);

#endif
