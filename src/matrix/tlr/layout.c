/* Creates a tile low-rank matrix, works out from its ranks where each vector lies in the stacks (layout.h), and
 * scales imported values to an ordinary size. */
#include "matrix/tlr/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array/scale.h"
#include "base/host.h"

float *tw_floats_allocate(int64_t count) {
    int64_t bytes = tw_max(count, 1) * (int64_t)sizeof(float), alignment = bytes >= TW_HUGE_PAGE ? TW_HUGE_PAGE : 64;
    bytes = tw_parts_covering(bytes, alignment) * alignment;
    float *floats = aligned_alloc((size_t)alignment, (size_t)bytes);
    if (floats) tw_advise_huge_pages(floats, (size_t)bytes);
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
    for (int format = 0; format < TW_FORMATS; format++)
        side->first[format] = calloc((size_t)tlr->tiles, sizeof(int64_t));
    if (!side->order || !side->stacks || !side->first[TW_FULL] || !side->first[TW_SHORT]) return false;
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
    t->parts = tw_dtype_is_complex(facts->dtype) ? 2 : 1;
    t->is_double = facts->dtype == TW_FLOAT64 || facts->dtype == TW_COMPLEX128;
    t->tiles = facts->matrices * t->facts.tile_rows * t->facts.tile_columns;
    t->ranks = calloc((size_t)t->tiles, sizeof *t->ranks);
    t->short_ranks = calloc((size_t)t->tiles, sizeof *t->short_ranks);
    t->exponents = calloc((size_t)facts->matrices, sizeof *t->exponents);
    if (t->ranks && t->short_ranks && t->exponents && create_side(t, &t->sides[TW_ROWS], facts->rows) &&
        create_side(t, &t->sides[TW_COLUMNS], facts->columns))
        return TW_OK;
    tw_tlr_destroy(t);
    *tlr = NULL;
    return tw_fail_memory(error);
}

void tw_tlr_set_precision(tw_tlr *tlr, bool is_double) {
    static const tw_dtype dtypes[2][2] = {{TW_FLOAT32, TW_COMPLEX64}, {TW_FLOAT64, TW_COMPLEX128}};
    tlr->is_double = is_double;
    tlr->facts.dtype = dtypes[is_double][tlr->parts - 1];
}

/* Places the segments of one side and format after those so far, and returns their entries. */
static int64_t measure_segments(tw_tlr *tlr, int which, int format) {
    tw_side *side = &tlr->sides[which];
    int64_t *first = side->first[format], entries = 0;
    for (int64_t tile = 0; tile < tlr->tiles; tile++) {
        tw_tlr_segment *segment = &tw_stack_of(tlr, which, tile)->segments[format];
        first[tile] = segment->count;
        segment->count += tw_tile_count(tlr, which, format, tile);
    }
    for (tw_stack *stack = side->stacks; stack < side->stacks + tlr->facts.matrices * side->tiles; stack++) {
        tw_tlr_segment *segment = &stack->segments[format];
        segment->values = tlr->numbers[format];
        segment->first = side->vectors;
        tlr->numbers[format] += segment->count * stack->length;
        entries += segment->count * stack->width;
        side->vectors += segment->count;
    }
    for (int64_t tile = 0; tile < tlr->tiles; tile++)
        first[tile] += tw_stack_of(tlr, which, tile)->segments[format].first;
    if (format == TW_FULL) side->full_vectors = side->vectors;
    return entries;
}

static void count_dense_tiles(tw_tlr *tlr) {
    const tw_side *side = &tlr->sides[TW_ROWS];
    for (int64_t tile = 0; tile < tlr->tiles; tile++)
        tw_stack_of(tlr, TW_ROWS, tile)->dense_count += tlr->ranks[tile] == TW_TLR_DENSE;
    for (tw_stack *stack = side->stacks; stack < side->stacks + tlr->facts.matrices * side->tiles; stack++) {
        stack->dense = tlr->facts.dense_tiles;
        tlr->facts.dense_tiles += stack->dense_count;
    }
}

void tw_tlr_measure(tw_tlr *tlr) {
    tw_tlr_facts *facts = &tlr->facts;
    const tw_side *columns = &tlr->sides[TW_COLUMNS];
    int64_t entries[TW_FORMATS] = {0};
    for (int format = 0; format < TW_FORMATS; format++) {
        entries[format] += measure_segments(tlr, TW_COLUMNS, format);
        entries[format] += measure_segments(tlr, TW_ROWS, format);
        facts->bytes += tlr->numbers[format] * tw_number_bytes(tlr->is_double, format);
    }
    facts->bytes += (columns->vectors - columns->full_vectors) * (int64_t)sizeof *tlr->scales;
    count_dense_tiles(tlr);
    for (int64_t tile = 0; tile < tlr->tiles; tile++)
        facts->largest_rank = (int)tw_max(facts->largest_rank, tlr->ranks[tile]);
    int64_t stored = entries[TW_FULL] + entries[TW_SHORT];
    facts->mean_rank = (double)tlr->sides[TW_ROWS].vectors / (double)tw_max(1, tlr->tiles - facts->dense_tiles);
    facts->ratio = (double)(facts->matrices * facts->rows * facts->columns) / (double)stored;
    facts->share_in_16_bits = (double)entries[TW_SHORT] / (double)tw_max(1, stored);
}

