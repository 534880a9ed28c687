/* Krylov methods for A x = b, over three interfaces: a vector space, a linear operator and a preconditioner.
 *
 * The methods know nothing of grids, devices or ranks. To them a vector is a handle, which only the callbacks look
 * into. So A need not be stored (it may be a Jacobian that is applied by differences), and a handle may stand for
 * several fields. The callbacks are fused: each returns the dot products that a method needs next, which saves a trip
 * to memory and an allreduce. Dot products are over all ranks, and a callback that fails returns NaN, which stops a
 * method. */
#ifndef TW_SOLVE_KRYLOV_KRYLOV_H
#define TW_SOLVE_KRYLOV_KRYLOV_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tw_vector tw_vector;

/* The dot products of a vector that has just been computed: with a given vector w, and with itself. */
typedef struct tw_dots {
    double with_w, with_itself;
} tw_dots;

typedef struct tw_vector_space {
    const void *context; /* the first argument of each callback */
    /* y = x. Returns x . x. */
    double (*copy_dot)(const void *context, const tw_vector *x, tw_vector *y);
    /* x += alpha step, and r -= alpha image. Returns the dots of the new r. w may be r. */
    tw_dots (*axpy_dots)(const void *context, double alpha, const tw_vector *step, const tw_vector *image, tw_vector *x,
                         tw_vector *r, const tw_vector *w);
    /* p = r + beta (p - alpha v). */
    void (*axpbypcz)(const void *context, double alpha, double beta, tw_vector *r, const tw_vector *v, tw_vector *p);
} tw_vector_space;

typedef struct tw_linear_operator {
    const void *context;
    /* y = A x. Returns the dots of y. */
    tw_dots (*apply)(const void *context, const tw_vector *x, tw_vector *y, const tw_vector *w);
} tw_linear_operator;

typedef struct tw_preconditioner {
    const void *context;
    /* Returns an approximation to A^-1 r, in a vector of its own that lasts until the next call. Of r, it may change
     * only the halo. */
    const tw_vector *(*apply)(const void *context, tw_vector *r);
} tw_preconditioner;

typedef struct tw_krylov_system {
    tw_vector_space space;
    tw_linear_operator matrix;
    tw_preconditioner preconditioner;
} tw_krylov_system;

/* When to stop. An iteration is one application of the preconditioner and of A. */
typedef struct tw_krylov_limits {
    double target;   /* the method has converged once r . r is no greater */
    double progress; /* r . r counts as better once it is below this fraction of the last value that did */
    int patience;    /* the most iterations in a row that are not better */
    int64_t most_iterations;
} tw_krylov_limits;

typedef struct tw_krylov_result {
    int64_t iterations;
    bool has_converged; /* by the method's recurrence for r, which may drift from the true residual */
} tw_krylov_result;

/* Work vectors, which the caller supplies. */
typedef struct tw_bicgstab_vectors {
    tw_vector *shadow, *p, *v, *t;
} tw_bicgstab_vectors;

/* Improves x, given its residual r = b - A x, and updates r to match. A step of BiCGStab is two iterations. */
tw_krylov_result tw_bicgstab(const tw_krylov_system *system, const tw_bicgstab_vectors *work,
                             const tw_krylov_limits *limits, tw_vector *x, tw_vector *r);

#endif
