/* The operations of an expression graph, and what each pointwise one means. */
#ifndef TW_IR_OPS_H
#define TW_IR_OPS_H

#include <stdbool.h>

typedef enum tw_op {
    /* Leaves. */
    TW_CONSTANT, /* value */
    TW_SLOT,     /* the host's number `id`; with the vector trait, one of a run of them */
    TW_SEQUENCE, /* an element of the doubles at `payload` */
    TW_LOAD,     /* array `id` at the loop index plus `offset` */
    TW_INDEX,    /* the loop index plus `offset`, along axis `id` */
    TW_RANDOM,   /* uniform in (0, 1): stream `id` at the loop index plus `offset` */
    TW_REGION,   /* 1 where the loop index is in the tw_box at `payload`, else 0 */
    /* Every back end has these, with the same bits. */
    TW_ADD,
    TW_SUBTRACT,
    TW_MULTIPLY,
    TW_DIVIDE,
    TW_NEGATE,
    TW_FMA,
    TW_ABS,
    TW_SQRT,
    TW_FLOOR,
    TW_POWER_OF_TWO, /* of a whole number in the range of normal exponents */
    TW_EXPONENT,     /* floor(log2 x), for a positive normal x */
    TW_MANTISSA,     /* x/2^EXPONENT(x) */
    TW_WHERE,
    TW_LESS,
    TW_LESS_EQUAL,
    TW_EQUAL,
    TW_NOT_EQUAL,
    TW_AND,
    TW_OR,
    TW_NOT,
    /* For kernels, these are expanded into the group above. */
    TW_MIN,
    TW_MAX,
    TW_SIGN,
    TW_CEIL,
    TW_ROUND,
    TW_EXP,
    TW_LOG,
    TW_TANH,
    TW_SIN,
    TW_COS,
    TW_LOG10,
    TW_TAN,
    TW_ASIN,
    TW_ACOS,
    TW_ATAN,
    TW_SINH,
    TW_COSH,
    TW_ERF,
    TW_ERFC,
    TW_ATAN2,
    TW_POW,
    /* Exact, so every back end's library gives the same bits. */
    TW_FMOD,
    /* A front end numbers its own operations from here. The graph shares them, and knows nothing of them. */
    TW_OPS
} tw_op;

typedef struct tw_op_info {
    const char *name; /* of the function, or the operator's symbol */
    int arity;
    int cost;  /* roughly, in additions */
    int flops; /* as counted in reports */
    double (*unary)(double);
    double (*binary)(double, double);
} tw_op_info;

extern const tw_op_info tw_ops[TW_OPS];

static inline bool tw_op_is_pointwise(int op) {
    return op >= TW_ADD && op < TW_OPS;
}

/* Whether kernels compute it from primitive operations. */
static inline bool tw_op_is_expanded(int op) {
    return op >= TW_MIN && op <= TW_POW;
}

static inline bool tw_op_is_logical(int op) {
    return op >= TW_LESS && op <= TW_NOT;
}

/* In double. Arguments beyond the operation's arity are ignored. */
double tw_op_apply(tw_op op, double a, double b, double c);

#endif
