/* The shape of a kernel's loops. */
#ifndef TW_BACKEND_CPU_LOOPS_H
#define TW_BACKEND_CPU_LOOPS_H

#include "backend/cpu/unroll.h"
#include "grid/grid.h"

/* The rows of one plane of an array that a block reads or writes, counted from the block's first point. */
typedef struct tw_plane_use {
    int access;
    int64_t plane, first_row, last_row;
    bool writes;
} tw_plane_use;

typedef struct tw_loops {
    tw_body block;
    tw_body single; /* for the rows that whole blocks leave */
    bool is_hot;    /* it covers most of the grid, and so is worth more code */
    /* On three axes, the rows that a block uses may overflow the first cache before the next block can use them again.
     * The rows are then cut into segments of so many points, and each segment is taken through all the rows (loop
     * blocking). Otherwise this is 0. */
    int64_t segment;
    TW_LIST(tw_plane_use) planes; /* of the block, if there are segments */
} tw_loops;

/* Whether the task reads one array far along both of the first two axes. On three axes its loops may then have
 * segments, and be unrolled over four planes. */
bool tw_has_wide_star(const tw_task *task);

tw_loops tw_choose_loops(tw_unit *unit, const tw_grid *grid, const tw_task *task, int variant);

#endif
