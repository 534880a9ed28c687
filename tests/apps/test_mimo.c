/* The detector, with every set of kernels, against Gram-Schmidt and the whole product and search. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "apps/mimo/receiver.h"
#include "base/array.h"
#include "base/philox.h"
#include "unit.h"

enum { MOST = 40 };

static tw_error error;

typedef struct problem {
    int receivers, senders, count;
    double noise;
    double complex points[256], h[MOST][MOST], y[MOST];
    int32_t sent[MOST];
} problem;

static double uniform(void) {
    static unsigned counter;
    return tw_random_f64(tw_philox(counter++, 0, 0, 0, 3, 4));
}

static double complex gaussian(void) {
    double radius = sqrt(-log(uniform()));
    return radius * cexp(2 * M_PI * I * uniform());
}

static void pose(problem *p, int receivers, int senders, int count, double noise) {
    *p = (problem){.receivers = receivers, .senders = senders, .count = count, .noise = noise};
    assert_int_equal(tw_mimo_qam(count, (double *)p->points, &error), TW_OK);
    for (int j = 0; j < senders; j++) p->sent[j] = (int32_t)(uniform() * count);
    for (int i = 0; i < receivers; i++) {
        p->y[i] = sqrt(noise) * gaussian();
        for (int j = 0; j < senders; j++) p->h[i][j] = gaussian(), p->y[i] += p->h[i][j] * p->points[p->sent[j]];
    }
}

/* ---- The reference ---- */

/* Column `senders` is the signal, so r's last column is Q^H y. */
typedef struct triangle {
    double complex r[MOST][MOST + 1];
    int order[MOST];
} triangle;

static double complex inner(const double complex *a, const double complex *b) {
    double complex sum = 0;
    for (int i = 0; i < 2 * MOST; i++) sum += conj(a[i]) * b[i];
    return sum;
}

static void gram_schmidt(const problem *p, bool sorted, triangle *t) {
    static double complex q[MOST + 1][2 * MOST], by_sender[MOST][MOST + 1];
    int n = p->senders;
    bool is_taken[MOST + 1] = {0};
    memset(q, 0, sizeof q), memset(by_sender, 0, sizeof by_sender);
    for (int j = 0; j <= n; j++) {
        for (int i = 0; i < p->receivers; i++) q[j][i] = j < n ? p->h[i][j] : p->y[i];
        if (sorted && j < n) q[j][MOST + j] = sqrt(p->noise);
    }
    for (int k = 0; k < n; k++) {
        int next = sorted ? -1 : k;
        for (int j = 0; sorted && j < n; j++)
            if (!is_taken[j] && (next < 0 || creal(inner(q[j], q[j])) < creal(inner(q[next], q[next])))) next = j;
        double norm = sqrt(creal(inner(q[next], q[next])));
        t->order[k] = next, is_taken[next] = true, by_sender[k][next] = norm;
        for (int i = 0; i < 2 * MOST; i++) q[next][i] /= norm;
        for (int j = 0; j <= n; j++) {
            if (is_taken[j]) continue;
            by_sender[k][j] = inner(q[next], q[j]);
            for (int i = 0; i < 2 * MOST; i++) q[j][i] -= by_sender[k][j] * q[next][i];
        }
    }
    for (int k = 0; k < n; k++)
        for (int j = 0; j <= n; j++) t->r[k][j] = by_sender[k][j < n ? t->order[j] : n];
}

static void spell(const problem *p, int column, int lo, int hi, int *s) {
    for (int j = hi - 1; j >= lo; j--) s[j] = column % p->count, column /= p->count;
}

static void detect_slowly(const problem *p, tw_mimo_detector detector, int32_t *symbols) {
    static triangle t;
    int s[MOST] = {0}, n = p->senders;
    gram_schmidt(p, detector.method == TW_MIMO_SORTED, &t);
    for (int hi = n; hi > 0; hi -= detector.levels) {
        int lo = (int)tw_max(hi - detector.levels, 0);
        int best = 0, columns = (int)pow(p->count, hi - lo);
        double least = INFINITY;
        for (int column = 0; column < columns; column++) {
            double cost = 0;
            spell(p, column, lo, hi, s);
            for (int i = lo; i < hi; i++) {
                double complex residual = t.r[i][n];
                for (int j = i; j < n; j++) residual -= t.r[i][j] * p->points[s[j]];
                cost += creal(residual * conj(residual));
            }
            if (cost < least) least = cost, best = column;
        }
        spell(p, best, lo, hi, s);
    }
    for (int j = 0; j < n; j++) symbols[t.order[j]] = s[j];
}

