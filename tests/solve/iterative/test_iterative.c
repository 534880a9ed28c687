/* What holds for every iterative solver. */
#include <stdlib.h>
#include <string.h>

#include "../example.h"
#include "solve/iterative/iterate.h"

#define EACH_SOLVER(options, limit)                                                                                    \
    for (tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = (limit), .threads = 1};                        \
         (options).kind <= TW_SOLVER_ASYNC; (options).kind++)

static void odd_and_tiny_sizes(void **state) {
    (void)state;
    static const int64_t shapes[][TW_AXES] = {{1},    {2},     {19},     {1, 1},    {2, 2},   {1, 7},
                                              {8, 1}, {3, 16}, {13, 10}, {2, 3, 1}, {5, 6, 7}};
    EACH_SOLVER(options, 1e-12)
    for (int i = 0; i < 4 * TW_COUNT(shapes); i++) {
        recipe from = {.velocity = {0.4, -0.3}, .mass = 0.05, .medium = SMOOTH};
        memcpy(from.shape, shapes[i / 4], sizeof from.shape);
        for (int axis = 0; axis < TW_AXES; axis++) from.walls[axis][0] = i >> axis % 2 & 1 ? PERIODIC : FLUX;
        check_solve(from, options, false, 1e-10);
        from.walls[0][0] = from.walls[1][0] = from.walls[2][0] = PERIODIC;
        from.medium = UNIFORM;
        from.fourth_order = true;
        from.bending = i % 2 ? 0.05 : 0;
        from.mass = 0.5;
        if (i % 4 < 2) check_solve(from, options, false, 1e-10);
    }
}

static void singular_problems(void **state) {
    (void)state;
    EACH_SOLVER(options, 1e-12) {
        check_solve((recipe){{12, 10}, .walls = {{FLUX, FLUX}, {PERIODIC}}}, options, true, 1e-10);
        check_solve((recipe){{9, 11}, {{POINT_FLUX, POINT_FLUX}, {POINT_FLUX, POINT_FLUX}}, .unit = -3}, options, true,
                    1e-10);
        check_solve((recipe){{9, 11}, {{FLUX, FLUX}, {PERIODIC}}, .velocity = {0.5, 1}, .medium = SMOOTH}, options,
                    true, 1e-10);
        check_solve((recipe){{5, 4, 7}, {{PERIODIC}, {PERIODIC}, {PERIODIC}}, .fourth_order = true}, options, true,
                    1e-10);
        check_solve((recipe){{9, 8}, {{FLUX, FLUX}, {FLUX, FLUX}}, .medium = SMOOTH, .coefficient_type = TW_F32},
                    options, true, 1e-5);
    }
}

static int64_t iterations(recipe from, tw_solver_options options) {
    example *problem = example_create(from);
    tw_solve_result result;
    tw_error error;
    if (example_solve(problem, options, &result, &error) != TW_OK) fail_msg("%s", error.message);
    example_destroy(problem);
    return result.iterations;
}

static void pins_and_units(void **state) {
    (void)state;
    static const double units[] = {-1e-20, 1e20, 1e-200};
    EACH_SOLVER(options, 1e-10) {
        recipe from = {{14, 13}, {{FLUX, FLUX}, {PERIODIC}}, .pin = 3};
        int64_t usual = iterations(from, options);
        for (int i = 0; i < TW_COUNT(units); i++) {
            from.unit = units[i];
            check_solve(from, options, false, 1e-8);
            assert_int_equal(iterations(from, options), usual);
        }
        tw_solver_options single = {options.kind, .tolerance = 1e-6, .tolerance_is_default = true};
        from.unit = 1e-20;
        from.type = from.coefficient_type = TW_F32;
        check_solve(from, single, false, 1e-4);
    }
}

static void ends_at_rounding_level(void **state) {
    (void)state;
    EACH_SOLVER(options, 1e-20)
    for (tw_type type = TW_F64; type <= TW_F32; type++) {
        example *problem = example_create((recipe){{16, 15}, .type = type});
        tw_solve_result result;
        tw_error error;
        options.tolerance_is_default = false;
        assert_int_equal(example_solve(problem, options, &result, &error), TW_DIVERGED);
        assert_non_null(strstr(error.message, "rounding level"));
        assert_below(result.iterations, options.kind == TW_SOLVER_MULTIGRID ? 100 : 5000);
        options.tolerance_is_default = true;
        assert_int_equal(example_solve(problem, options, &result, &error), TW_OK);
        assert_below(result.residual, type == TW_F64 ? 1e-13 : 1e-5);
        example_destroy(problem);
    }
}

