#include "example.h"

#include <stdlib.h>
#include <string.h>

enum { REACH = 2, SPAN = 2 * REACH + 1, GAP = 3 };

void example_index(const example *problem, int64_t point, int64_t index[TW_AXES]) {
    for (int axis = TW_AXES - 1; axis >= 0; axis--) {
        index[axis] = point % problem->matrix.shape[axis];
        point /= problem->matrix.shape[axis];
    }
}

double example_get(const example *problem, const tw_array *array, int64_t point) {
    int64_t index[TW_AXES];
    example_index(problem, point, index);
    return tw_array_get(array, index);
}

void example_set(const example *problem, const tw_array *array, int64_t point, double value) {
    int64_t index[TW_AXES];
    example_index(problem, point, index);
    tw_encode(array->type, &value, tw_array_at(array, index), 1);
}

static double position(const example *problem, const int64_t index[TW_AXES], int axis) {
    return ((double)index[axis] + 0.5) / (double)problem->matrix.shape[axis];
}

static bool in_ball(const example *problem, const int64_t index[TW_AXES]) {
    double squared = 0;
    for (int axis = 0; axis < TW_AXES && axis < problem->matrix.rank; axis++)
        squared += pow(position(problem, index, axis) - 0.4, 2);
    return problem->recipe.pin != 0 && squared < 0.04;
}

bool example_is_pinned(const example *problem, int64_t point) {
    int64_t index[TW_AXES];
    example_index(problem, point, index);
    return in_ball(problem, index);
}

static double conductivity(const example *problem, const int64_t index[TW_AXES]) {
    double x = position(problem, index, 0), y = position(problem, index, 1), z = position(problem, index, 2);
    switch (problem->recipe.medium) {
    case SMOOTH: return 1.1 + sin(7 * x + 5 * z) * cos(9 * y);
    case LAYERS: return (int)(7 * x) % 2 ? 1000 : 1;
    case CHEQUERS: return ((int)(5 * x) + (int)(3 * y) + (int)(3 * z)) % 2 ? 1000 : 1;
    case INCLUSIONS: return pow(sin(17 * x) * sin(13 * y) * sin(M_PI * z), 2) > 0.4 ? 1000 : 1;
    default: return 1;
    }
}

/* Adds `value` times the point or ghost `column` to row i of a 1-D operator, as row[REACH + offset]. */
static void fold(const example *problem, int axis, int64_t i, int64_t column, double value, double row[SPAN]) {
    int64_t n = problem->matrix.shape[axis], inward = column < 0 ? 1 : -1, end = column < 0 ? 0 : n - 1;
    wall kind = problem->recipe.walls[axis][column >= 0];
    int64_t k = (end - column) * inward;
    if (value == 0) return;
    if (problem->matrix.periodic[axis] || (column >= 0 && column < n)) {
        row[REACH + column - i] += value;
    } else if (kind == FREE) {
        fold(problem, axis, i, column + inward, 3 * value, row);
        fold(problem, axis, i, column + 2 * inward, -3 * value, row);
        fold(problem, axis, i, column + 3 * inward, value, row);
    } else if (kind == POINT_VALUE) {
        if (k > 1) fold(problem, axis, i, end + (k - 2) * inward, -value, row);
    } else {
        double factor = kind == ROBIN ? 0.6 : 1;
        if (kind == VALUE) factor = -1;
        fold(problem, axis, i, end + (k - (kind != POINT_FLUX)) * inward, factor * value, row);
    }
}

static double face(const example *problem, const int64_t index[TW_AXES], int axis, int side) {
    int64_t other[] = {index[0], index[1], index[2]}, n = problem->matrix.shape[axis];
    other[axis] = problem->matrix.periodic[axis] ? tw_wrap(index[axis] + side, n) : index[axis] + side;
    return 2 / (1 / conductivity(problem, index) + 1 / conductivity(problem, other));
}

