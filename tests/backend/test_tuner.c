/* The tuner, on an imaginary computer whose best tiling is known. */
#include <math.h>

#include "backend/cpu/tuner.h"
#include "unit.h"

static const tw_tiling start = {8, 2, 16, 100, 2}, largest = {64, 32, 200, 100, 2}, no_rival = {0};

static double pace_of(const tw_tiling *tiling) {
    return 1 + fabs(log2(tiling->steps / 32.0)) + fabs(log2((double)tiling->rows)) +
           fabs(log2((double)tiling->width / 64)) + fabs(log2((double)tiling->length / 100));
}

static void observe(tw_tuner *tuner, int samples) {
    for (int i = 0; i < samples; i++) {
        assert_in_range(tuner->now.steps, 1, largest.steps);
        assert_in_range(tuner->now.rows, 1, largest.rows);
        assert_in_range(tuner->now.width, 1, largest.width);
        assert_in_range(tuner->now.length, 1, largest.length);
        tw_tuner_observe(tuner, 0.1, 1 / pace_of(&tuner->now));
    }
}

static void it_finds_the_best_and_then_stays_there(void **state) {
    (void)state;
    tw_tuner tuner = tw_tuner_start(&start, &no_rival, &largest);
    observe(&tuner, 200);
    for (int i = 0; i < 10; i++, observe(&tuner, 1)) assert_true(pace_of(&tuner.now) == 1);
}

static void a_faster_rival_is_taken_and_a_slower_one_is_not(void **state) {
    (void)state;
    const tw_tiling whole = {8, 2, TW_WHOLE_ROWS, 100, 2, true};
    for (int is_faster = 0; is_faster < 2; is_faster++) {
        tw_tuner tuner = tw_tuner_start(&start, &whole, &largest);
        for (int i = 0; i < 200; i++)
            tw_tuner_observe(&tuner, 0.1, tuner.now.width != TW_WHOLE_ROWS ? 1 : is_faster ? 2 : 0.5);
        assert_int_equal(tuner.now.width, is_faster ? TW_WHOLE_ROWS : start.width);
        assert_int_equal(tuner.found.rival.width, is_faster ? start.width : TW_WHOLE_ROWS);
    }
}

static void a_short_run_is_left_alone(void **state) {
    (void)state;
    tw_tuner tuner = tw_tuner_start(&start, &no_rival, &largest);
    observe(&tuner, 2);
    assert_false(tuner.is_trying);
    observe(&tuner, 1);
    assert_true(tuner.is_trying);
}

static void slow_trials_cost_a_small_share_of_a_run(void **state) {
    (void)state;
    enum { SAMPLES = 100 };
    tw_tuner tuner = tw_tuner_start(&start, &no_rival, &largest);
    for (int i = 0; i < SAMPLES; i++) tw_tuner_observe(&tuner, tuner.is_trying ? 0.2 : 0.1, 1);
    assert_true(tuner.found.failures > 2);
    assert_true(tuner.age < 1.06 * 0.1 * SAMPLES);
}

static void one_lucky_sample_changes_nothing(void **state) {
    (void)state;
    tw_tuner tuner = tw_tuner_start(&start, &no_rival, &largest);
    for (int i = 0; i < 100; i++) {
        bool is_lucky = tuner.is_trying && !tuner.wins;
        tw_tuner_observe(&tuner, 0.1, is_lucky ? 2 : 1);
    }
    assert_true(pace_of(&tuner.now) == pace_of(&start));
}

static void the_next_run_starts_from_what_was_found(void **state) {
    (void)state;
    tw_tuner tuner = tw_tuner_start(&start, &no_rival, &largest), same = tuner, other = tuner;
    observe(&tuner, 200);
    tw_tuner_remember(&tuner, 1);
    tw_tuner_recall(&same, 1);
    tw_tuner_recall(&other, 2);
    assert_true(pace_of(&same.now) == 1);
    assert_true(pace_of(&other.now) == pace_of(&start));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_finds_the_best_and_then_stays_there),
                                       cmocka_unit_test(a_short_run_is_left_alone),
                                       cmocka_unit_test(slow_trials_cost_a_small_share_of_a_run),
                                       cmocka_unit_test(one_lucky_sample_changes_nothing),
                                       cmocka_unit_test(a_faster_rival_is_taken_and_a_slower_one_is_not),
                                       cmocka_unit_test(the_next_run_starts_from_what_was_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
