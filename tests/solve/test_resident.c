/* Every solver on a device, against the same solver on the host. */
#include <stdlib.h>
#include <string.h>

#include "device/chosen_device.h"
#include "example.h"

enum { LEAD = 5 }; /* elements before each array in its allocation */

/* The device's copies of one example's arrays. Once an array is there the host's is spoilt, until it is fetched. */
typedef struct copies {
    struct copy {
        void *host;
        size_t bytes, lead;
        tw_address base;
    } items[MOST_BANDS + 2];
    int count;
    int64_t fetched_bytes;
} copies;

static tw_device *device;
static tw_module *module;

static void send(copies *all, const tw_array *array) {
    int64_t span = 1;
    for (int axis = 0; axis < TW_AXES; axis++) span += (array->shape[axis] - 1) * array->stride[axis];
    size_t size = tw_type_size(array->type);
    struct copy *copy = &all->items[all->count++];
    *copy = (struct copy){array->data, (size_t)span * size, LEAD * size, 0};
    tw_error error;
    assert_int_equal(tw_device_allocate(device, copy->lead + copy->bytes, &copy->base, &error), TW_OK);
    tw_device_write(device, copy->base + copy->lead, copy->host, copy->bytes);
    memset(copy->host, 0xff, copy->bytes);
}

static const struct copy *copy_of(const copies *all, const tw_array *array) {
    const struct copy *copy = all->items;
    while (copy->host != array->data) copy++;
    return copy;
}

static tw_status locate(void *context, const tw_array *array, bool will_write, tw_address *base, int64_t *element,
                        tw_error *error) {
    (void)will_write, (void)error;
    *base = copy_of(context, array)->base;
    *element = LEAD;
    return TW_OK;
}

static tw_status fetch(void *context, const tw_array *array, tw_error *error) {
    const struct copy *copy = copy_of(context, array);
    ((copies *)context)->fetched_bytes += (int64_t)copy->bytes;
    return tw_device_read(device, copy->host, copy->base + copy->lead, copy->bytes, error);
}

static tw_memory_space move_to_device(copies *all, const example *problem) {
    *all = (copies){0};
    for (int k = 0; k < problem->matrix.band_count; k++) send(all, &problem->bands[k].coefficient);
    send(all, &problem->b);
    send(all, &problem->x);
    return (tw_memory_space){device, &module, all, locate, fetch};
}

static void move_back(copies *all) {
    tw_error error;
    for (int i = 0; i < all->count; i++) {
        assert_int_equal(fetch(all, &(tw_array){.data = all->items[i].host}, &error), TW_OK);
        tw_device_free(device, all->items[i].base);
    }
}

typedef struct outcome {
    tw_status status;
    tw_solve_result result;
    tw_solve_audit audit;
    tw_error error;
    int64_t fetched_bytes;
} outcome;

/* Solves twice from the same start, so that the second solve reuses the set-up or, if the matrix changes, its memory.
 */
static outcome solve(const example *problem, tw_solver_options options, bool on_device) {
    outcome got = {.error = {""}};
    copies all = {0};
    tw_solver *solver = NULL;
    options.type = problem->recipe.type;
    for (int repeat = 0; repeat < 2 && got.status == TW_OK; repeat++) {
        example_reset(problem);
        if (on_device) options.space = move_to_device(&all, problem);
        if (!solver) assert_int_equal(tw_solver_create(&problem->matrix, &options, &solver, &got.error), TW_OK);
        if (repeat && options.matrix_changes) tw_solver_invalidate(solver);
        got.status = tw_solver_solve(solver, &problem->b, &problem->x, &got.result, &got.error);
        if (got.status == TW_OK && isnan(got.result.residual)) {
            got.status = tw_solver_audit(solver, &problem->b, &problem->x, &got.audit, &got.error);
            got.result.residual = got.audit.residual;
            got.result.imbalance = got.audit.imbalance;
        }
        got.fetched_bytes += all.fetched_bytes;
        move_back(&all);
    }
    tw_solver_destroy(solver);
    return got;
}

