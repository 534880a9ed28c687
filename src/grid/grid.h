/* The memory of a program's buffers. Arrays on the same axes have the same strides, so one index serves them all. */
#ifndef TW_GRID_GRID_H
#define TW_GRID_GRID_H

#include "device/device.h"
#include "ir/program.h"

/* Index 0 of every row is aligned to this many bytes of the working precision, and a vector may be read past either
 * end of any row. */
enum { TW_ROW_ALIGNMENT = 64 };

typedef struct tw_storage {
    tw_array array; /* its shape is the domain's; a value's own extent may differ */
    void *block;
    size_t bytes;
    tw_address address; /* of its copy on the device, if there is one */
    bool host_is_stale, device_is_stale;
} tw_storage;

typedef struct tw_grid {
    const tw_program *program;
    int64_t halo[TW_AXES];
    tw_storage *storage;
    int *binding;      /* from buffer to storage */
    tw_device *device; /* null unless the back end runs on one */
} tw_grid;

/* These two need only `program` and `halo`. */
tw_array tw_grid_layout(const tw_grid *grid, const tw_buffer *buffer);
double tw_grid_bytes(const tw_grid *grid);

/* Zeroed memory. A grid beyond this computer's memory is refused before any is taken. */
tw_status tw_grid_allocate(tw_grid *grid, tw_error *error);
void tw_grid_release(tw_grid *grid);

/* Has the system supply the pages that a routine uses, so that the first steps run at the pace of the rest. */
void tw_grid_touch(const tw_grid *grid, const tw_routine *routine, int threads);

/* Buffer b takes the memory that buffer rotation[b] had. */
void tw_grid_rotate(tw_grid *grid, const int *rotation);

/* The points of a box, in the buffer that now holds a value: only to be read, or to be written too. */
tw_array tw_grid_look(const tw_grid *grid, int value, const tw_box *box);
tw_array tw_grid_view(const tw_grid *grid, int value, const tw_box *box);

/* Fills `depth` ghosts at each end of a periodic axis, over the cross-section of `box`. */
void tw_grid_wrap(const tw_grid *grid, int storage, int axis, int64_t depth, const tw_box *box);

/* Wraps each periodic axis to its depth, with all the ghosts of the other axes. */
void tw_grid_wrap_whole(const tw_grid *grid, int storage, const int64_t depth[TW_AXES], int threads);

/* Brings rims and steady halos up to date, after a field was written from outside. */
void tw_grid_spread(const tw_grid *grid, int threads);

/* The bytes that an array of this layout has before index 0, and from there on. */
void tw_grid_measure(const tw_grid *grid, const tw_array *layout, double *before, double *after);

/* ---- mirror.c. With a device, each storage has a copy there, and its bytes move only when the other side needs them.
 * Without one, these do nothing. ---- */

/* Opens the device and takes its memory. Releasing the grid frees the memory, and its owner closes the device. */
tw_status tw_grid_attach(tw_grid *grid, tw_device_kind kind, int index, tw_error *error);

/* An allocation on the device has this many bytes, and index 0 lies this many elements into it. */
size_t tw_grid_device_bytes(const tw_grid *grid, const tw_array *layout);
int64_t tw_grid_device_origin(const tw_grid *grid, const tw_array *layout);

/* Each brings one side up to date, and if `writes`, takes the other to be out of date. */
void tw_grid_to_host(const tw_grid *grid, int storage, bool writes);
tw_address tw_grid_to_device(const tw_grid *grid, int storage, bool writes);

/* Fails if the device has, in which case what was last brought to the host must not be used. */
tw_status tw_grid_check(const tw_grid *grid, tw_error *error);

#endif
