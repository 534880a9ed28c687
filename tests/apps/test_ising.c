/* Every kernel against a site-by-site reference, and the physics against exact sums. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "apps/ising/ising.h"
#include "apps/ising/statistics.h"
#include "base/array.h"
#include "base/philox.h"
#include "unit.h"

static tw_error error;

#define assert_near(actual, expected, tolerance)                                                                       \
    if (!(fabs((actual) - (expected)) <= (tolerance)))                                                                 \
    fail_msg("%s is %.10g, not %.10g within %g", #actual, actual, (double)(expected), (double)(tolerance))

static tw_ising *create(tw_ising_options options) {
    tw_ising *ising = NULL;
    if (tw_ising_create(&options, &ising, &error) != TW_OK) fail_msg("%s", error.message);
    return ising;
}

static int8_t *spins_of(tw_ising *ising) {
    int64_t size = ising->options.size;
    int8_t *spins = malloc((size_t)(size * size));
    assert_int_equal(tw_ising_get_spins(ising, 0, size, spins, &error), TW_OK);
    return spins;
}

/* ---- The reference: a byte to a spin, and a decision at a time ---- */

typedef struct reference {
    tw_ising_options options;
    int8_t *spins;
    uint32_t (*streams)[4];
} reference;

static uint32_t xoshiro(uint32_t s[4]) {
    uint32_t sum = s[0] + s[3], result = (sum << 7 | sum >> 25) + s[0], t = s[1] << 9;
    s[2] ^= s[0], s[3] ^= s[1], s[1] ^= s[2], s[0] ^= s[3], s[2] ^= t, s[3] = s[3] << 11 | s[3] >> 21;
    return result;
}

static int8_t *site(const reference *r, int64_t row, int64_t column) {
    int64_t size = r->options.size;
    return r->spins + (row + size) % size * size + (column + size) % size;
}

static void update_word(reference *r, int part, int64_t word, uint32_t stream[4]) {
    int64_t half = r->options.size / 2, row_words = (half + 31) / 32, row = word / row_words * 2 + part / 2;
    uint32_t coins[TW_ISING_DIGITS], spares[2];
    for (int j = TW_ISING_DIGITS - 1; j >= 0; j--) coins[j] = xoshiro(stream);
    spares[0] = xoshiro(stream), spares[1] = xoshiro(stream);
    for (int bit = 0, spent = 0; bit < 32 && row < 2 * half && word % row_words * 32 + bit < half; bit++) {
        int64_t column = (word % row_words * 32 + bit) * 2 + part % 2;
        int8_t *spin = site(r, row, column);
        int sum = *site(r, row - 1, column) + *site(r, row + 1, column) + *site(r, row, column - 1) +
                  *site(r, row, column + 1);
        double local = sum + r->options.field, chance = exp(-2 * fabs(local) / r->options.temperature);
        if (r->options.method == TW_ISING_HEAT_BATH) {
            chance = 1 / (1 + 1 / chance);
        } else if (*spin * local <= 0) {
            *spin = (int8_t) - *spin;
            continue;
        }
        uint64_t digits = (uint64_t)fmin(round(ldexp(chance, 39)), 0x1p39 - 1);
        int toss = 0;
        while (toss < TW_ISING_DIGITS && !(coins[toss] >> bit & 1)) toss++;
        bool defies = toss < TW_ISING_DIGITS ? digits >> (38 - toss) & 1
                                             : (spent < 2 ? spares[spent++] : xoshiro(stream)) < (uint32_t)digits;
        *spin = (int8_t)((local >= 0) != defies ? 1 : -1);
    }
}

static void sweep_reference(reference *r) {
    int64_t half = r->options.size / 2, words = (half * ((half + 31) / 32) + 15) / 16 * 16;
    for (int i = 0; i < 4; i++)
        for (int64_t word = 0; word < words; word++)
            update_word(r, (int[]){0, 3, 1, 2}[i], word, r->streams[word / 256 * 16 + word % 16]);
}

static tw_ising_census census_of(const reference *r) {
    tw_ising_census census = {0};
    for (int64_t row = 0; row < r->options.size; row++)
        for (int64_t column = 0; column < r->options.size; column++) {
            int8_t spin = *site(r, row, column);
            census.up += spin > 0;
            census.unlike += (spin != *site(r, row + 1, column)) + (spin != *site(r, row, column + 1));
        }
    return census;
}

