/* A compiled model with its state, as the parts of the run see it. */
#ifndef TW_RUN_SIMULATION_H
#define TW_RUN_SIMULATION_H

#include "backend/backend.h"
#include "ir/interval.h"
#include "sim/control/control.h"
#include "compile/model.h"
#include "scheme/scheme.h"
#include "solve/solve.h"

/* Calls that wait for the back end, and the pools that their lists lie in. */
typedef struct tw_queue {
    tw_call *calls;
    int *storage;
    char **data;
    double *uniforms;
    int count, accesses, uniform_count, pool_size;
    int64_t steps;
    bool opens_step;                    /* the next call does */
    struct tw_pending *pending, **last; /* results that are to be collected once the calls have run */
    size_t pending_bytes;
    int64_t flushes;
} tw_queue;

/* What the run keeps for each task. */
typedef struct tw_task_state {
    double *uniforms; /* if they are steady, and known */
    struct tw_sampler *sampler;
} tw_task_state;

typedef struct tw_linear_system {
    tw_matrix matrix;
    tw_band *bands;
    tw_solver *solver;
    int64_t solves, iterations;
    double residual;
    double allowed_shift; /* of a singular system's right-hand side: see imbalance.h */
    double bytes;         /* that its first solver needs; 0 until there has been one */
    tw_module *kernels;   /* on a device; the first system keeps those of all */
} tw_linear_system;

/* When the run ends and records. `periods` has one for frames and then one for each measure; 0 where there is none. */
typedef struct tw_calendar {
    double start, until; /* until is infinite if it is not set */
    int64_t steps;       /* -1 if not known. With `until`, it is only what the first step would make it */
    double *periods;
} tw_calendar;

struct tw_simulation {
    tw_unit unit;
    tw_graph graph;
    const tw_pde *pde;
    const tw_scheme *scheme;
    tw_shelf own_shelf, *shelf;
    void **resampled; /* by buffer */
    const tw_backend *backend;
    tw_engine_options options;
    tw_grid grid;
    int place_on_computer; /* among the ranks there, even if this one has a grid to itself */
    void *engine, *interpreter;
    tw_queue queue;
    tw_task_state *tasks;
    tw_linear_system *systems;
    double *slots, *scratch, *results;
    tw_interval *intervals;                     /* scratch, for the signals or for three ranges of each unknown */
    bool is_prepared;                           /* tables and rims agree with the fields */
    bool are_diagnostics_stale, is_bound_stale; /* the state has been changed from outside */

    struct tw_audit *audit;
    tw_stability stability;
    tw_calendar calendar;
    int64_t steps;
    tw_control control;
    tw_variation_record *variations;       /* by unknown */
    tw_variation_record *tried_variations; /* what they become if the latest attempt passes */
    double *couplings; /* by unknown and unknown: the size of the derivative of the first one's rate by the second */
    double *initial_ranges;    /* by variable, of those that are watched for a runaway */
    double longest_given_step; /* for the adaptive method; infinite unless dt is a constant */
    bool answers_for_time;     /* an automatic step is held to its share of the run's error */
    tw_verdict verdict;        /* on the latest step that was judged */
    bool is_step_judged, accepts_any_step, skips_optional_tasks;
    tw_mark before_step; /* the latest reversible one */
    int64_t rejections;
};

/* Beyond the public options. */
typedef struct tw_variation {
    tw_shelf *shelf;          /* shared, and outlives the simulation; null for its own */
    const tw_override *extra; /* one more override */
    tw_passes passes;         /* 0 for those that suit the back end */
    tw_ranks *ranks;          /* that share the grid; null for a whole one */
    int planned_ranks;        /* without `ranks`: cuts the grid for this many, though it can then not be started */
} tw_variation;

/* simulation.c. Compiling allocates no grid. A simulation is destroyed even if one of these fails. */
tw_status tw_simulation_compile(const tw_model *model, const tw_options *options, const tw_variation *variation,
                                tw_simulation **simulation, tw_error *error);
tw_status tw_simulation_start(tw_simulation *sim, tw_error *error);
/* Runs the `prepare` routines from `first` on. */
tw_status tw_simulation_prepare(tw_simulation *sim, int first, tw_error *error);
/* Opens the back end, and brings tables and rims up to date. */
tw_status tw_simulation_ready(tw_simulation *sim, tw_error *error);
tw_status tw_fail_at(const tw_simulation *sim, tw_error *error, tw_status status, const char *at, const char *format,
                     ...) TW_PRINTF(5);

/* fields.c. Arrays have the points that this rank holds. Whoever writes through one must then clear `is_prepared`. */
tw_array tw_value_array(const tw_simulation *sim, int value);
/* The variable's points, without the axes that it lacks. */
tw_array tw_variable_array(const tw_simulation *sim, int variable);
/* Where a rank's part of that lies in the whole. It is empty if another rank speaks for the same points. */
tw_box tw_variable_box(const tw_simulation *sim, int variable, int rank);
/* By name, or else a message that suggests one. */
tw_status tw_find_field(const tw_simulation *sim, const char *name, int *index, tw_array *array, tw_error *error);
/* Whether some point is not finite. It finds the first such, or else if asked the point of greatest size. */
bool tw_find_worst(const tw_array *array, int64_t index[TW_AXES], bool only_faults);
/* The same for a value, over all ranks. Only within an exchange. */
bool tw_find_worst_of(const tw_simulation *sim, int value, int64_t index[TW_AXES], bool only_faults);
/* The least and greatest value of a field or scalar, over all ranks. Only within an exchange. */
tw_interval tw_variable_range(const tw_simulation *sim, int variable);
/* " at x = 0.5, y = 0.25 (index 3, 7)", or nothing for a scalar. */
typedef struct tw_phrase {
    char text[1000];
} tw_phrase;
tw_phrase tw_describe_place(const tw_simulation *sim, int variable, const int64_t index[TW_AXES]);
int64_t tw_grid_points(const tw_simulation *sim);

