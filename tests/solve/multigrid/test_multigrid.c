/* Multigrid's iterations stay under one bound whatever the size of the grid, and its answers are right. */
#include <string.h>

#include "../example.h"

typedef struct hard_case {
    const char *name;
    int rank, most;
    bool singular;
    recipe recipe;
} hard_case;

static const hard_case cases[] = {
    {"plain", 2, 7, false, {.medium = UNIFORM}},
    {"walls on points", 2, 7, false, {.walls = {{POINT_VALUE, POINT_VALUE}, {POINT_VALUE, POINT_FLUX}}}},
    {"layers", 2, 9, false, {.medium = LAYERS}},
    {"chequers", 2, 9, false, {.medium = CHEQUERS}},
    {"inclusions", 2, 10, false, {.medium = INCLUSIONS}},
    {"stretched", 2, 9, false, {.diffusion = {1, 1e4}}},
    {"stretched inclusions", 2, 16, false, {.walls = {{FLUX, FLUX}}, .diffusion = {30, 1}, .medium = INCLUSIONS}},
    {"periodic", 2, 7, true, {.walls = {{PERIODIC}, {PERIODIC}}}},
    {"singular with jumps", 2, 10, true, {.walls = {{FLUX, FLUX}, {PERIODIC}}, .medium = CHEQUERS}},
    {"half cells", 2, 7, true, {.walls = {{POINT_FLUX, POINT_FLUX}, {POINT_FLUX, POINT_FLUX}}}},
    {"pinned ball", 2, 9, false, {.walls = {{FLUX, FLUX}, {FLUX, FLUX}}, .pin = 1}},
    {"advection", 2, 13, false, {.velocity = {2, -1}}},
    {"fast advection", 2, 26, false, {.velocity = {-100, 70}}},
    {"singular advection", 2, 12, true, {.walls = {{FLUX, FLUX}, {PERIODIC}}, .velocity = {0.02, 0.3}}},
    {"advection with jumps", 2, 11, false, {.velocity = {1, -0.5}, .medium = CHEQUERS}},
    {"rows that jump", 2, 10, false, {.rows_jump = true}},
    {"advection in rows that jump", 2, 11, false, {.velocity = {0.1, -0.05}, .rows_jump = true}},
    {"order 4", 2, 8, false, {.walls = {{PERIODIC}, {ROBIN}}, .fourth_order = true}},
    {"Cahn-Hilliard",
     2,
     32,
     false,
     {.walls = {{FLUX, FLUX}, {FLUX, FLUX}}, .diffusion = {1, 1}, .mass = 0.01, .bending = 100}},
    {"huge step", 2, 12, false, {.walls = {{FLUX, FLUX}, {FLUX, FLUX}}, .mass = 1e-6}},
    {"free walls", 2, 45, false, {.walls = {{FREE, FREE}}, .mass = 0.1}},
    {"outflow", 2, 35, false, {.walls = {{VALUE, FREE}}, .velocity = {0.5}}},
    {"biharmonic", 2, 40, false, {.bending = 1}},
    {"1-D layers", 1, 7, false, {.medium = LAYERS}},
    {"3-D", 3, 9, false, {.medium = UNIFORM}},
    {"3-D chequers", 3, 12, false, {.medium = CHEQUERS}},
    {"3-D singular inclusions", 3, 20, true, {.walls = {{FLUX, FLUX}, {PERIODIC}, {PERIODIC}}, .medium = INCLUSIONS}},
    {"3-D stretched, pinned",
     3,
     8,
     false,
     {.walls = {{FLUX, FLUX}, {FLUX, FLUX}}, .diffusion = {1, 9, 100}, .pin = 1}}};

static const tw_solver_options multigrid = {TW_SOLVER_MULTIGRID, .tolerance = 1e-8, .tolerance_is_default = true};

static recipe at_size(const hard_case *hard, int64_t size) {
    recipe from = hard->recipe;
    for (int axis = 0; axis < hard->rank; axis++) from.shape[axis] = size;
    return from;
}

