/* An accelerator, reached through CUDA's driver or OpenCL's loader. Both are opened at run time, so the build needs
 * neither. Kernels are compiled from text, after device/prelude.h, which lets one text serve both.
 *
 * A device has one queue, and serves one thread at a time. The functions that return nothing only add to the queue.
 * If one fails, those after it do nothing, and every later function that returns a status reports that failure. */
#ifndef TW_DEVICE_DEVICE_H
#define TW_DEVICE_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

typedef enum tw_device_kind { TW_CUDA, TW_OPENCL } tw_device_kind;

typedef struct tw_device tw_device;
typedef struct tw_module tw_module;
typedef struct tw_device_kernel tw_device_kernel;
typedef struct tw_recording tw_recording;

typedef struct tw_device_facts {
    tw_device_kind kind;
    char name[256];
    int64_t memory_bytes;
    int64_t shared_bytes; /* the most that one block may use */
    int processors;       /* multiprocessors, or compute units */
    int block_threads;    /* the most in one block */
    int capability;       /* 90 for sm_90; 0 under OpenCL */
    int toolkit;          /* the newest major version of CUDA's libraries that serves it; 0 under OpenCL */
    bool has_f64;
} tw_device_facts;

/* "cuda" or "opencl", and back. */
const char *tw_device_kind_name(tw_device_kind kind);
bool tw_device_kind_named(const char *name, tw_device_kind *kind);

/* Devices count from 0 within a kind. Having none is a failure, whose message says what is missing. */
tw_status tw_device_describe(tw_device_kind kind, int index, tw_device_facts *facts, tw_error *error);

/* Closing frees whatever memory, modules and recordings the device still has. It accepts null. */
tw_status tw_device_open(tw_device_kind kind, int index, tw_device **device, tw_error *error);
void tw_device_close(tw_device *device);
const tw_device_facts *tw_device_about(const tw_device *device);

/* Waits until the queue is empty. */
tw_status tw_device_wait(tw_device *device, tw_error *error);

/* Work between these two goes to a second queue, of higher priority. It runs beside what the first queue already holds,
 * and must be independent of that. Ending waits for it. Under OpenCL there is one queue, which keeps its order. */
void tw_device_begin_side_queue(tw_device *device);
void tw_device_end_side_queue(tw_device *device);

/* For work that has no status to return: fails the device, as a queued operation would. */
void tw_device_abandon(tw_device *device, const tw_error *why);

/* For a library such as cuBLAS: makes the context current on this thread until the block ends, and then puts back the
 * host program's. It declares a tw_cuda_scope of the given name. */
#define TW_IN_CUDA_CONTEXT(name, device)                                                                               \
    __attribute__((cleanup(tw_cuda_leave), unused)) const tw_cuda_scope name = tw_device_cuda_enter(device)

typedef struct tw_cuda_scope {
    const void *queue;
    void *host_context;
    void *stream; /* the queue's CUstream */
} tw_cuda_scope;
tw_cuda_scope tw_device_cuda_enter(tw_device *device);
void tw_cuda_leave(const tw_cuda_scope *scope);

/* As tw_library_open, for one of the toolkit's, such as "libcublas", of a major version up to `toolkit`. */
tw_status tw_cuda_library_open(const char *stem, int toolkit, const char *const *names, void *table, tw_error *error);

/* ---- Memory ---- */

/* A byte of the device's memory; 0 is null. Adding to it moves within an allocation. Under CUDA it is the device
 * pointer itself. Under OpenCL it means nothing to a kernel, and an argument must be the start of an allocation: so a
 * kernel that serves both takes offsets as arguments of their own. */
typedef uint64_t tw_address;

/* The bytes are not set. Too little memory is a failure that says so, and leaves the device usable. */
tw_status tw_device_allocate(tw_device *device, size_t bytes, tw_address *address, tw_error *error);
void tw_device_free(tw_device *device, tw_address address);

