/* The tile low-rank factor against a plain dense one. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/hash.h"
#include "tilewave_cholesky.h"
#include "unit.h"

typedef double formula(int64_t i, int64_t j, int64_t n);

static tw_error error;

static double noise(int64_t i, int64_t j) {
    return (double)(int64_t)tw_hash_word(tw_hash_word(1, (uint64_t)tw_min(i, j)), (uint64_t)tw_max(i, j)) * 0x1p-63;
}

static double smooth(int64_t i, int64_t j, int64_t n) {
    (void)n;
    int64_t down = i / 12 - j / 12, across = i % 12 - j % 12;
    return exp(-hypot((double)down, (double)across) / 6);
}

static double incompressible(int64_t i, int64_t j, int64_t n) {
    return noise(i, j) + (i == j ? 2 + 2 * sqrt((double)n) : 0);
}

static double diagonal(int64_t i, int64_t j, int64_t n) {
    return i == j ? (double)(n + i) : 0;
}

/* Each tile next to the diagonal has one entry, so nearly all of a block of samples is exactly redundant. */
static double tridiagonal(int64_t i, int64_t j, int64_t n) {
    (void)n;
    return i == j ? 2.5 : llabs(i - j) == 1 ? -1 : 0;
}

static double *tabulate(formula *entry, int64_t n) {
    double *a = malloc((size_t)(n * n) * sizeof *a);
    for (int64_t at = 0; at < n * n; at++) a[at] = entry(at / n, at % n, n);
    return a;
}

static tw_status factorise(const double *a, int64_t n, tw_cholesky_options options, tw_cholesky **factor) {
    tw_ndarray array = tw_ndarray_view(a, TW_FLOAT64, 2, (int64_t[]){n, n});
    return tw_cholesky_create_from_array(&array, &options, factor, &error);
}

/* Overwrites the lower triangle of a row-major matrix by L, and returns the log-determinant. */
static double factor_densely(double *a, int64_t n) {
    double log_determinant = 0;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j <= i; j++) {
            double rest = a[i * n + j];
            for (int64_t k = 0; k < j; k++) rest -= a[i * n + k] * a[j * n + k];
            a[i * n + j] = i == j ? sqrt(rest) : rest / a[j * n + j];
        }
        log_determinant += 2 * log(a[i * n + i]);
    }
    return log_determinant;
}

/* Each solution, multiplied by the dense A, L or L^T, must give back its right-hand side. */
static void check_solves(const tw_cholesky *factor, const double *a, const double *l, int64_t n, int64_t columns) {
    int64_t ld = n + 3;
    double *x = calloc((size_t)(ld * columns), sizeof *x);
    for (tw_cholesky_system system = TW_CHOLESKY_WHOLE; system <= TW_CHOLESKY_UPPER; system++) {
        for (int64_t at = 0; at < ld * columns; at++) x[at] = at % ld < n ? noise(at, -1) : NAN;
        assert_int_equal(tw_cholesky_solve(factor, system, columns, x, ld, &error), TW_OK);
        for (int64_t c = 0; c < columns; c++)
            for (int64_t i = 0; i < n; i++) {
                double sum = -noise(c * ld + i, -1);
                for (int64_t j = system == TW_CHOLESKY_UPPER ? i : 0; j < (system == TW_CHOLESKY_LOWER ? i + 1 : n);
                     j++)
                    sum += x[c * ld + j] *
                           (system == TW_CHOLESKY_WHOLE ? a[i * n + j] : l[tw_max(i, j) * n + tw_min(i, j)]);
                assert_true(fabs(sum) < 1e-11);
            }
    }
    free(x);
}

static void no_tolerance_gives_the_dense_factor(void **state) {
    (void)state;
    static formula *const formulas[] = {smooth, incompressible, diagonal, tridiagonal};
    static const int sizes[][3] = {{1, 0, 1},    {2, 1, 1},   {23, 1, 2},   {37, 64, 1},
                                   {65, 32, 51}, {150, 7, 1}, {333, 100, 3}};
    for (int f = 0; f < TW_COUNT(formulas); f++)
        for (int s = 0; s < TW_COUNT(sizes); s++) {
            int64_t n = sizes[s][0];
            double *a = tabulate(formulas[f], n), *l = tabulate(formulas[f], n), expected = factor_densely(l, n);
            tw_cholesky *factor = NULL;
            assert_int_equal(factorise(a, n, (tw_cholesky_options){.tile = sizes[s][1], .threads = 2}, &factor), TW_OK);
            const tw_cholesky_facts *facts = tw_cholesky_about(factor);
            assert_true(fabs(facts->log_determinant - expected) < 1e-10);
            if (n > facts->tile && formulas[f] == incompressible) assert_int_equal(facts->largest_rank, facts->tile);
            if (n > facts->tile && f >= 2) assert_int_equal(facts->largest_rank, formulas[f] == tridiagonal);
            check_solves(factor, a, l, n, sizes[s][2]);
            tw_cholesky_destroy(factor);
            free(a), free(l);
        }
}

/* The largest error of a tile of L L^T. Solving gives L^-1, from which L follows by substitution. */
static double worst_tile(const tw_cholesky *factor, const double *a, int64_t n, int64_t tile) {
    double *inverse = calloc((size_t)(2 * n * n), sizeof *inverse), *l = inverse + n * n, squares[8][8] = {0},
           worst = 0;
    for (int64_t i = 0; i < n; i++) inverse[i * n + i] = 1;
    assert_int_equal(tw_cholesky_solve(factor, TW_CHOLESKY_LOWER, n, inverse, n, &error), TW_OK);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = i; j >= 0; j--) {
            double rest = i == j;
            for (int64_t k = j + 1; k <= i; k++) rest -= l[i * n + k] * inverse[j * n + k];
            l[i * n + j] = rest / inverse[j * n + j];
        }
        for (int64_t j = 0; j <= i; j++) {
            double miss = a[i * n + j];
            for (int64_t k = 0; k <= j; k++) miss -= l[i * n + k] * l[j * n + k];
            worst = fmax(worst, squares[i / tile][j / tile] += miss * miss);
        }
    }
    free(inverse);
    return sqrt(worst);
}

