/* Two programs on one grid: the second reads a field of the first in place. Also, a preview of a solve's coefficients.
 */
#include <string.h>

#include "exec/execute.h"
#include "sim/fields.h"
#include "unit.h"

enum { POINTS = 12 * 10 };

#define GRID "axis x from 0 to 1 cells 12 periodic\naxis y from 0 to 1 points 10\n"

static const char forward[] = GRID "field u = sin(2*pi*x)*y*(1 - y)\nat walls: u = 0\nd(u,t) = 0.01*laplace(u)\n"
                                   "set dt = 0.01\nset order = 4\nset steps = 100\n";
/* It sums the forward field's correlation with itself, as an imaging condition does. */
static const char image[] =
    GRID "field seen = 0*x*y\nfield image = 0*x*y\nnext image = 0.5*image*seen + seen*seen[x+1]\nset steps = 100\n";

static tw_compiled *compile(const char *text, const char *backend) {
    tw_model *model = NULL;
    tw_compiled *compiled = NULL;
    tw_error error;
    assert_int_equal(tw_model_parse(text, "test.pde", &model, NULL), TW_OK);
    if (tw_compile(model, &(tw_options){.backend = backend, .threads = 1}, NULL, &compiled, &error) != TW_OK)
        fail_msg("%s", error.message);
    tw_model_destroy(model);
    return compiled;
}

static tw_simulation *start(tw_compiled *compiled) {
    tw_simulation *sim = NULL;
    tw_error error;
    if (tw_simulation_start(compiled, compiled->backend, &sim, &error) != TW_OK) fail_msg("%s", error.message);
    return sim;
}

static void assert_same_field(const tw_simulation *a, const tw_simulation *b, const char *field) {
    double values[POINTS], expected[POINTS];
    assert_int_equal(tw_simulation_read(a, field, values, POINTS, NULL), TW_OK);
    assert_int_equal(tw_simulation_read(b, field, expected, POINTS, NULL), TW_OK);
    assert_memory_equal(values, expected, sizeof values);
    assert_true(values[15] != 0);
}

static void borrowing_gives_the_bits_of_copying(void **state) {
    tw_compiled *first = compile(forward, *state), *second = compile(image, *state);
    tw_compiled_match_halos(first, second);
    tw_simulation *lender = start(first), *undisturbed = start(first), *borrower = start(second),
                  *copier = start(second);
    for (int round = 0; round < 4; round++) {
        double values[POINTS];
        tw_error error;
        assert_int_equal(tw_simulation_step(lender, 1 + round, NULL), TW_OK);
        if (tw_simulation_borrow(borrower, "seen", lender, "u", &error) != TW_OK) fail_msg("%s", error.message);
        assert_ptr_equal(tw_variable_array(borrower, 0).data, tw_variable_array(lender, 0).data);
        assert_int_equal(tw_simulation_step(borrower, 2, NULL), TW_OK);

        assert_int_equal(tw_simulation_step(undisturbed, 1 + round, NULL), TW_OK);
        assert_int_equal(tw_simulation_read(undisturbed, "u", values, POINTS, NULL), TW_OK);
        assert_int_equal(tw_simulation_write(copier, "seen", values, POINTS, NULL), TW_OK);
        assert_int_equal(tw_simulation_step(copier, 2, NULL), TW_OK);
    }
    assert_same_field(borrower, copier, "image");
    assert_same_field(lender, undisturbed, "u");
    tw_simulation_destroy(borrower);
    tw_simulation_destroy(copier);
    tw_simulation_destroy(lender);
    tw_simulation_destroy(undisturbed);
    tw_compiled_destroy(first);
    tw_compiled_destroy(second);
}

static void assert_refused(const char *text, const char *field, const char *why) {
    tw_compiled *first = compile(forward, "reference"), *second = compile(text, "reference");
    tw_compiled_match_halos(first, second);
    tw_simulation *lender = start(first), *borrower = start(second);
    tw_error error;
    assert_int_equal(tw_simulation_borrow(borrower, field, lender, "u", &error), TW_INPUT);
    if (!strstr(error.message, why)) fail_msg("%s", error.message);
    tw_simulation_destroy(borrower);
    tw_simulation_destroy(lender);
    tw_compiled_destroy(first);
    tw_compiled_destroy(second);
}

static void a_field_that_would_be_written_or_misread_is_not_borrowed(void **state) {
    (void)state;
    assert_refused(image, "image", "changes it");
    assert_refused(GRID "field a = x*y\nfield b = x*y\nat walls: d(a,y) = 0\nnext b = b*a[y+1]\n", "a",
                   "boundary conditions");
    assert_refused(GRID "field a = x*y\nfield b = x*y\nnext b = a*b\nset precision = f32\n", "a", "differ");
    assert_refused("axis x from 0 to 1 cells 12 periodic\naxis y from 0 to 1 points 11\nfield a = x*y\nfield b = "
                   "x*y\nnext b = a*b\n",
                   "a", "differ");
}

static void a_preview_leaves_the_back_end_alone(void **state) {
    (void)state;
    tw_compiled *compiled = compile("axis x from 0 to 1 points 9\nfield k = 1 + x\nfield u = 0\nat walls: u = 0\n"
                                    "next k = 2*k\nsolve u: k*u - laplace(u) = 1\nset steps = 2\n",
                                    "cpu");
    tw_simulation *sim = start(compiled);
    double k[9];
    TW_EACH (task, sim->scheme->step->tasks)
        if ((*task)->kind == TW_TASK_SOLVE) assert_int_equal(tw_preview_coefficients(sim->exec, *task, NULL), TW_OK);
    assert_ptr_equal(sim->exec->backend, &tw_backend_cpu);
    assert_null(sim->exec->engine);
    assert_int_equal(sim->exec->queue.count, 0);
    assert_int_equal(tw_simulation_read(sim, "k", k, TW_COUNT(k), NULL), TW_OK);
    assert_true(k[8] == 4);
    tw_simulation_destroy(sim);
    tw_compiled_destroy(compiled);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(borrowing_gives_the_bits_of_copying, "reference"),
        cmocka_unit_test_prestate(borrowing_gives_the_bits_of_copying, "cpu"),
        cmocka_unit_test(a_field_that_would_be_written_or_misread_is_not_borrowed),
        cmocka_unit_test(a_preview_leaves_the_back_end_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