/* Each row of the grid is a singular problem of its own, and no one constant makes them all solvable. */
static void gives_up_without_a_solution(void **state) {
    (void)state;
    EACH_SOLVER(options, 1e-8) {
        example *problem = example_create((recipe){{6, 9}, {{0}, {FLUX, FLUX}}, .diffusion = {0, 1}});
        tw_solve_result result;
        tw_error error;
        options.tolerance_is_default = true;
        assert_int_equal(example_solve(problem, options, &result, &error), TW_DIVERGED);
        assert_non_null(strstr(error.message, "gave up"));
        example_destroy(problem);
    }
}

static void fill(const example *problem, const tw_array *array, double value) {
    for (int64_t point = 0; point < problem->count; point++) example_set(problem, array, point, value);
}

static void starting_values_and_trivial_right_hand_sides(void **state) {
    (void)state;
    EACH_SOLVER(options, 1e-10) {
        example *problem = example_create((recipe){{11, 7}, .walls = {{FLUX, FLUX}, {POINT_FLUX, POINT_FLUX}}});
        double *expected = dense_solution(problem, true);
        tw_solver *solver = NULL;
        tw_solve_result result;
        tw_error error;
        assert_int_equal(tw_solver_create(&problem->matrix, &options, &solver, &error), TW_OK);
        fill(problem, &problem->b, NAN);
        assert_int_equal(tw_solver_solve(solver, &problem->b, &problem->x, &result, &error), TW_DIVERGED);
        example_reset(problem);
        fill(problem, &problem->x, NAN);
        for (int repeat = 0; repeat < 3; repeat++) { /* the second may take the answer on to rounding level */
            assert_int_equal(tw_solver_solve(solver, &problem->b, &problem->x, &result, &error), TW_OK);
            assert_below(example_error(problem, expected), 1e-8);
            if (repeat != 1) assert_int_equal(result.iterations == 0, repeat == 2);
        }
        for (int constant = 0; constant < 2; constant++) {
            fill(problem, &problem->b, 0.1 * constant);
            example_set(problem, &problem->x, 5, 1);
            assert_int_equal(tw_solver_solve(solver, &problem->b, &problem->x, &result, &error), TW_OK);
            assert_true(example_get(problem, &problem->x, 5) == 0);
        }
        tw_solver_destroy(solver);
        free(expected);
        example_destroy(problem);
    }
}

/* The residual of that start spoils the padding of the vector that then takes the pinned values. */
static void pins_survive_a_start_that_is_not_finite(void **state) {
    (void)state;
    example *problem = example_create((recipe){{11, 7}, .pin = 1});
    double *expected = dense_solution(problem, false);
    tw_solver *solver = NULL;
    tw_solve_result result;
    tw_error error;
    tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = 1e-10};
    assert_int_equal(tw_solver_create(&problem->matrix, &options, &solver, &error), TW_OK);
    fill(problem, &problem->x, NAN);
    assert_int_equal(tw_solver_solve(solver, &problem->b, &problem->x, &result, &error), TW_OK);
    assert_below(example_error(problem, expected), 1e-8);
    tw_solver_destroy(solver);
    free(expected);
    example_destroy(problem);
}

/* At first nothing couples along the first axis, so `auto` has to change its mind. */
static void follows_a_changed_matrix(void **state) {
    (void)state;
    static const recipe recipes[] = {{{9, 12}, .diffusion = {0, 1}},
                                     {{9, 12}, .medium = SMOOTH},
                                     {{9, 12}, .pin = 1},
                                     {{9, 12}, .mass = 1},
                                     {{9, 12}, .diffusion = {50, 1}, .medium = LAYERS}};
    tw_solver *solver = NULL;
    tw_matrix matrix;
    for (int i = 0; i < TW_COUNT(recipes); i++) {
        example *problem = example_create(recipes[i]);
        double *expected = dense_solution(problem, false);
        tw_solve_result result;
        tw_error error;
        matrix = problem->matrix;
        if (solver)
            tw_solver_invalidate(solver);
        else
            assert_int_equal(tw_solver_create(&matrix, &(tw_solver_options){.tolerance = 1e-11}, &solver, &error),
                             TW_OK);
        assert_int_equal(tw_solver_solve(solver, &problem->b, &problem->x, &result, &error), TW_OK);
        assert_below(example_error(problem, expected), 1e-9);
        free(expected);
        example_destroy(problem);
    }
    tw_solver_destroy(solver);
}

