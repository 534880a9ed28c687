/* Compression, in three passes over the tiles: their norms, which set the tolerance; their factors; and, now that the
 * ranks have fixed the layout, their places in the stacks. Each thread holds one tile of the input at a time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array/ndarray.h"
#include "array/scale.h"
#include "base/host.h"
#include "base/watch.h"
#include "matrix/tlr/factor.h"
#include "matrix/tlr/order.h"

typedef struct tile_record {
    double largest; /* of the input */
    /* Both are squared, and the second is the error of keeping it dense. They are in units that suit the tile until the
     * matrix has its exponent. */
    double norm, rounding;
    tw_factors factors;
} tile_record;

typedef struct compression {
    tw_ndarray source;
    const tw_tlr_options *options;
    tw_blas blas;
    tw_tlr *tlr;
    tile_record *records;
    double *allowed; /* for each matrix, the squared error of a tile */
} compression;

/* Finds the offsets in the input of the tile's rows or columns, and returns their number. */
static int locate(const compression *c, int side, int64_t tile, int64_t *offsets) {
    const tw_stack *stack = tw_stack_of(c->tlr, side, tile);
    int width = (int)stack->width;
    for (int e = 0; e < width; e++)
        offsets[e] = c->tlr->sides[side].order[stack->start + e] * c->source.stride[c->source.rank - 2 + side];
    return width;
}

/* The factoriser gets the tile row by row, which to it is the transpose: its left factor is V, and its right is U. */
static void fetch(const compression *c, int64_t tile, tw_factoriser *f) {
    const tw_ndarray source = c->source;
    int64_t rows[TW_LARGEST_TILE], at[TW_LARGEST_TILE], matrix = tile / (c->tlr->tiles / c->tlr->facts.matrices);
    f->m = locate(c, TW_COLUMNS, tile, at);
    f->n = locate(c, TW_ROWS, tile, rows);
    int64_t m = f->m, n = f->n;
    for (int64_t i = 0; i < n; i++) {
        int64_t row = matrix * source.stride[0] + rows[i];
        if (source.dtype == TW_FLOAT32)
            for (int64_t j = 0; j < m; j++) f->tile[i * m + j] = ((const float *)source.data)[row + at[j]];
        else if (f->parts == 1)
            for (int64_t j = 0; j < m; j++) f->tile[i * m + j] = creal(tw_ndarray_value(&source, row + at[j]));
        else
            for (int64_t j = 0; j < m; j++)
                ((double complex *)f->tile)[i * m + j] = tw_ndarray_value(&source, row + at[j]);
    }
    tw_scale_values(f->tile, f->parts * m * n, -c->tlr->exponents[matrix]);
}

static bool weigh_tile(const compression *c, int64_t tile, tw_factoriser *f) {
    fetch(c, tile, f);
    int64_t count = (int64_t)f->parts * f->m * f->n;
    double largest = tw_largest(f->tile, count);
    tw_scale_values(f->tile, count, -tw_scale_exponent(largest));
    c->records[tile] =
        (tile_record){.largest = largest, .norm = tw_sum_of_squares(f->tile, count), .factors.rank = TW_TLR_DENSE};
    for (int64_t i = 0; i < count; i++) f->tile[i] -= (float)f->tile[i];
    c->records[tile].rounding = tw_sum_of_squares(f->tile, count);
    return true;
}

static bool factor_tile(const compression *c, int64_t tile, tw_factoriser *f) {
    tile_record *record = &c->records[tile];
    int64_t each = c->tlr->tiles / c->tlr->facts.matrices;
    record->factors = (tw_factors){.error = record->norm};
    if (record->norm <= c->allowed[tile / each]) return true;
    fetch(c, tile, f);
    return tw_factorise(f, c->allowed[tile / each], (uint64_t)(tile % each), &record->factors);
}

