/* The part of a device that CUDA and OpenCL share. It forwards each operation to the driver's table (driver.h),
 * remembers the first failure, and owns the modules, kernels and recordings. */
#include "device/device.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/driver.h"
#include "tilewave_device.h"

extern const char tw_device_prelude[];

enum { DEVICE_KINDS = TW_OPENCL + 1 };
static const tw_driver *const drivers[DEVICE_KINDS] = {[TW_CUDA] = &tw_driver_cuda, [TW_OPENCL] = &tw_driver_opencl};

struct tw_device {
    const tw_driver *driver;
    void *queue;
    tw_device_facts facts;
    tw_module *modules;
    tw_recording *recordings, *unfinished;
    bool is_idle;     /* nothing has been queued since the last wait */
    tw_status status; /* of the first queued operation that failed */
    tw_error failure;
};

struct tw_module {
    tw_device *device;
    void *handle;
    tw_device_kernel *kernels;
    tw_module *next;
};

struct tw_device_kernel {
    tw_device *device;
    void *handle;
    tw_kernel_facts facts;
    tw_device_kernel *next;
    char name[];
};

struct tw_recording {
    tw_device *device;
    tw_driver_launch *calls; /* each owns its arguments */
    int count, capacity;
    void *graph;
    tw_recording *next;
};

/* For each kind of device, the process in which its driver started, or 0. A driver's threads do not pass to a forked
 * child, which would wait for them for ever. */
static _Atomic pid_t driver_processes[DEVICE_KINDS];

static tw_status require_own_driver(tw_device_kind kind, tw_error *error) {
    pid_t starter = 0;
    if (atomic_compare_exchange_strong(&driver_processes[kind], &starter, getpid()) || starter == getpid())
        return TW_OK;
    return tw_fail(error, TW_SYSTEM,
                   "this process was forked after its parent had used %s, which does not survive a fork: start workers "
                   "afresh, as multiprocessing's \"spawn\" does, or use the back end cpu",
                   drivers[kind]->name);
}

const char *tw_device_kind_name(tw_device_kind kind) {
    return drivers[kind]->name;
}

bool tw_device_kind_named(const char *name, tw_device_kind *kind) {
    for (int i = 0; i < DEVICE_KINDS; i++)
        if (!strcmp(name, drivers[i]->name)) {
            *kind = (tw_device_kind)i;
            return true;
        }
    return false;
}

tw_status tw_device_describe(tw_device_kind kind, int index, tw_device_facts *facts, tw_error *error) {
    int count = 0;
    TW_TRY(require_own_driver(kind, error));
    TW_TRY(drivers[kind]->count(&count, error));
    if (index < 0 || index >= count)
        return tw_fail(error, TW_SYSTEM, "there is no %s device %d: the last is %d. `tilewave devices` lists them",
                       drivers[kind]->name, index, count - 1);
    *facts = (tw_device_facts){.kind = kind};
    return drivers[kind]->describe(index, facts, error);
}

tw_status tw_backend_device(const char *backend, int index, tw_device_info *info, tw_error *error) {
    tw_device_kind kind = TW_CUDA;
    tw_device_facts facts;
    if (!tw_device_kind_named(backend, &kind))
        return tw_fail(error, TW_INPUT, "the back end '%s' has no devices: choose cuda or opencl", backend);
    TW_TRY(tw_device_describe(kind, index, &facts, error));
    *info = (tw_device_info){.memory_bytes = facts.memory_bytes, .processors = facts.processors};
    memcpy(info->name, facts.name, sizeof info->name);
    return TW_OK;
}

tw_status tw_device_open(tw_device_kind kind, int index, tw_device **device, tw_error *error) {
    tw_device_facts facts;
    *device = NULL;
    TW_TRY(tw_device_describe(kind, index, &facts, error));
    tw_device *opened = calloc(1, sizeof *opened);
    if (!opened) return tw_fail_memory(error);
    opened->driver = drivers[kind];
    opened->facts = facts;
    tw_status status = opened->driver->open(index, &opened->facts, &opened->queue, error);
    if (status == TW_OK)
        *device = opened;
    else
        tw_device_close(opened);
    return status;
}

static void free_module(tw_module *module) {
    const tw_device *device = module->device;
    for (tw_device_kernel *kernel = module->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        if (device->driver->forget) device->driver->forget(device->queue, kernel->handle);
        free(kernel);
    }
    device->driver->unload(device->queue, module->handle);
    free(module);
}

static void free_recording(tw_recording *recording) {
    if (recording->graph) recording->device->driver->discard(recording->device->queue, recording->graph);
    for (int i = 0; i < recording->count; i++) free((void *)recording->calls[i].arguments);
    free(recording->calls);
    free(recording);
}

void tw_device_close(tw_device *device) {
    if (!device || require_own_driver(device->facts.kind, NULL) != TW_OK) return;
    if (device->modules) device->driver->wait(device->queue, NULL);
    for (tw_recording *recording = device->recordings, *next; recording; recording = next) {
        next = recording->next;
        free_recording(recording);
    }
    for (tw_module *module = device->modules, *next; module; module = next) {
        next = module->next;
        free_module(module);
    }
    if (device->queue) device->driver->close(device->queue);
    free(device);
}

