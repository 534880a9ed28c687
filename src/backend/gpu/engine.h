/* The state that the parts of the GPU back end share. */
#ifndef TW_BACKEND_GPU_ENGINE_H
#define TW_BACKEND_GPU_ENGINE_H

#include "backend/gpu/pass.h"

enum { TW_GPU_RECORDINGS = 8, TW_GPU_MOST_ARRAYS = 240 };

/* Words that the host and the device both have. */
typedef struct tw_gpu_words {
    int64_t *host;
    int64_t count, capacity, device_capacity;
    tw_address address;
} tw_gpu_words;

typedef struct tw_gpu_engine {
    const tw_grid *grid;
    const tw_engine_options *options;
    tw_device *device;
    tw_device_kernel **kernels, *copy; /* by task */
    tw_gpu_words table, results;       /* the numbers of the calls in hand; the fault, and then what was sampled */
    uint64_t table_hash;               /* of what the device has */
    tw_address total;
    struct {
        uint64_t hash;
        tw_recording *recording; /* null until the same calls come again */
    } recordings[TW_GPU_RECORDINGS];
    int next_recording;
    struct tw_gpu_passes *passes; /* null if the step has no fast path */
    struct tw_gpu_matrices *matrices;
    struct tw_gpu_together *together; /* null until it leads other members of a sweep */
    int members;                      /* that each launch serves */
    uint64_t kernels_hash;            /* of all about the model that its launches depend on */
    const tw_call *calls;             /* while it waits in a convoy */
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

/* together.c */
tw_status tw_gpu_run_together(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);
void tw_gpu_together_close(struct tw_gpu_together *all);

/* table.c. Loading also brings each array of the calls to the device, and takes the written ones to live there. */
tw_status tw_gpu_load_calls(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);
/* Waits for the device, and gives out the samples and the fault. */
tw_status tw_gpu_collect(tw_gpu_engine *engine, const tw_call *calls, int count, tw_fault *fault, tw_error *error);

/* The prelude's `region`. */
typedef struct tw_gpu_region {
    int64_t lo[TW_AXES], hi[TW_AXES], k_start, shift;
} tw_gpu_region;
tw_gpu_region tw_gpu_region_of(const tw_grid *grid, const tw_box *box);

/* launch.c. An update does the part of its work that lies in `box`. */
void tw_gpu_launch(const tw_gpu_engine *engine, tw_gpu_call at, const tw_box *box);
void tw_gpu_copy(const tw_gpu_engine *engine, const tw_array *layout, tw_address to, tw_address from,
                 const tw_box *box);
void tw_gpu_reduce(tw_gpu_engine *engine, const tw_call *call, tw_total *total);

/* passes.c. The plan is null, with a reason, if the model has no fast path on such a device. The caller frees it. */
tw_status tw_gpu_first_pass(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                            tw_pass **pass, const char **why_none, tw_error *error);
tw_status tw_gpu_passes_open(tw_gpu_engine *engine, tw_error *error);
/* Launches the calls, in passes where it can. */
tw_status tw_gpu_passes_run(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error);
void tw_gpu_passes_close(struct tw_gpu_passes *passes);

/* matrix.c. Launching is false if the task has no matrix form. */
tw_status tw_gpu_matrices_open(tw_gpu_engine *engine, tw_error *error);
bool tw_gpu_matrices_launch(const tw_gpu_engine *engine, tw_gpu_call at);
void tw_gpu_matrices_close(struct tw_gpu_matrices *matrices);

#endif