static void axis_row(const example *problem, int axis, const int64_t index[TW_AXES], double row[SPAN]) {
    const recipe *from = &problem->recipe;
    double k = from->diffusion[axis], v = from->velocity[axis];
    double low = k * face(problem, index, axis, -1), high = k * face(problem, index, axis, 1);
    double weights[] = {0, -low - fmax(v, 0), low + high + fabs(v), -high + fmin(v, 0), 0};
    const double correction[] = {1, -4, 6, -4, 1};
    for (int j = 0; j < SPAN; j++) {
        weights[j] += ((from->fourth_order ? k / 12 : 0) + from->bending) * correction[j];
        fold(problem, axis, index[axis], index[axis] + j - REACH, weights[j], row);
    }
}

static void second_difference(const example *problem, int axis, int64_t i, double row[SPAN]) {
    for (int j = -1; j <= 1; j++) fold(problem, axis, i, i + j, j ? 1 : -2, row);
}

static bool varies_everywhere(const recipe *from) {
    return from->medium != UNIFORM || from->pin != 0 || from->rows_jump;
}

/* A band that varies along `axis` and `other`, each of which may be -1. */
static const tw_array *add_band(example *problem, int axis, int offset, int other, int other_offset) {
    tw_band *band = &problem->bands[problem->matrix.band_count++];
    int64_t shape[TW_AXES];
    bool varies[TW_AXES];
    for (int a = 0; a < TW_AXES; a++) {
        band->offset[a] = a == axis ? offset : a == other ? other_offset : 0;
        varies[a] = a == axis || a == other || varies_everywhere(&problem->recipe);
        shape[a] = varies[a] ? problem->matrix.shape[a] : 1;
    }
    tw_array *array = &band->coefficient;
    *array = tw_array_packed(NULL, problem->recipe.coefficient_type, problem->matrix.rank, shape);
    array->data = calloc((size_t)tw_array_count(array), tw_type_size(array->type));
    for (int a = 0; a < TW_AXES; a++) array->stride[a] *= varies[a];
    memcpy(array->shape, problem->matrix.shape, sizeof array->shape);
    return array;
}

static void put(const example *problem, const tw_array *array, const int64_t index[TW_AXES], double value) {
    value *= in_ball(problem, index) ? 0 : problem->recipe.unit;
    if (problem->recipe.rows_jump && position(problem, index, 0) + position(problem, index, 1) > 0.9) value *= 1000;
    tw_encode(array->type, &value, tw_array_at(array, index), 1);
}

/* Steps through the distinct elements of an array. */
static bool advance(const tw_array *array, int64_t index[TW_AXES]) {
    for (int axis = TW_AXES - 1; axis >= 0; index[axis--] = 0)
        if (array->stride[axis] && ++index[axis] < array->shape[axis]) return true;
    return false;
}

static void add_axis(example *problem, int axis) {
    const tw_array *arrays[SPAN];
    for (int j = 0; j < SPAN; j++) arrays[j] = add_band(problem, axis, j - REACH, -1, 0);
    int64_t index[TW_AXES] = {0};
    do {
        double row[SPAN] = {0};
        axis_row(problem, axis, index, row);
        for (int j = 0; j < SPAN; j++) put(problem, arrays[j], index, row[j]);
    } while (advance(arrays[0], index));
}

static void add_cross_terms(example *problem, int axis, int other) {
    for (int j = 0; j < 9; j++) {
        const tw_array *array = add_band(problem, axis, j / 3 - 1, other, j % 3 - 1);
        int64_t index[TW_AXES] = {0};
        do {
            double first[SPAN] = {0}, second[SPAN] = {0};
            second_difference(problem, axis, index[axis], first);
            second_difference(problem, other, index[other], second);
            put(problem, array, index, 2 * problem->recipe.bending * first[1 + j / 3] * second[1 + j % 3]);
        } while (advance(array, index));
    }
}

static void add_mass(example *problem) {
    const tw_array *array = add_band(problem, -1, 0, -1, 0);
    int64_t index[TW_AXES] = {0};
    do {
        put(problem, array, index, problem->recipe.mass);
        if (in_ball(problem, index)) tw_encode(array->type, &problem->recipe.pin, tw_array_at(array, index), 1);
    } while (advance(array, index));
}

