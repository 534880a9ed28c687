/* Tests that the bandwidth and arithmetic probes do the work that they report. */
#include <math.h>
#include <string.h>

#include "machine/probes.h"
#include "unit.h"

static void assert_is_rate(double rate) {
    assert_true(isfinite(rate) && rate > 0);
}

/* Three times x = 2x + 1 takes k to 8k + 7. */
static void assert_follows_recurrence(const tw_chains *chains) {
    int width = chains->width;
    assert_true(chains->run(3, 2) == 4 * width * (width - 1) + 7 * width);
}

static void every_instruction_set_does_the_work_it_claims(void **state) {
    (void)state;
    assert_int_equal(tw_simds[tw_simd_count - 1].level, TW_SIMD_BASELINE);
    for (const tw_simd *simd = tw_simds; simd < tw_simds + tw_simd_count; simd++) {
        if (simd->level > tw_host_simd()) continue;
        assert_follows_recurrence(&simd->f32);
        assert_follows_recurrence(&simd->f64);
    }
}

static void an_overstated_width_is_caught(void **state) {
    (void)state;
    tw_chains chains = tw_simds[tw_simd_count - 1].f64;
    chains.width++;
    double flops;
    tw_error error;
    assert_int_equal(tw_peak_measure(&chains, 1, 0, &flops, &error), TW_SYSTEM);
}

static void streams_validate_when_threads_share_unevenly(void **state) {
    (void)state;
    static const int64_t counts[] = {1, 2, 1001, 100003};
    for (int i = 0; i < TW_COUNT(counts); i++) {
        tw_machine machine = {.threads = 3};
        tw_error error;
        assert_int_equal(tw_stream_measure(counts[i], 0.01, &machine, &error), TW_OK);
        assert_is_rate(machine.triad);
    }
}

static void every_figure_is_filled_in(void **state) {
    (void)state;
    tw_machine machine = {0};
    tw_error error;
    assert_int_equal(tw_machine_measure(1, &machine, &error), TW_OK);
    assert_int_equal(machine.threads, 1);
    assert_non_null(machine.simd);
    double rates[] = {machine.copy, machine.scale, machine.sum, machine.triad, machine.flops_f32, machine.flops_f64};
    for (int i = 0; i < TW_COUNT(rates); i++) assert_is_rate(rates[i]);
}

static void impossible_thread_counts_are_refused(void **state) {
    (void)state;
    tw_machine machine;
    tw_error error;
    assert_int_equal(tw_machine_measure(-1, &machine, &error), TW_INPUT);
    assert_int_equal(tw_machine_measure(1000000, &machine, &error), TW_INPUT);
    assert_non_null(strstr(error.message, "1000000"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_set_does_the_work_it_claims),
        cmocka_unit_test(an_overstated_width_is_caught),
        cmocka_unit_test(streams_validate_when_threads_share_unevenly),
        cmocka_unit_test(every_figure_is_filled_in),
        cmocka_unit_test(impossible_thread_counts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
