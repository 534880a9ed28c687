#include "matrix/tlr_example.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "unit.h"

static int64_t random_below(int64_t limit) {
    static uint64_t counter;
    return (int64_t)(tw_hash_word(1, counter++) % (uint64_t)limit);
}

static float random_float(void) {
    return (float)(random_below(2001) - 1000) / 1000;
}

float *random_floats(int64_t count) {
    float *values = malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) values[i] = random_float();
    return values;
}

static void randomise_side(const tw_tlr *tlr, const tw_side *side) {
    for (const tw_stack *stack = side->stacks; stack < side->stacks + tlr->facts.matrices * side->tiles; stack++)
        for (int64_t k = 0; k < stack->count; k++)
            for (int64_t i = 0; i < stack->width * tlr->parts; i++)
                tw_stack_vector(tlr, stack, stack->first + k)[i] = random_float();
}

tw_tlr *make_example(const example *e) {
    tw_tlr_facts facts = {e->matrices,    e->rows, e->columns, true, e->is_complex ? TW_COMPLEX64 : TW_FLOAT32,
                          .tile = e->tile};
    tw_tlr *tlr;
    assert_int_equal(tw_tlr_create(&facts, &tlr, NULL), TW_OK);
    for (int64_t tile = 0; tile < tlr->tiles; tile++)
        tlr->ranks[tile] =
            e->some_dense && !random_below(3) ? TW_TLR_DENSE : (int32_t)random_below(e->largest_rank + 1);
    for (const tw_side *side = tlr->sides; side < tlr->sides + 2; side++)
        for (int32_t i = 0; i < side->size; i++) {
            int64_t other = random_below(i + 1);
            side->order[i] = side->order[other], side->order[other] = i;
        }
    tw_tlr_measure(tlr);
    assert_int_equal(tw_tlr_allocate(tlr, NULL), TW_OK);
    for (int side = 0; side < 2; side++) randomise_side(tlr, &tlr->sides[side]);
    return tlr;
}

static double complex entry(const tw_tlr *tlr, const float *values, int64_t index) {
    return tlr->parts == 2 ? ((const float complex *)values)[index] : values[index];
}

/* Entry e of a tile's vector k. The U of a dense tile is the identity. */
static double complex factor(const tw_tlr *tlr, int side, int64_t tile, int64_t k, int64_t e, bool conjugated) {
    if (side == TW_ROWS && tlr->ranks[tile] == TW_TLR_DENSE) return k == e;
    double complex value = entry(tlr, tw_tile_vectors(tlr, side, tile) + k * tw_stack_of(tlr, side, tile)->length, e);
    return conjugated ? conj(value) : value;
}

static void add_tile(const tw_tlr *tlr, int64_t tile, const tw_tlr_request *r, double complex *y) {
    const tw_stack *from = tw_stack_of(tlr, r->from, tile), *to = tw_stack_of(tlr, r->to, tile);
    int64_t rank = tlr->ranks[tile] == TW_TLR_DENSE ? tw_stack_of(tlr, TW_ROWS, tile)->width : tlr->ranks[tile];
    for (int64_t k = 0; k < rank; k++)
        for (int64_t v = 0; v < r->vectors; v++) {
            double complex weight = 0;
            for (int64_t e = 0; e < from->width; e++)
                weight += factor(tlr, r->from, tile, k, e, r->sign > 0) *
                          entry(tlr, r->x, (from->base + tlr->sides[r->from].order[from->start + e]) * r->vectors + v);
            for (int64_t e = 0; e < to->width; e++)
                y[(to->base + tlr->sides[r->to].order[to->start + e]) * r->vectors + v] +=
                    weight * factor(tlr, r->to, tile, k, e, r->sign > 0);
        }
}

static void check_product(tw_tlr_product *product, tw_tlr_operation operation, int64_t vectors) {
    const tw_tlr *tlr = product->tlr;
    int from = operation == TW_TLR_PLAIN || operation == TW_TLR_CONJUGATE ? TW_COLUMNS : TW_ROWS;
    int64_t count = product->matrices * tlr->sides[1 - from].size * vectors;
    float *x = random_floats(product->matrices * tlr->sides[from].size * vectors * tlr->parts);
    float *y = random_floats(count * tlr->parts);
    double complex *expected = calloc((size_t)count, sizeof *expected);
    tw_tlr_request request = {from, 1 - from, operation >= TW_TLR_CONJUGATE ? 1 : -1, vectors, x, NULL};
    for (int64_t tile = 0; tile < tlr->tiles / tlr->facts.matrices * product->matrices; tile++)
        add_tile(tlr, tile, &request, expected);
    tw_error error;
    if (tw_tlr_multiply(product, operation, vectors, x, y, &error) != TW_OK) fail_msg("%s", error.message);
    double largest = 0;
    for (int64_t i = 0; i < count; i++) largest = fmax(largest, cabs(expected[i]));
    for (int64_t i = 0; i < count; i++)
        if (!(cabs(entry(tlr, y, i) - expected[i]) <= 3e-6 * largest))
            fail_msg("operation %d, %ld vectors, entry %ld: %g, not %g", operation, (long)vectors, (long)i,
                     creal(entry(tlr, y, i)), creal(expected[i]));
    free(x);
    free(y);
    free(expected);
}

void check_products(tw_tlr_product *product, int64_t vectors) {
    for (tw_tlr_operation operation = TW_TLR_PLAIN; operation <= TW_TLR_ADJOINT; operation++)
        check_product(product, operation, vectors);
}
