/* Creates a tile low-rank matrix, works out from its ranks where each vector lies in the stacks (layout.h), and
 * scales imported values to an ordinary size. */
#include "matrix/tlr/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "array/scale.h"
#include "base/host.h"

float *tw_floats_allocate(int64_t count) {
    enum { HUGE_PAGE = 2 << 20 };
    int64_t bytes = tw_max(count, 1) * (int64_t)sizeof(float), alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : 64;
    bytes = tw_parts_covering(bytes, alignment) * alignment;
    float *floats = aligned_alloc((size_t)alignment, (size_t)bytes);
    if (floats && alignment == HUGE_PAGE) madvise(floats, (size_t)bytes, MADV_HUGEPAGE);
    return floats;
}

tw_status tw_tlr_check_shape(const tw_tlr_facts *facts, const char *name, tw_error *error) {
    if (facts->tile < TW_SMALLEST_TILE || facts->tile > TW_LARGEST_TILE)
        return tw_fail(error, TW_INPUT, "%s: the tile size is %d, and must be from %d to %d", name, facts->tile,
                       TW_SMALLEST_TILE, TW_LARGEST_TILE);
    int64_t least = tw_min(facts->matrices, tw_min(facts->rows, facts->columns));
    int64_t most = tw_max(facts->matrices, tw_max(facts->rows, facts->columns));
    if (least < 1 || most > INT32_MAX ||
        (double)facts->matrices * (double)facts->rows * (double)facts->columns > 0x1p54)
        return tw_fail(error, TW_INPUT, "%s: its shape is out of range", name);
    return TW_OK;
}

static bool create_side(const tw_tlr *tlr, tw_side *side, int64_t size) {
    int64_t tile = tlr->facts.tile;
    *side = (tw_side){.size = size, .tiles = tw_parts_covering(size, tile)};
    side->order = malloc((size_t)size * sizeof *side->order);
    side->stacks = calloc((size_t)(tlr->facts.matrices * side->tiles), sizeof *side->stacks);
    side->first = calloc((size_t)tlr->tiles, sizeof *side->first);
    if (!side->order || !side->stacks || !side->first) return false;
    for (int32_t i = 0; i < size; i++) side->order[i] = i;
    for (int64_t s = 0; s < tlr->facts.matrices * side->tiles; s++) {
        tw_stack *stack = &side->stacks[s];
        stack->start = s % side->tiles * tile;
        stack->base = s / side->tiles * size;
        stack->width = tw_min(tile, size - stack->start);
        stack->length = tw_parts_covering(stack->width * tlr->parts, TW_LINE_FLOATS) * TW_LINE_FLOATS;
    }
    return true;
}

tw_status tw_tlr_create(const tw_tlr_facts *facts, tw_tlr **tlr, tw_error *error) {
    tw_tlr *t = *tlr = calloc(1, sizeof *t);
    if (!t) return tw_fail_memory(error);
    t->facts = *facts;
    t->facts.tile_rows = tw_parts_covering(facts->rows, facts->tile);
    t->facts.tile_columns = tw_parts_covering(facts->columns, facts->tile);
    t->parts = facts->dtype == TW_COMPLEX64 ? 2 : 1;
    t->tiles = facts->matrices * t->facts.tile_rows * t->facts.tile_columns;
    t->ranks = calloc((size_t)t->tiles, sizeof *t->ranks);
    t->exponents = calloc((size_t)facts->matrices, sizeof *t->exponents);
    if (t->ranks && t->exponents && create_side(t, &t->sides[TW_ROWS], facts->rows) &&
        create_side(t, &t->sides[TW_COLUMNS], facts->columns))
        return TW_OK;
    tw_tlr_destroy(t);
    *tlr = NULL;
    return tw_fail_memory(error);
}

static int64_t vectors_of(const tw_tlr *tlr, int side, int64_t tile) {
    if (tlr->ranks[tile] != TW_TLR_DENSE) return tlr->ranks[tile];
    return side == TW_ROWS ? 0 : tw_stack_of(tlr, TW_ROWS, tile)->width;
}

/* Adds the side's floats, and its entries, to the totals. */
static void measure_side(tw_tlr *tlr, int which, int64_t *floats, int64_t *entries) {
    tw_side *side = &tlr->sides[which];
    for (int64_t tile = 0; tile < tlr->tiles; tile++) {
        tw_stack *stack = tw_stack_of(tlr, which, tile);
        side->first[tile] = stack->count;
        stack->count += vectors_of(tlr, which, tile);
        stack->dense_count += which == TW_ROWS && tlr->ranks[tile] == TW_TLR_DENSE;
    }
    for (int64_t s = 0, dense = 0; s < tlr->facts.matrices * side->tiles; s++) {
        tw_stack *stack = &side->stacks[s];
        stack->values = *floats;
        stack->first = side->vectors;
        stack->dense = dense;
        *floats += stack->count * stack->length;
        *entries += stack->count * stack->width;
        side->vectors += stack->count;
        dense += stack->dense_count;
    }
    for (int64_t tile = 0; tile < tlr->tiles; tile++) side->first[tile] += tw_stack_of(tlr, which, tile)->first;
}

void tw_tlr_measure(tw_tlr *tlr) {
    tw_tlr_facts *facts = &tlr->facts;
    int64_t floats = 0, entries = 0;
    measure_side(tlr, TW_COLUMNS, &floats, &entries);
    measure_side(tlr, TW_ROWS, &floats, &entries);
    for (int64_t tile = 0; tile < tlr->tiles; tile++) {
        facts->dense_tiles += tlr->ranks[tile] == TW_TLR_DENSE;
        facts->largest_rank = (int)tw_max(facts->largest_rank, tlr->ranks[tile]);
    }
    facts->mean_rank = (double)tlr->sides[TW_ROWS].vectors / (double)tw_max(1, tlr->tiles - facts->dense_tiles);
    facts->ratio = (double)(facts->matrices * facts->rows * facts->columns) / (double)entries;
    facts->bytes = floats * (int64_t)sizeof(float);
}