/* A limit of 0 asks for the same bits, and the same iterations. */
static outcome compare(recipe from, tw_solver_options options, double limit) {
    example *problem = example_create(from);
    outcome host = solve(problem, options, false);
    double *expected = example_answer(problem);
    outcome ours = solve(problem, options, true);
    assert_string_equal(ours.error.message, host.error.message);
    assert_int_equal(ours.status, host.status);
    double miss = ours.status == TW_OK ? example_error(problem, expected) : 0;
    bool measures_alike = ours.status != TW_OK || ours.result.residual <= 30 * host.result.residual + 1e-13;
    if (!(miss <= limit) || ours.result.iterations != host.result.iterations || !measures_alike)
        fail_msg("solver %d, %d x %d x %d, walls %d %d %d %d, %s: off by %g; %d iterations to %g, not %d to %g",
                 options.kind, (int)from.shape[0], (int)from.shape[1], (int)from.shape[2], from.walls[0][0],
                 from.walls[0][1], from.walls[1][0], from.walls[1][1], tw_type_name(from.type), miss,
                 (int)ours.result.iterations, ours.result.residual, (int)host.result.iterations, host.result.residual);
    if (ours.status == TW_OK) {
        const tw_imbalance *theirs = &host.result.imbalance;
        assert_below(fabs(ours.audit.amplification - host.audit.amplification), 1e-3 * host.audit.amplification);
        assert_below(fabs(ours.result.imbalance.mean - theirs->mean), 1e-4 * theirs->right_side);
        assert_below(fabs(ours.result.imbalance.size - theirs->size), 1e-4 * theirs->right_side);
    }
    example_check_gaps(problem);
    free(expected);
    example_destroy(problem);
    return ours;
}

static void expect_solved(recipe from, tw_solver_options options, double limit) {
    outcome got = compare(from, options, limit);
    if (got.status != TW_OK) fail_msg("%s", got.error.message);
    assert_below(got.result.residual, from.type == TW_F32 || from.coefficient_type == TW_F32 ? 1e-3 : 1e-7);
}

static void lines_have_the_same_bits(void **state) {
    (void)state;
    static const recipe kinds[] = {{.mass = 0.3},
                                   {.mass = 0.3, .medium = SMOOTH, .pin = 3, .coefficient_type = TW_F32},
                                   {.walls = {{PERIODIC}}, .mass = 0.1, .medium = CHEQUERS},
                                   {.walls = {{FREE, FREE}}, .mass = 1},
                                   {.walls = {{FREE, ROBIN}}, .mass = 0.9, .medium = SMOOTH},
                                   {.walls = {{PERIODIC}}, .fourth_order = true},
                                   {.walls = {{POINT_FLUX, POINT_FLUX}}, .medium = SMOOTH},
                                   {.walls = {{FLUX, VALUE}}, .fourth_order = true, .unit = 1e-20}};
    static const int64_t shapes[][TW_AXES] = {{37}, {19, 67}, {5, 33, 9}};
    for (int i = 0; i < TW_COUNT(kinds); i++)
        for (int rank = 1; rank <= TW_AXES; rank++)
            for (int axis = 0; axis < rank; axis++) {
                recipe from = kinds[i];
                memcpy(from.shape, shapes[rank - 1], sizeof from.shape);
                memset(from.walls, 0, sizeof from.walls);
                memcpy(from.walls[axis], kinds[i].walls[0], sizeof from.walls[axis]);
                from.diffusion[axis] = 1;
                from.type = (i + rank + axis) % 2 ? TW_F32 : TW_F64;
                expect_solved(from, (tw_solver_options){.kind = TW_SOLVER_TRIDIAGONAL}, 0);
            }
    for (int64_t length = 1; length <= 3; length++) {
        expect_solved((recipe){{length}, .mass = 1}, (tw_solver_options){0}, 0);
        expect_solved((recipe){{length}, {{PERIODIC}}, .mass = 1}, (tw_solver_options){0}, 0);
    }
}

static void changing_lines_stay_on_the_device(void **state) {
    (void)state;
    tw_solver_options options = {.matrix_changes = true};
    outcome got = compare((recipe){{9, 41}, .diffusion = {0, 1}, .mass = 0.2, .medium = SMOOTH}, options, 0);
    assert_int_equal(got.status, TW_OK);
    assert_int_equal(got.fetched_bytes, 0);
    got = compare((recipe){{41}, {{FREE}}, .mass = 0.2, .medium = SMOOTH}, options, 0);
    assert_int_equal(got.status, TW_OK);
    assert_int_equal(got.fetched_bytes, 0);
}

static void few_long_lines_take_the_hybrid(void **state) {
    (void)state;
    tw_solver_options options = {0};
    expect_solved((recipe){{1024}, .mass = 1e-4}, options, 1e-13);
    expect_solved((recipe){{1055, 3}, .diffusion = {1}, .velocity = {0.01}, .medium = SMOOTH, .pin = 3}, options,
                  1e-13);
    expect_solved((recipe){{33, 1101}, .diffusion = {0, 1}, .mass = 0.01, .type = TW_F32}, options, 1e-5);
    compare((recipe){{2077}, {{FLUX, FLUX}}, {1e18}, .mass = 1}, options, 1e-13);
    /* A singular line, and one whose diagonal is not dominant, are left to Thomas. */
    expect_solved((recipe){{1031}, .walls = {{FLUX, FLUX}}}, options, 0);
    expect_solved((recipe){{1031}, .mass = -0.01}, options, 0);
}