const tw_device_facts *tw_device_about(const tw_device *device) {
    return &device->facts;
}

/* Every operation on the queue begins with this. */
static bool is_ready(tw_device *device) {
    assert(!device->unfinished);
    device->is_idle = false;
    if (device->status == TW_OK) device->status = require_own_driver(device->facts.kind, &device->failure);
    return device->status == TW_OK;
}

static tw_status outcome(const tw_device *device, tw_error *error) {
    return device->status == TW_OK ? TW_OK : tw_fail(error, TW_SYSTEM, "%s", device->failure.message);
}

tw_status tw_device_wait(tw_device *device, tw_error *error) {
    bool was_idle = device->is_idle;
    if (is_ready(device) && !was_idle) device->status = device->driver->wait(device->queue, &device->failure);
    device->is_idle = true;
    return outcome(device, error);
}

static void swap_queues(tw_device *device) {
    if (is_ready(device) && device->driver->swap_queues)
        device->status = device->driver->swap_queues(device->queue, &device->failure);
}

void tw_device_begin_side_queue(tw_device *device) {
    swap_queues(device);
}

void tw_device_end_side_queue(tw_device *device) {
    tw_device_wait(device, NULL);
    swap_queues(device);
}

void tw_device_abandon(tw_device *device, const tw_error *why) {
    if (device->status == TW_OK) device->status = tw_fail(&device->failure, TW_SYSTEM, "%s", why->message);
}

tw_cuda_scope tw_device_cuda_enter(tw_device *device) {
    assert(device->facts.kind == TW_CUDA);
    device->is_idle = false;
    return tw_cuda_enter(device->queue);
}

tw_status tw_device_allocate(tw_device *device, size_t bytes, tw_address *address, tw_error *error) {
    *address = 0;
    TW_TRY(outcome(device, error));
    return device->driver->allocate(device->queue, bytes ? bytes : 1, address, error);
}

void tw_device_free(tw_device *device, tw_address address) {
    if (address && require_own_driver(device->facts.kind, NULL) == TW_OK)
        device->driver->release(device->queue, address);
}

void tw_device_write(tw_device *device, tw_address to, const void *from, size_t bytes) {
    if (is_ready(device) && bytes)
        device->status = device->driver->write(device->queue, to, from, bytes, &device->failure);
}

tw_status tw_device_read(tw_device *device, void *to, tw_address from, size_t bytes, tw_error *error) {
    if (!bytes) return tw_device_wait(device, error);
    if (is_ready(device)) device->status = device->driver->read(device->queue, to, from, bytes, &device->failure);
    device->is_idle = true;
    return outcome(device, error);
}

void tw_device_copy(tw_device *device, tw_address to, tw_address from, size_t bytes) {
    if (is_ready(device) && bytes)
        device->status = device->driver->copy(device->queue, to, from, bytes, &device->failure);
}

void tw_device_zero(tw_device *device, tw_address to, size_t bytes) {
    if (is_ready(device) && bytes) device->status = device->driver->zero(device->queue, to, bytes, &device->failure);
}

void tw_device_add_prelude(tw_text *text) {
    tw_text_add(text, "%s\n", tw_device_prelude);
}

/* It changes nothing in the device, so several threads may call it at once. */
static tw_status build_module(const tw_device *device, const char *source, bool flushing, tw_module **module,
                              tw_error *error) {
    tw_text text = {0};
    tw_device_add_prelude(&text);
    tw_text_add(&text, "#line 1\n%s", source);
    tw_module *made = calloc(1, sizeof *made);
    tw_status status = !made || text.failed
                           ? tw_fail_memory(error)
                           : device->driver->compile(device->queue, text.data, flushing, &made->handle, error);
    free(text.data);
    if (status == TW_OK)
        *module = made;
    else
        free(made);
    return status;
}

static tw_status compile(tw_device *device, const char *const *sources, int count, bool flushing, tw_module **modules,
                         tw_error *error) {
    for (int i = 0; i < count; i++) modules[i] = NULL;
    TW_TRY(outcome(device, error));
    tw_status status = TW_OK;
#pragma omp parallel for num_threads(count) if (count > 1)
    for (int i = 0; i < count; i++) {
        tw_error why;
        tw_status built = build_module(device, sources[i], flushing, &modules[i], &why);
#pragma omp critical(tw_device_compile)
        if (built != TW_OK) status = tw_fail(error, built, "%s", why.message);
    }
    for (int i = 0; i < count; i++) {
        if (!modules[i]) continue;
        modules[i]->device = device;
        modules[i]->next = device->modules;
        device->modules = modules[i];
    }
    return status;
}

tw_status tw_device_compile(tw_device *device, const char *source, tw_module **module, tw_error *error) {
    return compile(device, &source, 1, false, module, error);
}

