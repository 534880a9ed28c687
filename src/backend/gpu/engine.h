/* The state that the parts of the GPU back end share. The general path launches one kernel for each call (emit.c,
 * launch.c). The fast path fuses several steps into one kernel (fast_path.h). */
#ifndef TW_BACKEND_GPU_ENGINE_H
#define TW_BACKEND_GPU_ENGINE_H

#include "backend/gpu/print.h"

enum { TW_GPU_RECORDINGS = 8, TW_GPU_MOST_ARRAYS = 240 };

/* The first words of the results. The second is 0, or the complement of the number of the first call that a halt leaves
 * out (speculation.c). The samples and the reductions' totals follow them. */
enum { TW_RESULT_FAULT, TW_RESULT_HALTED, TW_RESULT_FLAGS };
enum { TW_GPU_TOTAL_WORDS = TW_TOTAL_LIMBS + 4 };

/* A growing array of 64-bit words, with a copy on the device. */
typedef struct tw_gpu_words {
    int64_t *host;
    int64_t count, capacity, device_capacity;
    tw_address address;
} tw_gpu_words;

typedef struct tw_gpu_engine {
    const tw_grid *grid;
    const tw_engine_options *options;
    tw_device *device;
    tw_device_kernel **kernels; /* by task */
    tw_device_kernel *wrap;
    tw_gpu_words table;                     /* the numbers of the calls being run */
    tw_gpu_words results;                   /* the flags, and then what was sampled or reduced */
    uint64_t table_hash;                    /* of the device's copy of the table */
    tw_total *totals;                       /* by task: of its latest reduction; null until there has been one */
    struct tw_gpu_speculation *speculation; /* null until the device first runs ahead */
    struct {
        uint64_t hash;
        tw_recording *recording; /* null until the same calls come again */
    } recordings[TW_GPU_RECORDINGS];
    int next_recording;
    struct tw_gpu_fast_path *fast_path; /* null if the step has no fast path */
    struct tw_gpu_matrices *matrices;
    struct tw_gpu_batched *batched; /* null until it launches for other members of a sweep */
    int members;                    /* that each launch serves */
    uint64_t kernels_hash;          /* of all about the model that its launches depend on */
    const tw_call *calls;           /* kept while it waits in a launch batch */
    int call_count;
} tw_gpu_engine;

/* A call, its number in the run, and where its words are in the table. */
typedef struct tw_gpu_call {
    const tw_call *call;
    int number;
    int64_t word;
} tw_gpu_call;

static inline tw_gpu_call tw_gpu_next(tw_gpu_call at) {
    return (tw_gpu_call){at.call + 1, at.number + 1, at.word + tw_gpu_call_words(at.call->task)};
}

/* gpu.c. Compiling gives the engine the general path's kernels; the caller frees the list even after a failure. */
tw_status tw_gpu_compile(tw_gpu_engine *engine, const char *definitions, tw_error *error);
tw_status tw_gpu_replay(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);

/* Launches calls in a way of its own. Besides the calls, that depends only on a context, of which `hash` is a hash. */
typedef struct tw_gpu_launcher {
    void (*launch)(const tw_gpu_engine *engine, const tw_call *calls, int count, const void *context);
    const void *context;
    uint64_t hash;
} tw_gpu_launcher;
tw_status tw_gpu_replay_with(tw_gpu_engine *engine, const tw_gpu_launcher *launcher, const tw_call *calls, int count,
                             tw_error *error);

/* exact.c and overlap.c, for the entries of tw_backend. */
bool tw_gpu_takes_exact(const tw_grid *grid, const tw_task *task);
tw_status tw_gpu_run_exact(const tw_grid *grid, tw_module **module, const tw_call *call, tw_error *error);
bool tw_gpu_overlaps(const void *opened, const tw_call *calls, int count);
tw_status tw_gpu_run_overlapped(void *opened, const tw_call *calls, int count, tw_fault *fault, tw_error *error);

/* speculation.c. Confirming answers the first calls from the log, and gives how many. If any are left, the device is no
 * longer ahead. */
extern const struct tw_speculator tw_gpu_speculator;
int tw_gpu_confirm(tw_gpu_engine *engine, const tw_call *calls, int count);
void tw_gpu_describe_speculation(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                                 tw_text *text);
void tw_gpu_speculation_close(struct tw_gpu_speculation *speculation);

/* batched.c */
tw_status tw_gpu_run_batched(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);
void tw_gpu_batched_close(struct tw_gpu_batched *all);

/* table.c. Loading also copies each array of the calls to the device, and marks the host's copy of the written ones
 * as out of date. */
tw_status tw_gpu_load_calls(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);
/* Its two halves, between which more words can be appended. With no `from`, they are zeros. */
tw_status tw_gpu_list_calls(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);
tw_status tw_gpu_words_append(tw_gpu_words *words, const void *from, int64_t count, tw_error *error);
tw_status tw_gpu_upload(tw_gpu_engine *engine, tw_error *error);
/* These write and compare a call's uniforms among its words, in the precision of the kernels. */
void tw_gpu_set_uniform(const tw_gpu_engine *engine, int64_t *words, int index, double value);
bool tw_gpu_has_uniforms(const tw_gpu_engine *engine, const int64_t *words, const tw_call *call);
/* Waits for the device, and gives out the samples, the reductions and the fault. */
tw_status tw_gpu_collect(tw_gpu_engine *engine, const tw_call *calls, int count, tw_fault *fault, tw_error *error);
/* Its parts. Reading clears the flags on the device, and `word` is where the call is in the table. */
tw_status tw_gpu_read_results(tw_gpu_engine *engine, tw_error *error);
void tw_gpu_deliver(const tw_gpu_engine *engine, const tw_call *call, int64_t word);

/* The prelude's `region`. */
typedef struct tw_gpu_region {
    int64_t lo[TW_AXES], hi[TW_AXES], k_start, shift;
} tw_gpu_region;
tw_gpu_region tw_gpu_region_of(const tw_grid *grid, const tw_box *box);

/* launch.c. An update or a wrap does the part of its work that lies in `box`. */
void tw_gpu_launch(const tw_gpu_engine *engine, tw_gpu_call at, const tw_box *box);
/* Launches a whole call. An array's wraps along several axes take one launch, so it gives the next call that is left,
 * which is at most number `end`. */
tw_gpu_call tw_gpu_launch_from(const tw_gpu_engine *engine, tw_gpu_call at, int end);

/* fused_inspect.c. The plan line of `check`, and the fused kernel if the model has one on such a device. */
void tw_gpu_describe_plan(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                          tw_text *text);
tw_status tw_gpu_print_fast_path(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                                 tw_text *source, tw_error *error);

/* fused_tune.c. Running launches the calls, fused where it can. */
tw_status tw_gpu_fast_path_open(tw_gpu_engine *engine, tw_error *error);
tw_status tw_gpu_fast_path_run(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);
void tw_gpu_fast_path_close(struct tw_gpu_fast_path *fast_path);

/* matrix.c. Launching is false if the task has no matrix form. */
tw_status tw_gpu_matrices_open(tw_gpu_engine *engine, tw_error *error);
bool tw_gpu_matrices_launch(const tw_gpu_engine *engine, tw_gpu_call at);
void tw_gpu_matrices_close(struct tw_gpu_matrices *matrices);

#endif
