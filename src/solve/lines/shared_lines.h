/* Lines on any number of ranks. Every call is collective, and its status is the same on all of them. */
#ifndef TW_SOLVE_LINES_SHARED_LINES_H
#define TW_SOLVE_LINES_SHARED_LINES_H

#include "solve/core/pencils.h"
#include "solve/lines/chunks.h"

typedef enum tw_sharing {
    TW_LINES_IN_PLACE,  /* no line leaves its rank */
    TW_LINES_REDUCED,   /* only the reduced system moves, to pencils */
    TW_LINES_TRANSPOSED /* the system itself does, and is solved there as on one rank */
} tw_sharing;

typedef struct tw_shared_lines {
    const tw_band_system *system;
    tw_sharing sharing;
    int threads;
    tw_chunks chunks;
    tw_transfer transfer;
    tw_band_system pencils;
    tw_array values;      /* in the pencils */
    tw_line_solver lines; /* of the pencils, if there are any */
} tw_shared_lines;

/* As tw_lines_prepare. */
tw_status tw_shared_lines_prepare(tw_shared_lines *self, const tw_band_system *system, const tw_solver_options *options,
                                  const tw_kernels *kernels, bool allow_singular, tw_pool *pool, tw_error *error);

/* x may be b. If it is not, b ends as it began. */
tw_status tw_shared_lines_solve(tw_shared_lines *self, const tw_array *b, const tw_array *x, tw_error *error);

/* Audits the latest solve. */
tw_status tw_shared_lines_audit(const tw_shared_lines *self, const tw_array *b, const tw_array *x,
                                tw_solve_audit *audit, tw_error *error);

/* As tw_solver_alternate, with arrays that have the system's axes. */
tw_status tw_shared_lines_alternate(tw_shared_lines *const *chain, int count, const tw_array *increment,
                                    const tw_array *u, tw_solve_audit *audits, tw_error *error);

#endif
