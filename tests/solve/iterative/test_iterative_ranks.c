/* The iterative solvers on 2, 3, 4 and 6 ranks, against one. It runs on 6. Each problem takes a few of the cuts, in
 * turn, or with the argument `all` every one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../example.h"
#include "solve/core/audit.h"
#include "solve/relax/jacobi.h"

enum { RANKS = 6, SIGNAL = 299 };

static tw_ranks *world, *groups[RANKS + 1]; /* the first so many ranks; null on the others */
static bool takes_every_cut;

/* ---- What the linker puts between the solvers and these two functions ---- */

static int64_t callocs_to_failure = -1, largest_calloc, sweep_calls, head_start;

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void __real_tw_jacobi_sweep(const tw_jacobi *self, int count);
void __wrap_tw_jacobi_sweep(const tw_jacobi *self, int count);

void *__wrap_calloc(size_t count, size_t size) {
    largest_calloc = tw_max(largest_calloc, (int64_t)(count * size));
    return callocs_to_failure-- == 0 ? NULL : __real_calloc(count, size);
}

/* With a head start, rank 1 makes no sweep until rank 0 has made that many. */
void __wrap_tw_jacobi_sweep(const tw_jacobi *self, int count) {
    tw_request signal = {0};
    if (head_start && tw_ranks_own(world) == 0 && sweep_calls == head_start)
        signal = tw_ranks_send(world, 1, SIGNAL, &head_start, sizeof head_start);
    if (head_start && tw_ranks_own(world) == 1 && sweep_calls == 0)
        signal = tw_ranks_receive(world, 0, SIGNAL, &head_start, sizeof head_start);
    tw_requests_wait(world, &signal, 1);
    sweep_calls++;
    __real_tw_jacobi_sweep(self, count);
}

/* ---- A rank's part of an example ---- */

/* The grid has `rim` more points than the rows at each end of an axis that has walls, as if they were held. */
typedef struct cut {
    int parts[TW_AXES], rim;
} cut;

typedef struct share {
    tw_part part;
    tw_box rows;
    tw_matrix matrix;
    tw_band bands[MOST_BANDS];
    tw_array b, x;
} share;

static int count_ranks(cut how) {
    return how.parts[0] * how.parts[1] * how.parts[2];
}

static tw_array slice(tw_array array, const tw_box *rows) {
    array.data = tw_box_is_empty(rows) ? NULL : tw_array_at(&array, rows->lo);
    for (int axis = 0; axis < TW_AXES; axis++) array.shape[axis] = rows->hi[axis] - rows->lo[axis];
    return array;
}

static void take_share(share *own, const example *problem, cut how) {
    tw_matrix *matrix = &own->matrix;
    tw_partition *partition = &own->part.partition;
    *matrix = problem->matrix;
    for (int axis = 0; axis < TW_AXES; axis++) {
        matrix->whole.lo[axis] = axis < matrix->rank && !matrix->periodic[axis] ? how.rim : 0;
        matrix->whole.hi[axis] = matrix->whole.lo[axis] + matrix->shape[axis];
        partition->points[axis] = matrix->whole.hi[axis] + matrix->whole.lo[axis];
        partition->periodic[axis] = matrix->periodic[axis];
        partition->parts[axis] = how.parts[axis];
    }
    own->part.ranks = groups[count_ranks(how)];
    own->part.owned = tw_partition_owned(partition, tw_ranks_own(own->part.ranks));
    own->rows = tw_box_intersect(&own->part.owned, &matrix->whole);
    for (int axis = 0; axis < TW_AXES; axis++) {
        matrix->shape[axis] = tw_max(0, own->rows.hi[axis] - own->rows.lo[axis]);
        own->rows.lo[axis] -= matrix->whole.lo[axis];
        own->rows.hi[axis] = own->rows.lo[axis] + matrix->shape[axis];
    }
    for (int k = 0; k < matrix->band_count; k++) {
        own->bands[k] = problem->bands[k];
        own->bands[k].coefficient = slice(problem->bands[k].coefficient, &own->rows);
    }
    matrix->bands = own->bands;
    matrix->part = &own->part;
    own->b = slice(problem->b, &own->rows);
    own->x = slice(problem->x, &own->rows);
}