static void check_async(recipe from) {
    example *problem = example_create(from);
    tw_solve_result result;
    tw_error error;
    assert_int_equal(example_solve(problem, (tw_solver_options){TW_SOLVER_JACOBI, .tolerance = 1e-8}, &result, &error),
                     TW_OK);
    double *expected = example_answer(problem);
    tw_solver_options options = {TW_SOLVER_ASYNC, .tolerance = 1e-6, .threads = 3};
    assert_int_equal(example_solve(problem, options, &result, &error), TW_OK);
    assert_below(example_error(problem, expected), 1e-4);
    free(expected);
    example_destroy(problem);
}

static void threads(void **state) {
    (void)state;
    static const recipe recipes[] = {{{131, 127}, {{PERIODIC}, {PERIODIC}}, .mass = 0.5, .fourth_order = true},
                                     {{41, 20, 21}, .mass = 0.5, .pin = 1, .medium = SMOOTH}};
    EACH_SOLVER(options, 1e-6)
    for (int i = 0; i < TW_COUNT(recipes); i++) {
        if (options.kind != TW_SOLVER_ASYNC)
            check_threads(recipes[i], options);
        else
            check_async(recipes[i]);
    }
}

static void same_bits_on_every_instruction_set(void **state) {
    (void)state;
    example *problem = example_create((recipe){{21, 19}, .medium = SMOOTH});
    tw_band bands[MOST_BANDS];
    tw_band_system system = tw_system_from(&problem->matrix, bands);
    tw_array b = tw_system_view(&problem->b), x = tw_system_view(&problem->x);
    tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = 1e-6};
    tw_solve_result result;
    tw_error error;
    assert_int_equal(example_solve(problem, options, &result, &error), TW_OK);
    double *expected = example_answer(problem);
    for (int choice = 0; tw_kernels_for_host(choice); choice++) {
        tw_pool pool = {0};
        tw_iteration iteration;
        example_reset(problem);
        assert_int_equal(tw_iteration_prepare(&iteration, &tw_iteration_multigrid, &system,
                                              (tw_problem_options){tw_kernels_for_host(choice), .threads = 1}, &pool,
                                              &error),
                         TW_OK);
        assert_int_equal(tw_iteration_solve(&iteration, &options, &b, &x, &result, &error), TW_OK);
        assert_below(example_error(problem, expected), 0);
        tw_pool_free(&pool);
    }
    free(expected);
    example_destroy(problem);
}

/* The best omega gains a factor of exp(2 pi/n) a sweep, so 1e-8 takes 2.9 n sweeps and a start-up. Gauss-Seidel takes
 * 1.9 n^2. Jacobi's factor is cos(pi/n). */
static void relaxation_rates(void **state) {
    (void)state;
    for (int64_t n = 32; n <= 128; n *= 2) {
        recipe plate = {{n - 1, n - 1}, .walls = {{POINT_VALUE, POINT_VALUE}, {POINT_VALUE, POINT_VALUE}}};
        assert_below(iterations(plate, (tw_solver_options){TW_SOLVER_SOR, .tolerance = 1e-8}), 6 * n);
        if (n > 32) continue;
        double expected = log(1e-8) / log(cos(M_PI / (double)n));
        assert_below(fabs(iterations(plate, (tw_solver_options){TW_SOLVER_JACOBI, .tolerance = 1e-8}) / expected - 1),
                     0.15);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(odd_and_tiny_sizes),
                                       cmocka_unit_test(singular_problems),
                                       cmocka_unit_test(pins_and_units),
                                       cmocka_unit_test(ends_at_rounding_level),
                                       cmocka_unit_test(gives_up_without_a_solution),
                                       cmocka_unit_test(starting_values_and_trivial_right_hand_sides),
                                       cmocka_unit_test(pins_survive_a_start_that_is_not_finite),
                                       cmocka_unit_test(follows_a_changed_matrix),
                                       cmocka_unit_test(threads),
                                       cmocka_unit_test(same_bits_on_every_instruction_set),
                                       cmocka_unit_test(relaxation_rates)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
