/* The public API, as a user's program calls it. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "tilewave.h"
#include "unit.h"

static const char *const ring = "param k = 1\n"
                                "axis x from 0 to 8 cells 8 periodic\n"
                                "field gain = 1\n"
                                "field u = index(x)\n"
                                "scalar turns\n"
                                "next u = k*sqrt(gain)*u[x+1]\n"
                                "next turns = turns + 1/8\n"
                                "measure total = sum(u)\n"
                                "measure ends = u(x=linspace(0.5, 7.5, 2))\n"
                                "expect total == 28\n";

static tw_status create(const char *text, const char *k, const char *backend, tw_simulation **sim, tw_error *error) {
    tw_model *model = NULL;
    assert_int_equal(tw_model_parse(text, "test.pde", &model, error), TW_OK);
    if (k) assert_int_equal(tw_model_set_param(model, "k", k, error), TW_OK);
    tw_status status = tw_simulation_create(model, &(tw_options){.backend = backend}, sim, error);
    tw_model_destroy(model);
    return status;
}

static void steps_reads_and_measures(void **state) {
    tw_simulation *sim = NULL;
    double u[8], total = 0, ends[2], turns = 0;
    assert_int_equal(create(ring, "1 + 1", *state, &sim, NULL), TW_OK);
    assert_int_equal(tw_simulation_step(sim, 2, NULL), TW_OK);
    assert_int_equal(tw_simulation_step(sim, 1, NULL), TW_OK);
    assert_true(tw_simulation_steps(sim) == 3 && tw_simulation_time(sim) == 3 && tw_simulation_dt(sim) == 1);
    assert_int_equal(tw_simulation_read(sim, "u", u, 8, NULL), TW_OK);
    for (int i = 0; i < 8; i++) assert_true(u[i] == 8 * ((i + 3) % 8));
    assert_int_equal(tw_simulation_read(sim, "turns", &turns, 1, NULL), TW_OK);
    assert_int_equal(tw_simulation_measure(sim, "total", &total, 1, NULL), TW_OK);
    assert_int_equal(tw_simulation_measure(sim, "ends", ends, 2, NULL), TW_OK);
    assert_true(turns == 0.375 && total == 224 && ends[0] == 24 && ends[1] == 16);
    assert_int_equal(tw_simulation_expect(sim, NULL), TW_EXPECTATION);
    assert_string_equal(tw_simulation_field_name(sim, 2), "turns");
    assert_null(tw_simulation_field_name(sim, 3));
    assert_string_equal(tw_simulation_measure_name(sim, 1), "ends");
    tw_simulation_destroy(sim);
}

static void writing_a_fixed_field_renews_what_was_computed_from_it(void **state) {
    tw_simulation *sim = NULL;
    double gain[8] = {4, 4, 4, 4, 9, 9, 9, 9}, u[8];
    assert_int_equal(create(ring, NULL, *state, &sim, NULL), TW_OK);
    assert_int_equal(tw_simulation_step(sim, 8, NULL), TW_OK);
    assert_int_equal(tw_simulation_expect(sim, NULL), TW_OK);
    assert_int_equal(tw_simulation_write(sim, "gain", gain, 8, NULL), TW_OK);
    assert_int_equal(tw_simulation_step(sim, 1, NULL), TW_OK);
    assert_int_equal(tw_simulation_read(sim, "u", u, 8, NULL), TW_OK);
    for (int i = 0; i < 8; i++) assert_true(u[i] == (i < 4 ? 2 : 3) * ((i + 1) % 8));
    tw_simulation_destroy(sim);
}

static void a_write_moves_held_points_but_not_pinned_ones(void **state) {
    tw_simulation *sim = NULL;
    double u[5] = {9, 9, 9, 9, 5};
    const char *bar =
        "axis x from 0 to 4 points 5\nfield u\nat x.min: u = 1\nat x.max: hold u\nnext u = (u[x-1] + u[x+1])/2\n";
    assert_int_equal(create(bar, NULL, *state, &sim, NULL), TW_OK);
    assert_int_equal(tw_simulation_write(sim, "u", u, 5, NULL), TW_OK);
    assert_int_equal(tw_simulation_step(sim, 201, NULL), TW_OK);
    assert_int_equal(tw_simulation_read(sim, "u", u, 5, NULL), TW_OK);
    for (int i = 0; i < 5; i++) assert_true(fabs(u[i] - (1 + i)) < 1e-12);
    tw_simulation_destroy(sim);
}

static void bad_calls_say_why_and_change_nothing(void **state) {
    tw_simulation *sim = NULL;
    tw_error error;
    double u[8] = {0, NAN}, total = 0;
    assert_int_equal(create(ring, "2 x", *state, &sim, &error), TW_INPUT);
    assert_null(sim);
    assert_non_null(strstr(error.message, "--set k:1:3: "));
    assert_int_equal(create(ring, NULL, *state, &sim, &error), TW_OK);
    assert_int_equal(tw_simulation_read(sim, "gian", u, 8, &error), TW_INPUT);
    assert_non_null(strstr(error.message, "did you mean 'gain'"));
    assert_int_equal(tw_simulation_write(sim, "u", u, 7, &error), TW_INPUT);
    assert_int_equal(tw_simulation_write(sim, "u", u, 8, &error), TW_INPUT);
    assert_int_equal(tw_simulation_measure(sim, "ends", u, 1, &error), TW_INPUT);
    assert_int_equal(tw_simulation_step(sim, -1, &error), TW_INPUT);
    assert_int_equal(tw_simulation_measure(sim, "total", &total, 1, &error), TW_OK);
    assert_true(total == 28);
    tw_simulation_destroy(sim);
}

static void the_callers_floating_point_mode_is_kept(void **state) {
    tw_simulation *sim = NULL;
    assert_int_equal(create(ring, NULL, *state, &sim, NULL), TW_OK);
    assert_int_equal(tw_simulation_step(sim, 3, NULL), TW_OK);
    volatile double smallest = DBL_MIN;
    assert_true(smallest / 4 > 0);
    tw_simulation_destroy(sim);
}

static int stop_at_once(void *calls, const tw_progress *progress) {
    return ++*(int *)calls && progress->steps > 0;
}

static void a_job_reports_and_can_be_interrupted(void **state) {
    tw_model *model = NULL;
    tw_report *report = NULL;
    tw_options options = {.backend = *state};
    int calls = 0;
    assert_int_equal(tw_model_parse(ring, NULL, &model, NULL), TW_OK);
    assert_int_equal(tw_run(model, &options, NULL, &report, NULL), TW_OK);
    assert_non_null(strstr(tw_report_json(report), "\"measures\": {\"total\": 28, \"ends\": [1, 0]}"));
    tw_report_destroy(report);
    assert_int_equal(tw_model_set_setting(model, "steps", "1e15", NULL), TW_OK);
    assert_int_equal(tw_run(model, &options, &(tw_job){.progress = stop_at_once, .context = &calls}, &report, NULL),
                     TW_INTERRUPTED);
    assert_int_equal(calls, 1);
    tw_report_destroy(report);
    tw_model_destroy(model);
}

#define ON_BOTH(test) cmocka_unit_test_prestate(test, "cpu"), cmocka_unit_test_prestate(test, "reference")

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(steps_reads_and_measures),
        ON_BOTH(writing_a_fixed_field_renews_what_was_computed_from_it),
        ON_BOTH(a_write_moves_held_points_but_not_pinned_ones),
        ON_BOTH(bad_calls_say_why_and_change_nothing),
        ON_BOTH(the_callers_floating_point_mode_is_kept),
        ON_BOTH(a_job_reports_and_can_be_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
