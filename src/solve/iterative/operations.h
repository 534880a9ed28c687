/* The iterative solvers describe their work as operations on vectors, and so run unchanged on the host, on a device and
 * on several ranks. operation_kinds.h lists the operations. */
#ifndef TW_SOLVE_ITERATIVE_OPERATIONS_H
#define TW_SOLVE_ITERATIVE_OPERATIONS_H

#include "solve/iterative/operation_kinds.h"
#include "solve/iterative/problem.h"
#include "solve/multigrid/coarsen.h"

/* A point's colour is the sum of its shades along the three axes, whose tables follow one another, modulo `count`. */
typedef struct tw_colouring {
    const int *shades;
    int count, chosen;
    double *scratch; /* a line for each of the host's threads */
} tw_colouring;

/* One operation and its operands. Those that it does not use are left out. */
typedef struct tw_vector_op {
    tw_vector_op_kind kind;
    const tw_vector *in, *other, *out;
    const tw_vector *x, *r; /* the problem's, if NULL */
    double alpha, beta;
    const tw_stencil *matrix; /* the problem's, if NULL */
    const tw_stencil *source; /* what a device fills `matrix` from, if not the whole matrix or the step's fine one */
    const tw_coarsening *step;
    const double *table; /* of the coarsest grid */
    tw_colouring colouring;
    const tw_array *given_b, *given_x; /* the caller's arrays; x may be NULL for zeros */
    const tw_problem *problem;         /* filled in when the operation is run */
} tw_vector_op;

/* The kernels of operations.cu and setup.cu. */
typedef enum tw_op_kernel {
    TW_KERNEL_OPERATION, /* a thread for each point */
    TW_KERNEL_REDUCTION, /* TW_DOT_LANES threads for each line; only this one can reach the caller's arrays */
    TW_KERNEL_SETUP,     /* those two again, for the operations of set-up */
    TW_KERNEL_SURVEY
} tw_op_kernel;

/* How an operation is run. */
typedef struct tw_vector_op_traits {
    tw_op_kernel kernel;
    bool covers_halo; /* on a shared grid it covers the whole subdomain, and not just this rank's own points */
    bool has_sums, has_largest; /* the totals that it gives, which are reduced over the ranks */
} tw_vector_op_traits;

extern const tw_vector_op_traits tw_vector_op_table[TW_VEC_KINDS];

/* Runs an operation, and returns its totals over all ranks. The caller first exchanges the halos that it reads. If a
 * device has failed, the totals are NaN, and tw_problem_status says why. */
tw_totals tw_vector_op_run(const tw_problem *problem, tw_vector_op op);

/* The same on the host, with this rank's totals alone. */
tw_totals tw_vector_op_run_local(const tw_problem *problem, tw_vector_op op);

/* Runs several operations in one trip to memory (temporal blocking). They have one matrix and no totals, and depend on
 * each other only as tw_stencil_pipeline allows. */
void tw_vector_ops_run(const tw_problem *problem, tw_vector_op *ops, int count);

/* Runs an operation of set-up where its matrix is being built (see `arena` in tw_stencil). On the host, that means
 * calling `task` on each line. */
tw_totals tw_set_up(tw_vector_op op, tw_loop_body *task, const void *job);

/* Likewise runs ordinary operations during set-up. More than one must suit tw_vector_ops_run. */
tw_totals tw_set_up_ops(const tw_vector_op *ops, int count);

#endif
