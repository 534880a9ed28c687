#include <stdlib.h>
#include <string.h>

#include "../example.h"
#include "solve/lines/lines.h"

static const tw_solver_options thomas = {TW_SOLVER_TRIDIAGONAL, .threads = 1};

static void along_every_axis_and_size(void **state) {
    (void)state;
    static const int64_t shapes[][TW_AXES] = {{1},      {2},     {3},     {37},      {1, 5},   {2, 1},
                                              {19, 17}, {70, 4}, {3, 67}, {5, 4, 9}, {9, 2, 3}};
    for (int i = 0; i < TW_COUNT(shapes); i++)
        for (int axis = 0; axis < TW_AXES && shapes[i][axis]; axis++)
            for (int variant = 0; variant < 16; variant++) {
                recipe from = {
                    .mass = 0.3, .type = variant & 1 ? TW_F32 : TW_F64, .medium = variant & 2 ? SMOOTH : UNIFORM};
                memcpy(from.shape, shapes[i], sizeof from.shape);
                from.coefficient_type = variant % 3 ? TW_F64 : TW_F32;
                from.diffusion[axis] = 2;
                from.velocity[axis] = 0.7;
                from.walls[axis][0] = variant & 4 ? PERIODIC : ROBIN;
                tw_solver_options options = thomas;
                options.matrix_changes = variant & 8;
                check_solve(from, options, false,
                            from.type == TW_F32 || from.coefficient_type == TW_F32 ? 5e-6 : 1e-13);
            }
}

static void wide_bands(void **state) {
    (void)state;
    for (int64_t n = 1; n < 9; n++) {
        check_solve((recipe){{n, 3}, {{PERIODIC}}, {1}, {0.5}, .mass = 1, .fourth_order = true}, thomas, false, 1e-13);
        check_solve((recipe){{3, n + 2}, {{0}, {VALUE, FLUX}}, {0, 1}, .fourth_order = true}, thomas, false, 1e-12);
    }
    check_solve((recipe){{101}, {{PERIODIC}}, .mass = 0.01, .bending = 1}, thomas, false, 1e-12);
}

/* At a diffusion of 1 the first diagonal entry is exactly 0. */
static void free_walls(void **state) {
    (void)state;
    static const double diffusions[] = {0.2, 1, 1 + 1e-9, 30};
    for (int i = 0; i < TW_COUNT(diffusions); i++)
        for (int order = 0; order < 2; order++)
            check_solve((recipe){{12, 5}, {{FREE, FREE}}, {diffusions[i]}, .mass = 1, .fourth_order = order}, thomas,
                        false, 1e-11);
}

static void pins_and_units(void **state) {
    (void)state;
    static const double units[] = {1, -1e-20, 1e20};
    for (int i = 0; i < 2 * TW_COUNT(units); i++) {
        tw_type type = i % 2 ? TW_F32 : TW_F64;
        check_solve(
            (recipe){
                {13, 11}, .diffusion = {0, 1}, .unit = units[i / 2], .pin = 3, .type = type, .coefficient_type = type},
            thomas, false, i % 2 ? 1e-5 : 1e-13);
    }
}

static void singular_lines(void **state) {
    (void)state;
    static const wall walls[] = {FLUX, POINT_FLUX, PERIODIC};
    for (int i = 0; i < 4 * TW_COUNT(walls); i++) {
        wall kind = walls[i / 4];
        check_solve((recipe){{23}, {{kind, kind}}, .velocity = {0.1 * (i & 1)}, .fourth_order = i & 2}, thomas, true,
                    1e-11);
        check_solve((recipe){{4 + i}, {{kind, kind}}, .medium = SMOOTH, .type = TW_F32, .coefficient_type = TW_F32},
                    thomas, true, 1e-4);
    }
}

static void huge_step_is_not_singular(void **state) {
    (void)state;
    check_keeps_mean((recipe){{50}, {{FLUX, FLUX}}, .diffusion = {1e18}}, thomas);
    check_keeps_mean((recipe){{50}, {{PERIODIC}}, {1e9}, .medium = SMOOTH, .type = TW_F32, .coefficient_type = TW_F32},
                     thomas);
}

static void zero_pivot_and_refusal(void **state) {
    (void)state;
    tw_solve_result result;
    tw_error error;
    example *problem = example_create((recipe){{4, 6}, {{0}, {POINT_VALUE, VALUE}}, {0, 1}, .mass = -1});
    assert_int_equal(example_solve(problem, thomas, &result, &error), TW_DIVERGED);
    assert_non_null(strstr(error.message, "zero pivot at unknown (0, 1)"));
    example_destroy(problem);
    problem = example_create((recipe){{4, 6}, .medium = SMOOTH});
    assert_int_equal(example_solve(problem, thomas, &result, &error), TW_INPUT);
    assert_non_null(strstr(error.message, "`multigrid` does"));
    example_destroy(problem);
}

