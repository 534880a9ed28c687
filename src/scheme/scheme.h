/* From a model to a program: differences, walls and integrators. */
#ifndef TW_SCHEME_SCHEME_H
#define TW_SCHEME_SCHEME_H

#include "ir/program.h"
#include "lang/model.h"
#include "scheme/time/integrators.h"

/* A piece of the state that lasts from step to step: a value, or else (value -1) a slot. Checkpoints store it under
 * its name, so names must not change. */
typedef struct tw_carried {
    const char *name;
    int value, slot;
    int variable; /* that it belongs to, or -1 */
} tw_carried;

/* A derivative of one rate by one point of the state. */
typedef struct tw_jacobian_entry {
    int column; /* a row's number; -1 for the row's own d(u,t) */
    int64_t offset[TW_AXES];
} tw_jacobian_entry;

/* The parts of a row of the Jacobian: the stencil away from walls, the same with the boundary conditions that can
 * stiffen it, and what comes through reductions, point values or lagged variables. */
enum { TW_JACOBIAN_INTERIOR, TW_JACOBIAN_WALLS, TW_JACOBIAN_DISTANT, TW_JACOBIAN_PARTS };

/* A rate equation, or the equation of a diagnostic field or a pressure, whose variable has degree 0. */
typedef struct tw_jacobian_row {
    const tw_variable *variable;
    bool is_constraint; /* the entries are those of the constraint, which the rates must then keep */
    struct {
        const tw_task *task; /* a root for each entry; null if the part adds nothing */
        TW_LIST(tw_jacobian_entry) entries;
    } parts[TW_JACOBIAN_PARTS];
} tw_jacobian_row;

/* One unknown of the first-order system: a variable, or the rate of one with a second-order equation. */
typedef struct tw_unknown {
    int index; /* of its binding: the variable's number, and for a rate that plus the number of variables */
    int variable;
    TW_LIST(int) sources; /* the unknowns that its rate reads, and itself */
    bool is_quadrature;   /* its rate is of first order, and reads other unknowns but not itself */
} tw_unknown;

/* Of one unknown in one step: its greatest error and change, and its range afterwards. */
enum { TW_ESTIMATE_ERROR, TW_ESTIMATE_CHANGE, TW_ESTIMATE_LEAST, TW_ESTIMATE_GREATEST, TW_ESTIMATES };

/* Of one unknown, the mean size of its rate. Then, for centred and for upwind differences, the mean size of the part of
 * the rate that they make, followed by that of the part's second differences. */
enum { TW_SURVEY_RATE, TW_SURVEY_CENTRED, TW_SURVEY_UPWIND = 3, TW_SURVEYS = 5 };

/* Functions of the look-ahead time. A switch is constant but for its jumps; a shape is one that steps must resolve. */
typedef enum tw_signal_kind {
    TW_SIGNAL_SWITCH,
    TW_SIGNAL_PREDICTED_SWITCH, /* it reads a scalar whose rate may change */
    TW_SIGNAL_SHAPE,
    TW_SIGNAL_KINDS
} tw_signal_kind;

/* Where an item of `show` lies. A formula has a value of its own, which the routine `show` computes. */
typedef struct tw_shown_array {
    int value;
    unsigned parity;
    bool changes;
} tw_shown_array;