typedef struct outcome {
    tw_status status;
    tw_solve_result result;
    tw_error error;
} outcome;

/* With a matrix that changes, it is set up twice. */
static outcome solve_share(const share *own, tw_solver_options options) {
    outcome got = {0};
    tw_solver *solver = NULL;
    got.status = tw_solver_create(&own->matrix, &options, &solver, &got.error);
    if (got.status == TW_OK && options.matrix_changes) {
        got.status = tw_solver_solve(solver, &own->x, &own->x, &got.result, &got.error);
        tw_solver_invalidate(solver);
    }
    if (got.status == TW_OK) got.status = tw_solver_solve(solver, &own->b, &own->x, &got.result, &got.error);
    got.status = tw_ranks_conclude(own->part.ranks, got.status, &got.error);
    tw_solver_destroy(solver);
    return got;
}

/* All ranks get the whole of x, whose other parts are still 0, and the outcome. */
static outcome solve_shared(const example *problem, cut how, tw_solver_options options) {
    outcome got = {0};
    if (groups[count_ranks(how)]) {
        share own;
        take_share(&own, problem, how);
        options.type = problem->recipe.type;
        got = solve_share(&own, options);
    }
    tw_ranks_broadcast(world, 0, &got, sizeof got);
    double *x = example_answer(problem);
    tw_ranks_allreduce(world, TW_ALLREDUCE_SUM, x, problem->count);
    for (int64_t point = 0; point < problem->count; point++) example_set(problem, &problem->x, point, x[point]);
    free(x);
    return got;
}

static int64_t count_stray_messages(void) {
    int64_t strays = 0;
    for (int size = 2; size <= RANKS; size++)
        for (int tag = 200; groups[size] && tag < 220; tag++)
            strays += tw_ranks_peek(groups[size], &(int){TW_ANY_RANK}, tag, &(size_t){0});
    tw_ranks_allreduce(world, TW_ALLREDUCE_INT_SUM, &strays, 1);
    return strays;
}

/* ---- Comparisons. Every assertion is of something that all ranks know, so they fail together. ---- */

static const cut cuts[][9] = {{{{2, 1, 1}, 0}, {{3, 1, 1}, 1}, {{4, 1, 1}, 0}, {{6, 1, 1}, 3}},
                              {{{2, 1, 1}, 0},
                               {{2, 3, 1}, 1},
                               {{1, 2, 1}, 1},
                               {{2, 2, 1}, 0},
                               {{1, 3, 1}, 0},
                               {{3, 1, 1}, 1},
                               {{1, 6, 1}, 3},
                               {{3, 2, 1}, 0},
                               {{4, 1, 1}, 40}},
                              {{{1, 1, 2}, 0},
                               {{2, 3, 1}, 1},
                               {{2, 1, 2}, 0},
                               {{1, 3, 1}, 1},
                               {{1, 2, 3}, 0},
                               {{2, 1, 1}, 1},
                               {{6, 1, 1}, 9},
                               {{1, 2, 2}, 0}}};
static const int cut_counts[] = {4, 9, 8};

static double true_residual(const example *problem) {
    tw_band bands[MOST_BANDS];
    tw_band_system system = tw_system_from(&problem->matrix, bands);
    tw_array b = tw_system_view(&problem->b), x = tw_system_view(&problem->x);
    return tw_audit_rows(&system, &b, &x, (const bool[TW_AXES]){0}, 1).residual;
}

/* Of a plain problem, whose residual is as the solvers measure it. */
static bool is_plain(const recipe *from) {
    return from->pin == 0 && from->walls[0][0] == VALUE;
}

