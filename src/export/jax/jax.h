/* The JAX exporter, which prints a program's tasks as Python on whole arrays. params.c makes the params symbolic,
 * shapes.c turns formulas at a point into operations on arrays, formula.c and tasks.c print them, and module.c puts
 * the module together with the fixed code of runtime.py. */
#ifndef TW_EXPORT_JAX_JAX_H
#define TW_EXPORT_JAX_JAX_H

#include "export/export.h"

/* ---- params.c ---- */

/* The model compiled a second time: with no optimisation and no queries, and with every param that allows it left
 * symbolic, as a slot. The slot of param i is numbered -1 - i. It starts as {0}, and its owner releases the unit. */
typedef struct tw_open_model {
    tw_unit unit;
    tw_graph graph;
    const tw_scheme *scheme;
} tw_open_model;

tw_status tw_open_params(const tw_model *model, tw_compiled *compiled, double dt, tw_open_model *open, tw_error *error);

/* ---- shapes.c ---- */

/* A use of a shape, `offset` points from its user. */
typedef struct tw_shape_use {
    struct tw_shape *shape;
    int64_t offset[TW_AXES];
} tw_shape_use;

typedef struct tw_shape_term {
    tw_shape_use use;
    double weight;
    int axis; /* of the difference that it belongs to, or -1 */
} tw_shape_term;

/* A shape is a subexpression together with its copies at other offsets. It is computed once, as an array over a box
 * that covers them all, and each use is a slice of that array. */
typedef struct tw_shape {
    const tw_node *node; /* any one of the copies */
    tw_shape_use args[3];
    tw_box box;
    int uses, bypasses; /* a bypass is a use by a sum that reads this shape's operands instead */
    bool used_in_loop, used_outside, used_narrow;
    bool in_loop; /* else it is computed once, before the steps */
    bool is_wide; /* it is computed in double */
    bool is_absorbed;
    TW_LIST(tw_shape_term) terms; /* of a sum that holds differences; the shapes between are absorbed */
    const char *text;
    int level;
} tw_shape;

typedef struct tw_shapes {
    TW_LIST(tw_shape *) order; /* arguments first */
    tw_shape_use *roots;
} tw_shapes;

/* Where and how a task's formulas are evaluated. */
typedef struct tw_jax_context {
    tw_box box;
    bool in_loop, is_wide, has_products;
} tw_jax_context;

tw_shapes tw_find_shapes(tw_graph *graph, const tw_nodes *roots, const tw_jax_context *context);
bool tw_terms_share_line(const tw_shape_term *a, const tw_shape_term *b, int axis);

/* ---- formula.c, tasks.c ---- */

enum {
    /* The optional parts of the module that the printed code has used. */
    TW_NEEDS_ROUNDING = 1,
    TW_NEEDS_SAMPLES = 2,
    TW_NEEDS_RANDOM = 4,
    TW_NEEDS_PRODUCTS = 8,
    TW_NEEDS_LINES = 16,
    TW_NEEDS_DIRECT = 32,
    TW_NEEDS_FILES = 64,
    TW_NEEDS_CLOCK = 128,
    TW_NEEDS_MATRIX = 256,
    TW_NEEDS_TILES = 512
};

/* A whole matrix for a longer axis would take gigabytes. */
enum { TW_LONGEST_MATRIX = 16384 };

/* A value as a Python variable. */
typedef struct tw_held {
    const char *name;
    tw_box box;   /* the points that the variable has */
    tw_box reach; /* all that any task touches */
} tw_held;

/* The body of a Python function. */
typedef struct tw_jax_scope {
    tw_text text;
    int indent;
    tw_table known; /* the name of each expression that cannot change */
    const char *guards;
} tw_jax_scope;

typedef struct tw_jax {
    tw_unit *unit;
    tw_graph *graph;
    const tw_scheme *scheme;
    const tw_program *program;
    tw_jax_options options;
    const int *line_axes;      /* by system: the axis that `direct` does not diagonalise */
    tw_jax_scope outer, inner; /* what is done once, and the step within it */
    bool in_loop, is_starting;
    tw_held *held;      /* by value */
    const char **slots; /* the name of each */
    bool *reads_param;
    tw_table counters;
    unsigned needs;
} tw_jax;

/* How tightly Python binds an expression. */
enum { TW_LEVEL_COMPARISON, TW_LEVEL_LOGIC, TW_LEVEL_SUM, TW_LEVEL_PRODUCT, TW_LEVEL_SIGN, TW_LEVEL_ATOM };

void tw_jax_line(tw_jax *jax, tw_jax_scope *scope, const char *format, ...) TW_PRINTF(3);
/* Assigns the expression to a new variable, whose name starts with `stem`. */
const char *tw_jax_assign(tw_jax *jax, tw_jax_scope *scope, const char *stem, const char *expression);
/* The same for an expression that cannot change, which may have a name already. */
const char *tw_jax_name(tw_jax *jax, tw_jax_scope *scope, const char *stem, const char *expression);
const char *tw_jax_number(tw_unit *unit, double value);
const char *tw_jax_type(tw_type type);
/* A tuple of the box's lengths along `axes`. */
const char *tw_jax_lengths(const tw_jax *jax, const tw_box *box, unsigned axes);
/* The subscript that takes `part` from an array over `whole`; empty if they are the same. */
const char *tw_jax_subscript(const tw_jax *jax, const tw_box *whole, const tw_box *part);
tw_jax_scope *tw_jax_scope_of(tw_jax *jax, unsigned traits);

/* Makes the value's variable cover a box. */
tw_held *tw_jax_cover(tw_jax *jax, int value, const tw_box *box);
const char *tw_jax_read(tw_jax *jax, int value, const tw_box *box);

/* Prints what the roots need, and gives an expression for each, which broadcasts over the box. */
const char **tw_jax_formulas(tw_jax *jax, const tw_nodes *roots, const tw_jax_context *context);
const char **tw_jax_numbers(tw_jax *jax, const tw_nodes *roots);

void tw_jax_task(tw_jax *jax, const tw_task *task);

#endif
