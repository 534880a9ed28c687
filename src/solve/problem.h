/* What the iterative solvers share: the system in double with its pinned points eliminated, and its vectors. */
#ifndef TW_SOLVE_PROBLEM_H
#define TW_SOLVE_PROBLEM_H

#include "solve/stencil.h"

typedef struct tw_problem {
    const tw_system *system;
    struct tw_mirror
        *mirror;       /* if not NULL, the passes run on a device, and the host's vectors only name those there */
    tw_stencil whole;  /* as it was given */
    tw_stencil matrix; /* with nothing in the rows and columns of pinned points */
    bool has_pins, singular, symmetrisable;
    bool indefinite; /* or likely to be: the row sums oppose the diagonal, as in Helmholtz's equation */

    /* Positive factors for the rows that make the matrix symmetric, or nearly so.
     * They are 0 at pinned points, and `unscaled` says that all the others are 1. */
    double *scale, scale_sum;
    bool unscaled;

    double *x, *b, *r; /* all multiplied by `unit`, which brings b near 1 */
    double unit, b_norm;

    /* After a very long step the solution is a constant, plus variations that its last bits could not hold. So if the
     * row sums are all tiny, `anchor` is their scaled total, and x is kept relative to `offset`. Else both are 0. */
    double anchor, offset;
} tw_problem;

/* How a problem is to be set up. `share` is as in tw_stencil_fill. With a mirror it is solved on that device, and if
 * the mirror has the bands it is also built there. The windows of a shared problem depend on whether it `coarsens`. */
typedef struct tw_problem_options {
    const tw_kernels *kernels;
    int threads;
    bool matrix_changes;
    struct tw_mirror *mirror;
    double share;
    bool coarsens;
} tw_problem_options;

tw_status tw_problem_prepare(tw_problem *problem, const tw_system *system, const tw_problem_options *options,
                             tw_pool *pool, tw_error *error);

/* A step of preparing: sets the scales that are not 0, and says whether they make the matrix symmetric. Only a search
 * finds such scales whenever there are any, but it takes the points one by one. */
bool tw_problem_balance(const tw_problem *problem, bool searches);

/* Reads b and the starting x (NULL for 0), which have the system's axes. b_norm is 0 if the solution is zero but for
 * the pins. */
tw_status tw_problem_load(tw_problem *problem, const tw_array *b, const tw_array *x, tw_error *error);

/* If there is an anchor, starts instead from the constant that balances b. */
void tw_problem_start_from_constant(tw_problem *problem);

/* Sets r = b - A x, and returns its norm over b_norm. If the matrix is singular, b and r lose the mean of r: that
 * converges on the constant that makes the problem solvable, whether or not the matrix is symmetric. */
double tw_problem_residual(const tw_problem *problem);

/* The relative residual that rounding x to double would explain. It overwrites r. */
double tw_problem_rounding_level(const tw_problem *problem);

/* Writes the solution, and leaves in the problem what was written, rounding included. It overwrites r. */
void tw_problem_store(const tw_problem *problem, const tw_array *b, const tw_array *x);

/* The failure of its device, if there has been one. */
tw_status tw_problem_status(const tw_problem *problem, tw_error *error);

#endif