tw_status tw_device_compile_flushing(tw_device *device, const char *source, tw_module **module, tw_error *error) {
    return compile(device, &source, 1, true, module, error);
}

tw_status tw_device_compile_each(tw_device *device, const char *const *sources, int count, tw_module **modules,
                                 tw_error *error) {
    return compile(device, sources, count, true, modules, error);
}

tw_status tw_module_kernel(tw_module *module, const char *name, tw_device_kernel **kernel, tw_error *error) {
    for (*kernel = module->kernels; *kernel; *kernel = (*kernel)->next)
        if (!strcmp((*kernel)->name, name)) return TW_OK;
    tw_device *device = module->device;
    size_t size = strlen(name) + 1;
    tw_device_kernel *found = calloc(1, sizeof *found + size);
    if (!found) return tw_fail_memory(error);
    tw_status status = device->driver->find(device->queue, module->handle, name, &found->handle, &found->facts, error);
    if (status != TW_OK) {
        free(found);
        return status;
    }
    memcpy(found->name, name, size);
    found->device = device;
    found->next = module->kernels;
    *kernel = module->kernels = found;
    return TW_OK;
}

const tw_kernel_facts *tw_device_kernel_about(const tw_device_kernel *kernel) {
    return &kernel->facts;
}

static size_t argument_bytes(const tw_argument *argument) {
    return argument->size ? argument->size : sizeof(tw_address);
}

static size_t padded(size_t bytes) {
    return (bytes + 15) / 16 * 16;
}

/* Copies the arguments into one allocation, which holds the list and then the values. */
static tw_argument *copy_arguments(const tw_argument *arguments, int count) {
    size_t used = padded((size_t)count * sizeof *arguments + 1), size = used;
    for (int i = 0; i < count; i++) size += padded(argument_bytes(&arguments[i]));
    tw_argument *copy = malloc(size);
    for (int i = 0; copy && i < count; i++) {
        size_t bytes = argument_bytes(&arguments[i]);
        copy[i] = (tw_argument){memcpy((char *)copy + used, arguments[i].value, bytes), arguments[i].size};
        used += padded(bytes);
    }
    return copy;
}

static tw_status keep(tw_recording *recording, tw_driver_launch call, tw_error *error) {
    if (recording->count == recording->capacity) {
        int capacity = 2 * recording->capacity + 16;
        tw_driver_launch *calls = realloc(recording->calls, (size_t)capacity * sizeof *calls);
        if (!calls) return tw_fail_memory(error);
        recording->calls = calls;
        recording->capacity = capacity;
    }
    call.arguments = copy_arguments(call.arguments, call.count);
    if (!call.arguments) return tw_fail_memory(error);
    recording->calls[recording->count++] = call;
    return TW_OK;
}

void tw_device_launch(tw_device_kernel *kernel, const tw_launch *launch, const tw_argument *arguments, int count) {
    tw_device *device = kernel->device;
    if (device->status != TW_OK) return;
    tw_driver_launch call = {kernel->handle, *launch, arguments, count};
    for (int axis = 0; axis < 3; axis++) {
        call.launch.blocks[axis] += !launch->blocks[axis];
        call.launch.threads[axis] += !launch->threads[axis];
    }
    tw_error why;
    device->is_idle = false;
    if (count > TW_MOST_ARGUMENTS)
        device->status = tw_fail(&why, TW_SYSTEM, "it has more than %d arguments", TW_MOST_ARGUMENTS);
    else if (device->unfinished)
        device->status = keep(device->unfinished, call, &why);
    else
        device->status = device->driver->launch(device->queue, &call, &why);
    if (device->status != TW_OK)
        tw_error_set(&device->failure, "cannot launch the kernel %s: %s", kernel->name, why.message);
}

void tw_device_record(tw_device *device) {
    if (!is_ready(device)) return;
    tw_recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        device->status = tw_fail_memory(&device->failure);
        return;
    }
    recording->device = device;
    recording->next = device->recordings;
    device->unfinished = device->recordings = recording;
}

tw_status tw_device_end_recording(tw_device *device, tw_recording **recording, tw_error *error) {
    tw_recording *made = device->unfinished;
    device->unfinished = *recording = NULL;
    TW_TRY(outcome(device, error));
    if (device->driver->join && made->count)
        device->status = device->driver->join(device->queue, made->calls, made->count, &made->graph, &device->failure);
    if (device->status == TW_OK) *recording = made;
    return outcome(device, error);
}

void tw_recording_replay(tw_recording *recording) {
    tw_device *device = recording->device;
    if (recording->graph && is_ready(device))
        device->status = device->driver->replay(device->queue, recording->graph, &device->failure);
    for (int i = 0; !recording->graph && i < recording->count && is_ready(device); i++)
        device->status = device->driver->launch(device->queue, &recording->calls[i], &device->failure);
}

void tw_recording_free(tw_recording *recording) {
    if (!recording) return;
    tw_recording **link = &recording->device->recordings;
    while (*link != recording) link = &(*link)->next;
    *link = recording->next;
    free_recording(recording);
}
