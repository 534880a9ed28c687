/* Every operation that an iterative solver applies to its vectors. This text is also part of the device's kernels.
 *
 * A is the operation's matrix, and w its smoothing weights (see tw_stencil_fill). `in`, `other`, `out`, x and r are the
 * operation's vectors, and b and s (the scale) are the problem's. A point is *free* if its scale is not 0, and
 * otherwise it has a Dirichlet condition. What follows "gives" is the operation's totals.
 *
 * The order of the kinds means nothing: the table in operations.c says how each is run. */
#ifndef TW_SOLVE_ITERATIVE_OPERATION_KINDS_H
#define TW_SOLVE_ITERATIVE_OPERATION_KINDS_H

/* A line of a stencil is [slot][width]. Its slots are these, and then one for each offset. */
enum { TW_SLOT_SUM, TW_SLOT_DIAGONAL, TW_SLOT_WEIGHT, TW_SLOTS };

typedef enum tw_vector_op_kind {
    /* Pointwise operations, which pointwise.h defines for both host and device. */
    TW_VEC_SET,            /* out = alpha */
    TW_VEC_DIAGONAL_SCALE, /* out = alpha w in, which is a Jacobi sweep from zero */
    TW_VEC_ROW_SCALE,      /* out = s in */
    TW_VEC_AXPBYPCZ,       /* out = r + beta (out - alpha in) */
    TW_VEC_AXPY_ROW_SUMS,  /* b -= alpha (A's row sums) */
    TW_VEC_AXPY_DOTS,      /* x += alpha in, and r -= alpha other; gives r . out and r . r, and only reads out */
    TW_VEC_COPY_DOT,       /* out = in; gives in . in */
    TW_VEC_NORMALISE,      /* b -= alpha at free points, then b and x *= beta; gives b . b and b . s */
    TW_VEC_SHIFT,          /* b and r -= alpha at free points; gives r . r */
    TW_VEC_DIAGONAL_NORM,  /* at free points, y = x times the diagonal; gives y . y */
    TW_VEC_NORMS,          /* at free points, y = beta (in + x + alpha); gives |beta x|^2, the sum of y, and y . y */
    TW_VEC_SUM_SCALES,     /* gives the sum of s, and how many are neither 0 nor 1 */

    /* Operations that apply the stencil. */
    TW_VEC_MATVEC,         /* out = A in */
    TW_VEC_MATVEC_DOTS,    /* out = A in - alpha at free points; gives out . other and out . out */
    TW_VEC_DEFECT,         /* out = other - A in */
    TW_VEC_RESIDUAL_DOT,   /* r = b - A x; gives r . other */
    TW_VEC_JACOBI,         /* out = in + alpha w (other - A in) */
    TW_VEC_SOR_COLOUR,     /* x += alpha w (b - A x), at the points of one colour */
    TW_VEC_LIFT_DIRICHLET, /* b -= A r at free points, and 0 at others; gives b . s, and the largest |b| */
    TW_VEC_SUM_ROWS,       /* gives s . the row sums, s . their sizes, s . the diagonal, and as the largest the
                              reciprocal of the least stiffness of a row (see problem.h); overwrites r */

    /* Multigrid's transfers between grids, and its solve on the coarsest. */
    TW_VEC_RESTRICT,   /* out = P^T in; A is the coarse matrix */
    TW_VEC_PROLONG,    /* out += P in; A is the fine matrix */
    TW_VEC_TRMV_LOWER, /* out = L^-1 in, from the operation's table; see coarsest.h */
    TW_VEC_TRMV_UPPER, /* out = U^-1 in, likewise */

    /* The start and the end of a solve. */
    TW_VEC_READ,      /* b and x from the caller, and r = the Dirichlet values; gives the rows that read 0 = b != 0 */
    TW_VEC_INTEGRATE, /* r = the free points' weights in an integral; gives r . x, and the sum of r */
    TW_VEC_WRITE,     /* the caller's x = (x - alpha) / unit */

    /* Set-up. The host's form is in the file named, which explains it, and the device's in setup.cu. */
    TW_SETUP_SUM_BANDS,       /* stencil.c */
    TW_SETUP_COMPLETE,        /* stencil.c */
    TW_SETUP_MARK_PINS,       /* problem.c */
    TW_SETUP_ELIMINATE_PINS,  /* problem.c */
    TW_SETUP_INTEGRAL_SCALES, /* balance.c */
    TW_SETUP_ASYMMETRY,       /* balance.c */
    TW_SETUP_EQUALISE,        /* balance.c */
    TW_SETUP_SCALE_ROWS,      /* multigrid.c */
    TW_SETUP_WEIGHTS,         /* coarsen.c */
    TW_SETUP_GALERKIN,        /* coarsen.c */

    TW_VEC_KINDS
} tw_vector_op_kind;

#define TW_PI_SQUARED 9.869604401089358

#endif
