/* The small numerical parts, against published or exact values. */
#include <math.h>

#include "base/half.h"
#include "base/philox.h"
#include "sim/control/eigen.h"
#include "unit.h"

/* The known answers of the Random123 distribution, first two words. */
static void philox_gives_the_published_answers(void **state) {
    (void)state;
    assert_int_equal(tw_philox(0, 0, 0, 0, 0, 0), 0x6627e8d5e169c58dULL);
    assert_int_equal(tw_philox(~0U, ~0U, ~0U, ~0U, ~0U, ~0U), 0x408f276d41c83b0eULL);
    assert_int_equal(tw_philox(0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0),
                     0xd16cfe0994fdccebULL);
}

static void check_rounding(float (*decode)(unsigned short), unsigned short (*encode)(float), unsigned short infinity) {
    for (unsigned short bits = 0; bits + 1 < infinity; bits++) {
        float value = decode(bits), middle = value + (decode(bits + 1) - value) / 2;
        assert_int_equal(encode(value), bits);
        assert_int_equal(encode(-value), bits | 0x8000);
        assert_int_equal(encode(nextafterf(middle, 0)), bits);
        assert_int_equal(encode(middle), bits + bits % 2);
        assert_int_equal(encode(nextafterf(middle, INFINITY)), bits + 1);
    }
    assert_int_equal(encode(INFINITY), infinity);
    assert_true(isnan(decode(encode(NAN))));
}

static void halves_round_to_nearest_even(void **state) {
    (void)state;
    check_rounding(tw_f16_decode, tw_f16_encode, 0x7c00);
    check_rounding(tw_bf16_decode, tw_bf16_encode, 0x7f80);
    assert_true(tw_f16_decode(0x3c00) == 1 && tw_f16_decode(1) == 0x1p-24F && tw_f16_decode(0x7bff) == 65504);
    assert_true(tw_f16_encode(65519) == 0x7bff && tw_f16_encode(65520) == 0x7c00);
}

/* A cyclic shift, in wildly different units, has the roots of unity for eigenvalues, and stalls a plain QR iteration.
 */
static void eigenvalues_of_a_scaled_cycle(void **state) {
    (void)state;
    enum { N = 5 };
    const double units[N] = {1, 1e9, 1e-7, 3, 1e4};
    double complex matrix[N * N] = {0};
    double sizes[N * N] = {0}, work[2 * N];
    for (int i = 0; i < N; i++)
        matrix[i * N + (i + 1) % N] = sizes[i * N + (i + 1) % N] = 2 * units[i] / units[(i + 1) % N];
    tw_eigenvalues(matrix, N);
    for (int k = 0; k < N; k++) {
        double nearest = INFINITY;
        for (int i = 0; i < N; i++) nearest = fmin(nearest, cabs(matrix[i * N + i] - 2 * cexp(2 * M_PI * I * k / N)));
        assert_true(nearest < 1e-9);
    }
    assert_true(fabs(tw_perron_root(sizes, N, work) - 2) < 1e-9);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(philox_gives_the_published_answers),
                                       cmocka_unit_test(halves_round_to_nearest_even),
                                       cmocka_unit_test(eigenvalues_of_a_scaled_cycle)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
