/* Random models on the device against the interpreter: first in fused kernels, and then with a receiver at every step.
 * A number on the command line multiplies how many models are tried. */
#include <stdlib.h>
#include <string.h>

#include "device/chosen_device.h"
#include "exec/random_model.h"
#include "unit.h"

static bool is_time_tiled(const tw_compiled *compiled) {
    tw_text plan = {0};
    compiled->backend->describe(&compiled->layout, &compiled->options, &plan);
    bool is_tiled = plan.data && strstr(plan.data, "time-tiled") == plan.data;
    free(plan.data);
    return is_tiled;
}

static void advance(trial *run, int steps) {
    tw_error error;
    trial_run(run, 2);
    if (tw_simulation_step(run->sim, steps, &error) != TW_OK) fail_msg("%s", error.message);
}

/* False if the model is refused, or has no fast path although one is asked for. */
static bool compare_runs(uint64_t seed, bool must_be_tiled) {
    static const char *const precisions[] = {"f64", "f32", "bf16", "f16"};
    static const char *const tiles[] = {"2,128,1", "1,96,3", "3,64,4", "2,128,2"};
    char *text = random_model(&seed, precisions[pick(&seed, TW_COUNT(precisions))]);
    setenv("TILEWAVE_GPU_TILE", must_be_tiled ? tiles[pick(&seed, TW_COUNT(tiles))] : "off", 1);
    trial run, expected;
    bool is_tried = trial_compile(&run, text, tw_device_kind_name(chosen_device_kind()), 1, TW_OPTIMISED) &&
                    is_time_tiled(run.compiled) == must_be_tiled;
    if (is_tried) {
        assert_true(trial_compile(&expected, text, "reference", 1, TW_OPTIMISED));
        advance(&run, 7);
        advance(&expected, 7);
        trial_compare(&run, &expected, 0, text);
        trial_release(&expected);
    }
    trial_release(&run);
    free(text);
    return is_tried;
}

static void try_models(int wanted, bool must_be_tiled) {
    for (uint64_t seed = 3000000, last = seed + 100 * (uint64_t)wanted; wanted; seed++) {
        assert_true(seed < last);
        wanted -= compare_runs(seed, must_be_tiled);
    }
}

static void the_general_path_has_the_bits_of_the_interpreter(void **state) {
    try_models(3 * *(const int *)*state, false);
}

static void passes_have_the_bits_of_the_interpreter(void **state) {
    try_models(3 * *(const int *)*state, true);
}

int main(int count, char **words) {
    int factor = count > 1 ? (int)strtol(words[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(the_general_path_has_the_bits_of_the_interpreter, &factor),
        cmocka_unit_test_prestate(passes_have_the_bits_of_the_interpreter, &factor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