static void pair_vectors(tw_tlr *tlr) {
    const tw_side *rows = &tlr->sides[TW_ROWS], *columns = &tlr->sides[TW_COLUMNS];
    for (int64_t tile = 0, dense = 0; tile < tlr->tiles; tile++) {
        int64_t u = rows->first[tile], v = columns->first[tile];
        for (int64_t k = 0; k < tlr->ranks[tile]; k++) {
            rows->partner[u + k] = v + k;
            columns->partner[v + k] = u + k;
        }
        if (tlr->ranks[tile] != TW_TLR_DENSE) continue;
        const tw_stack *stack = tw_stack_of(tlr, TW_ROWS, tile);
        for (int64_t e = 0; e < stack->width; e++)
            columns->partner[v + e] = -1 - stack->base - rows->order[stack->start + e];
        tlr->dense_rows[dense++] = v;
    }
}

tw_status tw_tlr_allocate(tw_tlr *tlr, tw_error *error) {
    if (tlr->facts.bytes > tw_host_memory_bytes())
        return tw_fail(error, TW_SYSTEM, "the stored matrix would take %.1f GB, which is more than there is memory",
                       (double)tlr->facts.bytes * 1e-9);
    tw_side *rows = &tlr->sides[TW_ROWS], *columns = &tlr->sides[TW_COLUMNS];
    rows->partner = calloc((size_t)rows->vectors + 1, sizeof *rows->partner);
    columns->partner = calloc((size_t)columns->vectors + 1, sizeof *columns->partner);
    tlr->dense_rows = calloc((size_t)tlr->facts.dense_tiles + 1, sizeof *tlr->dense_rows);
    tlr->values = tw_floats_allocate(tlr->facts.bytes / (int64_t)sizeof(float));
    if (!rows->partner || !columns->partner || !tlr->dense_rows || !tlr->values) return tw_fail_memory(error);
    memset(tlr->values, 0, (size_t)tlr->facts.bytes);
    pair_vectors(tlr);
    return TW_OK;
}

/* The floats of one tile on one side, padding included. */
static int64_t floats_of(const tw_tlr *tlr, int side, int64_t tile) {
    return vectors_of(tlr, side, tile) * tw_stack_of(tlr, side, tile)->length;
}

static double largest_of(const tw_tlr *tlr, int side, int64_t tile) {
    const float *values = tw_tile_vectors(tlr, side, tile);
    float largest = 0;
    int64_t count = floats_of(tlr, side, tile);
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < count; i++) largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    return largest;
}

static void scale_tile(const tw_tlr *tlr, int side, int64_t tile, int exponent) {
    float *values = tw_tile_vectors(tlr, side, tile);
    for (int64_t i = 0, count = exponent ? floats_of(tlr, side, tile) : 0; i < count; i++)
        values[i] = ldexpf(values[i], exponent);
}

/* Each V is brought to an ordinary size first, at the expense of its U, which then takes the matrix's exponent. */
static void normalise_matrix(tw_tlr *tlr, int64_t matrix) {
    int64_t each = tlr->tiles / tlr->facts.matrices;
    double largest = 0;
    for (int64_t tile = matrix * each; tile < (matrix + 1) * each; tile++) {
        double u = tlr->ranks[tile] == TW_TLR_DENSE ? 1 : largest_of(tlr, TW_ROWS, tile);
        largest = fmax(largest, u * largest_of(tlr, TW_COLUMNS, tile));
    }
    int exponent = tw_scale_exponent(largest);
    tlr->exponents[matrix] += exponent;
    for (int64_t tile = matrix * each; tile < (matrix + 1) * each; tile++) {
        int of_v = tlr->ranks[tile] == TW_TLR_DENSE ? exponent : tw_scale_exponent(largest_of(tlr, TW_COLUMNS, tile));
        scale_tile(tlr, TW_COLUMNS, tile, -of_v);
        scale_tile(tlr, TW_ROWS, tile, of_v - exponent);
    }
}

void tw_tlr_normalise(tw_tlr *tlr) {
    for (int64_t matrix = 0; matrix < tlr->facts.matrices; matrix++) normalise_matrix(tlr, matrix);
}

bool tw_tlr_is_scaled(const tw_tlr *tlr) {
    for (int64_t matrix = 0; matrix < tlr->facts.matrices; matrix++)
        if (tlr->exponents[matrix]) return true;
    return false;
}

void tw_tlr_destroy(tw_tlr *tlr) {
    if (!tlr) return;
    for (tw_side *side = tlr->sides; side < tlr->sides + 2; side++) {
        free(side->order);
        free(side->stacks);
        free(side->first);
        free(side->partner);
    }
    free(tlr->ranks);
    free(tlr->exponents);
    free(tlr->dense_rows);
    free(tlr->values);
    free(tlr);
}

tw_status tw_tlr_keep_if(tw_status status, tw_tlr **tlr) {
    if (status != TW_OK) {
        tw_tlr_destroy(*tlr);
        *tlr = NULL;
    }
    return status;
}

const tw_tlr_facts *tw_tlr_about(const tw_tlr *tlr) {
    return &tlr->facts;
}

const int32_t *tw_tlr_ranks(const tw_tlr *tlr) {
    return tlr->ranks;
}
