/* `tridiagonal`, ADI and `direct` on 2, 3, 4 and 6 ranks, cut in every way, against one rank. It runs on 6. */
#include <stdlib.h>
#include <string.h>

#include "../example.h"
#include "solve/lines/tridiagonal.h"

enum { GROUPS = 3 };
static tw_ranks *groups[GROUPS]; /* of 2 or 4 ranks, of 3, and of 6 */

/* One of the ways to share a problem. `margin` points of the grid lie before it, which may leave ranks empty. */
typedef struct cut {
    tw_part part;
    int64_t margin;
} cut;

/* This rank's part of an example, in arrays of its own. */
typedef struct portion {
    tw_matrix matrix;
    tw_band bands[MOST_BANDS];
    tw_part part;
    tw_box rows;
    tw_array b, x;
    tw_solver *solver;
} portion;

static tw_array view_rows(const tw_array *whole, const tw_box *rows) {
    tw_array view = *whole;
    if (!tw_box_is_empty(rows)) view.data = tw_array_at(whole, rows->lo);
    for (int axis = 0; axis < TW_AXES; axis++)
        view.shape[axis] = whole->stride[axis] ? rows->hi[axis] - rows->lo[axis] : 1;
    return view;
}

static tw_array copy_rows(const tw_array *whole, const tw_box *rows) {
    tw_array view = view_rows(whole, rows);
    int64_t room[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) room[axis] = tw_max(1, view.shape[axis]);
    tw_array copy = tw_array_packed(NULL, whole->type, whole->rank, room);
    copy.data = malloc((size_t)tw_array_count(&copy) * tw_type_size(copy.type));
    if (!tw_box_is_empty(rows)) tw_array_copy(&view, &copy);
    for (int axis = 0; axis < TW_AXES; axis++) {
        copy.stride[axis] *= whole->stride[axis] != 0;
        copy.shape[axis] = rows->hi[axis] - rows->lo[axis];
    }
    return copy;
}

static portion *portion_create(const example *problem, const cut *how) {
    portion *own = calloc(1, sizeof *own);
    tw_matrix *matrix = &own->matrix;
    *matrix = problem->matrix;
    own->part = how->part;
    matrix->part = &own->part;
    matrix->bands = own->bands;
    for (int axis = 0; axis < TW_AXES; axis++) {
        matrix->whole.lo[axis] = matrix->periodic[axis] || axis >= matrix->rank ? 0 : how->margin;
        own->part.partition.points[axis] = matrix->whole.hi[axis] = matrix->whole.lo[axis] + matrix->shape[axis];
        own->part.partition.periodic[axis] = matrix->periodic[axis];
    }
    own->part.owned = tw_partition_owned(&own->part.partition, tw_ranks_own(own->part.ranks));
    tw_box box = tw_box_intersect(&matrix->whole, &own->part.owned);
    for (int axis = 0; axis < TW_AXES; axis++) {
        matrix->shape[axis] = tw_max(0, box.hi[axis] - box.lo[axis]);
        own->rows.lo[axis] = box.lo[axis] - matrix->whole.lo[axis];
        own->rows.hi[axis] = own->rows.lo[axis] + matrix->shape[axis];
    }
    for (int k = 0; k < matrix->band_count; k++) {
        own->bands[k] = problem->bands[k];
        own->bands[k].coefficient = copy_rows(&problem->bands[k].coefficient, &own->rows);
    }
    own->b = copy_rows(&problem->b, &own->rows);
    own->x = copy_rows(&problem->x, &own->rows);
    return own;
}

static void portion_destroy(portion *own) {
    tw_solver_destroy(own->solver);
    for (int k = 0; k < own->matrix.band_count; k++) free(own->bands[k].coefficient.data);
    free(own->b.data);
    free(own->x.data);
    free(own);
}

/* Steps through the ways to cut, starting from {0}. The margin changes with every call. */
static bool next_cut(const example *problem, int *state, cut *how) {
    static int64_t calls[GROUPS];
    while (*state < GROUPS * 36) {
        int group = *state / 36, count = tw_ranks_count(groups[group]), first = *state / 6 % 6 + 1,
            second = *state % 6 + 1;
        int third = count / first / second;
        ++*state;
        if (first * second * third != count || (problem->matrix.rank < 2 && second > 1) ||
            (problem->matrix.rank < 3 && third > 1))
            continue;
        *how = (cut){{groups[group], {.parts = {first, second, third}}},
                     (int64_t[]){0, 1, 0, 7, 0, 0, 40}[calls[group]++ % 7]};
        return true;
    }
    return false;
}

