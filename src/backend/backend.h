/* The interface of a back end. A simulation does not run its local tasks at once: it queues calls of them, for as
 * many steps as it can, and then flushes the queue to the back end. The back end may do the work in any order that
 * gives the same bits as running the calls one after another, which is what allows temporal blocking. */
#ifndef TW_BACKEND_BACKEND_H
#define TW_BACKEND_BACKEND_H

#include "backend/total.h"
#include "base/text.h"
#include "grid/grid.h"

/* Updates, wraps and samples need nothing from the host, so they can be queued and tiled. */
static inline bool tw_backend_can_tile(const tw_task *task) {
    return tw_task_kinds[task->kind].is_local;
}

/* Those, and reductions, are all the tasks that a back end is given. */
static inline bool tw_backend_takes(const tw_task *task) {
    return tw_backend_can_tile(task) || task->kind == TW_TASK_REDUCE;
}

/* A point whose value a sample task puts in values[place]. */
typedef struct tw_gather_point {
    int64_t index[TW_AXES], place;
} tw_gather_point;

/* The grid points that one call of a sample task reads, and where their values go. */
typedef struct tw_gather {
    int64_t count;
    const tw_gather_point *points; /* sorted along the first axis */
    double *values;
} tw_gather;

/* One execution of a task, with its arrays and uniform values as they were when it was queued. */
typedef struct tw_call {
    const tw_task *task;
    const int *storage; /* for each of the task's accesses: an index into the grid's storage */
    char *const *data;  /* for each access: the host address of index 0, or null if its stores may be left out */
    const double *uniforms;
    int64_t clock[2];        /* the seed and the step, for random numbers */
    bool opens_step;         /* it is the first call of a time step */
    const tw_gather *gather; /* of a sample; or, with no points, where the result of a deferred reduction goes */
    tw_box box;              /* the task's box or, under MPI, the part that this rank computes, which may be empty */
} tw_call;

/* Where the first value that was not finite was stored. It is {0} if there was none. */
typedef struct tw_fault {
    const tw_call *call;
    int variable;
    int64_t index[TW_AXES];
} tw_fault;

/* The settings that every back end opens with. */
typedef struct tw_engine_options {
    int threads;
    const tw_routine *step;
    TW_LIST(const tw_routine *) receivers; /* the measures that sample points between steps, and are queued */
    const char *obstacle;                  /* why the host waits at every step; null if it does not */
    bool has_bands; /* it waits only for tests, which the run can put off to the end of a band (sim/band.h) */
    const tw_notes *notes;
    int device;
    bool matrix_form;
    /* Null unless the run has an adjoint. If it has, the host binds the tape's buffers to other memory at each step. */
    const tw_routine *backward_step;
    struct tw_launch_batch *launch_batch; /* null unless the members of a sweep share their launches */
    tw_watcher watcher;                   /* can interrupt a compiler */
} tw_engine_options;

/* One constant table for each back end. Code outside src/backend/ asks the table what a back end can do, and never
 * which back end it is. */
typedef struct tw_backend {
    const char *name; /* as in --backend */
    /* Whether it gets a program in which updates that read the same arrays are fused into one task. Such a task has
     * stores with boxes of their own (tw_store_part). The results are the same either way. */
    bool wants_loop_fusion;
    /* With a device, the grid is attached to one of `device_kind` before `open`, and solves run there too. */
    bool has_device;
    tw_device_kind device_kind;
    bool has_matrix_form; /* it honours tw_engine_options.matrix_form */
    bool batches_members; /* one launch can serve several members of a parameter sweep: see launch_batch.h */
    /* May deepen the grid's halos, before it is allocated. Optional. */
    tw_status (*plan)(tw_grid *grid, const tw_engine_options *options, tw_error *error);
    /* Says in a line or two how the step will be run. Needs no memory in the grid. */
    void (*describe)(const tw_grid *grid, const tw_engine_options *options, tw_text *text);
    /* The engine is the back end's own state. It is closed even if opening failed. */
    tw_status (*open)(const tw_grid *grid, const tw_engine_options *options, void **engine, tw_error *error);
    /* How many steps it would like to have queued for one `run`. */
    int64_t (*steps_per_flush)(const void *engine);
    /* Runs the calls, and sets `fault` if a watched store was not finite. */
    tw_status (*run)(void *engine, const tw_call *calls, int count, tw_fault *fault, tw_error *error);
    /* Optional, for a rank whose halos are about to be exchanged. If the first says so, the second takes the place of
     * `run`, and calls tw_grid_exchange itself while it computes the interior. */
    bool (*overlaps)(const void *engine, const tw_call *calls, int count);
    tw_status (*run_overlapped)(void *engine, const tw_call *calls, int count, tw_fault *fault, tw_error *error);
    /* Optional, with a device: whether it can run an exact task there with the interpreter's bits, and doing so. They
     * need no engine. `module` starts as null, and keeps the kernel. */
    bool (*takes_exact)(const tw_grid *grid, const tw_task *task);
    tw_status (*run_exact)(const tw_grid *grid, tw_module **module, const tw_call *call, tw_error *error);
    /* Adds the call's points to `total`. */
    void (*reduce)(void *engine, const tw_call *call, tw_total *total);
    /* Optional. If it is given, minima and maxima are queued with the other calls, and this fetches their results
     * after `run`. On one rank, a queued reduction can give its result to a gather instead. */
    double (*collect)(void *engine, const tw_task *task);
    /* With `collect`: on one rank, sums are queued too. */
    bool queues_sums;
    /* Optional: whether bands of steps would be time-tiled. */
    bool (*tiles_bands)(const void *engine);
    const struct tw_speculator *speculator; /* optional: see speculation.h */
    void (*close)(void *engine);
} tw_backend;

/* Every back end, by the end of its table's name, in the order in which messages list them. The first is the
 * default. The reference also runs the exact tasks, unless a device takes them. */
#define TW_BACKENDS(X) X(cpu) X(cuda) X(opencl) X(reference)

#define TW_DECLARE_BACKEND(name) extern const tw_backend tw_backend_##name;
TW_BACKENDS(TW_DECLARE_BACKEND)

extern const tw_backend *const tw_backends[]; /* ends with null */

/* Finds the back end that the options name, and refuses options that it cannot honour. */
tw_status tw_backend_choose(const tw_options *options, const tw_backend **backend, tw_error *error);

/* The C source of the cpu back end's kernels. `kernel_numbers`, if given, receives for each variant of each task the
 * N of its kernel_N, or -1. */
tw_status tw_emit_c(const tw_grid *grid, tw_text *source, int *kernel_numbers, tw_error *error);

/* The source of a device's kernels, complete in itself. */
tw_status tw_emit_gpu(const tw_grid *grid, const tw_engine_options *options, tw_device_kind kind, tw_text *source,
                      tw_error *error);

#endif