/* The last residual shows the slightest change in a cycle, unless the answers differ only by rounding. */
static bool takes_same_steps(tw_solve_result shared, tw_solve_result alone, double error) {
    return shared.iterations == alone.iterations &&
           (error < 1e-13 || fabs(shared.residual / alone.residual - 1) < 0.003);
}

static void check_cut(const example *problem, cut how, tw_solver_options options, const double *expected,
                      tw_solve_result alone, double limit) {
    example_reset(problem);
    outcome got = solve_shared(problem, how, options);
    double error = example_error(problem, expected);
    bool strays = options.kind != TW_SOLVER_ASYNC && !takes_same_steps(got.result, alone, error);
    const int64_t *shape = problem->matrix.shape;
    if (got.status != TW_OK || !(error <= limit) || strays)
        fail_msg("solver %d on %dx%dx%d, cut %dx%dx%d: error %g and residual %g after %d iterations, against %g after "
                 "%d alone. %s",
                 options.kind, (int)shape[0], (int)shape[1], (int)shape[2], how.parts[0], how.parts[1], how.parts[2],
                 error, got.result.residual, (int)got.result.iterations, alone.residual, (int)alone.iterations,
                 got.error.message);
    if (is_plain(&problem->recipe)) assert_below(true_residual(problem), 1.001 * options.tolerance);
}

static void compare(recipe from, tw_solver_options options, double limit) {
    static int turn;
    example *problem = example_create(from);
    outcome alone = {0};
    if (tw_ranks_own(world) == 0) alone.status = example_solve(problem, options, &alone.result, &alone.error);
    double *expected = example_answer(problem);
    tw_ranks_broadcast(world, 0, &alone, sizeof alone);
    tw_ranks_broadcast(world, 0, expected, (size_t)problem->count * sizeof *expected);
    assert_string_equal(alone.error.message, "");
    int rank = problem->matrix.rank, count = cut_counts[rank - 1];
    for (int i = 0; i < (takes_every_cut ? count : 2); i++)
        check_cut(problem, cuts[rank - 1][turn++ % count], options, expected, alone.result, limit);
    free(expected);
    example_destroy(problem);
}

/* Each has two or three shared levels. */
static void multigrid_takes_the_same_steps(void **state) {
    (void)state;
    static const recipe recipes[] = {
        {{101, 103}, .medium = INCLUSIONS},
        {{80, 131}, .diffusion = {1, 1e4}},
        {{105, 99}, .walls = {{PERIODIC}, {PERIODIC}}},
        {{96, 112}, {{FLUX, FLUX}, {PERIODIC}}, .medium = CHEQUERS},
        {{81, 83}, .walls = {{POINT_FLUX, POINT_FLUX}, {POINT_FLUX, POINT_FLUX}}},
        {{82, 83}, {{FLUX, FLUX}, {FLUX, FLUX}}, .pin = 3, .unit = -1e-20},
        {{83, 80}, .velocity = {-100, 70}},
        {{80, 81}, {{FLUX, FLUX}, {PERIODIC}}, .velocity = {0.02, 0.3}},
        {{85, 84}, .rows_jump = true},
        {{85, 86}, .velocity = {0.1, -0.05}, .rows_jump = true},
        {{107, 101}, {{PERIODIC}, {PERIODIC}}, .mass = 0.01, .fourth_order = true},
        {{75, 78}, {{FLUX, FLUX}, {PERIODIC}}, .diffusion = {1, 1}, .mass = 1, .bending = 10},
        {{77, 80}, {{FLUX, FLUX}, {FLUX, FLUX}}, .mass = 1e-14},
        {{70, 71}, .mass = -0.02},
        {{79, 80}, {{FREE, FREE}}, .mass = 1},
        {{5, 2100}, {{PERIODIC}}, .diffusion = {1e3, 1}},
        {{2100, 7}, .diffusion = {1, 1e3}, .fourth_order = true},
        {{12001}, .mass = 1e-4, .medium = LAYERS},
        {{12003}, {{PERIODIC}}, .mass = 1e-4},
        {{12, 7, 76}, {{PERIODIC}, {FLUX, FLUX}, {PERIODIC}}, {1, 1, 30}, .mass = 0.01, .medium = SMOOTH},
        {{63, 64}, .velocity = {0.05, -0.03}},
        {{17, 18, 16}, .velocity = {0.2, -0.1, 0.3}},
        {{23, 22, 21}, .medium = CHEQUERS},
        {{21, 23, 25}, .walls = {{PERIODIC}, {PERIODIC}, {PERIODIC}}},
        {{20, 21, 32}, {{FLUX, FLUX}, {FLUX, FLUX}}, .diffusion = {1, 9, 100}, .pin = 1},
        {{19, 18, 17}, {{VALUE}, {PERIODIC}}, .diffusion = {1, 1, 1}, .mass = 1, .bending = 0.3}};
    tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = 1e-8, .tolerance_is_default = true};
    for (int i = 0; i < TW_COUNT(recipes); i++) {
        options.matrix_changes = i % 5 == 4;
        compare(recipes[i], options, 1e-6);
    }
}