static void pair_vectors(tw_tlr *tlr) {
    const tw_side *rows = &tlr->sides[TW_ROWS], *columns = &tlr->sides[TW_COLUMNS];
    for (int64_t tile = 0, dense = 0; tile < tlr->tiles; tile++) {
        for (int format = 0; format < TW_FORMATS; format++) {
            int64_t u = rows->first[format][tile], v = columns->first[format][tile];
            for (int64_t k = 0; k < tw_tile_count(tlr, TW_ROWS, format, tile); k++) {
                rows->partner[u + k] = v + k;
                columns->partner[v + k] = u + k;
            }
        }
        if (tlr->ranks[tile] != TW_TLR_DENSE) continue;
        const tw_stack *stack = tw_stack_of(tlr, TW_ROWS, tile);
        int64_t first_row = columns->first[tlr->short_ranks[tile] ? TW_SHORT : TW_FULL][tile];
        for (int64_t e = 0; e < stack->width; e++)
            columns->partner[first_row + e] = -1 - stack->base - rows->order[stack->start + e];
        tlr->dense_rows[dense++] = first_row;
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
    tlr->scales = calloc((size_t)(columns->vectors - columns->full_vectors) + 1, sizeof *tlr->scales);
    if (!rows->partner || !columns->partner || !tlr->dense_rows || !tlr->scales) return tw_fail_memory(error);
    for (int format = 0; format < TW_FORMATS; format++) {
        int64_t bytes = tlr->numbers[format] * tw_number_bytes(tlr->is_double, format);
        tlr->values[format] = tw_floats_allocate(bytes / (int64_t)sizeof(float));
        if (!tlr->values[format]) return tw_fail_memory(error);
        memset(tlr->values[format], 0, (size_t)bytes);
    }
    pair_vectors(tlr);
    return TW_OK;
}

/* The floats of one tile on one side, padding included. */
static int64_t floats_of(const tw_tlr *tlr, int side, int64_t tile) {
    return tw_tile_count(tlr, side, TW_FULL, tile) * tw_stack_of(tlr, side, tile)->length;
}

static double largest_of(const tw_tlr *tlr, int side, int64_t tile) {
    const float *values = tw_tile_vectors(tlr, side, TW_FULL, tile);
    float largest = 0;
    int64_t count = floats_of(tlr, side, tile);
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < count; i++) largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    return largest;
}

static void scale_tile(const tw_tlr *tlr, int side, int64_t tile, int exponent) {
    float *values = tw_tile_vectors(tlr, side, TW_FULL, tile);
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

static bool segment_is_zero(const tw_tlr *tlr, const tw_stack *stack, int format) {
    const tw_tlr_segment *segment = &stack->segments[format];
    const void *values = tw_stack_vector(tlr, stack, format, segment->first);
    for (int64_t i = 0; i < segment->count * stack->length; i++) {
        if (format == TW_SHORT && ((const int16_t *)values)[i] != 0) return false;
        if (format == TW_FULL && tlr->is_double && ((const double *)values)[i] != 0) return false;
        if (format == TW_FULL && !tlr->is_double && ((const float *)values)[i] != 0) return false;
    }
    return true;
}

bool tw_tlr_is_zero(const tw_tlr *tlr, int64_t matrix) {
    const tw_side *side = &tlr->sides[TW_COLUMNS];
    for (int64_t s = matrix * side->tiles; s < (matrix + 1) * side->tiles; s++)
        for (int format = 0; format < TW_FORMATS; format++)
            if (!segment_is_zero(tlr, &side->stacks[s], format)) return false;
    return true;
}

TW_SIMD_CLONES static void widen(const int16_t *from, int64_t count, float scale, float *to) {
    for (int64_t i = 0; i < count; i++) to[i] = scale * (float)from[i];
}

const float *tw_stack_floats(const tw_tlr *tlr, int side, const tw_stack *stack, int64_t first, int64_t count,
                             float *scratch) {
    if (!count) return scratch;
    if (first < tlr->sides[side].full_vectors) return tw_stack_vector(tlr, stack, TW_FULL, first);
    for (int64_t k = 0; k < count; k++) {
        float scale = side == TW_COLUMNS ? *tw_scales_from(tlr, first + k) : 1;
        widen(tw_stack_vector(tlr, stack, TW_SHORT, first + k), stack->length, scale, scratch + k * stack->length);
    }
    return scratch;
}

void tw_tlr_destroy(tw_tlr *tlr) {
    if (!tlr) return;
    for (tw_side *side = tlr->sides; side < tlr->sides + 2; side++) {
        free(side->order);
        free(side->stacks);
        free(side->first[TW_FULL]);
        free(side->first[TW_SHORT]);
        free(side->partner);
    }
    free(tlr->ranks);
    free(tlr->short_ranks);
    free(tlr->exponents);
    free(tlr->dense_rows);
    free(tlr->values[TW_FULL]);
    free(tlr->values[TW_SHORT]);
    free(tlr->scales);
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
