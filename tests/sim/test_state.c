/* A simulation that is saved in memory and restored takes the same steps again, bit for bit. */
#include "sim/simulation.h"
#include "unit.h"

enum { POINTS = 24, STEPS_BEFORE = 9, STEPS_AFTER = 150 };

#define AXIS "axis x from 0 to 1 cells 24 periodic\n"

typedef struct outcome {
    double u[POINTS], time, dt;
    int64_t steps;
} outcome;

static tw_simulation *create(const char *text) {
    tw_model *model = NULL;
    tw_simulation *sim = NULL;
    tw_error error;
    assert_int_equal(tw_model_parse(text, "state.pde", &model, NULL), TW_OK);
    if (tw_simulation_create(model, &(tw_options){.backend = "reference", .threads = 1}, &sim, &error) != TW_OK)
        fail_msg("%s", error.message);
    tw_model_destroy(model);
    return sim;
}

static outcome step(tw_simulation *sim, int steps) {
    tw_error error;
    if (tw_simulation_step(sim, steps, &error) != TW_OK) fail_msg("%s", error.message);
    outcome result = {.time = tw_simulation_time(sim), .dt = tw_simulation_dt(sim), .steps = sim->steps};
    assert_int_equal(tw_simulation_read(sim, "u", result.u, POINTS, NULL), TW_OK);
    return result;
}

static void a_restored_simulation_repeats_its_bits(void **state) {
    tw_simulation *unbroken = create(*state), *sim = create(*state);
    outcome saved_at = step(unbroken, STEPS_BEFORE);
    outcome expected = step(unbroken, STEPS_AFTER);
    assert_memory_not_equal(saved_at.u, expected.u, sizeof expected.u);

    tw_saved_state saved;
    step(sim, STEPS_BEFORE);
    tw_stability stability = sim->stability;
    assert_int_equal(tw_state_save(sim, &saved, NULL), TW_OK);
    for (int round = 0; round < 3; round++) {
        outcome found = step(sim, STEPS_AFTER);
        assert_memory_equal(&found, &expected, sizeof found);
        step(sim, round); /* so that the buffers have rotated by different amounts */
        assert_int_equal(tw_state_restore(sim, &saved, NULL), TW_OK);
        assert_memory_equal(&sim->stability, &stability, sizeof stability);
    }
    tw_state_release(sim, &saved);
    tw_simulation_destroy(sim);
    tw_simulation_destroy(unbroken);
}

#define CASE(title, text)                                                                                              \
    { .name = (title), .test_func = a_restored_simulation_repeats_its_bits, .initial_state = AXIS text }

#define REACTION                                                                                                       \
    "field u = 0.2 + 0.1*sin(2*pi*x)\nfield v = 1\n"                                                                   \
    "d(u,t) = 0.001*laplace(u) + 20*u*u*v - u\nd(v,t) = 1 - 20*u*u*v\nset until = 10\n"

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE("an automatic step", REACTION "set method = rk4\n"),
        CASE("an adaptive step", REACTION "set method = adaptive\n"),
        CASE("audits in single precision", REACTION "set method = rk4\nset precision = f32\n"),
        CASE("leapfrog with a switch",
             "field u = sin(2*pi*x)\nd(u,t,t) = laplace(u) - u*u*u + where(t > 0.3, 1, 0)\nset until = 10\n"),
        CASE("noise", "field u = 0\nnext u = 0.9*u + noise()\nset steps = 1000\n"),
        CASE("an implicit method",
             "field u = sin(2*pi*x)\nd(u,t) = 0.01*laplace(u)\nset method = implicit\nset dt = 0.01\nset until = 10\n"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