static void every_solver_agrees(void **state) {
    (void)state;
    static const recipe recipes[] = {
        {{1, 1}, .mass = 1},
        {{2}, {{PERIODIC}}, .mass = 0.5},
        {{3, 2}, {{PERIODIC}, {PERIODIC}}, .mass = 0.5, .fourth_order = true},
        {{37}, .velocity = {0.4}, .mass = 0.3},
        {{25, 23}, {{PERIODIC}, {PERIODIC}}, .diffusion = {1, 1}, .mass = 1, .bending = 0.05},
        {{9, 11}, {{FLUX, FLUX}, {PERIODIC}}, .velocity = {0.5, 1}},
        {{7, 8}, .walls = {{POINT_FLUX, POINT_FLUX}, {POINT_FLUX, POINT_FLUX}}},
        {{14, 13}, {{FLUX, FLUX}, {PERIODIC}}, .mass = 0.2, .pin = 3},
        {{131, 140}, .mass = 2, .medium = SMOOTH},
        {{11, 10, 13}, {{VALUE}, {PERIODIC}, {PERIODIC}}, .mass = 0.5, .medium = SMOOTH}};
    for (tw_solver_kind kind = TW_SOLVER_MULTIGRID; kind <= TW_SOLVER_ASYNC; kind++) {
        for (int i = 0; i < TW_COUNT(recipes); i++)
            compare(recipes[i], (tw_solver_options){kind, .tolerance = 1e-8, .matrix_changes = i % 3 == 2}, 1e-6);
        compare((recipe){{19, 20}, .mass = 1, .type = TW_F32, .coefficient_type = TW_F32},
                (tw_solver_options){kind, .tolerance = 1e-6}, 1e-5);
    }
    assert_int_equal(count_stray_messages(), 0);
}

static void threads_within_ranks(void **state) {
    (void)state;
    example *problem = example_create((recipe){{260, 270}, {{VALUE}, {PERIODIC}}, .mass = 3});
    for (tw_solver_kind kind = TW_SOLVER_MULTIGRID; kind <= TW_SOLVER_ASYNC; kind++) {
        example_reset(problem);
        tw_solver_options options = {kind, .tolerance = 1e-4, .threads = 2};
        assert_int_equal(solve_shared(problem, cuts[1][kind % 2 * 2], options).status, TW_OK);
        assert_below(true_residual(problem), 1e-4);
    }
    example_destroy(problem);
}

/* If rank 0 had to keep pace with rank 1, this would hang. */
static void async_does_not_wait(void **state) {
    (void)state;
    example *problem = example_create((recipe){{20, 21}, .mass = 0.1});
    sweep_calls = 0;
    head_start = 500;
    outcome got = solve_shared(problem, cuts[1][0], (tw_solver_options){TW_SOLVER_ASYNC, .tolerance = 1e-9});
    head_start = 0;
    assert_int_equal(got.status, TW_OK);
    assert_below(true_residual(problem), 1e-9);
    assert_int_equal(count_stray_messages(), 0);
    example_destroy(problem);
}