static reference copy_of(tw_ising *ising) {
    const tw_ising_layout *layout = &ising->lattice.layout;
    reference r = {ising->options, spins_of(ising), calloc((size_t)layout->blocks * 16, sizeof *r.streams)};
    for (int64_t i = 0; i < layout->blocks * 64; i++)
        r.streams[i / 64 * 16 + i % 16][i / 16 % 4] = ising->lattice.memory[layout->streams + i];
    return r;
}

static void compare_with_reference(tw_ising_options options) {
    enum { SWEEPS = 3 };
    tw_ising *ising = create(options);
    reference r = copy_of(ising);
    tw_ising_destroy(ising);
    tw_ising_census expected[SWEEPS];
    for (int sweep = 0; sweep < SWEEPS; sweep++) sweep_reference(&r), expected[sweep] = census_of(&r);
    for (int choice = 0; tw_ising_kernel_choose(choice); choice++) {
        tw_ising_census censuses[SWEEPS] = {{0}};
        ising = create(options);
        tw_lattice_sweep(&ising->lattice, tw_ising_kernel_choose(choice), 1 + choice % 3, 1, NULL);
        tw_lattice_sweep(&ising->lattice, tw_ising_kernel_choose(choice), 3 - choice % 3, SWEEPS - 1, censuses + 1);
        int8_t *spins = spins_of(ising);
        if (memcmp(spins, r.spins, (size_t)(options.size * options.size)) != 0)
            fail_msg("kernel %d differs at size %d, field %g", choice, (int)options.size, options.field);
        assert_memory_equal(censuses + 1, expected + 1, (SWEEPS - 1) * sizeof *expected);
        free(spins);
        tw_ising_destroy(ising);
    }
    free(r.spins), free(r.streams);
}

static void kernels_match_the_reference(void **state) {
    (void)state;
    static const int sizes[] = {2, 4, 6, 30, 34, 62, 64, 66, 128, 130, 190, 322};
    static const double fields[] = {0, 0.3, -2, 4.5};
    for (int i = 0; i < TW_COUNT(sizes); i++)
        for (int k = 0; k < 2 * TW_COUNT(fields); k++)
            compare_with_reference((tw_ising_options){.size = sizes[i],
                                                      .temperature = 1.5 + 0.4 * k,
                                                      .field = fields[k / 2],
                                                      .method = k % 2,
                                                      .start = (i + k) % 3 != 0,
                                                      .seed = (uint64_t)i});
    compare_with_reference((tw_ising_options){.size = 1090, .temperature = 2.3, .start = TW_ISING_RANDOM});
}

static void generator_is_xoshiro128_plus_plus(void **state) {
    (void)state;
    uint32_t s[4] = {1, 2, 3, 4};
    assert_int_equal(xoshiro(s), 641);
    assert_int_equal(xoshiro(s), 1573767);
    assert_int_equal(xoshiro(s), 3222811527U);
}

/* ---- Physics ---- */

static void assert_within_errors(tw_ising_estimate estimate, double exact) {
    assert_true(estimate.error > 0 && estimate.error < 0.05 * fabs(exact) + 0.01);
    assert_near(estimate.value, exact, 4 * estimate.error);
}

static tw_ising_result measure(tw_ising_options options, int64_t warmup, int64_t sweeps) {
    tw_ising *ising = create(options);
    tw_ising_result result;
    assert_int_equal(tw_ising_measure(ising, warmup, sweeps, &result, &error), TW_OK);
    tw_ising_destroy(ising);
    return result;
}

/* By summing over all 65536 states. */
static tw_ising_result exact_4x4(double temperature, double field) {
    double z = 0, e1 = 0, e2 = 0, a1 = 0, m1 = 0, m2 = 0, m4 = 0;
    for (unsigned s = 0; s < 1 << 16; s++) {
        unsigned down = (s >> 4 | s << 12) & 0xffff, right = (s >> 1 & 0x7777) | (s << 3 & 0x8888);
        double m = __builtin_popcount(s) / 8.0 - 1;
        double e = (__builtin_popcount(s ^ down) + __builtin_popcount(s ^ right)) / 8.0 - 2 - field * m;
        double w = exp(-16 * e / temperature);
        z += w, e1 += w * e, e2 += w * e * e, a1 += w * fabs(m), m1 += w * m, m2 += w * m * m, m4 += w * m * m * m * m;
    }
    return (tw_ising_result){.energy.value = e1 / z,
                             .magnetisation.value = a1 / z,
                             .signed_magnetisation.value = m1 / z,
                             .heat_capacity.value = 16 * (e2 / z - pow(e1 / z, 2)) / pow(temperature, 2),
                             .susceptibility.value = 16 * (m2 / z - pow(a1 / z, 2)) / temperature,
                             .binder.value = 1 - m4 * z / (3 * m2 * m2)};
}

