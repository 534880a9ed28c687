#include "tilewave_tridiagonal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

static double wanted(int64_t system, int64_t row) {
    return sin(0.7 * (double)system + 1.3 * (double)row);
}

/* Makes b from a known solution. The corners that a plain batch ignores hold NaN. */
static void check_batch(tw_tridiagonal_batch batch) {
    size_t count = (size_t)(4 * batch.systems * batch.rows);
    double *all = calloc(4 * count, sizeof *all), *lower = all, *diagonal = all + count, *upper = all + 2 * count;
    double *x = all + 3 * count + count / 2;
    for (int64_t s = 0; s < batch.systems; s++)
        for (int64_t i = 0, n = batch.rows; i < n; i++) {
            int64_t at = s * batch.matrix.system + i * batch.matrix.row;
            bool left = batch.cyclic || i > 0, right = batch.cyclic || i < n - 1;
            lower[at] = left ? sin((double)at) : NAN;
            upper[at] = right ? cos((double)at * 3) : NAN;
            diagonal[at] = at % 2 ? 3 : -2.5;
            x[s * batch.x.system + i * batch.x.row] = diagonal[at] * wanted(s, i) +
                                                      (left ? lower[at] * wanted(s, (i + n - 1) % n) : 0) +
                                                      (right ? upper[at] * wanted(s, (i + 1) % n) : 0);
        }
    float *singles = calloc(4 * count, sizeof *singles), *x_single = singles + (x - all);
    for (size_t i = 0; i < 4 * count; i++) singles[i] = (float)all[i];
    tw_error error;
    assert_int_equal(tw_tridiagonal_solve_f64(&batch, lower, diagonal, upper, x, &error), TW_OK);
    assert_int_equal(tw_tridiagonal_solve_f32(&batch, singles, singles + count, singles + 2 * count, x_single, &error),
                     TW_OK);
    for (int64_t s = 0; s < batch.systems; s++)
        for (int64_t i = 0; i < batch.rows; i++) {
            assert_true(fabs(x[s * batch.x.system + i * batch.x.row] - wanted(s, i)) < 1e-14);
            assert_true(fabs(x_single[s * batch.x.system + i * batch.x.row] - wanted(s, i)) < 3e-6);
        }
    free(singles);
    free(all);
}

static void every_layout(void **state) {
    (void)state;
    static const int64_t sizes[][2] = {{1, 1}, {3, 2}, {1, 50}, {5, 3}, {67, 19}, {131, 129}};
    for (int i = 0; i < 12; i++) {
        int64_t systems = sizes[i / 2][0], rows = sizes[i / 2][1];
        const tw_batch_strides by_system = {rows, 1}, by_row = {1, systems};
        check_batch((tw_tridiagonal_batch){systems, rows, by_system, by_system, i % 2, 2});
        check_batch((tw_tridiagonal_batch){systems, rows, by_row, by_row, i % 2, 1});
        check_batch((tw_tridiagonal_batch){systems, rows, {0, 1}, {2 * rows, 2}, i % 2, 0});
        check_batch((tw_tridiagonal_batch){systems, rows, {2, 2 * systems}, {-rows, 1}, i % 2, 1});
    }
}

static void errors(void **state) {
    (void)state;
    const double side[] = {1, 1, 1, 1}, diagonal[] = {3, 3, -1, -1};
    double x[] = {1, 2, 3, 4};
    tw_error error;
    tw_tridiagonal_batch batch = {2, 2, {2, 1}, .x = {2, 1}};
    assert_int_equal(tw_tridiagonal_solve_f64(&batch, side, diagonal, side, x, &error), TW_DIVERGED);
    assert_non_null(strstr(error.message, "(1, 1)"));
    assert_int_equal(tw_tridiagonal_solve_f64(&batch, side, NULL, side, x, &error), TW_INPUT);
    batch.x.system = 1;
    assert_int_equal(tw_tridiagonal_solve_f64(&batch, side, diagonal, side, x, &error), TW_INPUT);
    batch.rows = -1;
    assert_int_equal(tw_tridiagonal_solve_f64(&batch, side, diagonal, side, x, &error), TW_INPUT);
    batch.rows = 0;
    assert_int_equal(tw_tridiagonal_solve_f64(&batch, NULL, NULL, NULL, NULL, &error), TW_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_layout), cmocka_unit_test(errors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