/* Gauss-Jordan on [H^H H + N0 I | H^H H | H^H y], which leaves F H and F y. */
static void detect_linearly(const problem *p, int32_t *symbols) {
    static double complex a[MOST][2 * MOST + 1];
    int n = p->senders;
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= 2 * n; j++) {
            a[i][j] = i == j ? p->noise : 0;
            for (int k = 0; k < p->receivers; k++) a[i][j] += conj(p->h[k][i]) * (j < 2 * n ? p->h[k][j % n] : p->y[k]);
        }
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 2 * n; j >= k && i != k; j--) a[i][j] -= a[i][k] / a[k][k] * a[k][j];
    for (int i = 0; i < n; i++) {
        double complex estimate = a[i][2 * n] / a[i][n + i];
        symbols[i] = 0;
        for (int m = 0; m < p->count; m++)
            if (cabs(estimate - p->points[m]) < cabs(estimate - p->points[symbols[i]])) symbols[i] = m;
    }
}

/* ---- The detector ---- */

static void assert_every_kernel_gives(const problem *p, tw_mimo_detector detector, const int32_t *expected) {
    tw_alphabet *alphabet = NULL;
    tw_watch pace = {0};
    tw_receiver r;
    assert_int_equal(tw_alphabet_create((tw_mimo_constellation){.count = p->count}, &alphabet, &error), TW_OK);
    assert_int_equal(
        tw_receiver_create((tw_mimo_shape){1, p->receivers, p->senders}, alphabet, detector.levels, &pace, &r, &error),
        TW_OK);
    for (int i = 0; i < p->receivers; i++) {
        tw_planar_set(r.signal, i, p->y[i]);
        for (int j = 0; j < p->senders; j++) tw_planar_set(r.channel, i * r.pitch + j, p->h[i][j]);
    }
    for (int choice = 0; (r.kernels = tw_mimo_kernels_choose(choice)); choice++) {
        int32_t symbols[MOST];
        assert_true(tw_receiver_correlate(&r));
        tw_receiver_factor(&r, detector.method, p->noise);
        tw_receiver_project(&r);
        tw_receiver_decide(&r, detector.levels, symbols);
        if (memcmp(symbols, expected, (size_t)p->senders * sizeof *symbols) != 0)
            fail_msg("kernels %d differ: %d x %d, %d points, %s, %d levels", choice, p->receivers, p->senders, p->count,
                     tw_mimo_method_name(detector.method), detector.levels);
    }
    tw_receiver_release(&r);
    free(alphabet);
}

static void matches_the_whole_product_and_search(void **state) {
    (void)state;
    static const int shapes[][2] = {{1, 1}, {3, 2}, {4, 4}, {7, 7}, {9, 8}, {17, 17}, {40, 33}, {3, 6}};
    static const int searches[][2] = {{2, 7}, {4, 1}, {4, 5}, {8, 3}, {16, 2}, {16, 3}, {32, 2}, {64, 2}, {256, 1}};
    static problem p;
    int32_t expected[MOST];
    for (int i = 0; i < TW_COUNT(shapes); i++)
        for (int k = 0; k < 3 * TW_COUNT(searches); k++) {
            pose(&p, shapes[i][0], shapes[i][1], searches[k / 3][0], shapes[i][1] * pow(10, 0.5 - k % 3));
            for (tw_mimo_method method = TW_MIMO_SORTED; method <= TW_MIMO_MMSE; method++) {
                tw_mimo_detector detector = {method, searches[k / 3][1]};
                if (method == TW_MIMO_PLAIN && p.receivers < p.senders) continue;
                if (method == TW_MIMO_MMSE)
                    detect_linearly(&p, expected);
                else
                    detect_slowly(&p, detector, expected);
                assert_every_kernel_gives(&p, detector, expected);
            }
        }
}

