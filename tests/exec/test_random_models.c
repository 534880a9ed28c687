/* The passes against the formulas as they were lowered, and generated kernels against the interpreter. A number on the
 * command line multiplies how many models are tried. */
#include <stdlib.h>
#include <string.h>

#include "exec/random_model.h"
#include "unit.h"

static void compare_runs(uint64_t seed, const char *precision, const char *backend, tw_ir_level passes,
                         double tolerance, int *accepted) {
    char *text = random_model(&seed, precision);
    int steps = 1 + pick(&seed, MOST_STEPS);
    trial expected, run;
    if (trial_compile(&expected, text, "reference", 1, passes)) {
        assert_true(trial_compile(&run, text, backend, 1 + pick(&seed, 3), TW_FUSED));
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
        compare_runs(1000000 + (uint64_t)number, "f64", "reference", TW_EXPANDED, 1e-9, &accepted);
    assert_true(accepted > models * 3 / 4);
}

static bool keeps_slopes(const tw_compiled *compiled) {
    TW_EACH (value, compiled->scheme->program.values)
        if (!strcmp(value->form.name, "slopes")) return true;
    return false;
}

/* The unoptimised program always follows the tableau. */
static void horners_rule_is_taken_just_where_it_is_the_same_method(void **state) {
    static const struct {
        const char *rate, *walls;
        bool suits;
    } cases[] = {
        {"k*laplace(u) - d(v,x) + x", "u = 0.3", true},
        {"div(k*grad(u)) + sin(3*t)*delta(x=4.5, y=3) - exp(t)*k/2 + s*v", "u + 2*dn(u) = x", true},
        {"advect(k - 1.5, u, y) + where(x > 3, u[x+1], cos(t)^2) + d(k*t^3, x) + uniform()", "dn(u) = 1", true},
        {"laplace(u) + where(t < 0.33, 1, -1) + previous(k)\ninside x > 9: u = 2", "hold u", true},
        {"laplace(u) + t*u", "u = 0", false},
        {"laplace(u) + u*v", "u = 0", false},
        {"laplace(u) + sin(x + t)", "u = 0", false},
        {"laplace(u) + (k*t)*(x*t)", "u = 0", false},
        {"laplace(u) + where(t < 0.33, u, 0)", "u = 0", false},
        {"advect(u, k, x)", "u = 0", false},
        {"laplace(u) + max(u)", "u = 0", false},
        {"laplace(u) + delta(x=3 + t, y=2)", "u = 0", false},
        {"laplace(u)", "u = sin(t)", false},
        {"laplace(u)\ninside u > 0.7: u = 0", "u = 0", false},
    };
    static const char *const methods[] = {"rk2", "rk3", "rk4"};
    (void)state;
    for (int i = 0; i < TW_COUNT(cases) * TW_COUNT(methods); i++) {
        tw_text text = {0};
        tw_text_add(&text,
                    "axis x from 0 by 1 points 13\naxis y from 0 by 1 cells 9\nfield k = 1 + uniform()\n"
                    "field u = uniform()\nfield v staggered x = uniform()\nscalar s = 1\nscalar z = 1\n"
                    "at walls: dn(k) = 0, dn(v) = 0, %s\nnext s = cos(s)\nd(z,t) = t - z\n"
                    "d(v,t,t) = z - d(u,x) - k*d(v,t) + t^2\nd(u,t) = %s\n"
                    "measure line = u(x = linspace(0, 12, 5), y = 4) every dt\nset dt = 0.1\nset method = %s\n",
                    cases[i / 3].walls, cases[i / 3].rate, methods[i % 3]);
        trial expected, run;
        assert_true(trial_compile(&expected, text.data, "reference", 1, TW_EXPANDED));
        assert_true(trial_compile(&run, text.data, "reference", 1, TW_OPTIMISED));
        assert_true(keeps_slopes(expected.compiled));
        if (keeps_slopes(run.compiled) == cases[i / 3].suits) fail_msg("the wrong form for:\n%s", text.data);
        trial_run(&expected, MOST_STEPS);
        trial_run(&run, MOST_STEPS);
        trial_compare(&run, &expected, 1e-13, text.data);
        trial_release(&run);
        trial_release(&expected);
        free(text.data);
    }
}

static void kernels_give_the_bits_of_the_interpreter(void **state) {
    static const char *const precisions[] = {"f64", "f32", "bf16", "f16"}, *const tilings[] = {"off", "3,2,5",
                                                                                               "5,7,37,9"};
    int models = 16 * *(const int *)*state, accepted = 0;
    for (int number = 0; number < models; number++) {
        setenv("TILEWAVE_TILE", tilings[number % 3], 1);
        compare_runs(2000000 + (uint64_t)number, precisions[number % 4], "cpu", TW_OPTIMISED, 0, &accepted);
    }
    assert_true(accepted > models / 2);
}

int main(int count, char **words) {
    int factor = count > 1 ? (int)strtol(words[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(the_passes_change_only_the_rounding, &factor),
                                       cmocka_unit_test(horners_rule_is_taken_just_where_it_is_the_same_method),
                                       cmocka_unit_test_prestate(kernels_give_the_bits_of_the_interpreter, &factor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
