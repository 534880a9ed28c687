/* From a model to a program: differences, walls and integrators. */
#ifndef TW_SCHEME_SCHEME_H
#define TW_SCHEME_SCHEME_H

#include "ir/program.h"
#include "lang/model.h"

/* A piece of the state that lasts from step to step: a value, or else (value -1) a slot. Checkpoints store it under
 * its name, so names must not change. */
typedef struct tw_carried {
    const char *name;
    int value, slot;
    int variable; /* that it belongs to, or -1 */
} tw_carried;

/* A derivative of one rate by one point of the state. */
typedef struct tw_probe_entry {
    int column; /* a row's number; -1 for the row's own d(u,t) */
    int64_t offset[TW_AXES];
} tw_probe_entry;

/* The stencil away from walls; the same with the walls that can stiffen it; what comes through reductions or lags. */
enum { TW_PROBE_INTERIOR, TW_PROBE_WALLS, TW_PROBE_DISTANT, TW_PROBE_PARTS };

typedef struct tw_probe_row {
    const tw_variable *variable;
    struct {
        const tw_task *task; /* a root for each entry; null if the part adds nothing */
        TW_LIST(tw_probe_entry) entries;
    } parts[TW_PROBE_PARTS];
} tw_probe_row;

/* A Runge-Kutta method. `error` is the weights less those of the embedded method, if there is one. */
enum { TW_MOST_STAGES = 6 };
typedef struct tw_tableau {
    int stages;
    double a[TW_MOST_STAGES][TW_MOST_STAGES], weights[TW_MOST_STAGES], error[TW_MOST_STAGES];
} tw_tableau;

/* Null for leapfrog and the implicit methods. */
const tw_tableau *tw_method_tableau(tw_method method);

typedef struct tw_scheme {
    const tw_pde *pde;
    tw_program program;
    tw_method method;
    tw_type precision;
    int order;
    bool has_rates;
    bool dt_varies;      /* it is adapted, or found again before each step */
    bool start_reads_dt; /* and then dt and the run's length are constants */

    tw_carried *variables;       /* where each field and scalar of the model lives */
    TW_LIST(tw_carried) carried; /* the outputs of `start` and the steps are its slots, in order */
    int state_slots;             /* the fixed and the carried slots come first, and are this many */
    TW_LIST(tw_probe_row) probe_rows;

    tw_routine *start, *prepare[2], *probe, *first_step, *step;
    tw_routine *pins;            /* restores the pinned walls, after fields were written from outside */
    tw_routine *first_step_size; /* null if dt is not set */
    tw_routine *step_size;       /* the longest next step; null if neither the state nor the time limits it */
    tw_routine *schedule;        /* outputs until, steps, every, then each measure's own `every`; 0 for those not set */
    tw_routine **measures, **stops;
    tw_routine **expects;           /* outputs the condition, then both sides of each comparison in it */
    tw_nodes *comparisons;          /* of each expect */
    const struct tw_audits *audits; /* null for a target with a compiler of its own */
} tw_scheme;

enum { TW_SCHEDULE_UNTIL, TW_SCHEDULE_STEPS, TW_SCHEDULE_EVERY, TW_SCHEDULE_MEASURES };

/* How far the passes go. Each level includes those before it. */
typedef enum tw_passes {
    TW_VERBATIM = 1, /* for a target with a compiler of its own: not even functions are expanded */
    TW_EXPANDED,     /* kernels compute the formulas just as they were lowered: a check on the passes */
    TW_OPTIMISED,    /* this fixes the bits */
    TW_MERGED        /* updates share tasks, in a way that only back ends on the host can run */
} tw_passes;

tw_scheme *tw_scheme_build(const tw_pde *pde, tw_passes passes);

#endif
