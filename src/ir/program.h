/* A program: routines of tasks over arrays. Back ends see nothing of derivatives, integrators or staggering. */
#ifndef TW_IR_PROGRAM_H
#define TW_IR_PROGRAM_H

#include "ir/formula.h"

typedef struct tw_domain {
    int rank;
    int64_t intervals[TW_AXES]; /* an array has this many points, or one more if they include the walls */
    bool periodic[TW_AXES];
    const char *names[TW_AXES];
    bool has_metric; /* its formulas hold long tables along the axes, which `check` abbreviates */
} tw_domain;

/* Memory that holds one value after another. Buffers of one family are alike, and trade places between steps. */
typedef struct tw_buffer {
    const char *name;
    tw_type type;
    unsigned traits; /* TW_VARIES gives its axes */
    int family;
    const tw_array *external; /* a file's contents, read where they lie */
    bool is_streamed;         /* an adjoint's tape: it is bound to other memory for each step that is to be kept */
} tw_buffer;

enum { TW_NO_FAMILY = -1, TW_SCRATCH_FAMILY = -2 };

/* An array that one task defines. Later tasks may fill its walls and ghosts. */
typedef struct tw_value {
    tw_buffer form;
    tw_box extent;          /* outside it lie ghosts */
    int buffer;             /* -1 until assigned */
    bool settled;           /* it has a buffer of its own between routines */
    bool boundary_varies;   /* its boundary conditions change in time, so its ghosts are good for one stage only */
    const char *state_name; /* such as "older u", if it is a piece of the state; otherwise null */
    const struct tw_supply *supply; /* if the host fills it: see supplies.h */
} tw_value;

typedef enum tw_task_kind {
    /* Local tasks, which a back end may tile. */
    TW_TASK_UPDATE, /* each store = its root, over the box */
    TW_TASK_WRAP,   /* fills `depth` ghosts along the periodic `axis`, over the box's cross-section */
    TW_TASK_SAMPLE, /* slots = the root, interpolated at the fractional indices in `host` */
    /* The host waits for these. */
    TW_TASK_REDUCE,     /* slot = a reduction of the root over the box */
    TW_TASK_SLICE_SUMS, /* slots = the sums of the value in `uses`, one for each index along `axis` */
    TW_TASK_FOLD,       /* slot = a reduction of the vector in `host` */
    TW_TASK_GUARD,      /* fails with `label` unless `host` holds */
    TW_TASK_ACCEPT,     /* abandons the step if the estimates in `host` show it to be inaccurate */
    TW_TASK_SOLVE,      /* solves `systems` for its store */
    TW_TASK_EVALUATE    /* its roots are read by whoever asked for it */
} tw_task_kind;

typedef struct tw_task_kind_info {
    const char *name;
    bool is_local;     /* it can be queued and tiled; the host waits for any other task */
    bool defines_slot; /* its result goes to `slot` */
} tw_task_kind_info;

/* Indexed by tw_task_kind. */
extern const tw_task_kind_info tw_task_kinds[];

typedef enum tw_reduction { TW_SUM, TW_MEAN, TW_INTEGRAL, TW_MINIMUM, TW_MAXIMUM } tw_reduction;

/* The operation that combines two results. */
static inline tw_op tw_reduction_op(tw_reduction reduction) {
    if (reduction == TW_MINIMUM) return TW_MIN;
    return reduction == TW_MAXIMUM ? TW_MAX : TW_ADD;
}

typedef struct tw_store {
    int value;
    int64_t offset[TW_AXES];
    int watched;  /* 1 + the variable to blame if what is stored is not finite, or 0 */
    bool defines; /* it is the value's first store */
    int access;
    int trim[TW_AXES][2]; /* the points of the task's box that it leaves out, at each end of each axis */
} tw_store;

/* How a task touches one buffer. */
typedef struct tw_access {
    int buffer;
    bool reads, writes;
    bool defines;                     /* nothing that the buffer held before matters */
    bool uses_up;                     /* nor does anything that it holds afterwards */
    int64_t lo[TW_AXES], hi[TW_AXES]; /* the range of offsets, 0 included */
} tw_access;

typedef struct tw_system_band {
    int offset[TW_AXES];
    int value;
} tw_system_band;

