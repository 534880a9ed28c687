/* The iterative solvers describe their work as passes, and so run unchanged on the host or on a device. */
#ifndef TW_SOLVE_PASSES_H
#define TW_SOLVE_PASSES_H

#include "solve/coarsen.h"
#include "solve/pass_kinds.h"
#include "solve/problem.h"

/* A point's colour is the sum of its shades along the three axes, whose tables follow one another, modulo `count`. */
typedef struct tw_colouring {
    const int *shades;
    int count, chosen;
} tw_colouring;

typedef struct tw_pass {
    tw_pass_kind kind;
    const double *in, *other;
    double *out; /* for TW_PASS_COLOUR, a line of scratch for each thread */
    double alpha, beta;
    const tw_stencil *matrix; /* the problem's, if NULL */
    const tw_stencil *source; /* what a device fills `matrix` from, if not the whole matrix or the step's fine one */
    const tw_coarsening *step;
    tw_colouring colouring;
    const tw_array *b, *x;     /* the caller's; x may be NULL for zeros */
    const tw_problem *problem; /* filled in when the pass is run */
} tw_pass;

/* If a device has failed, the totals are NaN, and tw_problem_status says why.
 *
 * On a shared grid, the passes before TW_PASS_SCALE and TW_PASS_WEIGHTS cover the window, and the others this rank's
 * own points. Totals are those of all ranks. The caller refreshes the margins that a pass reads. */
tw_totals tw_pass_run(const tw_problem *problem, tw_pass pass);

/* The same on the host, with this rank's totals alone. */
tw_totals tw_pass_run_here(const tw_problem *problem, tw_pass pass);

/* Passes with one matrix and no totals, which need only what tw_stencil_pipeline allows. */
void tw_passes_run(const tw_problem *problem, tw_pass *passes, int count);

/* Set-up runs where the pass's matrix is being built: see `mirror` in tw_stencil. The host does `task` on each line. */
tw_totals tw_set_up(tw_pass pass, tw_task *task, const void *job);

/* Likewise, for passes that the host has in tw_kernels. More than one must suit tw_passes_run. */
tw_totals tw_set_up_passes(const tw_pass *passes, int count);

#endif