/* The largest difference between this rank's rows and those of the whole, over the largest value in the whole. */
static double difference(const example *problem, const tw_array *whole, const portion *own, const tw_array *part) {
    double miss = 0, size = 1e-300;
    for (int64_t point = 0, at[TW_AXES]; point < problem->count; point++) {
        example_index(problem, point, at);
        double expected = tw_array_get(whole, at);
        size = fmax(size, fabs(expected));
        bool is_own = true;
        for (int axis = 0; axis < TW_AXES; axis++) {
            at[axis] -= own->rows.lo[axis];
            is_own &= at[axis] >= 0 && at[axis] < own->matrix.shape[axis];
        }
        double found = is_own ? tw_array_get(part, at) : expected;
        if (isnan(found) || (example_is_pinned(problem, point) && found != expected)) return NAN;
        miss = fmax(miss, fabs(found - expected));
    }
    return miss / size;
}

static void require(tw_status status, const tw_error *error) {
    if (status != TW_OK) fail_msg("%s", error->message);
}

static tw_solver *solve(const tw_matrix *matrix, const tw_solver_options *options, const tw_array *b,
                        const tw_array *x) {
    tw_solver *solver = NULL;
    tw_solve_result result;
    tw_error error;
    require(tw_solver_create(matrix, options, &solver, &error), &error);
    if (options->matrix_changes) {
        require(tw_solver_solve(solver, b, x, &result, &error), &error);
        tw_solver_invalidate(solver);
    }
    require(tw_solver_solve(solver, b, x, &result, &error), &error);
    return solver;
}

/* That of b as a solution is large, so it shows whether every term is counted. */
static double wrong_residual(tw_solver *solver, const tw_array *b) {
    tw_solve_audit audit;
    tw_error error;
    require(tw_solver_audit(solver, b, b, &audit, &error), &error);
    return audit.residual;
}

/* Lines that are split must be solved by `sharing`, unless that is TW_LINES_IN_PLACE. */
static void check(recipe from, tw_solver_options options, tw_sharing sharing, double limit) {
    example *problem = example_create(from);
    options.type = from.type;
    tw_solver *alone = solve(&problem->matrix, &options, &problem->b, &problem->x);
    double residual = wrong_residual(alone, &problem->b);
    cut how;
    for (int state = 0; next_cut(problem, &state, &how);) {
        portion *own = portion_create(problem, &how);
        if (tw_array_count(&own->x)) tw_array_copy(&own->b, &own->x);
        own->solver = solve(&own->matrix, &options, &own->b, &own->x);
        double miss = difference(problem, &problem->x, own, &own->x);
        const int *parts = how.part.partition.parts;
        if (!(miss <= limit))
            fail_msg("%d x %d x %d, walls %d %d %d, %s, cut %d x %d x %d after %d: error %g", (int)from.shape[0],
                     (int)from.shape[1], (int)from.shape[2], from.walls[0][0], from.walls[1][0], from.walls[2][0],
                     tw_type_name(from.type), parts[0], parts[1], parts[2], (int)how.margin, miss);
        assert_below(difference(problem, &problem->b, own, &own->b), 0);
        assert_string_equal(tw_solver_reason(own->solver), tw_solver_reason(alone));
        assert_below(fabs(wrong_residual(own->solver, &own->b) - residual), 1e-12 * residual);
        const tw_band_system *system = &own->solver->system;
        if (sharing != TW_LINES_IN_PLACE && tw_system_is_split(system, tw_lines_axis(system)))
            assert_int_equal(((const tw_tridiagonal_state *)tw_solver_state(own->solver))->lines.sharing, sharing);
        portion_destroy(own);
    }
    tw_solver_destroy(alone);
    example_destroy(problem);
}

static const tw_solver_options steady = {.threads = 1}, changing = {.matrix_changes = true, .threads = 1};