static void recovers_noiseless_symbols_at_every_level(void **state) {
    (void)state;
    static problem p;
    for (int levels = 1; levels <= 14; levels++) {
        pose(&p, 13, 13, 64, 0);
        for (tw_mimo_method method = TW_MIMO_SORTED; method <= TW_MIMO_MMSE; method++)
            assert_every_kernel_gives(&p, (tw_mimo_detector){method, levels}, p.sent);
    }
}

/* With y = 0 and H = I, 16-QAM's inner points 0, 4, 8 and 12 tie. With H = 0 everything does. */
static void ties_go_to_the_lowest_indices(void **state) {
    (void)state;
    static problem p = {.receivers = 20, .senders = 20, .count = 16};
    static const int32_t zeros[MOST];
    assert_every_kernel_gives(&p, (tw_mimo_detector){TW_MIMO_PLAIN, 20}, zeros);
    assert_every_kernel_gives(&p, (tw_mimo_detector){TW_MIMO_MMSE, 0}, zeros);
    for (int i = 0; i < p.senders; i++) p.h[i][i] = 1;
    assert_every_kernel_gives(&p, (tw_mimo_detector){TW_MIMO_PLAIN, 3}, zeros);

    /* Two BPSK senders on one path cancel as (0, 1) or as (1, 0), and the search meets (1, 0) first. */
    p = (problem){.receivers = 2, .senders = 2, .count = 2, .h = {{1, 1}}};
    assert_every_kernel_gives(&p, (tw_mimo_detector){TW_MIMO_PLAIN, 2}, (int32_t[]){0, 1});
}

static void qam_has_unit_energy_and_gray_labels(void **state) {
    (void)state;
    static double complex points[TW_MIMO_MOST_POINTS];
    for (int bits = 1; bits <= 9; bits++) {
        int count = 1 << bits, pairs = 0, flips = 0;
        double energy = 0, nearest = INFINITY;
        assert_int_equal(tw_mimo_qam(count, (double *)points, &error), TW_OK);
        for (int m = 0; m < count; m++) energy += pow(cabs(points[m]), 2) / count;
        for (int m = 1; m < count; m++) nearest = fmin(nearest, cabs(points[m] - points[0]));
        for (int m = 0; m < count; m++)
            for (int other = 0; other < m; other++) {
                assert_true(cabs(points[m] - points[other]) > 0.999 * nearest);
                if (cabs(points[m] - points[other]) < 1.001 * nearest) pairs++, flips += __builtin_popcount(m ^ other);
            }
        assert_true(fabs(energy - 1) < 1e-12);
        assert_true(bits % 2 && bits > 3 ? flips < 1.2 * pairs : flips == pairs);
        if (count == 32) assert_true(fabs(nearest - 2 / sqrt(20)) < 1e-12);
        for (int m = 0; count == 16 && m < 4; m++)
            assert_true(cabs(points[m] * sqrt(10) - CMPLX(1 + (m & 2), 1 + m % 2 * 2)) < 1e-12);
    }
    assert_int_equal(tw_mimo_qam(12, (double *)points, &error), TW_INPUT);
}

static int stop_on_second_call(void *context, const char *activity, double fraction) {
    (void)activity, (void)fraction;
    return ++*(int *)context > 1;
}

/* All 4^40 combinations tie here, so only the watcher can end the search. */
static void a_watcher_can_stop_one_long_search(void **state) {
    (void)state;
    static float h[MOST][MOST], y[MOST];
    int32_t symbols[MOST];
    int calls = 0;
    for (int i = 0; i < MOST; i++) h[i][i] = 1;
    tw_mimo_options options = {{.count = 4}, {TW_MIMO_PLAIN, MOST}, .watcher = {stop_on_second_call, &calls}};
    tw_ndarray channel = tw_ndarray_view(h, TW_FLOAT32, 2, (int64_t[]){MOST, MOST});
    tw_ndarray received = tw_ndarray_view(y, TW_FLOAT32, 1, (int64_t[]){MOST});
    assert_int_equal(tw_mimo_detect(&options, &channel, &received, symbols, &error), TW_INTERRUPTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_the_whole_product_and_search),
        cmocka_unit_test(recovers_noiseless_symbols_at_every_level),
        cmocka_unit_test(ties_go_to_the_lowest_indices),
        cmocka_unit_test(qam_has_unit_energy_and_gray_labels),
        cmocka_unit_test(a_watcher_can_stop_one_long_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