/* The first has no solution, and the second a NaN on one rank. */
static void all_give_up_together(void **state) {
    (void)state;
    example *problem = example_create((recipe){{6, 9}, {{0}, {FLUX, FLUX}}, .diffusion = {0, 1}});
    for (tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = 1e-8}; options.kind <= TW_SOLVER_ASYNC;
         options.kind++) {
        example_reset(problem);
        assert_non_null(strstr(solve_shared(problem, cuts[1][2], options).error.message, "gave up"));
        example_reset(problem);
        example_set(problem, &problem->b, problem->count - 1, NAN);
        assert_non_null(strstr(solve_shared(problem, cuts[1][3], options).error.message, "not finite"));
    }
    assert_int_equal(count_stray_messages(), 0);
    example_destroy(problem);
}

/* One rank fails at every fifth allocation in turn. */
static void running_out_of_memory_ends_all(void **state) {
    (void)state;
    example *problem = example_create((recipe){{72, 73}, .mass = 1, .pin = 1});
    int failures = 0;
    for (outcome got = {TW_SYSTEM, .error = {"out of memory"}}; got.status != TW_OK; failures++) {
        assert_string_equal(got.error.message, "out of memory");
        if (groups[2]) {
            share own;
            take_share(&own, problem, cuts[1][0]);
            int stride = takes_every_cut ? 1 : 5;
            callocs_to_failure = tw_ranks_own(world) == failures % 2 ? failures * stride : -1;
            got = solve_share(&own, (tw_solver_options){TW_SOLVER_MULTIGRID, .tolerance = 0.1});
            callocs_to_failure = -1;
        }
        tw_ranks_broadcast(world, 0, &got, sizeof got);
    }
    assert_true(failures > 20);
    assert_int_equal(count_stray_messages(), 0);
    example_destroy(problem);
}

/* The largest blocks are the matrices' rows. */
static void memory_is_shared_out(void **state) {
    (void)state;
    example *problem = example_create((recipe){{400, 400}, .mass = 1});
    tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = 0.1};
    share own;
    take_share(&own, problem, cuts[1][1]);
    largest_calloc = 0;
    assert_int_equal(solve_share(&own, options).status, TW_OK);
    tw_ranks_allreduce(world, TW_ALLREDUCE_INT_MAX, &largest_calloc, 1);
    assert_below(largest_calloc, 1.2 * (TW_SLOTS + 4) * sizeof(double) * problem->count / RANKS);
    example_destroy(problem);
}

int main(int argc, char **argv) {
    tw_error error = {"this test needs 6 ranks"};
    tw_status status = tw_ranks_join(&world, &error);
    for (int size = 2; size <= RANKS && status == TW_OK; size++)
        status = tw_ranks_split(world, tw_ranks_own(world) < size ? 0 : -1, &groups[size], &error);
    if (status != TW_OK || tw_ranks_count(world) != RANKS) {
        puts(error.message);
        return 1;
    }
    if (tw_ranks_own(world) > 0 && !(freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr))) return 1;
    takes_every_cut = argc > 1 && !strcmp(argv[1], "all");
    const struct CMUnitTest tests[] = {cmocka_unit_test(multigrid_takes_the_same_steps),
                                       cmocka_unit_test(every_solver_agrees),
                                       cmocka_unit_test(threads_within_ranks),
                                       cmocka_unit_test(async_does_not_wait),
                                       cmocka_unit_test(all_give_up_together),
                                       cmocka_unit_test(running_out_of_memory_ends_all),
                                       cmocka_unit_test(memory_is_shared_out)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (int size = 2; size <= RANKS; size++) tw_ranks_destroy(groups[size]);
    tw_ranks_destroy(world);
    return failures;
}
