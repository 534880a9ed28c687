/* An iterative solver's copy on a device. Its stencils, vectors and tables lie in one arena there, and passes name them
 * by the host's pointers. Those of a steady matrix are made on the host, and listed here to be copied. Those of a
 * matrix that changes are made in the arena, down to a small grid.
 *
 * The functions that begin, list and record do nothing if the mirror is NULL. */
#ifndef TW_SOLVE_DEVICE_MIRROR_H
#define TW_SOLVE_DEVICE_MIRROR_H

#include "solve/device/workshop.h"
#include "solve/passes.h"

enum { TW_MIRROR_RECORDINGS = 4 };

/* Starts as {0}, but for `shop` and `bands`. */
typedef struct tw_mirror {
    const tw_workshop *shop;
    const tw_operand *bands; /* of the system, if the set-up is to run on the device */
    const tw_problem *problem;
    tw_operand b, x; /* the caller's arrays, in the solve under way */
    struct tw_region *regions;
    int count, capacity, uploaded;
    int64_t used; /* in doubles */
    tw_room arena;
    tw_recording *recordings[TW_MIRROR_RECORDINGS];
    tw_status status; /* of the first failure */
    tw_error failure;
} tw_mirror;

/* Forgets an earlier set-up. Of the problem, only the system need be set. */
tw_status tw_mirror_begin(tw_mirror *mirror, const tw_problem *problem, tw_error *error);

/* What is listed is read by the next upload or pass, and may be listed twice. The rest of the arena is zeros. */
void tw_mirror_add_stencil(tw_mirror *mirror, const tw_stencil *stencil);
void tw_mirror_add_vector(tw_mirror *mirror, const tw_stencil *stencil, const double *vector, bool has_values);
void tw_mirror_add_table(tw_mirror *mirror, const void *table, int64_t bytes);
tw_status tw_mirror_upload(tw_mirror *mirror, tw_error *error);

/* As tw_stencil_fill. A small stencil is then brought to the host, and no longer has a mirror. */
tw_status tw_mirror_fill(tw_mirror *mirror, tw_stencil *stencil, tw_pass filler, double share, tw_pool *pool,
                         tw_error *error);

/* Waits for the device only if the pass has totals. */
tw_totals tw_mirror_run(tw_mirror *mirror, const tw_pass *pass);
tw_status tw_mirror_status(const tw_mirror *mirror, tw_error *error);

/* Runs the passes that were recorded under the key. If there are none it says so, and records what follows, which must
 * have no totals. Ending the recording runs it. */
bool tw_mirror_replay(tw_mirror *mirror, int key);
void tw_mirror_end_recording(tw_mirror *mirror, int key);

void tw_mirror_destroy(tw_mirror *mirror);

#endif
