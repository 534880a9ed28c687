/* The shape of a kernel's loops. */
#ifndef TW_BACKEND_CPU_LOOPS_H
#define TW_BACKEND_CPU_LOOPS_H

#include "backend/cpu/unroll.h"
#include "grid/grid.h"

typedef struct tw_loops {
    tw_body block;
    tw_body single; /* for the rows that whole blocks leave */
    bool is_hot;    /* it covers most of the grid, and so is worth more code */
} tw_loops;

tw_loops tw_choose_loops(tw_unit *unit, const tw_grid *grid, const tw_task *task, int variant);

#endif