static int64_t padded_count(const example *problem) {
    int64_t length = problem->matrix.shape[problem->matrix.rank - 1];
    return problem->count / length * (length + GAP);
}

static tw_array padded_array(const example *problem) {
    int64_t shape[TW_AXES];
    memcpy(shape, problem->matrix.shape, sizeof shape);
    shape[problem->matrix.rank - 1] += GAP;
    size_t bytes = (size_t)padded_count(problem) * tw_type_size(problem->recipe.type);
    tw_array array =
        tw_array_packed(memset(malloc(bytes), 0xff, bytes), problem->recipe.type, problem->matrix.rank, shape);
    memcpy(array.shape, problem->matrix.shape, sizeof shape);
    return array;
}

example *example_create(recipe from) {
    example *problem = calloc(1, sizeof *problem);
    bool plain = from.bending == 0;
    for (int axis = 0; axis < TW_AXES; axis++) plain &= from.diffusion[axis] == 0;
    problem->count = 1;
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (plain) from.diffusion[axis] = 1;
        problem->matrix.rank += from.shape[axis] > 0;
        problem->count *= problem->matrix.shape[axis] = tw_max(1, from.shape[axis]);
        problem->matrix.periodic[axis] = from.walls[axis][0] == PERIODIC;
        problem->matrix.half_ends[axis] = from.walls[axis][0] == POINT_FLUX && from.walls[axis][1] == POINT_FLUX;
    }
    if (from.unit == 0) from.unit = 1;
    problem->recipe = from;
    problem->matrix.bands = problem->bands;
    add_mass(problem);
    for (int axis = 0; axis < problem->matrix.rank; axis++) {
        add_axis(problem, axis);
        for (int other = 0; other < axis && from.bending != 0; other++) add_cross_terms(problem, axis, other);
    }
    problem->b = padded_array(problem);
    problem->x = padded_array(problem);
    example_reset(problem);
    return problem;
}

void example_destroy(example *problem) {
    for (int k = 0; k < problem->matrix.band_count; k++) free(problem->bands[k].coefficient.data);
    free(problem->b.data);
    free(problem->x.data);
    free(problem);
}

void example_reset(const example *problem) {
    for (int64_t point = 0; point < problem->count; point++) {
        double unit = example_is_pinned(problem, point) ? problem->recipe.pin : problem->recipe.unit;
        double rough = (double)((point * point * 7919 + point) % 1009) / 1009;
        example_set(problem, &problem->b, point, unit * (rough + cos(5 * (double)point / (double)problem->count)));
        example_set(problem, &problem->x, point, 0);
    }
}

void example_check_gaps(const example *problem) {
    int64_t length = problem->matrix.shape[problem->matrix.rank - 1],
            size = (int64_t)tw_type_size(problem->recipe.type);
    for (int64_t gap = length; gap < padded_count(problem); gap += length + GAP)
        for (int64_t byte = gap * size; byte < (gap + GAP) * size; byte++)
            assert_true((((unsigned char *)problem->x.data)[byte] & ((unsigned char *)problem->b.data)[byte]) == 0xff);
}

double example_residual(const example *problem, tw_solver *solver) {
    tw_solve_audit audit;
    tw_error error;
    return tw_solver_audit(solver, &problem->b, &problem->x, &audit, &error) == TW_OK ? audit.residual : NAN;
}

tw_status example_solve(const example *problem, tw_solver_options options, tw_solve_result *result, tw_error *error) {
    options.type = problem->recipe.type;
    example_reset(problem);
    tw_solver *solver = NULL;
    TW_TRY(tw_solver_create(&problem->matrix, &options, &solver, error));
    tw_status status = tw_solver_solve(solver, &problem->b, &problem->x, result, error);
    tw_solver_destroy(solver);
    example_check_gaps(problem);
    return status;
}

double *example_answer(const example *problem) {
    double *answer = calloc((size_t)problem->count, sizeof *answer);
    for (int64_t point = 0; point < problem->count; point++) answer[point] = example_get(problem, &problem->x, point);
    return answer;
}
