/* Every pass that an iterative solver makes over its vectors. This text is also part of the device's kernels.
 *
 * A is the pass's matrix and w its weights. x, b, r and s (the scale) are the problem's vectors. A point is free if its
 * scale is not 0. What follows "gives" is the pass's totals. */
#ifndef TW_SOLVE_PASS_KINDS_H
#define TW_SOLVE_PASS_KINDS_H

/* A line of a stencil is [slot][width], and its slots are these, then one for each offset. */
enum { TW_SLOT_SUM, TW_SLOT_DIAGONAL, TW_SLOT_WEIGHT, TW_SLOTS };

typedef enum tw_pass_kind {
    TW_PASS_WEIGH,    /* out = alpha w in */
    TW_PASS_RELAX,    /* out = in + alpha w (other - A in) */
    TW_PASS_FILL,     /* out = alpha */
    TW_PASS_PRODUCT,  /* out = A in */
    TW_PASS_DEFECT,   /* out = other - A in */
    TW_PASS_COLOUR,   /* x += alpha w (b - A x), at the points of one colour */
    TW_PASS_RESTRICT, /* out = P^T in; A is the coarse matrix */
    TW_PASS_PROLONG,  /* out += P in; A is the fine matrix */
    TW_PASS_LOWER,    /* out = L^-1 in, from the table `other`; see bottom.h */
    TW_PASS_UPPER,    /* out = U^-1 in, likewise */
    TW_PASS_SCALE,    /* out = s in */
    TW_PASS_TURN,     /* out = r + beta (out - alpha in) */

    TW_PASS_READ,       /* b and x from the caller, and r = the pinned values; gives the empty rows that cannot hold */
    TW_PASS_UNPIN,      /* b -= A r at free points, and 0 at others; gives b . s, and the largest |b| */
    TW_PASS_NORMALISE,  /* b -= alpha at free points, then b and x *= beta; gives b . b and b . s */
    TW_PASS_OFFSET,     /* b -= alpha (A's row sums) */
    TW_PASS_RESIDUAL,   /* r = b - A x; gives r . other */
    TW_PASS_SHIFT,      /* b and r -= alpha at free points; gives r . r */
    TW_PASS_TERMS,      /* at free points, y = x times the diagonal; gives y . y */
    TW_PASS_SIZES,      /* at free points, y = beta (in + x + alpha); gives |beta x|^2, the sum of y, and y . y */
    TW_PASS_INTEGRATE,  /* r = the free points' weights in an integral; gives r . x, and the sum of r */
    TW_PASS_WRITE,      /* the caller's x = (x - alpha) / unit */
    TW_PASS_COPY,       /* out = in; gives in . in */
    TW_PASS_MULTIPLY,   /* out = A in - alpha at free points; gives out . other and out . out */
    TW_PASS_ADVANCE,    /* x += alpha in, and r -= alpha other; gives r . out, if there is an out, and r . r */
    TW_PASS_SUM_SCALES, /* gives the sum of s, and how many are not 0 or 1; overwrites r */
    TW_PASS_SUM_ROWS,   /* gives s . the row sums, s . their sizes, s . the diagonal, and as the largest the
                           reciprocal of the least stiffness of a row (see problem.h); overwrites r */
    TW_PASS_KINDS,

    /* The rest belong to set-up. The host does each in the function that starts it, and a device in setup.cu. */
    TW_PASS_COMPLETE = TW_PASS_KINDS,
    TW_PASS_MARK_PINS,
    TW_PASS_ASYMMETRY,

    TW_PASS_SUM_BANDS,
    TW_PASS_ELIMINATE_PINS,
    TW_PASS_INTEGRAL_SCALES,
    TW_PASS_EQUALISE,
    TW_PASS_SCALE_ROWS,
    TW_PASS_WEIGHTS,
    TW_PASS_GALERKIN
} tw_pass_kind;

#define TW_PI_SQUARED 9.869604401089358

/* Totals have the same bits everywhere, because their order is fixed. Within a line, lane l adds up the points l,
 * l + TW_DOT_LANES, ...; the upper half of the lanes is then added to the lower until one is left. The lines are cut
 * into at most TW_CHUNKS runs, which are summed one by one, and then together. */
enum { TW_DOT_LANES = 32, TW_CHUNKS = 256 };

/* What an audit adds up over the rows. r is b - A x, and s_i is the sum of row i. */
enum {
    TW_AUDIT_RIGHT_SIDE, /* |b| */
    TW_AUDIT_DEFECT,     /* |r|, less the constant that a singular system loses */
    TW_AUDIT_TERMS,      /* |s_i x_i| and each |a_ij (x_j - x_i)| */
    TW_AUDIT_PRODUCTS,   /* |s_i x_i| and each |a_ij x_j| */
    TW_AUDIT_SHIFT,      /* r, if the system is singular */
    TW_AUDIT_SHIFT_SIZE, /* |r|, likewise */
    TW_AUDIT_SUMS
};

#endif
