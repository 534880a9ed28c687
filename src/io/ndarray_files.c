/* The public calls that read a tw_ndarray from any known format, and write one as .npy. */
#include <limits.h>
#include <string.h>

#include "array/ndarray.h"
#include "base/file.h"
#include "io/ending.h"
#include "io/npy.h"
#include "io/read/formats.h"

static tw_status load_as_field(const char *path, const char *variable, const tw_notes *notes, tw_ndarray *array,
                               tw_error *error) {
    tw_array read;
    TW_TRY(tw_load(path, variable, notes, &read, error));
    *array = tw_ndarray_view(read.data, read.type == TW_F32 ? TW_FLOAT32 : TW_FLOAT64, read.rank, read.shape);
    return tw_ndarray_own(array, read.data, (tw_mapping){0}, path, error);
}

tw_status tw_ndarray_load(const char *path, const tw_notes *notes, tw_ndarray *array, tw_error *error) {
    const tw_input_format *format = tw_input_format_of(path);
    *array = (tw_ndarray){0};
    if (format && format->read_ndarray) return format->read_ndarray(path, array, error);
    if (format) return load_as_field(path, NULL, notes, array, error);

    /* The path may be FILE:VARIABLE. */
    const char *colon = strrchr(path, ':');
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%.*s", colon ? (int)(colon - path) : 0, path);
    if (colon && tw_load_knows(file)) return load_as_field(file, colon + 1, notes, array, error);
    return tw_fail(error, TW_INPUT,
                   "%s: arrays are read only from .npy, .fits, .csv and the other files that `load` reads", path);
}

tw_status tw_ndarray_load_as(const char *path, tw_dtype dtype, const tw_notes *notes, tw_ndarray *array,
                             tw_error *error) {
    tw_ndarray stored;
    *array = (tw_ndarray){0};
    TW_TRY(tw_ndarray_load(path, notes, &stored, error));
    tw_status status = tw_ndarray_convert(&stored, dtype, array, error);
    tw_ndarray_release(&stored);
    return status;
}

tw_status tw_ndarray_save(const tw_ndarray *array, const char *path, tw_error *error) {
    TW_TRY(tw_ndarray_check(array, error));
    if (!tw_has_ending(path, ".npy")) return tw_fail(error, TW_INPUT, "%s: an array's file must end in .npy", path);
    tw_replacement replacement;
    TW_TRY(tw_replacement_open(path, &replacement, error));
    tw_npy_write_header(replacement.file, TW_NPY_KINDS[array->dtype], tw_dtype_size(array->dtype), array->rank,
                        array->shape);
    int64_t size = (int64_t)tw_dtype_size(array->dtype), run = 1; /* elements that lie side by side */
    for (int axis = array->rank - 1; axis >= 0 && array->stride[axis] == run; axis--) run *= array->shape[axis];
    for (int64_t at = 0, count = tw_ndarray_count(array); at < count; at += run)
        fwrite((char *)array->data + tw_ndarray_offset(array, at) * size, (size_t)size, (size_t)run, replacement.file);
    return tw_replacement_commit(&replacement, false, error);
}