static void matches_the_exact_4x4_lattice(void **state) {
    (void)state;
    static const double conditions[][2] = {{1.5, 0}, {2, 0}, {2.269, 0}, {3, 0}, {2.5, 0.2}, {3, -1}, {4, 2}};
    assert_near(exact_4x4(2, 0).energy.value, -1.75538029, 1e-8);
    assert_near(exact_4x4(3, 0).magnetisation.value, 0.60129133, 1e-8);
    assert_near(exact_4x4(2.269, 0).binder.value, 0.61722364, 1e-8);
    for (int k = 0; k < 2 * TW_COUNT(conditions); k++) {
        double temperature = conditions[k / 2][0], field = conditions[k / 2][1];
        tw_ising_result exact = exact_4x4(temperature, field);
        tw_ising_result r = measure(
            (tw_ising_options){.size = 4, .temperature = temperature, .field = field, .method = k % 2}, 100, 150000);
        assert_within_errors(r.energy, exact.energy.value);
        assert_within_errors(r.magnetisation, exact.magnetisation.value);
        assert_within_errors(r.heat_capacity, exact.heat_capacity.value);
        assert_within_errors(r.susceptibility, exact.susceptibility.value);
        assert_within_errors(r.binder, exact.binder.value);
        if (field != 0) assert_within_errors(r.signed_magnetisation, exact.signed_magnetisation.value);
    }
}

static void onsagers_solution_has_its_known_values(void **state) {
    (void)state;
    static const double known[][3] = {{1.5, -1.95111657, 0.98649960},
                                      {2, -1.74556458, 0.91131938},
                                      {2.269, -1.41511109, 0.37688923},
                                      {3, -0.81730959, 0},
                                      {1e-3, -2, 1}};
    for (int i = 0; i < TW_COUNT(known); i++) {
        double t = known[i][0], slope = (tw_ising_onsager(t + 1e-7).energy - tw_ising_onsager(t - 1e-7).energy) / 2e-7;
        assert_near(tw_ising_onsager(t).energy, known[i][1], 1e-8);
        assert_near(tw_ising_onsager(t).magnetisation, known[i][2], 1e-8);
        assert_near(tw_ising_onsager(t).heat_capacity, slope, 1e-6);
    }
    assert_near(tw_ising_onsager(TW_ISING_CRITICAL_TEMPERATURE).energy, -M_SQRT2, 1e-12);
}

static void matches_onsager(void **state) {
    (void)state;
    for (int k = 0; k < 6; k++) {
        double temperature = (double[]){1.5, 2, 3}[k / 2];
        tw_ising_exact exact = tw_ising_onsager(temperature);
        tw_ising_result r =
            measure((tw_ising_options){.size = 250, .temperature = temperature, .method = k % 2}, 300, 8000);
        assert_true(r.energy.error < 3e-4);
        assert_within_errors(r.energy, exact.energy);
        assert_within_errors(r.heat_capacity, exact.heat_capacity);
        if (exact.magnetisation > 0) assert_within_errors(r.magnetisation, exact.magnetisation);
    }
}

/* ---- Error bars ---- */

/* Over independent runs, (value - mean)/error must have a spread near 1, where a naive bar would give about 4. */
static void error_bars_match_the_scatter_of_replicas(void **state) {
    (void)state;
    enum { RUNS = 60, QUANTITIES = 5 };
    double sum[QUANTITIES] = {0}, squares[QUANTITIES] = {0}, claimed[QUANTITIES] = {0};
    for (uint32_t run = 0; run < RUNS; run++) {
        tw_ising_result r = measure((tw_ising_options){.size = 16, .temperature = 2.4, .replica = run}, 300, 10000);
        tw_ising_estimate all[] = {r.energy, r.magnetisation, r.heat_capacity, r.susceptibility, r.binder};
        for (int k = 0; k < QUANTITIES; k++)
            sum[k] += all[k].value, squares[k] += pow(all[k].value, 2), claimed[k] += pow(all[k].error, 2) / RUNS;
    }
    for (int k = 0; k < QUANTITIES; k++)
        assert_near(sqrt((squares[k] - sum[k] * sum[k] / RUNS) / (RUNS - 1) / claimed[k]), 1, 0.3);
}

