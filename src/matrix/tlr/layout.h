/* How a TLR matrix lies in memory.
 *
 * Tile (i, j) of rank k is the sum of k outer products u v, with no conjugation. The u of all the tiles in tile row i
 * lie one after another, and form its stack. So do the v of tile column j:
 *
 *         row stacks                         column stacks
 *     u00 u00 u01 u02 u02 u02          v00 v00 v10     v01 v11 v11     v02 v02 v02
 *     u10 u11 u11
 *
 * A dense tile puts its rows in the column's stack, and nothing in the row's: its U is the identity. Every vector is
 * padded with zeros to a whole number of cache lines. A product takes the dot product of each vector on one side with
 * the input, and sums the vectors on the other side with those weights, so it reads memory straight through, and a
 * transposed product differs only in exchanging the sides. A series of matrices is laid out as if they were the blocks
 * of one block-diagonal matrix.
 *
 * A matrix in very large or very small units is stored divided by a power of two, which products put back. */
#ifndef TW_MATRIX_TLR_LAYOUT_H
#define TW_MATRIX_TLR_LAYOUT_H

#include "base/array.h"
#include "base/error.h"
#include "tilewave_tlr.h"

enum { TW_ROWS, TW_COLUMNS };
enum { TW_LINE_FLOATS = 16, TW_SMALLEST_TILE = 4, TW_LARGEST_TILE = 1024 };

/* products.cu has a copy of this struct. */
typedef struct tw_stack {
    int64_t values;             /* the offset of its first vector, in floats */
    int64_t first, count;       /* its vectors, numbered through the whole side */
    int64_t width, length;      /* entries in each vector; and floats, with padding */
    int64_t start, base;        /* entry e belongs to the caller's index base + order[start + e] */
    int64_t dense, dense_count; /* a row stack's part of `dense_rows` */
} tw_stack;

typedef struct tw_side {
    int64_t size, tiles; /* of one matrix */
    int32_t *order;
    tw_stack *stacks;
    int64_t *first; /* for each tile, the number of its first vector */
    int64_t vectors;
    /* For each vector, the number of its other factor; for a dense tile's row, -1 - the caller's index of that row. */
    int64_t *partner;
} tw_side;

struct tw_tlr {
    tw_tlr_facts facts;
    int parts; /* floats in an entry */
    int64_t tiles;
    int32_t *ranks;
    int32_t *exponents; /* each matrix is 2^exponent times what is stored */
    tw_side sides[2];
    int64_t *dense_rows; /* for each dense tile, the number of its first row among the column side's vectors */
    float *values;
};

/* A matrix is made in three steps. The first takes the facts up to `two_sided`, and gives natural orders. Once the
 * ranks and orders are set, the second finds the stacks and the other facts. The third allocates zeros for values. */
tw_status tw_tlr_create(const tw_tlr_facts *facts, tw_tlr **tlr, tw_error *error);
void tw_tlr_measure(tw_tlr *tlr);
tw_status tw_tlr_allocate(tw_tlr *tlr, tw_error *error);

/* For values that came from a file: brings them to an ordinary size, and adds to the exponents to make up for it. */
void tw_tlr_normalise(tw_tlr *tlr);
/* Whether any exponent is not 0. */
bool tw_tlr_is_scaled(const tw_tlr *tlr);

/* Refuses a shape or tile that is out of range. */
tw_status tw_tlr_check_shape(const tw_tlr_facts *facts, const char *name, tw_error *error);
/* The last step of creating a matrix: after a failure, it destroys the matrix and clears the pointer. Returns
 * `status`. */
tw_status tw_tlr_keep_if(tw_status status, tw_tlr **tlr);

/* Aligned to a cache line, on huge pages if it is large, and not set. Free it with free(). */
float *tw_floats_allocate(int64_t count);

static inline int64_t tw_parts_covering(int64_t total, int64_t part) {
    return (total + part - 1) / part;
}

/* Tiles are numbered as their ranks are. */
static inline tw_stack *tw_stack_of(const tw_tlr *tlr, int side, int64_t tile) {
    int64_t across = tlr->facts.tile_columns, row = tile / across;
    return &tlr->sides[side].stacks[side == TW_ROWS ? row : row / tlr->facts.tile_rows * across + tile % across];
}

static inline float *tw_stack_vector(const tw_tlr *tlr, const tw_stack *stack, int64_t number) {
    return tlr->values + stack->values + (number - stack->first) * stack->length;
}

static inline float *tw_tile_vectors(const tw_tlr *tlr, int side, int64_t tile) {
    return tw_stack_vector(tlr, tw_stack_of(tlr, side, tile), tlr->sides[side].first[tile]);
}

#endif