static void same_bits_on_any_threads(void **state) {
    (void)state;
    check_threads((recipe){{30, 700}, .diffusion = {1}, .type = TW_F32}, thomas);
    check_threads((recipe){{150, 131}, {{0}, {PERIODIC}}, {0, 1}, .medium = SMOOTH}, thomas);
}

static void solve_with(const example *problem, const tw_kernels *kernels) {
    tw_band bands[MOST_BANDS];
    tw_band_system system = tw_system_from(&problem->matrix, bands);
    tw_array b = tw_system_view(&problem->b), x = tw_system_view(&problem->x);
    tw_pool pool = {0};
    tw_line_solver lines;
    tw_error error;
    example_reset(problem);
    assert_int_equal(
        tw_lines_prepare(&lines, &system, &(tw_solver_options){.type = x.type}, kernels, true, &pool, &error), TW_OK);
    assert_int_equal(tw_lines_solve(&(tw_line_solver *){&lines}, 1, &b, &x, true, &error), TW_OK);
    tw_pool_free(&pool);
}

static void same_bits_on_every_instruction_set(void **state) {
    (void)state;
    for (tw_type type = TW_F64; type <= TW_F32; type++) {
        example *problem = example_create((recipe){{53, 37}, .diffusion = {0, 1}, .medium = SMOOTH, .type = type});
        tw_solve_result result;
        tw_error error;
        assert_int_equal(example_solve(problem, thomas, &result, &error), TW_OK);
        double *expected = example_answer(problem);
        for (int choice = 0; tw_kernels_for_host(choice); choice++) {
            solve_with(problem, tw_kernels_for_host(choice));
            assert_below(example_error(problem, expected), 0);
        }
        free(expected);
        example_destroy(problem);
    }
}

/* The first axis's example holds the increment in b, and u in x. */
static void check_alternation(recipe from, int rank, tw_solver_options options) {
    example *axes[TW_AXES];
    tw_solver *solvers[TW_AXES];
    tw_solve_result result;
    tw_error error;
    options.type = from.type;
    for (int axis = 0; axis < rank; axis++) {
        recipe one = from;
        one.diffusion[axis] = 1 + axis;
        axes[axis] = example_create(one);
        assert_int_equal(tw_solver_create(&axes[axis]->matrix, &options, &solvers[axis], &error), TW_OK);
        if (axis) tw_array_copy(&axes[axis - 1]->x, &axes[axis]->b);
        assert_int_equal(tw_solver_solve(solvers[axis], &axes[axis]->b, &axes[axis]->x, &result, &error), TW_OK);
    }
    double *expected = example_answer(axes[rank - 1]);
    example_reset(axes[0]);
    for (int64_t point = 0; point < axes[0]->count; point++) {
        example_set(axes[0], &axes[0]->x, point, (double)(point % 3));
        expected[point] += (double)(point % 3);
    }
    assert_int_equal(tw_solver_alternate(solvers, rank, &axes[0]->b, &axes[0]->x, NULL, &error), TW_OK);
    assert_below(example_error(axes[0], expected), from.type == TW_F32 ? 1e-7 : 0);
    free(expected);
    for (int axis = 0; axis < rank; axis++) {
        tw_solver_destroy(solvers[axis]);
        example_destroy(axes[axis]);
    }
}

static void alternation_equals_solves_in_turn(void **state) {
    (void)state;
    tw_solver_options options = {.threads = 2};
    check_alternation((recipe){{9}, .mass = 1}, 1, options);
    check_alternation((recipe){{33, 21}, {{PERIODIC}}, .mass = 1}, 2, options);
    check_alternation((recipe){{3, 2, 5}, .mass = 1}, 3, options);
    check_alternation((recipe){{9, 67, 70}, .mass = 1, .type = TW_F32}, 3, options);
    options.matrix_changes = true;
    check_alternation((recipe){{11, 45, 37}, {{0}, {FREE}, {PERIODIC}}, .mass = 1, .medium = SMOOTH}, 3, options);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(along_every_axis_and_size),
                                       cmocka_unit_test(wide_bands),
                                       cmocka_unit_test(free_walls),
                                       cmocka_unit_test(pins_and_units),
                                       cmocka_unit_test(singular_lines),
                                       cmocka_unit_test(huge_step_is_not_singular),
                                       cmocka_unit_test(zero_pivot_and_refusal),
                                       cmocka_unit_test(same_bits_on_any_threads),
                                       cmocka_unit_test(same_bits_on_every_instruction_set),
                                       cmocka_unit_test(alternation_equals_solves_in_turn)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
