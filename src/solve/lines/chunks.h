/* One rank's part in the reduced-system method for tridiagonal lines (László, Giles and Appleyard, 2016).
 *
 * A *chunk* is the rows of a line that this rank has. Eliminating those between its first and last leaves these two
 * *ends* coupled only to each other and to the next chunks' ends. So the ends of all chunks form a short tridiagonal
 * system, and once that is solved, the inner rows are an ordinary system with known values on both sides.
 *
 * Elimination adds multiples of inner rows to an end row. These *weights* are kept, so the reduced right-hand side is a
 * dot product, which reads b once and writes nothing. */
#ifndef TW_SOLVE_LINES_CHUNKS_H
#define TW_SOLVE_LINES_CHUNKS_H

#include "solve/lines/lines.h"

typedef struct tw_chunks {
    const tw_band_system *system;
    const tw_kernels *kernels;
    int threads, along, across, outer;
    int64_t distinct[TW_AXES]; /* the shape, with 1 wherever the lines are alike */
    tw_array weights[2];       /* for the first row and the last */
    double *scratch;

    /* These have the chunks' ends in place of their rows: two, or fewer if a chunk is shorter. All hold doubles. */
    tw_band_system reduced; /* its owner sets `first` and `length` along the lines */
    tw_array values;        /* its right-hand side, and then its solution */
    tw_array links;         /* the end's coefficient in the inner row next to it */
    tw_array saved;         /* that row's right-hand side */

    tw_band_system inner;
    tw_line_solver lines;
    bool has_overflowed; /* or may have, in the latest solve */
} tw_chunks;

/* Without pivoting, the method is sure to be stable only if every row is diagonally dominant. TW_DIVERGED says that one
 * is not, or that the inner rows are singular. */
tw_status tw_chunks_prepare(tw_chunks *chunks, const tw_band_system *system, const tw_solver_options *options,
                            const tw_kernels *kernels, tw_pool *pool, tw_error *error);

/* Sets `values` to the reduced right-hand side. */
void tw_chunks_reduce(const tw_chunks *chunks, const tw_array *b);

/* Given the ends in `values`, stores or adds the solution in x, which may be b. If it is not, b ends as it began. */
tw_status tw_chunks_finish(tw_chunks *chunks, const tw_array *b, const tw_array *x, bool add, tw_error *error);

#endif