static void every_tile_uses_and_keeps_its_tolerance(void **state) {
    (void)state;
    enum { N = 300, TILE = 72 };
    double *a = tabulate(smooth, N), rank = 0;
    for (int digits = 2; digits <= 10; digits += 4) {
        double tolerance = pow(10, -digits);
        tw_cholesky *factor = NULL;
        assert_int_equal(factorise(a, N, (tw_cholesky_options){.tolerance = tolerance, .tile = TILE}, &factor), TW_OK);
        double worst = worst_tile(factor, a, N, TILE);
        assert_true(worst <= 1.001 * tolerance && worst > tolerance / 2);
        assert_true(tw_cholesky_about(factor)->mean_rank > rank);
        rank = tw_cholesky_about(factor)->mean_rank;
        tw_cholesky_destroy(factor);
    }
    assert_true(rank < TILE / 2.0);
    free(a);
}

static void threads_do_not_change_the_bits(void **state) {
    (void)state;
    enum { N = 260, COLUMNS = 100 };
    static double x[2][N * COLUMNS];
    double *a = tabulate(smooth, N);
    for (int run = 0; run < 2; run++) {
        tw_cholesky *factor = NULL;
        tw_cholesky_options options = {.tolerance = 1e-5, .tile = 40, .threads = 1 + 2 * run};
        assert_int_equal(factorise(a, N, options, &factor), TW_OK);
        memcpy(x[run], a, sizeof x[run]);
        assert_int_equal(tw_cholesky_solve(factor, TW_CHOLESKY_WHOLE, COLUMNS, x[run], N, &error), TW_OK);
        tw_cholesky_destroy(factor);
    }
    assert_memory_equal(x[0], x[1], sizeof x[0]);
    free(a);
}

static void expect(tw_status actual, tw_status wanted, const char *cause) {
    assert_int_equal(actual, wanted);
    if (!strstr(error.message, cause)) fail_msg("\"%s\" lacks \"%s\"", error.message, cause);
}

static int stop(void *context, const char *activity, double fraction) {
    (void)context, (void)activity;
    return fraction == 0;
}

static void fill_with_a_gap(void *context, int64_t row, int64_t column, int64_t rows, int64_t columns, double *block,
                            int64_t ld) {
    (void)context;
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            block[i + j * ld] = row + i == 41 && column + j == 17 ? NAN : smooth(row + i, column + j, 0);
}

static void failures_name_their_cause(void **state) {
    (void)state;
    enum { N = 50 };
    double *a = tabulate(smooth, N), x[N] = {[7] = INFINITY};
    int64_t row = -1;
    tw_cholesky *factor = NULL;
    tw_cholesky_options options = {.tolerance = 1e-8, .tile = 16, .threads = 2, .failed_row = &row};
    assert_int_equal(factorise(a, N, options, &factor), TW_OK);
    expect(tw_cholesky_solve(factor, TW_CHOLESKY_WHOLE, 1, x, N, &error), TW_INPUT, "row 7 of right-hand side 0");
    expect(tw_cholesky_solve(factor, TW_CHOLESKY_WHOLE, 1, x, N - 1, &error), TW_INPUT, "50 rows");
    tw_cholesky_destroy(factor);
    expect(factorise(a, N, (tw_cholesky_options){.watcher.report = stop}, &factor), TW_INTERRUPTED, "interrupted");
    expect(factorise(a, N, (tw_cholesky_options){.tolerance = NAN}, &factor), TW_INPUT, "tolerance");
    expect(tw_cholesky_create(&(tw_cholesky_matrix){N, fill_with_a_gap, NULL}, &options, &factor, &error), TW_INPUT,
           "(41, 17)");
    a[35 * N + 35] = 0.01;
    expect(factorise(a, N, options, &factor), TW_DIVERGED, "not positive definite: row 35");
    assert_true(row == 35 && !factor);
    a[3 * N + 40] = 9;
    expect(factorise(a, N, options, &factor), TW_INPUT, "not symmetric: [40, 3]");
    a[3 * N + 40] = NAN;
    expect(factorise(a, N, options, &factor), TW_INPUT, "[3, 40]");
    expect(factorise((double[]){0.1, 0.3, 0.3, 0.9}, 2, options, &factor), TW_DIVERGED, "row 1");
    expect(factorise((double[]){1, 0, 0, 1e-200}, 2, options, &factor), TW_INPUT, "under 1e-110 times");
    expect(factorise((double[]){1, 0, 0, 1e200}, 2, options, &factor), TW_INPUT, "over 1e140 times");
    tw_ndarray oblong = tw_ndarray_view(a, TW_FLOAT64, 2, (int64_t[]){2, 3});
    expect(tw_cholesky_create_from_array(&oblong, &options, &factor, &error), TW_INPUT, "square");
    free(a);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_tolerance_gives_the_dense_factor),
                                       cmocka_unit_test(every_tile_uses_and_keeps_its_tolerance),
                                       cmocka_unit_test(threads_do_not_change_the_bits),
                                       cmocka_unit_test(failures_name_their_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