static void zero_pivots_are_reported(void **state) {
    (void)state;
    outcome got = compare((recipe){{3, 9}, {{VALUE}, {POINT_VALUE}}, {0, 1}, .mass = -1}, (tw_solver_options){0}, 0);
    assert_int_equal(got.status, TW_DIVERGED);
    assert_non_null(strstr(got.error.message, "zero pivot at unknown (0, 1)"));
}

static void alternate(example *const axes[], tw_solver_options options, tw_solve_audit audits[]) {
    tw_solver *solvers[TW_AXES];
    tw_error error;
    for (int axis = 0; axis < TW_AXES; axis++)
        assert_int_equal(tw_solver_create(&axes[axis]->matrix, &options, &solvers[axis], &error), TW_OK);
    assert_int_equal(tw_solver_alternate(solvers, TW_AXES, &axes[0]->b, &axes[0]->x, audits, &error), TW_OK);
    for (int axis = 0; axis < TW_AXES; axis++) tw_solver_destroy(solvers[axis]);
}

static void adi_has_the_same_bits(void **state) {
    (void)state;
    example *axes[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) {
        recipe from = {{13, 9, 35}, {{VALUE, FLUX}, {PERIODIC}, {ROBIN}}, .mass = 0.5, .type = TW_F32};
        from.diffusion[axis] = 1;
        axes[axis] = example_create(from);
    }
    double *expected = NULL;
    tw_solve_audit audits[TW_AXES] = {0};
    for (int on_device = 0; on_device < 2; on_device++) {
        tw_solver_options options = {.type = TW_F32};
        copies all = {0};
        example_reset(axes[0]);
        for (int64_t point = 0; point < axes[0]->count; point++) example_set(axes[0], &axes[0]->x, point, point % 3);
        if (on_device) options.space = move_to_device(&all, axes[0]);
        for (int axis = 1; axis < TW_AXES && on_device; axis++)
            for (int k = 0; k < axes[axis]->matrix.band_count; k++) send(&all, &axes[axis]->bands[k].coefficient);
        alternate(axes, options, on_device ? audits : NULL);
        move_back(&all);
        if (!on_device) expected = example_answer(axes[0]);
    }
    assert_below(example_error(axes[0], expected), 0);
    for (int axis = 0; axis < TW_AXES; axis++) {
        assert_true(audits[axis].residual > 1e-9 && audits[axis].residual < 1e-5);
        example_destroy(axes[axis]);
    }
    free(expected);
}

#ifdef HAS_DIRECT
static void direct_agrees(void **state) {
    (void)state;
    static const wall pairs[][2] = {{PERIODIC},
                                    {POINT_VALUE, POINT_VALUE},
                                    {POINT_FLUX, POINT_FLUX},
                                    {POINT_VALUE, POINT_FLUX},
                                    {POINT_FLUX, POINT_VALUE},
                                    {VALUE, VALUE},
                                    {FLUX, FLUX},
                                    {VALUE, FLUX},
                                    {FLUX, VALUE},
                                    {ROBIN, FLUX}};
    for (int i = 0; i < TW_COUNT(pairs); i++) {
        recipe from = {{70, 12 + i % 2}, .walls = {{FLUX, FLUX}, {pairs[i][0], pairs[i][1]}}};
        expect_solved(from, (tw_solver_options){TW_SOLVER_DIRECT, .matrix_changes = i % 2}, 1e-11);
    }
    static const recipe others[] = {{{67, 131}, .walls = {{PERIODIC}, {POINT_FLUX, POINT_FLUX}}},
                                    {{9, 17, 11}, {{VALUE}, {FREE}, {PERIODIC}}, .mass = 0.1, .unit = 1e30},
                                    {{7, 10, 19}, {{FLUX, FLUX}, {PERIODIC}, {FLUX, FLUX}}, .fourth_order = true},
                                    {{5, 1, 21}, .walls = {{ROBIN}}},
                                    {{259, 261}, .mass = 0.01}}; /* large enough for cuBLAS */
    for (int i = 0; i < TW_COUNT(others); i++)
        expect_solved(others[i], (tw_solver_options){.kind = TW_SOLVER_DIRECT}, 1e-10);
    expect_solved((recipe){{21, 19}, .type = TW_F32}, (tw_solver_options){.kind = TW_SOLVER_DIRECT}, 2e-7);
}
#endif