/* execute.c */
tw_status tw_queue_create(tw_simulation *sim, tw_error *error);
void tw_queue_destroy(tw_simulation *sim);
/* Drops what was worked out from steady values: uniforms, sample points and solvers. The queue must be empty. */
void tw_forget_steady(tw_simulation *sim);
/* Local tasks may still be in the queue when this returns. It stops early at an ACCEPT that fails. */
tw_status tw_execute(tw_simulation *sim, const tw_routine *routine, tw_error *error);
/* Executes a routine, and gives every element of its one output, or one element of each. */
tw_status tw_evaluate(tw_simulation *sim, const tw_routine *routine, double *results, tw_error *error);
/* The same without waiting, if the routine allows: the results are at *base + offset after the next flush. */
tw_status tw_evaluate_later(tw_simulation *sim, const tw_routine *routine, double *const *base, int64_t offset,
                            tw_error *error);
tw_status tw_flush(tw_simulation *sim, tw_error *error);
/* Interprets the step's updates and reductions before a solve, leaving out earlier solves. The state is spoilt. */
tw_status tw_preview_coefficients(tw_simulation *sim, const tw_task *solve, tw_error *error);
/* A call for use at once. It holds until the next is made. */
tw_status tw_bind(tw_simulation *sim, const tw_task *task, tw_call *call, tw_error *error);

/* queries.c. tw_simulation_expect, within a longer collective call. */
tw_status tw_check_expectations(tw_simulation *sim, tw_error *error);

/* sampler.c */
typedef struct tw_sampler {
    tw_gather gather; /* its values are for immediate use */
    tw_gather_point *points;
    double *weights;
    int64_t *ends; /* of each element's places */
} tw_sampler;
tw_status tw_sampler_aim(tw_simulation *sim, const tw_task *task, tw_error *error);
void tw_sampler_interpolate(tw_simulation *sim, const tw_task *task, const double *values);
void tw_sampler_destroy(tw_sampler *sampler);

/* systems.c */
tw_status tw_system_open(tw_simulation *sim, const tw_task *task, const tw_system *system, tw_error *error);
tw_status tw_solve_task(tw_simulation *sim, const tw_task *task, tw_error *error);
void tw_systems_release(tw_simulation *sim);
double tw_system_bytes(const tw_simulation *sim, const tw_task *task, const tw_system *system, bool least);

/* memory.c. Bytes on this rank. A solver that is yet to be chosen counts for the `least`, or else for what is likely.
 */
typedef struct tw_memory {
    double arrays, files, solvers, all;
} tw_memory;
tw_memory tw_memory_needed(const tw_simulation *sim, bool least);
tw_status tw_require_memory(const tw_simulation *sim, tw_error *error);

/* calendar.c */
tw_status tw_plan_constant_start(tw_simulation *sim, tw_error *error);
tw_status tw_plan_calendar(tw_simulation *sim, tw_error *error);
/* Makes the calendar fit a constant dt that is given. */
tw_status tw_adopt_step(tw_simulation *sim, double dt, tw_error *error);
tw_status tw_require_end(const tw_simulation *sim, tw_error *error);
double tw_steps_to_cover(double span, double dt);
/* The longest step, up to dt, that can stay constant and still meet the run's records and its end. */
double tw_fit_step(const tw_simulation *sim, double dt);
/* Refuses a period that is not a whole number of given steps, if they cannot be shortened to meet it. */
tw_status tw_require_period_fits(const tw_simulation *sim, double period, double dt, const char *at, tw_error *error);
/* How far steps of dt may end from a time, through rounding, and still be said to reach it. */
double tw_time_slack(const tw_simulation *sim, double time, double dt);
bool tw_has_reached(const tw_simulation *sim, double time);
/* The next multiple of a period; infinite if that is 0. */
double tw_next_tick(const tw_simulation *sim, double period);
/* The next time at which the model records or ends. */
double tw_next_landing(const tw_simulation *sim);
/* Whether the run has reached its `until` or its `steps`. */
bool tw_has_ended(const tw_simulation *sim);

/* stop.c */
/* Sets *stopped if a `stop` that is tested at this step holds. */
tw_status tw_look_for_stop(tw_simulation *sim, bool *stopped, tw_error *error);

/* step.c. Steps land on `limit` rather than pass it. The step may still be in the queue. */
tw_status tw_take_step(tw_simulation *sim, double limit, tw_error *error);
/* Fails if the steps have been unstable. At a pause that is not the run's end, it looks only every few steps. */
tw_status tw_check_last_steps(tw_simulation *sim, bool is_end, tw_error *error);
/* Flushes once the queue has as many steps as the back end likes. */
tw_status tw_flush_if_full(tw_simulation *sim, tw_error *error);
/* Takes the outputs of `start` or of a step into the slots that they are for. */
void tw_carry_slots(tw_simulation *sim, const tw_routine *routine);

#endif