/* A matrix over the task's box. Its bands at offset 0 add up to the sum of each row, and not to the diagonal. */
typedef struct tw_system {
    int index; /* among the program's systems */
    int solver;
    bool steady, half_ends[TW_AXES];
    bool is_repeat; /* an earlier solve of the same equation, at another stage, has the same index and so the same
                       solver */
    TW_LIST(tw_system_band) bands;
    /* Null unless the system may be singular. They can be evaluated while the task runs. The first gives the mean of
     * the right-hand side. The second, which is slow, gives the mean size of the equation's terms, and of their
     * rounding. */
    const struct tw_routine *net_source, *term_sizes;
} tw_system;

/* One of a task's lists (lists.h), which takes up its uniforms from `first` on. */
typedef struct tw_list_use {
    const tw_node *list;
    int first;
    tw_formula vector; /* from which it is computed, if it is */
} tw_list_use;

/* A task has two variants of its formulas. Points in its peeled boxes take the second, which holds everywhere. The
 * others take the first, which is cheaper. */
enum { TW_INTERIOR, TW_PEELED, TW_VARIANTS };

typedef struct tw_task {
    tw_task_kind kind;
    const char *at, *label;
    tw_box box;
    bool exact;       /* interpreted in double: for work that is done once, or seldom */
    bool is_optional; /* a minimum or maximum that the run may leave out, when it has no need of the result */
    bool on_wall;     /* its offsets along `axis` stay within the program's margin of a wall */
    bool in_place;    /* an update of values that are already defined, or a fold that stores each element */
    int axis;
    int64_t depth;
    TW_LIST(tw_store) stores;
    TW_LIST(int) uses; /* values that it needs, other than through loads; a solve's first is the right-hand side */
    TW_LIST(tw_box) peeled;
    TW_LIST(tw_system) systems;
    bool alternates;                  /* the systems act in turn on an increment, which is then added to the store */
    const struct tw_coupled *coupled; /* null unless a solve is coupled or nonlinear, or finds a mode */
    TW_LIST(int) blamed;              /* the variable that is solved for */
    tw_nodes roots[TW_VARIANTS], host;
    int slot;
    int64_t length; /* the elements of `host` */
    tw_reduction reduction;
    bool half_ends[TW_AXES]; /* of an integral */

    /* Set by tw_add_tasks. */
    struct tw_routine *routine;
    const struct tw_stage_state *state; /* the front end's record of the stage that the task belongs to */
    int group; /* numbers the calls of tw_add_tasks; a task that a pass adds takes that of the task that needs it */
    const struct tw_task *next_in_group;
    tw_nodes as_written; /* the roots before any pass, away from special regions; `check` prints them */
    bool has_regions;    /* which `as_written` leaves out */
    bool is_temporary;   /* redundancy elimination added it */

    /* Set by the last pass. */
    int index; /* among the program's tasks; until the last pass, its position in the program's sequence */
    tw_formula formulas[TW_VARIANTS], uniforms, host_formula;
    TW_LIST(tw_access) accesses;
    TW_LIST(tw_list_use) lists;

    /* Set by the pass before the last. */
    TW_LIST(int) supplies; /* the supplied values that it reads */
    TW_LIST(int) freed;    /* the buffers whose values have their last use in it */
} tw_task;

static inline tw_box tw_store_box(const tw_task *task, const tw_store *store) {
    tw_box box = task->box;
    for (int axis = 0; axis < TW_AXES; axis++) {
        box.lo[axis] += store->trim[axis][0];
        box.hi[axis] -= store->trim[axis][1];
    }
    return box;
}

/* The part of `box` that is stored. It may reach beyond the task's box, round a periodic axis. */
static inline tw_box tw_store_part(const tw_task *task, const tw_store *store, tw_box box) {
    tw_box own = tw_store_box(task, store);
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (store->trim[axis][0]) box.lo[axis] = tw_max(box.lo[axis], own.lo[axis]);
        if (store->trim[axis][1]) box.hi[axis] = tw_min(box.hi[axis], own.hi[axis]);
    }
    return box;
}

/* Unlike a sum, a minimum or maximum has the same bits in any order. */
static inline bool tw_finds_extreme(const tw_task *task) {
    return task->kind == TW_TASK_REDUCE && task->reduction >= TW_MINIMUM;
}