static void dominant_lines_are_reduced(void **state) {
    (void)state;
    static const int64_t shapes[][TW_AXES] = {{2}, {5}, {13}, {77}, {19, 40}, {35, 3}, {5, 4, 9}};
    int variant = 0;
    for (int i = 0; i < TW_COUNT(shapes); i++)
        for (int axis = 0; axis < TW_AXES && shapes[i][axis]; axis++)
            for (int repeat = 0; repeat < (shapes[i][2] ? 2 : 4); repeat++, variant += 7) {
                recipe from = {
                    .mass = 0.3, .type = variant & 1 ? TW_F32 : TW_F64, .medium = variant & 2 ? SMOOTH : UNIFORM};
                memcpy(from.shape, shapes[i], sizeof from.shape);
                from.coefficient_type = variant % 3 ? TW_F64 : TW_F32;
                from.diffusion[axis] = 20;
                from.velocity[axis] = 0.7;
                from.walls[axis][0] = variant % 5 < 2 ? PERIODIC : ROBIN;
                check(from, variant & 4 ? changing : steady, TW_LINES_REDUCED,
                      from.type == TW_F32 || from.coefficient_type == TW_F32 ? 2e-5 : 1e-13);
            }
    check((recipe){{70, 600}, .diffusion = {1}}, (tw_solver_options){.threads = 2}, TW_LINES_REDUCED, 1e-12);
    check((recipe){{6, 5}, .bending = 1e-300, .mass = 2, .coefficient_type = TW_F32}, steady, TW_LINES_IN_PLACE, 0);
}

static void pins_units_and_huge_steps(void **state) {
    (void)state;
    check((recipe){{13, 11}, .diffusion = {0, 1}, .unit = -1e-20, .pin = 3}, steady, TW_LINES_REDUCED, 1e-13);
    check((recipe){{13, 11}, .diffusion = {1}, .unit = 1e20, .pin = 3, .type = TW_F32}, steady, TW_LINES_REDUCED, 1e-5);
    check((recipe){{41}, .medium = LAYERS, .rows_jump = true}, steady, TW_LINES_REDUCED, 1e-12);
    check((recipe){{50}, {{FLUX, FLUX}}, {1e18}, .mass = 1}, steady, TW_LINES_REDUCED, 1e-13);
    check((recipe){{50}, {{PERIODIC}}, {1e9}, .mass = 1, .medium = SMOOTH, .type = TW_F32, .coefficient_type = TW_F32},
          steady, TW_LINES_REDUCED, 1e-5);
}

static void other_lines_keep_their_bits(void **state) {
    (void)state;
    static const recipe recipes[] = {
        {{7, 3}, {{PERIODIC}}, {1}, {0.5}, .mass = 1, .fourth_order = true},
        {{3, 4, 9}, {{0}, {0}, {VALUE, FLUX}}, {0, 0, 1}, .fourth_order = true, .type = TW_F32},
        {{12, 5}, {{FREE, FREE}}, {1}, .mass = 1},
        {{9, 14}, .diffusion = {0, 1}, .mass = -0.37, .medium = SMOOTH},
        {{23}, {{POINT_FLUX, POINT_FLUX}}, .velocity = {0.1}},
        {{9, 6}, {{PERIODIC}}, {1}, .medium = SMOOTH},
        {{5, 8}, {{0}, {FLUX, FLUX}}, {0, 1}, .type = TW_F32, .coefficient_type = TW_F32}};
    for (int i = 0; i < TW_COUNT(recipes); i++) check(recipes[i], i % 2 ? steady : changing, TW_LINES_TRANSPOSED, 0);
}

static void check_failure(recipe from, tw_solver_options options, tw_status expected, const char *message) {
    example *problem = example_create(from);
    cut how;
    for (int state = 0; next_cut(problem, &state, &how);) {
        portion *own = portion_create(problem, &how);
        tw_error error;
        tw_status status = tw_solver_create(&own->matrix, &options, &own->solver, &error);
        if (status == TW_OK) status = tw_solver_solve(own->solver, &own->b, &own->x, &(tw_solve_result){0}, &error);
        assert_int_equal(status, expected);
        if (!strstr(error.message, message)) fail_msg("%s", error.message);
        portion_destroy(own);
    }
    example_destroy(problem);
}

