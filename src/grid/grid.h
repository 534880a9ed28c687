/* The memory of a program's buffers. Arrays on the same axes have the same strides, so one index serves them all. */
#ifndef TW_GRID_GRID_H
#define TW_GRID_GRID_H

#include "ir/program.h"

/* Index 0 of every row is aligned to this many bytes of the working precision, and a vector may be read past either
 * end of any row. */
enum { TW_ROW_ALIGNMENT = 64 };

typedef struct tw_storage {
    tw_array array; /* its shape is the domain's; a value's own extent may differ */
    void *block;
    size_t bytes;
} tw_storage;

typedef struct tw_grid {
    const tw_program *program;
    int64_t halo[TW_AXES];
    tw_storage *storage;
    int *binding; /* from buffer to storage */
} tw_grid;

/* These two need only `program` and `halo`. */
tw_array tw_grid_layout(const tw_grid *grid, const tw_buffer *buffer);
double tw_grid_bytes(const tw_grid *grid);

/* Zeroed memory. A grid beyond this computer's memory is refused before any is taken. */
tw_status tw_grid_allocate(tw_grid *grid, tw_error *error);
void tw_grid_release(tw_grid *grid);

/* Buffer b takes the memory that buffer rotation[b] had. */
void tw_grid_rotate(tw_grid *grid, const int *rotation);

/* The points of a box, in the buffer that now holds a value. */
tw_array tw_grid_view(const tw_grid *grid, int value, const tw_box *box);

/* Fills `depth` ghosts at each end of a periodic axis, over the cross-section of `box`. */
void tw_grid_wrap(const tw_grid *grid, int storage, int axis, int64_t depth, const tw_box *box);

/* Wraps each periodic axis to its depth, with all the ghosts of the other axes. */
void tw_grid_wrap_whole(const tw_grid *grid, int storage, const int64_t depth[TW_AXES], int threads);

/* Brings rims and steady halos up to date, after a field was written from outside. */
void tw_grid_spread(const tw_grid *grid, int threads);

#endif