static bool place_tile(const compression *c, int64_t tile, tw_factoriser *f) {
    tw_factors *factors = &c->records[tile].factors;
    const float *from = factors->values;
    if (factors->rank == TW_TLR_DENSE) fetch(c, tile, f);
    for (int side = TW_COLUMNS; side >= TW_ROWS; side--) {
        const tw_stack *stack = tw_stack_of(c->tlr, side, tile);
        float *to = tw_tile_vectors(c->tlr, side, tile);
        int64_t floats = stack->width * f->parts;
        for (int k = 0; k < factors->rank; k++, from += floats)
            memcpy(to + k * stack->length, from, (size_t)floats * sizeof *to);
        if (factors->rank == TW_TLR_DENSE && side == TW_COLUMNS)
            for (int64_t i = 0; i < f->n; i++)
                for (int64_t j = 0; j < floats; j++) to[i * stack->length + j] = (float)f->tile[i * floats + j];
    }
    free(factors->values);
    factors->values = NULL;
    return true;
}

/* Tiles are visited along the input's fastest axis, so that a mapped file is read in order. */
static int64_t tile_visited(const compression *c, int64_t turn) {
    const int64_t *stride = c->source.stride + c->source.rank - 2;
    int64_t down = c->tlr->facts.tile_rows, across = c->tlr->facts.tile_columns, within = turn % (down * across);
    return llabs(stride[1]) <= llabs(stride[0]) ? turn : turn - within + within % down * across + within / down;
}

static tw_status each_tile(const compression *c, bool (*work)(const compression *, int64_t, tw_factoriser *),
                           const char *activity, tw_error *error) {
    tw_watch watch;
    tw_watch_begin(&watch, c->options->watcher, activity, c->tlr->tiles);
    atomic_bool failed = false;
    int side = (int)tw_min(c->tlr->facts.tile, tw_max(c->tlr->facts.rows, c->tlr->facts.columns));
#pragma omp parallel num_threads(c->options->threads ? c->options->threads : tw_host_threads())
    {
        tw_factoriser f;
        if (!tw_factoriser_create(&f, work == factor_tile ? &c->blas : NULL, c->tlr->parts, side)) failed = true;
#pragma omp for schedule(dynamic)
        for (int64_t turn = 0; turn < c->tlr->tiles; turn++)
            if (!failed && tw_watch_advance(&watch, 1) && !work(c, tile_visited(c, turn), &f)) failed = true;
        tw_factoriser_release(&f);
    }
    return failed ? tw_fail_memory(error) : tw_watch_end(&watch, error);
}

/* Chooses the matrix's exponent, and returns its squared norm in those units. That is not finite if a value is not. */
static double weigh_matrix(const compression *c, int64_t matrix) {
    int64_t each = c->tlr->tiles / c->tlr->facts.matrices;
    tile_record *records = c->records + matrix * each;
    double largest = 0, norm = 0;
    for (int64_t i = 0; i < each; i++) largest = fmax(largest, records[i].largest);
    c->tlr->exponents[matrix] = tw_scale_exponent(largest);
    for (int64_t i = 0; i < each; i++) {
        int shift = 2 * (tw_scale_exponent(records[i].largest) - c->tlr->exponents[matrix]);
        records[i].norm = ldexp(records[i].norm, shift);
        records[i].rounding = ldexp(records[i].rounding, shift);
        norm += records[i].norm;
    }
    return norm;
}

static tw_status set_allowances(const compression *c, tw_error *error) {
    int64_t each = c->tlr->tiles / c->tlr->facts.matrices;
    double square = c->options->tolerance * c->options->tolerance;
    for (int64_t matrix = 0; matrix < c->tlr->facts.matrices; matrix++) {
        double norm = weigh_matrix(c, matrix), absolute = ldexp(c->options->tolerance, -c->tlr->exponents[matrix]);
        if (!isfinite(norm)) TW_TRY(tw_ndarray_largest(&c->source, &norm, error));
        const double by_rule[] = {square * norm / (double)each, square * norm, absolute * absolute};
        c->allowed[matrix] = by_rule[c->options->rule];
    }
    return TW_OK;
}

static void record_ranks(const compression *c) {
    tw_tlr_facts *facts = &c->tlr->facts;
    double norm = 0, lost = 0, largest = 0;
    int64_t each = facts->tile_rows * facts->tile_columns;
    for (int64_t tile = 0; tile < c->tlr->tiles; tile++) largest = fmax(largest, c->records[tile].largest);
    for (int64_t tile = 0; tile < c->tlr->tiles; tile++) {
        const tile_record *record = &c->records[tile];
        c->tlr->ranks[tile] = record->factors.rank;
        int shift = 2 * (c->tlr->exponents[tile / each] - tw_scale_exponent(largest));
        norm += ldexp(record->norm, shift);
        lost += ldexp(record->factors.rank == TW_TLR_DENSE ? record->rounding : record->factors.error, shift);
    }
    facts->error = norm > 0 ? sqrt(lost / norm) : 0;
    if (facts->rule == TW_TLR_RULE_MATRIX && facts->error > (facts->tolerance > 0 ? facts->tolerance : 1e-7))
        tw_note(&c->options->notes, "warning: %s: single precision cannot hold it to better than %.2g", c->source.name,
                facts->error);
}