static void every_rank_gets_the_failure(void **state) {
    (void)state;
    recipe lost = {{4, 6}, {{0}, {POINT_VALUE, VALUE}}, {0, 1}, .mass = -1};
    check_failure(lost, steady, TW_DIVERGED, "zero pivot at unknown (0, 1)");
    /* Only the pinned rows are not finite. */
    check_failure((recipe){{20}, .pin = INFINITY}, changing, TW_DIVERGED, "zero pivot at unknown (4)");
    check_failure((recipe){{4, 6}, .medium = SMOOTH}, (tw_solver_options){TW_SOLVER_TRIDIAGONAL}, TW_INPUT,
                  "`multigrid` does");
    check_failure((recipe){{9, 8}, .pin = 1}, (tw_solver_options){TW_SOLVER_DIRECT}, TW_INPUT, "pinned");
    check_failure((recipe){{9, 8}, .bending = 1}, (tw_solver_options){TW_SOLVER_DIRECT}, TW_INPUT, "mixed");
}

/* The first axis's example holds the increment in b, and u in x. With a `spike`, both have one huge value. */
static void check_alternation(recipe from, int rank, bool spike) {
    example *axes[TW_AXES];
    tw_solver *solvers[TW_AXES];
    tw_solver_options options = {.type = from.type, .matrix_changes = from.medium != UNIFORM, .threads = 1};
    tw_error error, expected_error;
    for (int axis = 0; axis < rank; axis++) {
        recipe one = from;
        one.diffusion[axis] = 1 + axis;
        axes[axis] = example_create(one);
        require(tw_solver_create(&axes[axis]->matrix, &options, &solvers[axis], &error), &error);
    }
    example *first = axes[0], *result = example_create(first->recipe);
    for (int64_t point = 0; point < first->count; point++) example_set(first, &first->x, point, (double)(point % 3));
    for (int i = 0; i < 2 * spike; i++)
        example_set(first, i ? &first->b : &first->x, first->count - 2, from.type == TW_F32 ? FLT_MAX : DBL_MAX);
    tw_array_copy(&first->b, &result->b);
    tw_array_copy(&first->x, &result->x);
    tw_status expected = tw_solver_alternate(solvers, rank, &result->b, &result->x, NULL, &expected_error);
    assert_int_equal(expected, spike ? TW_DIVERGED : TW_OK);
    for (int axis = 0; axis < rank; axis++) tw_solver_destroy(solvers[axis]);
    cut how;
    for (int state = 0; next_cut(first, &state, &how);) {
        portion *own[TW_AXES];
        for (int axis = 0; axis < rank; axis++) {
            own[axis] = portion_create(axes[axis], &how);
            require(tw_solver_create(&own[axis]->matrix, &options, &own[axis]->solver, &error), &error);
            solvers[axis] = own[axis]->solver;
        }
        tw_solve_audit audits[TW_AXES] = {0};
        double limit = from.type == TW_F32 ? 1e-5 : 1e-13;
        assert_int_equal(
            tw_solver_alternate(solvers, rank, &own[0]->b, &own[0]->x, state / 6 % 2 ? audits : NULL, &error),
            expected);
        if (spike) assert_non_null(strstr(error.message, "stopped being finite at unknown"));
        if (!spike) assert_below(difference(result, &result->x, own[0], &own[0]->x), limit);
        for (int axis = 0; axis < rank; axis++) {
            if (!spike) assert_true(audits[axis].residual < limit && (audits[axis].residual > 0) == state / 6 % 2);
            portion_destroy(own[axis]);
        }
    }
    for (int axis = 0; axis < rank; axis++) example_destroy(axes[axis]);
    example_destroy(result);
}

static void alternation_agrees_and_sees_overflow(void **state) {
    (void)state;
    for (int spike = 0; spike < 2; spike++) {
        check_alternation((recipe){{9}, .mass = 1}, 1, spike);
        check_alternation((recipe){{33, 21}, {{PERIODIC}}, .mass = 1}, 2, spike);
        check_alternation((recipe){{17, 5, 19}, .mass = 1, .type = TW_F32}, 3, spike);
        check_alternation((recipe){{7, 9, 8}, {{0}, {FREE}, {PERIODIC}}, .mass = 1, .medium = SMOOTH}, 3, spike);
    }
}

static int64_t calls_until_failure;

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size) {
    return calls_until_failure && !--calls_until_failure ? NULL : __real_calloc(count, size);
}

