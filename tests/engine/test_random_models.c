/* The passes against the formulas as they were lowered, and generated kernels against the interpreter. A number on the
 * command line multiplies how many models are tried. */
#include <stdlib.h>

#include "random_model.h"
#include "unit.h"

static void compare_runs(uint64_t seed, const char *precision, const char *backend, bool unoptimised, double tolerance,
                         int *accepted) {
    char *text = random_model(&seed, precision);
    int steps = 1 + pick(&seed, MOST_STEPS);
    trial expected, run;
    if (trial_compile(&expected, text, "reference", 1, unoptimised)) {
        assert_true(trial_compile(&run, text, backend, 1 + pick(&seed, 3), false));
        trial_run(&expected, steps);
        trial_run(&run, steps);
        trial_compare(&run, &expected, tolerance, text);
        trial_release(&run);
        ++*accepted;
    }
    trial_release(&expected);
    free(text);
}

static void the_passes_change_only_the_rounding(void **state) {
    int models = 200 * *(const int *)*state, accepted = 0;
    for (int number = 0; number < models; number++)
        compare_runs(1000000 + (uint64_t)number, "f64", "reference", true, 1e-9, &accepted);
    assert_true(accepted > models * 3 / 4);
}

static void kernels_give_the_bits_of_the_interpreter(void **state) {
    static const char *const precisions[] = {"f64", "f32", "bf16", "f16"}, *const tilings[] = {"off", "3,2,5",
                                                                                               "5,7,37,9"};
    int models = 16 * *(const int *)*state, accepted = 0;
    for (int number = 0; number < models; number++) {
        setenv("TILEWAVE_TILE", tilings[number % 3], 1);
        compare_runs(2000000 + (uint64_t)number, precisions[number % 4], "cpu", false, 0, &accepted);
    }
    assert_true(accepted > models / 2);
}

int main(int count, char **words) {
    int factor = count > 1 ? (int)strtol(words[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(the_passes_change_only_the_rounding, &factor),
                                       cmocka_unit_test_prestate(kernels_give_the_bits_of_the_interpreter, &factor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
