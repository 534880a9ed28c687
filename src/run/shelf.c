/* Users' files, as the model's `load` calls want them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/load.h"
#include "run/model.h"

static void release(tw_shelved *item) {
    free(item->file.array.data);
    free(item->path);
    free(item->variable);
    free(item);
}

static tw_status find_or_read(tw_shelf *shelf, const char *path, const char *variable, const tw_notes *notes,
                              const tw_file **file, tw_error *error) {
    tw_shelved **link = &shelf->first;
    while (*link && (strcmp((*link)->path, path) != 0 || strcmp((*link)->variable, variable ? variable : "") != 0))
        link = &(*link)->next;
    if (!*link) {
        tw_shelved *item = calloc(1, sizeof *item);
        if (!item) return tw_fail_memory(error);
        item->file.path = item->path = strdup(path);
        item->variable = strdup(variable ? variable : "");
        tw_array array;
        tw_status status =
            item->path && item->variable ? tw_load(path, variable, notes, &array, error) : tw_fail_memory(error);
        if (status != TW_OK) {
            release(item);
            return status;
        }
        item->file.array = array;
        *link = item;
    }
    *file = &(*link)->file;
    return TW_OK;
}

tw_status tw_shelf_load(tw_shelf *shelf, const char *path, const char *variable, const tw_notes *notes,
                        const tw_file **file, tw_error *error) {
    tw_status status = TW_OK;
#pragma omp critical(tw_files)
    status = find_or_read(shelf, path, variable, notes, file, error);
    return status;
}

void tw_shelf_release(tw_shelf *shelf) {
    while (shelf->first) {
        tw_shelved *item = shelf->first;
        shelf->first = item->next;
        release(item);
    }
}

/* Interpolates along `axis` and those after it. The form a + f (b - a) keeps a uniform layer exactly uniform. */
static double interpolate(const tw_array *from, const tw_array *to, const int64_t target[TW_AXES],
                          int64_t source[TW_AXES], int axis) {
    if (axis == from->rank || axis >= TW_AXES) return tw_array_get(from, source);
    double place = to->shape[axis] > 1
                       ? (double)target[axis] * (double)(from->shape[axis] - 1) / (double)(to->shape[axis] - 1)
                       : 0;
    source[axis] = (int64_t)place;
    double below = interpolate(from, to, target, source, axis + 1), fraction = place - floor(place);
    source[axis]++;
    return fraction > 0 ? below + fraction * (interpolate(from, to, target, source, axis + 1) - below) : below;
}

void tw_resample(const tw_array *from, const tw_array *to) {
    tw_box box = tw_array_box(to);
    int last = to->rank - 1;
    for (int64_t row = 0, rows = tw_box_rows(&box, to->rank); row < rows; row++) {
        int64_t target[TW_AXES], source[TW_AXES] = {0};
        for (tw_box_row_start(&box, to->rank, row, target); target[last] < box.hi[last]; target[last]++) {
            double value = interpolate(from, to, target, source, 0);
            tw_encode(to->type, &value, tw_array_at(to, target), 1);
        }
    }
}
