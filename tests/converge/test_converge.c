/* A convergence study, as a user's program calls it. */
#include <math.h>
#include <string.h>

#include "tilewave_converge.h"
#include "unit.h"

static const char *const rod = "axis x from 0 to 1 points 9\n"
                               "field u\n"
                               "at walls: u = 0\n"
                               "solve u: laplace(u) = -pi^2*sin(pi*x)\n"
                               "measure middle = u(x=0.5)\n";

static tw_status study_rod(const tw_study_options *options, tw_study **study) {
    tw_model *model = NULL;
    assert_int_equal(tw_model_parse(rod, NULL, &model, NULL), TW_OK);
    tw_status status = tw_study_create(model, &(tw_options){.backend = "reference"}, options, study, NULL);
    tw_model_destroy(model);
    return status;
}

static void a_study_outlives_its_model(void **state) {
    (void)state;
    tw_study *study = NULL;
    assert_int_equal(study_rod(NULL, &study), TW_OK);
    const tw_study_measure *middle = tw_study_measure_at(study, 0);
    assert_string_equal(middle->name, "middle");
    assert_int_equal(middle->verdict, TW_ASYMPTOTIC);
    assert_true(fabs(middle->order - 2) < 0.01);
    assert_true(fabs(middle->value[0] - 1) < middle->error[0] && middle->error[0] < 3e-4);
    assert_int_equal(tw_study_run_at(study, 3)->counts[0], 65);
    assert_null(tw_study_run_at(study, 4));
    assert_null(tw_study_measure_at(study, 1));
    tw_study_destroy(study);
}

static int stop_in_second_run(void *context, const char *activity, double fraction) {
    (void)context;
    (void)fraction;
    return !strcmp(activity, "run 2");
}

static void a_study_can_be_interrupted(void **state) {
    (void)state;
    tw_study *study = NULL;
    assert_int_equal(study_rod(&(tw_study_options){.watcher.report = stop_in_second_run}, &study), TW_INTERRUPTED);
    assert_null(study);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_study_outlives_its_model),
                                       cmocka_unit_test(a_study_can_be_interrupted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
