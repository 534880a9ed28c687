/* The values of an input at a field's points. */
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "array/slabs.h"
#include "lang/regridding.h"
#include "run/model.h"

/* The memory of a box, under the indices and the shape of the whole. */
static tw_array placed(tw_array part, const tw_box *box, const int64_t shape[TW_AXES]) {
    part.data = tw_array_at(&part, (int64_t[]){-box->lo[0], -box->lo[1], -box->lo[2]});
    memcpy(part.shape, shape, sizeof part.shape);
    return part;
}

static tw_status hold(const tw_file *file, const tw_box *box, tw_array *array, void **block, tw_error *error) {
    *array = file->array;
    if (!file->read) return TW_OK;
    TW_TRY(file->read(file, box, array, error));
    *block = array->data;
    *array = placed(*array, box, file->array.shape);
    return TW_OK;
}

static double value_at(const tw_array *array, const int64_t index[TW_AXES]) {
    const void *at = tw_array_at(array, index);
    return array->type == TW_F64 ? *(const double *)at : *(const float *)at;
}

static tw_status refuse_gap(const tw_file *file, const int64_t index[TW_AXES], tw_error *error) {
    char place[80] = "";
    for (int i = 0, length = 0; i < file->array.rank && i < TW_AXES; i++)
        length += snprintf(place + length, sizeof place - (size_t)length, "%s%lld", i ? ", " : "", (long long)index[i]);
    const char *cause =
        file->metadata->has_labels ? "NaN, masked, a fill value or outside the valid range" : "NaN or masked";
    return tw_fail(error, TW_INPUT, "%s: %s[%s] is missing (%s), and a field must be finite: %s", file->request.path,
                   file->request.variable ? file->request.variable : "the value at ", place, cause, TW_GAP_ADVICE);
}

static tw_status require_no_gap(const tw_file *file, const tw_array *array, const tw_box *box, tw_error *error) {
    int last = array->rank - 1;
    for (int64_t row = 0, rows = tw_box_rows(box, array->rank); row < rows; row++) {
        int64_t index[TW_AXES];
        for (tw_box_row_start(box, array->rank, row, index); index[last] < box->hi[last]; index[last]++)
            if (isnan(value_at(array, index))) return refuse_gap(file, index, error);
    }
    return TW_OK;
}

typedef struct interpolation {
    const tw_regridding *regridding;
    tw_array from;
    tw_bracket brackets[TW_AXES]; /* of the point at hand */
    int64_t index[TW_AXES];       /* in the input; it stays at a gap that is refused */
    bool has_gap;
} interpolation;

/* Interpolates along `axis` and those after it. The form a + f (b - a) keeps a uniform layer exactly uniform. */
static double interpolate(interpolation *it, int axis) {
    if (axis == TW_AXES) {
        double value = value_at(&it->from, it->index);
        if (isnan(value)) value = it->regridding->missing;
        it->has_gap = isnan(value);
        return value;
    }
    int dimension = it->regridding->axes[axis].dimension;
    const tw_bracket *bracket = &it->brackets[axis];
    if (dimension >= 0) it->index[dimension] = bracket->from;
    double below = interpolate(it, axis + 1);
    if (dimension < 0 || bracket->fraction == 0 || it->has_gap) return below;
    it->index[dimension] = bracket->to;
    return below + bracket->fraction * (interpolate(it, axis + 1) - below);
}

/* The box is no longer than RUN along the last axis, whose brackets all its rows share. */
enum { RUN = 2048 };

static tw_status interpolate_box(interpolation *it, const tw_array *to, const tw_box *box, tw_error *error) {
    const tw_axis_map *maps = it->regridding->axes;
    int last = to->rank - 1;
    int64_t width = box->hi[last] - box->lo[last];
    tw_bracket along_row[RUN];
    for (int64_t i = 0; i < width; i++) tw_axis_map_locate(&maps[last], box->lo[last] + i, &along_row[i]);
    for (int64_t row = 0, rows = tw_box_rows(box, to->rank); row < rows; row++) {
        int64_t target[TW_AXES];
        tw_box_row_start(box, to->rank, row, target);
        for (int axis = 0; axis < last; axis++) tw_axis_map_locate(&maps[axis], target[axis], &it->brackets[axis]);
        double *values = tw_array_at(to, target);
        for (int64_t i = 0; i < width; i++) {
            it->brackets[last] = along_row[i];
            values[i] = interpolate(it, 0);
            if (it->has_gap) return refuse_gap(it->regridding->source, it->index, error);
        }
    }
    return TW_OK;
}

/* The part of the input that the points of a box lie in. */
static tw_box box_needed(const tw_regridding *regridding, const tw_box *box) {
    tw_box needed = {.hi = {1, 1, 1}};
    for (int axis = 0; axis < TW_AXES; axis++) {
        const tw_axis_map *map = &regridding->axes[axis];
        if (map->dimension < 0) continue;
        int64_t least = map->length, most = 0;
        for (int64_t point = box->lo[axis]; point < box->hi[axis]; point++) {
            tw_bracket bracket;
            tw_axis_map_locate(map, point, &bracket);
            least = tw_min(least, tw_min(bracket.from, bracket.to));
            most = tw_max(most, tw_max(bracket.from, bracket.to));
        }
        needed.lo[map->dimension] = least;
        needed.hi[map->dimension] = most + 1;
    }
    return needed;
}

static tw_status regrid(const tw_regridding *regridding, const tw_array *to, const tw_box *box, tw_error *error) {
    interpolation it = {.regridding = regridding};
    void *read = NULL;
    tw_status status = hold(regridding->source, (tw_box[]){box_needed(regridding, box)}, &it.from, &read, error);
    int last = to->rank - 1;
    for (tw_box part = *box; status == TW_OK && part.lo[last] < box->hi[last]; part.lo[last] += RUN) {
        part.hi[last] = tw_min(part.lo[last] + RUN, box->hi[last]);
        status = interpolate_box(&it, to, &part, error);
    }
    free(read);
    return status;
}

tw_status tw_file_fit(const tw_file *file, const tw_box *box, tw_array *array, void **block, tw_error *error) {
    if (!file->regridding) {
        TW_TRY(hold(file, box, array, block, error));
        return require_no_gap(file, array, box, error);
    }
    *block = malloc((size_t)tw_box_count(box) * sizeof(double));
    if (!*block) return tw_fail_memory(error);
    *array = placed(tw_array_for_box(*block, &file->array, box), box, file->array.shape);
    return regrid(file->regridding, array, box, error);
}

void tw_file_copy(tw_unit *unit, const tw_array *external, const tw_array *to) {
    const tw_file *file = (const tw_file *)((const char *)external - offsetof(tw_file, array));
    tw_array fitted;
    void *block = NULL;
    tw_error error;
    tw_status status = tw_file_fit(file, (tw_box[]){tw_array_box(external)}, &fitted, &block, &error);
    if (status == TW_OK) tw_array_copy(&fitted, to);
    free(block);
    if (status != TW_OK) tw_unit_abort(unit, status, NULL, "%s", error.message);
}
