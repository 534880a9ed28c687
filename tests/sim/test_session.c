/* The calls behind the Python package, where the sanitizers can watch them. */
#include "tilewave_session.h"
#include "unit.h"

static const char *const ring = "axis x from 0 to 1 cells size(\"a\", 0) periodic\n"
                                "field u = load(\"a\")\n"
                                "next u = u[x+1]\n"
                                "set steps = 1000\n"
                                "set every = 400\n";

enum { POINTS = 601 };

static tw_simulation *create(const char *precision) {
    int32_t values[POINTS];
    for (int i = 0; i < POINTS; i++) values[i] = i;
    tw_ndarray array = tw_ndarray_view(values, TW_INT32, 1, (int64_t[]){1});
    tw_model *model = NULL;
    tw_simulation *sim = NULL;
    assert_int_equal(tw_model_parse(ring, NULL, &model, NULL), TW_OK);
    assert_int_equal(tw_model_set_setting(model, "precision", precision, NULL), TW_OK);
    assert_int_equal(tw_model_set_array(model, "a", &array, NULL), TW_OK);
    array.shape[0] = POINTS; /* the later array wins */
    assert_int_equal(tw_model_set_array(model, "a", &array, NULL), TW_OK);
    assert_int_equal(tw_simulation_create(model, &(tw_options){.backend = "reference"}, &sim, NULL), TW_OK);
    tw_model_destroy(model);
    return sim;
}

static void mirror_notices_one_point(void **state) {
    tw_simulation *sim = create(*state);
    float mirror[POINTS];
    bool differs = true;
    assert_int_equal(tw_simulation_step(sim, 1, NULL), TW_OK);
    assert_int_equal(tw_simulation_mirror(sim, "u", mirror, sizeof mirror - 1, NULL), TW_INPUT);
    assert_int_equal(tw_simulation_mirror(sim, "u", mirror, sizeof mirror, NULL), TW_OK);
    for (int i = 0; i < POINTS; i++) assert_true(mirror[i] == (float)((i + 1) % POINTS));
    assert_int_equal(tw_simulation_compare(sim, "u", mirror, sizeof mirror, &differs, NULL), TW_OK);
    assert_false(differs);
    mirror[POINTS - 1] = -0.0F;
    assert_int_equal(tw_simulation_compare(sim, "u", mirror, sizeof mirror, &differs, NULL), TW_OK);
    assert_true(differs);
    tw_simulation_destroy(sim);
}

static void pauses_for_time_miss_no_frame(void **state) {
    tw_simulation *sim = create(*state);
    tw_goal goal = {.frames = true, .seconds = 1e-12};
    int pauses = 0, frames = 0;
    assert_true(tw_simulation_arrival(sim, &goal) == 1000);
    for (tw_leg_end end = TW_LEG_OUT_OF_TIME; end != TW_LEG_AT_GOAL; pauses += end == TW_LEG_OUT_OF_TIME) {
        assert_int_equal(tw_simulation_advance(sim, &goal, &end, NULL), TW_OK);
        if (end == TW_LEG_AT_FRAME) assert_int_equal(tw_simulation_steps(sim), 400 * ++frames);
    }
    assert_true(pauses > 0 && frames == 2 && tw_simulation_steps(sim) == 1000);
    tw_simulation_destroy(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(mirror_notices_one_point, "f32"),
        cmocka_unit_test_prestate(mirror_notices_one_point, "f16"),
        cmocka_unit_test_prestate(pauses_for_time_miss_no_frame, "f64"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