/* x' = rho x + noise has the correlation time (1 + rho) / (2 - 2 rho), whether bins are shorter or longer than it. */
static void finds_a_known_correlation_time(void **state) {
    (void)state;
    for (int k = 0; k < 2; k++) {
        double rho = k ? 0.9 : 0.995, x = 0;
        tw_ising_record *record = calloc(1, sizeof *record);
        for (unsigned i = 0; i < 500001; i++) {
            x = rho * x + tw_random_f64(tw_philox(i, 0, 0, 0, 1, 2)) - 0.5;
            tw_ising_record_add(record, 1e-9 * x - 1, 0.5);
        }
        tw_ising_result r = tw_ising_record_summarise(record, 1e18, 1);
        assert_near(r.correlation_time / ((1 + rho) / (2 - 2 * rho)), 1, 0.25);
        assert_near(r.heat_capacity.value * 12 * (1 - rho * rho), 1, 0.1);
        assert_true(r.magnetisation.value == 0.5 && r.magnetisation.error == 0);
        free(record);
    }
}

/* ---- The API ---- */

static void spins_go_in_and_set_the_energy(void **state) {
    (void)state;
    enum { SIZE = 70 };
    int8_t rows[SIZE][SIZE];
    double energy = 0, magnetisation = 0;
    tw_ising *ising = create((tw_ising_options){.size = SIZE, .temperature = 3});
    for (int row = 0; row < SIZE; row++) memset(rows[row], row < 20 ? -1 : 1, SIZE);
    assert_int_equal(tw_ising_set_spins(ising, 0, 21, rows[0], &error), TW_OK);
    assert_int_equal(tw_ising_set_conditions(ising, 0.01, 0.5, &error), TW_OK);
    assert_int_equal(tw_ising_sweep(ising, 1, &energy, &magnetisation, &error), TW_OK);
    assert_near(magnetisation, 30.0 / SIZE, 1e-15);
    assert_near(energy, -2 + (4 - 0.5 * 30) / SIZE, 1e-15);
    rows[1][3] = 0;
    assert_int_equal(tw_ising_set_spins(ising, 10, 2, rows[0], &error), TW_INPUT);
    assert_non_null(strstr(error.message, "(11, 3)"));
    assert_int_equal(tw_ising_get_spins(ising, SIZE - 1, 2, rows[0], &error), TW_INPUT);
    assert_int_equal(tw_ising_set_conditions(ising, NAN, 0, &error), TW_INPUT);
    tw_ising_destroy(ising);
}

static int stop_at_once(void *context, const char *activity, double fraction) {
    (void)context, (void)activity, (void)fraction;
    return 1;
}

static void a_watcher_can_stop_it(void **state) {
    (void)state;
    tw_ising_options options = {.size = 8, .threads = 2, .watcher = {stop_at_once, NULL}};
    tw_ising_job job = {.temperatures = (double[]){2, 3}, .count = 2, .sweeps = INT64_C(1) << 50};
    tw_ising_result results[2];
    assert_int_equal(tw_ising_run(&options, &job, results, NULL, &error), TW_INTERRUPTED);
    assert_true(results[0].sweeps == 0 && results[1].sweeps == 0);
}

static void a_spin_takes_little_more_than_a_bit(void **state) {
    (void)state;
    tw_ising_layout layout = tw_lattice_lay_out(65536);
    assert_near(8 * (double)tw_lattice_bytes(&layout) / 0x1p32, 1.0625, 0.001);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_match_the_reference),
        cmocka_unit_test(generator_is_xoshiro128_plus_plus),
        cmocka_unit_test(matches_the_exact_4x4_lattice),
        cmocka_unit_test(onsagers_solution_has_its_known_values),
        cmocka_unit_test(matches_onsager),
        cmocka_unit_test(error_bars_match_the_scatter_of_replicas),
        cmocka_unit_test(finds_a_known_correlation_time),
        cmocka_unit_test(spins_go_in_and_set_the_energy),
        cmocka_unit_test(a_watcher_can_stop_it),
        cmocka_unit_test(a_spin_takes_little_more_than_a_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
