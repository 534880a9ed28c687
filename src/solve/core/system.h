/* A tw_matrix in the one form that the solvers read. It has three axes, of which the last is contiguous (so a lower
 * rank has leading axes of length 1), no band of zeros, and the shortest offsets on periodic axes. */
#ifndef TW_SOLVE_CORE_SYSTEM_H
#define TW_SOLVE_CORE_SYSTEM_H

#include <float.h>
#include <math.h>

#include "solve/core/work.h"
#include "solve/solve.h"

typedef struct tw_band_system {
    int rank;               /* the caller's, for messages */
    int64_t shape[TW_AXES]; /* of this rank's rows, and so of every array; it may be empty */
    bool periodic[TW_AXES], half_ends[TW_AXES];
    int band_count;
    tw_band *bands;
    int reach[TW_AXES]; /* the longest offset */
    bool has_mass;      /* the last band is on the diagonal and too small to balance any other, like I in I - dt L */
    bool has_row_sums;  /* as in tw_matrix; then there is no need of a mass */
    bool is_indefinite; /* see tw_solver_is_indefinite */
    /* The shape of the whole, and where this rank's rows begin in it. Every index that a function here takes counts
     * from that row. On one rank they are `shape` and 0. */
    int64_t length[TW_AXES], first[TW_AXES];
    /* Null unless the rows are shared. Both have the system's axes, and `whole` is in the partition's indices. All
     * ranks have the same list of bands, `reach` and `has_mass`. */
    const tw_part *part;
    tw_box whole;
} tw_band_system;

/* `bands` has room for all those of the matrix. */
tw_band_system tw_system_from(const tw_matrix *matrix, tw_band *bands);

/* tw_system_from in two steps. The first reads no value, and the second drops the bands of zeros. With `trusts`, it
 * takes the bands that fill the grid to be nonzero, and reads only their middle elements. */
tw_band_system tw_system_unread(const tw_matrix *matrix, tw_band *bands);
void tw_system_read(tw_band_system *system, bool trusts);

/* tw_system_from for a matrix that may be shared: then it is collective. The bands and the part come from the pool. */
tw_status tw_system_agree(const tw_matrix *matrix, tw_pool *pool, tw_band_system *system, tw_error *error);

/* The rows of one of the ranks, counting from the first of the whole. Along each axis, lo <= hi, and both depend only
 * on the rank's place along that axis. */
tw_box tw_system_rows_of(const tw_band_system *system, int rank);

/* Whether the lines along an axis lie on several ranks. One that is cut may still have all its rows on one side. */
bool tw_system_is_split(const tw_band_system *system, int axis);

/* A system of its own, on one rank, with the bands of this one and a smaller shape. */
tw_band_system tw_system_apart(const tw_band_system *system, const int64_t shape[TW_AXES]);

/* The same elements, with the system's axes. */
tw_array tw_system_view(const tw_array *array);

/* The offset of least size that reaches the same column. */
int tw_shortest_offset(int offset, int64_t length, bool periodic);

/* An index, as the caller numbers it in the whole: "(3, 4)". */
typedef struct tw_index_text {
    char text[80];
} tw_index_text;
tw_index_text tw_system_index_text(const tw_band_system *system, const int64_t index[TW_AXES]);

/* Converts the `count` elements from `index` on along the last axis, whose stride is 0 or 1. */
void tw_read_line(const tw_array *array, const int64_t index[TW_AXES], int64_t count, double *to);

/* Copies the system's rows from one array to another. One of the two is f64. */
void tw_system_convert(const tw_band_system *system, const tw_array *from, const tw_array *to, int threads);

static inline int64_t tw_system_points(const tw_band_system *system) {
    return system->shape[0] * system->shape[1] * system->shape[2];
}

/* The bytes of an array of doubles on this rank's rows. It is a double, since a grid that will be refused may overflow
 * 64 bits. */
static inline double tw_system_array_bytes(const tw_band_system *system) {
    return sizeof(double) * (double)system->shape[0] * (double)system->shape[1] * (double)system->shape[2];
}

/* The points on all ranks together. */
static inline int64_t tw_system_unknowns(const tw_band_system *system) {
    return system->length[0] * system->length[1] * system->length[2];
}

static inline tw_ranks *tw_system_ranks(const tw_band_system *system) {
    return system->part ? system->part->ranks : NULL;
}

static inline bool tw_system_is_cut(const tw_band_system *system, int axis) {
    return system->part && tw_part_is_cut(system->part, axis);
}

static inline int tw_system_coupled_axes(const tw_band_system *system) {
    return !!system->reach[0] + !!system->reach[1] + !!system->reach[2];
}

static inline bool tw_band_is_whole(const tw_band_system *system, const tw_band *band) {
    for (int axis = 0; axis < TW_AXES; axis++)
        if (system->length[axis] > 1 && !band->coefficient.stride[axis]) return false;
    return tw_system_unknowns(system) > 1;
}

static inline bool tw_is_diagonal(const int offset[TW_AXES]) {
    return !offset[0] && !offset[1] && !offset[2];
}

static inline bool tw_system_has_column(const tw_band_system *system, int axis, int64_t column) {
    column += system->first[axis];
    return system->periodic[axis] || (column >= 0 && column < system->length[axis]);
}

/* A point's weight along one axis in an integral. */
static inline double tw_system_weight(const tw_band_system *system, int axis, int64_t i) {
    i += system->first[axis];
    return system->half_ends[axis] && (i == 0 || i == system->length[axis] - 1) ? 0.5 : 1;
}

/* The weight of a line along the last axis. */
static inline double tw_system_line_weight(const tw_band_system *system, int64_t line) {
    return tw_system_weight(system, 0, line / system->shape[1]) * tw_system_weight(system, 1, line % system->shape[1]);
}

/* Whether the band's entries are to be added up to find the rows' sums. */
static inline bool tw_band_is_summed(const tw_band_system *system, const tw_band *band) {
    return !system->has_row_sums || tw_is_diagonal(band->offset);
}

/* The relative error to be expected in a band's coefficients. */
static inline double tw_band_rounding(const tw_band *band) {
    return band->coefficient.type == TW_F64 ? 8 * DBL_EPSILON : 1.5 * FLT_EPSILON;
}

/* What a band adds to the rounding in the rows' sums, which is 0 if it is no part of them. */
static inline double tw_sum_rounding(const tw_band_system *system, const tw_band *band) {
    return tw_band_is_summed(system, band) ? tw_band_rounding(band) : 0;
}

/* A row's sum decides what happens to smooth modes, so the rounding in it, at most `noise`, would act as a false
 * source term. This removes it. The solvers work from such sums and the off-diagonal entries, not from the diagonal. */
static inline void tw_clean_sum(double *sum, double *noise) {
    bool vanishes = fabs(*sum) < *noise;
    *sum = vanishes ? 0 : *sum;
    *noise = vanishes ? 0 : *noise;
}

/* Sums are cleaned after the last band, and also before a mass, so that it survives however small it is. */
static inline bool tw_system_cleans_after(const tw_band_system *system, int band) {
    return band >= system->band_count - 1 - system->has_mass;
}

#endif