static void multigrid_has_the_same_bits(void **state) {
    (void)state;
    static const recipe recipes[] = {{{37, 67}, .medium = CHEQUERS},
                                     {{33, 35}, {{PERIODIC}, {PERIODIC}}, .fourth_order = true},
                                     {{40, 26}, {{POINT_FLUX, POINT_FLUX}, {POINT_FLUX, POINT_FLUX}}, .type = TW_F32},
                                     {{29, 31}, {{FLUX, FLUX}, {PERIODIC}}, .pin = 3, .rows_jump = true},
                                     {{30, 27}, .velocity = {2, -1}, .unit = -1e-20},
                                     {{23, 24}, {{FREE, FREE}}, .mass = 0.5},
                                     {{9, 14, 11}, {{PERIODIC}, {FLUX, FLUX}, {VALUE}}, .medium = SMOOTH},
                                     {{601}, .medium = LAYERS},
                                     {{3, 2}, .mass = 1}};
    tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = 1e-8, .tolerance_is_default = true};
    for (int i = 0; i < TW_COUNT(recipes); i++) {
        options.matrix_changes = i % 2;
        expect_solved(recipes[i], options, 0);
    }
    assert_int_equal(
        compare((recipe){{19, 20}, {{FLUX, FLUX}, {PERIODIC}}, {1e15, 1e15}, .mass = 1}, options, 0).status, TW_OK);
}

/* These are large enough to be set up on the device, which is never asked for a coefficient that fills the grid. */
static void changing_matrices_are_set_up_there(void **state) {
    (void)state;
    static const recipe recipes[] = {
        {{77, 83}, .medium = CHEQUERS, .mass = 1e-3},
        {{75, 71}, {{PERIODIC}, {PERIODIC}}, .diffusion = {1, 3}, .fourth_order = true},
        {{70, 90}, {{PERIODIC}, {PERIODIC}}, .velocity = {0.1, -0.3}, .pin = 3, .rows_jump = true, .type = TW_F32},
        {{56, 49}, {{POINT_FLUX, POINT_FLUX}, {POINT_FLUX, POINT_FLUX}}, .diffusion = {1e15, 1e15}, .mass = 1},
        {{53, 52}, {{FREE, FREE}, {VALUE, FREE}}, .mass = 2},
        {{51, 64}, {{FLUX, FLUX}, {FLUX, FLUX}}, .diffusion = {1, 1}, .mass = 1, .bending = 30},
        {{23, 22, 25}, {{PERIODIC}, {FLUX, FLUX}, {PERIODIC}}, .velocity = {0.2}, .mass = 0.1}};
    tw_solver_options options = {TW_SOLVER_MULTIGRID, .tolerance = 1e-7, .tolerance_is_default = true,
                                 .matrix_changes = true};
    for (int i = 0; i < TW_COUNT(recipes); i++) {
        outcome got = compare(recipes[i], options, 0);
        assert_int_equal(got.status, TW_OK);
        if (recipes[i].medium != UNIFORM) assert_int_equal(got.fetched_bytes, 0);
    }
    options.kind = TW_SOLVER_SOR;
    expect_solved((recipe){{52, 51}, .mass = 4, .medium = SMOOTH}, options, 0);
}

static void relaxation_has_the_same_bits(void **state) {
    (void)state;
    static const recipe recipes[] = {{{9, 35}, .mass = 1, .pin = 3},
                                     {{7, 5}, .walls = {{PERIODIC}, {PERIODIC}}},
                                     {{5, 6, 7}, .mass = 2, .fourth_order = true, .type = TW_F32}};
    for (int i = 0; i < TW_COUNT(recipes); i++)
        for (tw_solver_kind kind = TW_SOLVER_SOR; kind <= TW_SOLVER_ASYNC; kind++)
            expect_solved(recipes[i], (tw_solver_options){kind, .tolerance = 1e-8, .tolerance_is_default = true}, 0);
    tw_solver_options too_tight = {TW_SOLVER_MULTIGRID, .tolerance = 1e-12};
    assert_int_equal(compare((recipe){{9, 11}, .type = TW_F32}, too_tight, 0).status, TW_DIVERGED);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lines_have_the_same_bits),
                                       cmocka_unit_test(changing_lines_stay_on_the_device),
                                       cmocka_unit_test(few_long_lines_take_the_hybrid),
                                       cmocka_unit_test(zero_pivots_are_reported),
                                       cmocka_unit_test(adi_has_the_same_bits),
#ifdef HAS_DIRECT
                                       cmocka_unit_test(direct_agrees),
#endif
                                       cmocka_unit_test(multigrid_has_the_same_bits),
                                       cmocka_unit_test(changing_matrices_are_set_up_there),
                                       cmocka_unit_test(relaxation_has_the_same_bits)};
    device = open_chosen_device();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tw_device_close(device);
    return failures;
}