/* The last rank runs out of memory at each allocation in turn. */
static void check_lack_of_memory(recipe from, tw_solver_kind kind) {
    example *problem = example_create(from);
    tw_ranks *ranks = groups[0];
    cut how = {{ranks, {.parts = {2, tw_ranks_count(ranks) / 2, 1}}}, 0};
    int64_t failures = 0;
    for (tw_status status = TW_SYSTEM; status != TW_OK; failures++) {
        portion *own = portion_create(problem, &how);
        tw_error error;
        calls_until_failure = tw_ranks_own(ranks) == tw_ranks_count(ranks) - 1 ? 2 * failures + 1 : 0;
        status = tw_solver_create(&own->matrix, &(tw_solver_options){kind}, &own->solver, &error);
        if (status == TW_OK) status = tw_solver_solve(own->solver, &own->b, &own->x, &(tw_solve_result){0}, &error);
        if (status == TW_OK) status = tw_solver_audit(own->solver, &own->b, &own->x, &(tw_solve_audit){0}, &error);
        calls_until_failure = 0;
        if (status != TW_OK && !strstr(error.message, "memory")) fail_msg("%s", error.message);
        portion_destroy(own);
    }
    assert_true(failures > 15);
    example_destroy(problem);
}

static void no_rank_waits_for_one_without_memory(void **state) {
    (void)state;
    check_lack_of_memory((recipe){{9, 8}, .diffusion = {1}}, TW_SOLVER_TRIDIAGONAL);
    check_lack_of_memory((recipe){{9, 8}, {{FLUX, FLUX}}, .diffusion = {1}}, TW_SOLVER_TRIDIAGONAL);
#ifdef HAS_DIRECT
    check_lack_of_memory((recipe){.shape = {9, 8}}, TW_SOLVER_DIRECT);
#endif
}

#ifdef HAS_DIRECT
static void direct_agrees(void **state) {
    (void)state;
    static const recipe recipes[] = {
        {{9, 8}},
        {{2, 3}, {{VALUE, ROBIN}, {PERIODIC}}, .mass = 0.1},
        {{16, 70}, {{PERIODIC}, {PERIODIC}}},
        {{11, 12}, {{PERIODIC}, {POINT_VALUE, POINT_VALUE}}, {2, 1}, {0.5}, .fourth_order = true},
        {{7, 6, 8}, {{FLUX, FLUX}, {FLUX, FLUX}, {POINT_FLUX, POINT_FLUX}}, .velocity = {0.3, 0.2}},
        {{5, 9, 4}, {{ROBIN}, {PERIODIC}}, .mass = 0.1, .type = TW_F32, .coefficient_type = TW_F32},
        {{9, 8}, {{FLUX, FLUX}, {PERIODIC}}, {1e18, 3e17}, .mass = 1},
        {{9, 8}, {{FREE}}, .mass = 1},
        {{13, 7}, .mass = -0.61},
        {{10, 9}, {{0}, {FLUX, FLUX}}, .unit = -1e-20}};
    for (int i = 0; i < TW_COUNT(recipes); i++)
        check(recipes[i], i % 3 ? steady : changing, TW_LINES_IN_PLACE, recipes[i].type == TW_F32 ? 1e-6 : 1e-12);
    check((recipe){{17}, .medium = SMOOTH}, (tw_solver_options){TW_SOLVER_DIRECT}, TW_LINES_IN_PLACE, 1e-12);
}
#endif

int main(void) {
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait */
    tw_ranks *all = NULL;
    tw_error error;
    if (tw_ranks_join(&all, &error) != TW_OK || tw_ranks_count(all) != 6) return 1;
    const int colours[] = {tw_ranks_own(all) < 2, tw_ranks_own(all) % 2, 0};
    for (int i = 0; i < GROUPS; i++)
        if (tw_ranks_split(all, colours[i], &groups[i], &error) != TW_OK) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dominant_lines_are_reduced),
        cmocka_unit_test(pins_units_and_huge_steps),
        cmocka_unit_test(other_lines_keep_their_bits),
        cmocka_unit_test(every_rank_gets_the_failure),
        cmocka_unit_test(alternation_agrees_and_sees_overflow),
        cmocka_unit_test(no_rank_waits_for_one_without_memory),
#ifdef HAS_DIRECT
        cmocka_unit_test(direct_agrees),
#endif
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < GROUPS; i++) tw_ranks_destroy(groups[i]);
    tw_ranks_destroy(all);
    return failures;
}
