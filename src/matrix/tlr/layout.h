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
 * padded with zeros to a multiple of 16 numbers. A product takes the dot product of each vector on one side with
 * the input, and sums the vectors on the other side with those weights, so it reads memory straight through, and a
 * transposed product differs only in exchanging the sides. A series of matrices is laid out as if they were the blocks
 * of one block-diagonal matrix.
 *
 * A pair u v, or a row of a dense tile, has one of two formats. The full format has the matrix's precision. The short
 * format has 16-bit integers, and one float that scales the pair or the row. So a stack has two segments, one for each
 * format, and the vectors of a side are numbered through all its full segments and then through all its short ones.
 *
 * A matrix in very large or very small units is stored divided by a power of two, which products put back. */
#ifndef TW_MATRIX_TLR_LAYOUT_H
#define TW_MATRIX_TLR_LAYOUT_H

#include "base/array.h"
#include "base/error.h"
#include "tilewave_tlr.h"

enum { TW_ROWS, TW_COLUMNS };
enum { TW_FULL, TW_SHORT, TW_FORMATS };
enum { TW_LINE_FLOATS = 16, TW_SMALLEST_TILE = 4, TW_LARGEST_TILE = 1024 };

/* products.cu has copies of these two structs. */
typedef struct tw_tlr_segment {
    int64_t values;       /* the offset of its first vector among the numbers of its format */
    int64_t first, count; /* its vectors, numbered through the whole side */
} tw_tlr_segment;

typedef struct tw_stack {
    tw_tlr_segment segments[TW_FORMATS];
    int64_t width, length;      /* entries in each vector; and real numbers, with padding */
    int64_t start, base;        /* entry e belongs to the caller's index base + order[start + e] */
    int64_t dense, dense_count; /* a row stack's part of `dense_rows` */
} tw_stack;

typedef struct tw_side {
    int64_t size, tiles; /* of one matrix */
    int32_t *order;
    tw_stack *stacks;
    int64_t *first[TW_FORMATS]; /* for each tile, the number of its first vector */
    int64_t vectors, full_vectors;
    /* For each vector, the number of its other factor; for a dense tile's row, -1 - the caller's index of that row. */
    int64_t *partner;
} tw_side;

/* One rank's part of a series of `total` matrices: numbers first, first + step, and so on. */
typedef struct tw_tlr_share {
    int64_t first, step, total;
} tw_tlr_share;

struct tw_tlr {
    tw_tlr_facts facts;
    tw_tlr_share share; /* {0} if the series is whole */
    int parts;          /* real numbers in an entry */
    bool is_double;
    int64_t tiles;
    int32_t *ranks;
    int32_t *short_ranks; /* how much of each rank has the short format; for a dense tile, 1 if all of it has */
    int32_t *exponents;   /* each matrix is 2^exponent times what is stored */
    tw_side sides[2];
    int64_t *dense_rows; /* for each dense tile, the number of its first row among the column side's vectors */
    void *values[TW_FORMATS];
    int64_t numbers[TW_FORMATS]; /* in `values` */
    float *scales;               /* for each short vector of the column side */
};

/* A matrix is made in three steps. The first takes the facts up to `two_sided`, and gives natural orders. Once the
 * ranks and orders are set, the second finds the stacks and the other facts. The third allocates zeros for values. */
tw_status tw_tlr_create(const tw_tlr_facts *facts, tw_tlr **tlr, tw_error *error);
void tw_tlr_measure(tw_tlr *tlr);
tw_status tw_tlr_allocate(tw_tlr *tlr, tw_error *error);

/* For floats that came from a file: brings them to an ordinary size, and adds to the exponents to make up for it. */
void tw_tlr_normalise(tw_tlr *tlr);
/* Whether any exponent is not 0. */
bool tw_tlr_is_scaled(const tw_tlr *tlr);
/* Whether one matrix of a series has nothing but zeros in its column stacks. */
bool tw_tlr_is_zero(const tw_tlr *tlr, int64_t matrix);
/* Sets the precision. The values must not have been measured yet. */
void tw_tlr_set_precision(tw_tlr *tlr, bool is_double);

/* `count` vectors of one segment of a single-precision matrix, from number `first`, as floats [count][length]. They are
 * the stored ones, or else are put in `scratch`. On the column side they include their scales. */
const float *tw_stack_floats(const tw_tlr *tlr, int side, const tw_stack *stack, int64_t first, int64_t count,
                             float *scratch);

/* A copy of a share of a whole series, and the same from a file. The share's `total` need not be set. */
tw_status tw_tlr_select(const tw_tlr *whole, tw_tlr_share share, tw_tlr **part, tw_error *error);
tw_status tw_tlr_load_share(const char *path, tw_tlr_share share, tw_tlr **tlr, tw_error *error);
/* Refuses a series that is too short for every rank to have a matrix. */
tw_status tw_tlr_check_share(tw_tlr_share share, int64_t matrices, tw_error *error);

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

/* How many of the first `matrices` of a series are in a share. */
static inline int64_t tw_share_count(tw_tlr_share share, int64_t matrices) {
    return tw_parts_covering(matrices - share.first, share.step);
}

/* Tiles are numbered as their ranks are. */
static inline tw_stack *tw_stack_of(const tw_tlr *tlr, int side, int64_t tile) {
    int64_t across = tlr->facts.tile_columns, row = tile / across;
    return &tlr->sides[side].stacks[side == TW_ROWS ? row : row / tlr->facts.tile_rows * across + tile % across];
}

static inline int64_t tw_number_bytes(bool is_double, int format) {
    if (format == TW_SHORT) return sizeof(int16_t);
    return is_double ? sizeof(double) : sizeof(float);
}

static inline void *tw_stack_vector(const tw_tlr *tlr, const tw_stack *stack, int format, int64_t number) {
    const tw_tlr_segment *segment = &stack->segments[format];
    int64_t offset = segment->values + (number - segment->first) * stack->length;
    return (char *)tlr->values[format] + offset * tw_number_bytes(tlr->is_double, format);
}

static inline void *tw_tile_vectors(const tw_tlr *tlr, int side, int format, int64_t tile) {
    return tw_stack_vector(tlr, tw_stack_of(tlr, side, tile), format, tlr->sides[side].first[format][tile]);
}

/* How many vectors a tile has on one side, in one format. */
static inline int64_t tw_tile_count(const tw_tlr *tlr, int side, int format, int64_t tile) {
    int64_t rank = tlr->ranks[tile], short_rank = tlr->short_ranks[tile];
    if (rank != TW_TLR_DENSE) return format == TW_SHORT ? short_rank : rank - short_rank;
    bool has_rows = side == TW_COLUMNS && format == (short_rank ? TW_SHORT : TW_FULL);
    return has_rows ? tw_stack_of(tlr, TW_ROWS, tile)->width : 0;
}

/* The scales from that of a short vector of the column side onwards. */
static inline float *tw_scales_from(const tw_tlr *tlr, int64_t number) {
    return tlr->scales + (number - tlr->sides[TW_COLUMNS].full_vectors);
}

#endif
