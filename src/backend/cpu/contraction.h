/* Array contraction. An array that a time block defines and then uses up, such as a Runge-Kutta stage, matters only in
 * a *window* of rows behind the tile in hand. So in the middle of a slab its rows can take turns in a short run of the
 * array's own memory, which stays in the cache and is never sent to memory and back:
 *
 *     the array   |.....|window|tile|tile|tile|.......................|
 *                       ^-- whenever this ring is full, the window is copied back to its start
 *
 * The worker gets a grid of its own for that, whose arrays are moved back along the first axis. */
#ifndef TW_BACKEND_CPU_CONTRACTION_H
#define TW_BACKEND_CPU_CONTRACTION_H

#include "backend/cpu/time_block.h"

typedef struct tw_contraction {
    const tw_grid *grid;
    tw_grid moved;
    char *roles;    /* by storage */
    char **arrays;  /* room for a call's pointers */
    int64_t window; /* in rows, as are all the rest */
    int64_t ring_start, ring_end, end;
    int64_t shift;
} tw_contraction;

/* False if there is no memory. It must be released either way. */
bool tw_contraction_create(tw_contraction *c, const tw_grid *grid);
void tw_contraction_release(tw_contraction *c);

/* Chooses the arrays for a strip that has whole rows. No other thread may use the rows from `first` to `end`. */
void tw_contraction_begin(tw_contraction *c, const tw_tiled_blocks *t, tw_time_block strip, int64_t first, int64_t end);

/* Gets the worker ready for the strip's next tile. Once the tiles pass `end`, the arrays are back in their places. */
void tw_contraction_advance(tw_contraction *c, const tw_tiled_blocks *t, int64_t tile, tw_worker *worker);

#endif