static void agrees_with_a_dense_solve(void **state) {
    (void)state;
    for (int i = 0; i < TW_COUNT(cases); i++) {
        recipe from = at_size(&cases[i], cases[i].rank == 3 ? 6 : 15);
        from.shape[0] += cases[i].rank == 1 ? 300 : 4; /* beyond the size that is solved exactly */
        check_solve(from, multigrid, cases[i].singular, 1e-6);
    }
}

/* The largest size takes the same paths as the others, so the sanitizers are spared it. */
#ifdef __SANITIZE_ADDRESS__
enum { SIZES = 2 };
#else
enum { SIZES = 3 };
#endif

static void iterations_do_not_grow(void **state) {
    (void)state;
    static const int64_t sizes[][3] = {{33, 100, 1000}, {33, 100, 257}, {10, 23, 40}};
    for (int i = 0; i < SIZES * TW_COUNT(cases); i++) {
        const hard_case *hard = &cases[i / SIZES];
        int64_t size = sizes[hard->rank - 1][i % SIZES];
        example *problem = example_create(at_size(hard, size));
        tw_solve_result result;
        tw_error error = {""};
        if (example_solve(problem, multigrid, &result, &error) != TW_OK || result.iterations > hard->most)
            fail_msg("%s at size %d took %d iterations. %s", hard->name, (int)size, (int)result.iterations,
                     error.message);
        example_destroy(problem);
    }
}

/* A long step between free walls, and an indefinite matrix. */
static void stubborn_problems_converge(void **state) {
    (void)state;
    check_solve((recipe){{19, 20}, {{FREE, FREE}, {FREE, FREE}}, .mass = 0.01}, multigrid, false, 1e-5);
    check_solve((recipe){{19, 20}, .mass = -0.15}, multigrid, false, 1e-6);
}

static tw_status solve_helmholtz(double wavelengths, tw_solve_result *result, tw_error *error) {
    enum { SIZE = 100 };
    example *problem = example_create((recipe){{SIZE, SIZE}, .mass = -pow(2 * M_PI * wavelengths / SIZE, 2)});
    tw_status status = example_solve(problem, multigrid, result, error);
    example_destroy(problem);
    return status;
}

static void helmholtz_converges_or_soon_says_why_not(void **state) {
    (void)state;
    tw_solve_result result;
    tw_error error;
    assert_int_equal(solve_helmholtz(3.3, &result, &error), TW_OK);
    assert_below(result.iterations, 12);
    assert_int_equal(solve_helmholtz(6.3, &result, &error), TW_OK);
    assert_int_equal(solve_helmholtz(12.3, &result, &error), TW_DIVERGED);
    assert_below(result.iterations, 250);
    assert_non_null(strstr(error.message, "too many wavelengths"));
}

/* A matrix that changes gets its rows' scales with no search. */
static void changing_matrices_converge_as_well(void **state) {
    (void)state;
    tw_solver_options options = multigrid;
    options.matrix_changes = true;
    for (int i = 0; i < TW_COUNT(cases); i++) {
        example *problem = example_create(at_size(&cases[i], cases[i].rank == 3 ? 19 : 70));
        tw_solve_result result;
        tw_error error = {""};
        if (example_solve(problem, options, &result, &error) != TW_OK || result.iterations > cases[i].most + 2)
            fail_msg("%s took %d iterations. %s", cases[i].name, (int)result.iterations, error.message);
        example_destroy(problem);
    }
}

static void huge_step_is_not_singular(void **state) {
    (void)state;
    for (int exponent = 9; exponent <= 21; exponent += 3) {
        double step = pow(10, exponent);
        check_keeps_mean(
            (recipe){{19, 20}, {{FLUX, FLUX}, {PERIODIC}}, {step, step}, .medium = SMOOTH, .coefficient_type = TW_F32},
            multigrid);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_dense_solve),
                                       cmocka_unit_test(iterations_do_not_grow),
                                       cmocka_unit_test(stubborn_problems_converge),
                                       cmocka_unit_test(helmholtz_converges_or_soon_says_why_not),
                                       cmocka_unit_test(changing_matrices_converge_as_well),
                                       cmocka_unit_test(huge_step_is_not_singular)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