typedef struct tw_scheme {
    const tw_pde *pde;
    tw_program program;
    tw_method method;
    const tw_integrator *integrator;        /* the method's row of the table */
    const struct tw_rosenbrock *rosenbrock; /* the coefficients of `stiff`; otherwise null */
    tw_type precision;
    int order;
    bool has_rates;
    bool dt_varies;           /* it is adapted, or found again before each step */
    bool is_unsplit;          /* `adi` or `implicit` takes every term implicitly, in one linear system */
    bool may_turn_stiff;      /* the run may change to `stiff`, if that is faster */
    bool dt_is_automatic;     /* the model has rate equations, and gives no dt */
    bool dt_reads_pressure;   /* so the pressures must be found before each step */
    bool start_reads_dt;      /* and then dt and the run's length are constants */
    bool counts_iterations;   /* nothing in a step reads dt, so a shorter one would do no less */
    bool jacobian_is_steady;  /* the rates are linear, with coefficients that do not change */
    bool next_has_stencil;    /* some `next` reads the neighbours of a point */
    bool only_rates_write;    /* no other statement changes a variable that has a rate equation */
    bool is_forced;           /* the rates or their boundary conditions read t; known only where there are signals */
    bool has_unlocated_jumps; /* the rates jump at times that steps cannot land on */

    tw_carried *variables;       /* where each field and scalar of the model lives */
    TW_LIST(tw_carried) carried; /* the outputs of `start` and the steps are its slots, in order */
    int state_slots;             /* the fixed and the carried slots come first, and are this many */
    TW_LIST(tw_jacobian_row) jacobian_rows;
    TW_LIST(tw_unknown) unknowns;
    int lookahead_slot; /* of the signals */

    tw_routine *start, *prepare[2], *jacobian, *first_step, *step;
    tw_routine *backward_step; /* null unless the scheme has an adjoint */
    tw_routine *diagnose;  /* solves for the diagnostic fields, from the rest of the state; null if there are none */
    tw_routine *project;   /* makes the state meet its constraints; null if there are none */
    tw_routine *pressures; /* finds the pressures, which steps leave out of date; null likewise */
    tw_routine *to_rates;  /* under leapfrog, puts the rates in place of the older levels */
    tw_routine *verlet;    /* an automatic leapfrog step that starts and ends with the rates */
    /* Outputs each unknown's survey. For a method with no embedded estimate, it tries a step of dt without keeping it,
     * and goes on to output each unknown's estimates, and then each one's mean error. Null if dt is given. */
    tw_routine *trial;
    tw_routine
        *signals[TW_SIGNAL_KINDS][2]; /* those that are uniform, and those at sample points; either may be null */
    tw_routine *courant;              /* outputs the greatest speed of `transport` over dx; null with none, or a dt */
    tw_routine *impose_dirichlet;     /* restores the Dirichlet points, after fields were written from outside */
    tw_routine *first_step_size;      /* null if dt is not set */
    tw_routine *step_size;            /* the longest next step; null if neither the state nor the time limits it */
    tw_routine *schedule; /* outputs until, steps, every, then each measure's own `every`; 0 for those not set */
    tw_routine **measures;
    bool *measure_reads_pressure;
    tw_routine *show;               /* null if no formula is shown */
    tw_shown_array *shown;          /* set only for formulas */
    tw_routine **stops;             /* outputs the condition, and whether a NaN leaves it undecided */
    bool *stop_reads_pressure;      /* by stop */
    bool *locates_stop;             /* by stop: the time at which it comes to hold is found within the step */
    tw_routine **expects;           /* outputs the condition, then both sides of each comparison in it */
    tw_nodes *comparisons;          /* of each expect */
    const struct tw_audits *audits; /* null for a target with a compiler of its own */
} tw_scheme;

/* Whether tables are computed from dt before the run, and so again if it ever changes. */
static inline bool tw_dt_is_steady(const tw_scheme *scheme) {
    return !scheme->dt_varies && !scheme->dt_is_automatic;
}

enum { TW_SCHEDULE_UNTIL, TW_SCHEDULE_STEPS, TW_SCHEDULE_EVERY, TW_SCHEDULE_MEASURES };

/* Whether the field has points on this wall whose values a Dirichlet condition, or `hold`, gives. */
bool tw_has_dirichlet_points(const tw_variable *field, int axis, int side);

/* Lowers the model to a plain program, and runs the passes of this level on it. */
tw_scheme *tw_scheme_build(const tw_pde *pde, tw_ir_level passes);

#endif