/* `from` may be reused as soon as this returns. */
void tw_device_write(tw_device *device, tw_address to, const void *from, size_t bytes);
/* Waits for the queue, and then for the bytes. */
tw_status tw_device_read(tw_device *device, void *to, tw_address from, size_t bytes, tw_error *error);
void tw_device_copy(tw_device *device, tw_address to, tw_address from, size_t bytes);
void tw_device_zero(tw_device *device, tw_address to, size_t bytes);

/* ---- Kernels ---- */

/* Appends the prelude, which makes a kernel's text complete for any CUDA or OpenCL compiler. */
void tw_device_add_prelude(tw_text *text);

/* Compiles the prelude, then `source`, or finds the result in the cache. No multiplication is fused with an addition
 * unless the text says fma(), and division and sqrt round correctly. The device owns the module and its kernels. */
tw_status tw_device_compile(tw_device *device, const char *source, tw_module **module, tw_error *error);
/* The same, but denormal floats count as zero, as they do in the CPU's kernels. Denormal doubles may not. */
tw_status tw_device_compile_flushing(tw_device *device, const char *source, tw_module **module, tw_error *error);
/* As tw_device_compile_flushing, for several sources at once, with a thread for each. */
tw_status tw_device_compile_each(tw_device *device, const char *const *sources, int count, tw_module **modules,
                                 tw_error *error);
tw_status tw_module_kernel(tw_module *module, const char *name, tw_device_kernel **kernel, tw_error *error);

typedef struct tw_kernel_facts {
    int block_threads; /* the most that it can be launched with */
    int registers;     /* of each thread; 0 if unknown */
    int local_bytes;   /* of each thread, outside registers: spills, and arrays indexed at run time; 0 if unknown */
} tw_kernel_facts;

const tw_kernel_facts *tw_device_kernel_about(const tw_device_kernel *kernel);

/* Whether NVRTC reports that a kernel of `source` keeps something outside registers, when it is compiled as by
 * tw_device_compile_flushing for a compute capability. It needs no device, and is false if NVRTC cannot tell. */
bool tw_cuda_kernel_spills(const char *source, const char *name, int capability);

/* Axis 0 is x. A size of 0 stands for 1. Only axis 0 may have more than 65535 blocks. */
typedef struct tw_launch {
    unsigned blocks[3], threads[3];
    size_t shared_bytes; /* not 0 if, and only if, the kernel has TW_DYNAMIC_SHARED_PARAMETER */
} tw_launch;

typedef struct tw_argument {
    const void *value;
    size_t size; /* 0 for a tw_address */
} tw_argument;

/* An address, and an lvalue of the parameter's very type: a number, or a struct with no pointer or bool in it. */
#define TW_ADDRESS(address) ((tw_argument){&(tw_address){address}, 0})
#define TW_VALUE(lvalue) ((tw_argument){&(lvalue), sizeof(lvalue)})

/* The arguments are copied before this returns. */
void tw_device_launch(tw_device_kernel *kernel, const tw_launch *launch, const tw_argument *arguments, int count);

/* TW_LAUNCH(kernel, &launch, TW_ADDRESS(x), TW_VALUE(n)); */
#define TW_LAUNCH(kernel, launch, ...)                                                                                 \
    tw_device_launch(kernel, launch, (const tw_argument[]){__VA_ARGS__},                                               \
                     (int)(sizeof((const tw_argument[]){__VA_ARGS__}) / sizeof(tw_argument)))

/* How many blocks of `threads` cover `count` items. */
static inline unsigned tw_blocks_for(int64_t count, int64_t threads) {
    return (unsigned)((count + threads - 1) / threads);
}

/* ---- Recordings: launches that are kept, to be replayed. Under CUDA, a recording is a graph. ---- */

/* Until the recording ends, launches are kept and not run, and the device must be asked for nothing else. */
void tw_device_record(tw_device *device);
tw_status tw_device_end_recording(tw_device *device, tw_recording **recording, tw_error *error);
void tw_recording_replay(tw_recording *recording);
void tw_recording_free(tw_recording *recording);

#endif