/* At the routine's end, the value becomes the new contents of `home`, which is a settled value of the state. */
typedef struct tw_handover {
    int home, value;
} tw_handover;

typedef struct tw_routine {
    const char *name;
    bool exact;         /* all its tasks are */
    bool is_reversible; /* it overwrites none of the state, so that undoing its rotation undoes it */
    TW_LIST(tw_task *) tasks;
    TW_LIST(tw_handover) handovers;
    tw_nodes outputs; /* uniform, and evaluated at the end */
    int64_t length;   /* of its one output, if that is a vector */
    bool may_fuse;    /* it runs often enough for loop fusion to be worth while */
    /* Its steady work goes to prepare[1] if that depends on dt, and else to prepare[0]. If they are null, it stays. */
    struct tw_routine *prepare[2];

    /* Set by the last pass. */
    tw_formula results;
    int *rotation;   /* at the end, buffer b takes the memory that buffer rotation[b] had; null if none moves */
    bool deferrable; /* no task waits for the host, so its results can be collected later */

    /* See scheme/late_scalars.h. */
    bool finishes_late;                      /* a step that need not wait for its samples */
    bool tasks_read_late, outputs_read_late; /* they read a late scalar */
} tw_routine;

/* Dirichlet points that keep their values for the whole run. They are copied once into each buffer of the family. */
typedef struct tw_fixed_boundary {
    int home;
    tw_box box;
} tw_fixed_boundary;

typedef struct tw_named_slot {
    int slot;
    const char *name;
} tw_named_slot;

typedef TW_LIST(tw_task *) tw_task_list;

typedef struct tw_program {
    tw_domain domain;
    tw_type type; /* of arithmetic in tasks that are not exact */
    TW_LIST(tw_value) values;
    TW_LIST(tw_buffer) buffers;
    TW_LIST(tw_routine *) routines;
    TW_LIST(tw_fixed_boundary) fixed_boundaries;
    int slot_count, system_count;
    TW_LIST(tw_named_slot) named_slots;
    tw_task_list sequence; /* the tasks of all routines before fusion, in the order in which they were added */

    /* Set by the last pass. */
    TW_LIST(tw_task *) tasks;
    int64_t halo[TW_AXES];             /* how far any task reaches beyond the domain */
    int64_t margin[TW_AXES];           /* how far into it a task on a wall reaches */
    int longest_formula, most_results; /* of the host's formulas */
    bool *is_late;                     /* by slot: see scheme/late_scalars.h; null if none is */
} tw_program;

/* How far the passes go. Each level includes those before it. */
typedef enum tw_ir_level {
    TW_VERBATIM = 1, /* for a target with a compiler of its own: not even functions are expanded */
    TW_EXPANDED,     /* kernels compute the formulas just as they were lowered: a check on the passes */
    TW_OPTIMISED,    /* this fixes the bits */
    TW_FUSED         /* updates share tasks, in a way that only back ends on the host can run */
} tw_ir_level;

/* Gives the value a buffer that it keeps between routines. */
void tw_value_settle(tw_unit *unit, tw_program *program, int value);

/* Every load in either variant, once. */
tw_nodes tw_task_loads(tw_graph *graph, const tw_task *task);

/* Whether the formula reads the result of a sample or a reduction. */
bool tw_reads_result_of(const tw_formula *formula, const tw_task *task);

/* Whether some task of the routine needs this one's result before it can be queued. */
bool tw_is_awaited_in(const tw_program *program, const tw_routine *routine, const tw_task *task);

/* Whether the task is local and compiled, and any points that it samples stay put. */
bool tw_can_queue(const tw_task *task);

/* Reduces the elements of a vector formula. `scratch` is as for tw_formula_evaluate. */
double tw_fold(const tw_formula *formula, tw_reduction reduction, int64_t length, const double *slots, double *scratch);

bool tw_routine_touches(const tw_routine *routine, int buffer);

/* Floating-point operations in one pass of the routine. */
double tw_routine_flops(const tw_routine *routine);

/* Bytes to and from memory in one pass, if each array that outlives it moved once each way. */
double tw_routine_traffic(const tw_program *program, const tw_routine *routine);

#endif
