/* The entries of the table of solvers that all iterative methods share. */
#ifndef TW_SOLVE_ITERATIVE_SOLVER_H
#define TW_SOLVE_ITERATIVE_SOLVER_H

#include "solve/core/solver.h"
#include "solve/iterative/arena.h"
#include "solve/iterative/iterate.h"

typedef struct tw_iterative_state {
    tw_iteration iteration;
    tw_device_arena arena; /* used only on a device */
} tw_iterative_state;

tw_status tw_iterative_create(tw_solver *solver, tw_error *error);
tw_status tw_iterative_solve(tw_solver *solver, const tw_array *b, const tw_array *x, tw_solve_result *result,
                             tw_error *error);
void tw_iterative_destroy(const tw_solver *solver, void *state);

/* The start of an iterative solver's tw_solver_type, to which it adds `name`, `iteration` and `bytes`. */
#define TW_ITERATIVE_SOLVER                                                                                            \
    .state_bytes = sizeof(tw_iterative_state), .create = tw_iterative_create, .solve = tw_iterative_solve,             \
    .destroy = tw_iterative_destroy

/* What the size of the finest stencil and of its vectors depends on. */
typedef struct tw_stencil_census {
    double vector_bytes;
    double slots;    /* in a line, each of which is as large as a line of a vector */
    double distinct; /* the share of lines that differ from the one before */
    bool has_pins;   /* Dirichlet points, which need a second stencil without them */
} tw_stencil_census;

tw_stencil_census tw_stencil_census_of(const tw_footprint *footprint);

/* The memory of a method on one grid, which has so many vectors besides those of the problem. */
double tw_iterative_bytes(const tw_footprint *footprint, int own_vectors);

#endif
