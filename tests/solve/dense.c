/* The slow, obvious solve, and comparisons with it. */
#include <stdlib.h>

#include "example.h"

/* Rows have n + 1 entries, and the last becomes the solution. */
static void eliminate(double *rows, int64_t n) {
    for (int64_t k = 0; k < n; k++) {
        double *pivot = rows + k * (n + 1), *best = pivot;
        for (double *row = pivot; row < rows + n * (n + 1); row += n + 1)
            if (fabs(row[k]) > fabs(best[k])) best = row;
        for (int64_t j = n; j >= k; j--) {
            double value = best[j] / best[k];
            best[j] = pivot[j];
            pivot[j] = value;
        }
        for (double *row = pivot + n + 1; row < rows + n * (n + 1); row += n + 1)
            for (int64_t j = n; j >= k && row[k] != 0; j--) row[j] -= row[k] * pivot[j];
    }
    for (int64_t k = n - 1; k >= 0; k--)
        for (int64_t j = k + 1; j < n; j++) rows[k * (n + 1) + n] -= rows[k * (n + 1) + j] * rows[j * (n + 1) + n];
}

static void fill_row(const example *problem, int64_t point, double unit, double *row) {
    const tw_matrix *matrix = &problem->matrix;
    int64_t index[TW_AXES];
    example_index(problem, point, index);
    for (int k = 0; k < matrix->band_count; k++) {
        int64_t column = 0;
        for (int axis = 0; axis < TW_AXES; axis++)
            column = column * matrix->shape[axis] +
                     tw_wrap(index[axis] + matrix->bands[k].offset[axis], matrix->shape[axis]);
        row[column] += tw_array_get(&matrix->bands[k].coefficient, index) / unit;
    }
}

static double integral_weight(const example *problem, int64_t point) {
    int64_t index[TW_AXES];
    example_index(problem, point, index);
    double weight = 1;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (problem->matrix.half_ends[axis] && index[axis] % (problem->matrix.shape[axis] - 1) == 0) weight /= 2;
    return weight;
}

double *dense_solution(const example *problem, bool singular) {
    int64_t n = problem->count + singular;
    double *rows = calloc((size_t)(n * (n + 1)), sizeof *rows);
    for (int64_t point = 0; point < problem->count; point++) {
        double *row = rows + point * (n + 1);
        double unit = example_is_pinned(problem, point) ? problem->recipe.pin : problem->recipe.unit;
        fill_row(problem, point, unit, row);
        row[n] = example_get(problem, &problem->b, point) / unit;
        if (!singular) continue;
        row[n - 1] = 1;
        rows[(n - 1) * (n + 1) + point] = integral_weight(problem, point);
    }
    eliminate(rows, n);
    for (int64_t point = 0; point < n; point++) rows[point] = rows[point * (n + 1) + n];
    return rows;
}

double example_error(const example *problem, const double *expected) {
    double error = 0, size = 1e-300;
    for (int64_t point = 0; point < problem->count; point++) {
        double difference = fabs(example_get(problem, &problem->x, point) - expected[point]);
        if (isnan(difference)) return NAN;
        error = fmax(error, difference);
        size = fmax(size, fabs(expected[point]));
    }
    return error / size;
}

static void check_pins(const example *problem) {
    for (int64_t point = 0; point < problem->count; point++) {
        if (!example_is_pinned(problem, point)) continue;
        double exact = example_get(problem, &problem->b, point) / problem->recipe.pin;
        assert_true(example_get(problem, &problem->x, point) ==
                    (problem->recipe.type == TW_F32 ? (float)exact : exact));
    }
}

void check_solve(recipe from, tw_solver_options options, bool singular, double limit) {
    example *problem = example_create(from);
    double *expected = dense_solution(problem, singular);
    tw_solve_result result = {0};
    tw_error error = {""};
    tw_status status = example_solve(problem, options, &result, &error);
    double miss = example_error(problem, expected);
    if (status != TW_OK || !(miss <= limit))
        fail_msg("solver %d, %d x %d x %d, walls %d %d %d %d, %s: error %g after %d iterations. %s", options.kind,
                 (int)from.shape[0], (int)from.shape[1], (int)from.shape[2], from.walls[0][0], from.walls[0][1],
                 from.walls[1][0], from.walls[1][1], tw_type_name(from.type), miss, (int)result.iterations,
                 error.message);
    check_pins(problem);
    free(expected);
    example_destroy(problem);
}

void check_keeps_mean(recipe from, tw_solver_options options) {
    from.mass = 1;
    example *problem = example_create(from);
    double mean = 0;
    for (int64_t i = 0; i < problem->count; i++) mean += example_get(problem, &problem->b, i) / (double)problem->count;
    tw_solve_result result;
    tw_error error;
    if (example_solve(problem, options, &result, &error) != TW_OK) fail_msg("%s", error.message);
    for (int64_t i = 0; i < problem->count; i++)
        assert_below(fabs(example_get(problem, &problem->x, i) / mean - 1), 1e-5);
    example_destroy(problem);
}

void check_threads(recipe from, tw_solver_options options) {
    example *problem = example_create(from);
    double *first = NULL;
    for (options.threads = 1; options.threads <= 5; options.threads += 2 * options.threads - 1) {
        tw_solve_result result;
        tw_error error;
        if (example_solve(problem, options, &result, &error) != TW_OK) fail_msg("%s", error.message);
        if (first)
            assert_below(example_error(problem, first), 0);
        else
            first = example_answer(problem);
    }
    free(first);
    example_destroy(problem);
}
