/* Any maker's devices, through OpenCL's loader. Implementations keep their own caches of compiled programs. */
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"
#include "device/driver.h"
#include "device/opencl_api.h"

#define POINTER(result, name, parameters) __typeof__(result parameters) *(name);
#define NAME(result, name, parameters) #name,

typedef struct opencl_api {
    TW_OPENCL_FUNCTIONS(POINTER)
} opencl_api;

/* An address is the number of a buffer, from 1, and then this many bits of offset. */
enum { OFFSET_BITS = 40, MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

typedef struct buffer {
    cl_mem memory; /* null while the slot is free */
    size_t bytes;
} buffer;

typedef struct opencl_queue {
    opencl_api api;
    const tw_device_facts *facts;
    cl_device_id device;
    cl_context context;
    cl_command_queue commands;
    buffer *buffers;
    size_t buffer_count, used_bytes;
} opencl_queue;

static tw_status explain(const char *function, int result, tw_error *error) {
    if (result == TW_CL_MEM_OBJECT_ALLOCATION_FAILURE) return tw_fail(error, TW_SYSTEM, "too little device memory");
    return result ? tw_fail(error, TW_SYSTEM, "OpenCL failed in %s (error %d)", function, result) : TW_OK;
}

#define CALL(api, function, ...) explain(#function, (api)->function(__VA_ARGS__), error)
#define ASK(api, device, what, value) CALL(api, clGetDeviceInfo, device, what, sizeof(value), &(value), NULL)

/* GPUs come first, so that device 0 is one if there is any. A device may claim to be of several types. */
static int list_devices(const opencl_api *api, cl_device_id devices[MOST_DEVICES]) {
    static const uint64_t types[] = {TW_CL_DEVICE_TYPE_GPU, TW_CL_DEVICE_TYPE_ACCELERATOR, TW_CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MOST_PLATFORMS];
    unsigned platform_count = 0;
    int count = 0;
    if (api->clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count)) return 0;
    for (int type = 0; type < TW_COUNT(types); type++)
        for (unsigned platform = 0; platform < platform_count && platform < MOST_PLATFORMS; platform++) {
            cl_device_id found[MOST_DEVICES];
            unsigned found_count = 0;
            if (api->clGetDeviceIDs(platforms[platform], types[type], MOST_DEVICES, found, &found_count)) continue;
            for (unsigned i = 0; i < found_count && i < MOST_DEVICES && count < MOST_DEVICES; i++) {
                int first = 0;
                for (devices[count] = found[i]; devices[first] != found[i];) first++;
                count += first == count;
            }
        }
    return count;
}

static tw_status start(opencl_api *api, cl_device_id devices[MOST_DEVICES], int *count, tw_error *error) {
    static const char *const names[] = {TW_OPENCL_FUNCTIONS(NAME) NULL};
    TW_TRY(tw_library_open("libOpenCL.so.1", "ocl-icd-libopencl1", names, api, error));
    /* Some loaders start their drivers on the first call, with no lock. */
#pragma omp critical(tw_opencl_start)
    *count = list_devices(api, devices);
    if (*count) return TW_OK;
    return tw_fail(error, TW_SYSTEM,
                   "there is no OpenCL device: install your GPU's OpenCL driver, or pocl-opencl-icd to use the CPU");
}

static tw_status find_device(opencl_api *api, int index, cl_device_id *device, tw_error *error) {
    cl_device_id devices[MOST_DEVICES] = {0};
    int count = 0;
    TW_TRY(start(api, devices, &count, error));
    *device = devices[index];
    return TW_OK;
}

static tw_status opencl_count(int *count, tw_error *error) {
    opencl_api api;
    cl_device_id devices[MOST_DEVICES];
    return start(&api, devices, count, error);
}

static tw_status opencl_describe(int index, tw_device_facts *facts, tw_error *error) {
    opencl_api api;
    cl_device_id device = NULL;
    uint64_t f64 = 0;
    size_t threads = 0;
    TW_TRY(find_device(&api, index, &device, error));
    TW_TRY(ASK(&api, device, TW_CL_DEVICE_NAME, facts->name));
    TW_TRY(ASK(&api, device, TW_CL_DEVICE_GLOBAL_MEM_SIZE, facts->memory_bytes));
    TW_TRY(ASK(&api, device, TW_CL_DEVICE_LOCAL_MEM_SIZE, facts->shared_bytes));
    TW_TRY(ASK(&api, device, TW_CL_DEVICE_MAX_COMPUTE_UNITS, facts->processors));
    TW_TRY(ASK(&api, device, TW_CL_DEVICE_MAX_WORK_GROUP_SIZE, threads));
    TW_TRY(ASK(&api, device, TW_CL_DEVICE_DOUBLE_FP_CONFIG, f64));
    facts->block_threads = (int)threads;
    facts->has_f64 = f64 != 0;
    return TW_OK;
}