static tw_status run_passes(compression *c, tw_error *error) {
    const tw_tlr_options *options = c->options;
    TW_TRY(tw_side_sort(&c->tlr->sides[TW_ROWS], options->row_points, "rows", error));
    TW_TRY(tw_side_sort(&c->tlr->sides[TW_COLUMNS], options->column_points, "columns", error));
    if (options->tolerance > 0) TW_TRY(tw_blas_open(&c->blas, error));
    TW_OPENBLAS_ON_ONE_THREAD;
    TW_TRY(each_tile(c, weigh_tile, "reading", error));
    TW_TRY(set_allowances(c, error));
    if (options->tolerance > 0) TW_TRY(each_tile(c, factor_tile, "compressing", error));
    record_ranks(c);
    tw_tlr_measure(c->tlr);
    TW_TRY(tw_tlr_allocate(c->tlr, error));
    return each_tile(c, place_tile, "stacking", error);
}

static tw_status describe(const tw_ndarray *source, const tw_tlr_options *options, tw_tlr_facts *facts,
                          tw_error *error) {
    if (source->rank != 2 && source->rank != 3)
        return tw_fail(error, TW_INPUT,
                       "%s: its shape is %s, and a matrix is [rows, columns] or [matrices, rows, columns]",
                       source->name, tw_ndarray_shape_text(source).text);
    if ((unsigned)options->rule > TW_TLR_RULE_ABSOLUTE) return tw_fail(error, TW_INPUT, "the rule is unknown");
    bool relative = options->rule != TW_TLR_RULE_ABSOLUTE;
    if (!(options->tolerance >= 0 && options->tolerance < (relative ? 1 : INFINITY)))
        return tw_fail(error, TW_INPUT, "the tolerance is %g, and must be at least 0%s", options->tolerance,
                       relative ? " and below 1" : "");
    if (options->threads < 0) return tw_fail(error, TW_INPUT, "the number of threads is negative");
    *facts = (tw_tlr_facts){.matrices = source->rank == 3 ? source->shape[0] : 1,
                            .rows = source->shape[source->rank - 2],
                            .columns = source->shape[source->rank - 1],
                            .is_series = source->rank == 3,
                            .dtype = tw_dtype_is_complex(source->dtype) ? TW_COMPLEX64 : TW_FLOAT32,
                            .tile = options->tile,
                            .rule = options->rule,
                            .tolerance = options->tolerance};
    if (!facts->tile) facts->tile = options->tolerance > 0 ? 128 : 512;
    return tw_tlr_check_shape(facts, source->name, error);
}

tw_status tw_tlr_compress(const tw_ndarray *matrix, const tw_tlr_options *options, tw_tlr **tlr, tw_error *error) {
    static const tw_tlr_options defaults;
    *tlr = NULL;
    TW_TRY(tw_ndarray_check(matrix, error));
    compression c = {.source = *matrix, .options = options ? options : &defaults};
    c.source.name = tw_ndarray_name(matrix, "the matrix");
    tw_tlr_facts facts;
    TW_TRY(describe(&c.source, c.options, &facts, error));
    TW_TRY(tw_tlr_create(&facts, tlr, error));
    int64_t tiles = (*tlr)->tiles;
    c.tlr = *tlr;
    c.records = calloc((size_t)tiles, sizeof *c.records);
    c.allowed = calloc((size_t)facts.matrices, sizeof *c.allowed);
    tw_status status = c.records && c.allowed ? run_passes(&c, error) : tw_fail_memory(error);
    for (int64_t tile = 0; c.records && tile < tiles; tile++) free(c.records[tile].factors.values);
    free(c.records);
    free(c.allowed);
    return tw_tlr_keep_if(status, tlr);
}
