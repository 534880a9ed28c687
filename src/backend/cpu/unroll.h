/* The body of a kernel's inner loop: a formula copied over a few rows and planes, with nothing computed twice. */
#ifndef TW_BACKEND_CPU_UNROLL_H
#define TW_BACKEND_CPU_UNROLL_H

#include "ir/program.h"

/* One vector of the body. */
typedef struct tw_term {
    const tw_instruction *step; /* that says what to do; its own arguments and offsets do not count */
    int64_t offset[TW_AXES];    /* of a load or a random number */
    struct tw_term *args[3];
    /* If set, the term is `leader` as it is `behind` points earlier in the row. So it is not computed, but picked out
     * of the leader's last two vectors. */
    struct tw_term *leader;
    int behind;
    int number;
    int uses; /* as an argument of other terms */
    bool is_needed, leads;
    bool warms_up; /* some leader depends on it, so it is computed before the row starts too */
} tw_term;

typedef struct tw_body {
    int planes, rows;         /* copies along the two axes before the last */
    TW_LIST(tw_term *) terms; /* each after those that it needs */
    tw_term **roots;          /* by copy, then as in the formula */
    int run_up;               /* the points before a row's start from which leaders must be computed */
    double cost;              /* in additions, for each copy */
} tw_body;

typedef struct tw_unrolling {
    int planes, rows;
    bool interleaves;   /* the copies, instruction by instruction */
    double row_vectors; /* over which a run-up is spread; 0 forbids leaders */
} tw_unrolling;

/* How far a copy of the formula lies from the first, along an axis. */
static inline int64_t tw_copy_shift(const tw_body *body, int copy, int axis, int last) {
    if (axis == last - 1) return copy % body->rows;
    return axis == last - 2 ? copy / body->rows : 0;
}

tw_body tw_unroll(tw_unit *unit, const tw_formula *formula, int last, tw_unrolling how);

#endif
