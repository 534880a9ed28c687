/* A solve that is repeated takes no more memory. The solvers get theirs from calloc, which the linker sends here. */
#include "example.h"

void *__real_calloc(size_t count, size_t size);

static int allocations;

void *__wrap_calloc(size_t count, size_t size) {
    allocations++;
    return __real_calloc(count, size);
}

static void check_repeats(recipe from, tw_solver_kind kind) {
    example *problem = example_create(from);
    tw_solver *solver = NULL;
    tw_solve_result result;
    tw_error error;
    assert_int_equal(tw_solver_create(&problem->matrix, &(tw_solver_options){kind, .tolerance = 1e-8}, &solver, &error),
                     TW_OK);
    for (int repeat = 0; repeat < 3; repeat++) {
        if (repeat == 2) tw_solver_invalidate(solver);
        example_reset(problem);
        allocations = 0;
        assert_int_equal(tw_solver_solve(solver, &problem->b, &problem->x, &result, &error), TW_OK);
        assert_int_equal(allocations > 0, repeat == 0);
        assert_below(example_residual(problem, solver), 1e-8);
    }
    tw_solver_destroy(solver);
    example_destroy(problem);
}

static void allocates_only_at_first(void **state) {
    (void)state;
    check_repeats((recipe){{48, 48}, .walls = {{FLUX, FLUX}, {FLUX, FLUX}}}, TW_SOLVER_AUTO);
    check_repeats((recipe){{48, 48}, .diffusion = {1}, .medium = SMOOTH}, TW_SOLVER_TRIDIAGONAL);
    for (tw_solver_kind kind = TW_SOLVER_MULTIGRID; kind <= TW_SOLVER_ASYNC; kind++)
        check_repeats((recipe){{48, 48}, .mass = 1, .pin = 1}, kind);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(allocates_only_at_first)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