static tw_status opencl_open(int index, const tw_device_facts *facts, void **opened, tw_error *error) {
    opencl_queue *queue = *opened = calloc(1, sizeof *queue);
    if (!queue) return tw_fail_memory(error);
    queue->facts = facts;
    int result = 0;
    TW_TRY(find_device(&queue->api, index, &queue->device, error));
    queue->context = queue->api.clCreateContext(NULL, 1, &queue->device, NULL, NULL, &result);
    TW_TRY(explain("clCreateContext", result, error));
    queue->commands = queue->api.clCreateCommandQueue(queue->context, queue->device, 0, &result);
    return explain("clCreateCommandQueue", result, error);
}

static tw_status opencl_wait(void *opened, tw_error *error) {
    const opencl_queue *queue = opened;
    return CALL(&queue->api, clFinish, queue->commands);
}

static void opencl_close(void *opened) {
    opencl_queue *queue = opened;
    if (queue->commands) opencl_wait(queue, NULL);
    for (size_t i = 0; i < queue->buffer_count; i++)
        if (queue->buffers[i].memory) queue->api.clReleaseMemObject(queue->buffers[i].memory);
    if (queue->commands) queue->api.clReleaseCommandQueue(queue->commands);
    if (queue->context) queue->api.clReleaseContext(queue->context);
    free(queue->buffers);
    free(queue);
}

/* Drivers put off allocating until the first use, so the sum is checked here. */
static tw_status check_room(const opencl_queue *queue, size_t bytes, tw_error *error) {
    uint64_t largest = 0;
    size_t total = (size_t)queue->facts->memory_bytes;
    TW_TRY(ASK(&queue->api, queue->device, TW_CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest));
    if (bytes <= largest && bytes <= total - queue->used_bytes) return TW_OK;
    return tw_fail(error, TW_SYSTEM,
                   "too little device memory: %.3g GB more is needed, and %s has %.3g of %.3g GB free, in pieces of at "
                   "most %.3g GB",
                   bytes / 1e9, queue->facts->name, (total - queue->used_bytes) / 1e9, total / 1e9, largest / 1e9);
}

static tw_status opencl_allocate(void *opened, size_t bytes, tw_address *address, tw_error *error) {
    opencl_queue *queue = opened;
    TW_TRY(check_room(queue, bytes, error));
    size_t slot = 0;
    while (slot < queue->buffer_count && queue->buffers[slot].memory) slot++;
    if (slot == queue->buffer_count) {
        buffer *buffers = realloc(queue->buffers, (slot + 1) * sizeof *buffers);
        if (!buffers) return tw_fail_memory(error);
        queue->buffers = buffers;
        queue->buffer_count++;
    }
    int result = 0;
    queue->buffers[slot] =
        (buffer){queue->api.clCreateBuffer(queue->context, TW_CL_MEM_READ_WRITE, bytes, NULL, &result), bytes};
    TW_TRY(explain("clCreateBuffer", result, error));
    queue->used_bytes += bytes;
    *address = (tw_address)(slot + 1) << OFFSET_BITS;
    return TW_OK;
}

static cl_mem memory_of(const opencl_queue *queue, tw_address address) {
    return address ? queue->buffers[(address >> OFFSET_BITS) - 1].memory : NULL;
}

static size_t offset_of(tw_address address) {
    return address & (((tw_address)1 << OFFSET_BITS) - 1);
}

static void opencl_release(void *opened, tw_address address) {
    opencl_queue *queue = opened;
    buffer *slot = &queue->buffers[(address >> OFFSET_BITS) - 1];
    queue->api.clReleaseMemObject(slot->memory);
    queue->used_bytes -= slot->bytes;
    *slot = (buffer){0};
}

static tw_status opencl_write(void *opened, tw_address to, const void *from, size_t bytes, tw_error *error) {
    const opencl_queue *queue = opened;
    return CALL(&queue->api, clEnqueueWriteBuffer, queue->commands, memory_of(queue, to), true, offset_of(to), bytes,
                from, 0, NULL, NULL);
}

static tw_status opencl_read(void *opened, void *to, tw_address from, size_t bytes, tw_error *error) {
    const opencl_queue *queue = opened;
    return CALL(&queue->api, clEnqueueReadBuffer, queue->commands, memory_of(queue, from), true, offset_of(from), bytes,
                to, 0, NULL, NULL);
}

static tw_status opencl_copy(void *opened, tw_address to, tw_address from, size_t bytes, tw_error *error) {
    const opencl_queue *queue = opened;
    return CALL(&queue->api, clEnqueueCopyBuffer, queue->commands, memory_of(queue, from), memory_of(queue, to),
                offset_of(from), offset_of(to), bytes, 0, NULL, NULL);
}

static tw_status opencl_zero(void *opened, tw_address to, size_t bytes, tw_error *error) {
    static const uint64_t zeros[2] = {0};
    const opencl_queue *queue = opened;
    size_t size = (offset_of(to) | bytes) % sizeof zeros ? 1 : sizeof zeros;
    return CALL(&queue->api, clEnqueueFillBuffer, queue->commands, memory_of(queue, to), zeros, size, offset_of(to),
                bytes, 0, NULL, NULL);
}

static tw_status report_build(const opencl_queue *queue, cl_program program, int result, tw_error *error) {
    size_t size = 0;
    queue->api.clGetProgramBuildInfo(program, queue->device, TW_CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log) queue->api.clGetProgramBuildInfo(program, queue->device, TW_CL_PROGRAM_BUILD_LOG, size, log, NULL);
    tw_error_set(error, "OpenCL cannot compile the kernels (error %d)\n%.1800s", result, log ? log : "");
    free(log);
    queue->api.clReleaseProgram(program);
    return TW_SYSTEM;
}

static tw_status opencl_compile(void *opened, const char *source, bool flushing, void **module, tw_error *error) {
    const opencl_queue *queue = opened;
    uint64_t abilities = 0;
    TW_TRY(ASK(&queue->api, queue->device, TW_CL_DEVICE_SINGLE_FP_CONFIG, abilities));
    char options[128];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s", flushing ? " -cl-denorms-are-zero" : "",
             abilities & TW_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    int result = 0;
    cl_program program = queue->api.clCreateProgramWithSource(queue->context, 1, &source, NULL, &result);
    TW_TRY(explain("clCreateProgramWithSource", result, error));
    result = queue->api.clBuildProgram(program, 1, &queue->device, options, NULL, NULL);
    if (result) return report_build(queue, program, result, error);
    *module = program;
    return TW_OK;
}

static void opencl_unload(void *opened, void *module) {
    ((opencl_queue *)opened)->api.clReleaseProgram(module);
}

static tw_status opencl_find(void *opened, void *module, const char *name, void **kernel, tw_kernel_facts *facts,
                             tw_error *error) {
    const opencl_queue *queue = opened;
    int result = 0;
    size_t threads = 0;
    *kernel = queue->api.clCreateKernel(module, name, &result);
    if (result) return tw_fail(error, TW_SYSTEM, "OpenCL cannot load the kernel %s (error %d)", name, result);
    queue->api.clGetKernelWorkGroupInfo(*kernel, queue->device, TW_CL_KERNEL_WORK_GROUP_SIZE, sizeof threads, &threads,
                                        NULL);
    facts->block_threads = (int)threads;
    return TW_OK;
}

static void opencl_forget(void *opened, void *kernel) {
    ((opencl_queue *)opened)->api.clReleaseKernel(kernel);
}

static tw_status set_argument(const opencl_queue *queue, cl_kernel kernel, int index, const tw_argument *argument,
                              tw_error *error) {
    if (argument->size) return CALL(&queue->api, clSetKernelArg, kernel, index, argument->size, argument->value);
    tw_address address = *(const tw_address *)argument->value;
    if (offset_of(address)) return tw_fail(error, TW_SYSTEM, "argument %d is not the start of an allocation", index);
    cl_mem memory = memory_of(queue, address);
    return CALL(&queue->api, clSetKernelArg, kernel, index, sizeof(cl_mem), &memory);
}

static tw_status opencl_launch(void *opened, const tw_driver_launch *call, tw_error *error) {
    const opencl_queue *queue = opened;
    for (int i = 0; i < call->count; i++) TW_TRY(set_argument(queue, call->kernel, i, &call->arguments[i], error));
    if (call->launch.shared_bytes)
        TW_TRY(CALL(&queue->api, clSetKernelArg, call->kernel, call->count, call->launch.shared_bytes, NULL));
    size_t items[3], threads[3];
    for (int axis = 0; axis < 3; axis++) {
        threads[axis] = call->launch.threads[axis];
        items[axis] = threads[axis] * call->launch.blocks[axis];
    }
    return CALL(&queue->api, clEnqueueNDRangeKernel, queue->commands, call->kernel, 3, NULL, items, threads, 0, NULL,
                NULL);
}

const tw_driver tw_driver_opencl = {
    .name = "opencl",
    .count = opencl_count,
    .describe = opencl_describe,
    .open = opencl_open,
    .close = opencl_close,
    .wait = opencl_wait,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .write = opencl_write,
    .read = opencl_read,
    .copy = opencl_copy,
    .zero = opencl_zero,
    .compile = opencl_compile,
    .unload = opencl_unload,
    .find = opencl_find,
    .forget = opencl_forget,
    .launch = opencl_launch,
};
