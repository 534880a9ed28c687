/* Arrays from files, and to .npy. */
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "io/ending.h"
#include "io/npy.h"
#include "matrix/common/ndarray.h"

static const char npy_kinds[] = "ffccii"; /* of each tw_dtype */

static bool find_dtype(const tw_npy_header *header, tw_dtype *dtype) {
    for (*dtype = TW_FLOAT32; *dtype <= TW_INT64; ++*dtype)
        if (npy_kinds[*dtype] == header->kind && tw_dtype_size(*dtype) == (size_t)header->size) return true;
    return false;
}

static void use_fortran_order(tw_ndarray *array) {
    int64_t stride = 1;
    for (int axis = 0; axis < array->rank; stride *= array->shape[axis++]) array->stride[axis] = stride;
}

/* Other types and byte orders become doubles. */
static tw_status decode_npy(const char *path, const tw_npy_header *header, const unsigned char *values,
                            tw_ndarray *array, tw_error *error) {
    int parts = header->kind == 'c' ? 2 : 1;
    TW_TRY(tw_ndarray_create_named(path, parts == 2 ? TW_COMPLEX128 : TW_FLOAT64, header->rank, header->shape, array,
                                   error));
    for (int64_t i = 0, count = parts * tw_ndarray_count(array); i < count; i++)
        ((double *)array->data)[i] = tw_npy_decode(values + i * (header->size / parts), header);
    return TW_OK;
}

static tw_status read_npy_header(const char *path, const tw_mapping *mapping, tw_npy_header *header, int64_t *start,
                                 tw_error *error) {
    tw_source source = {.path = path, .size = mapping->size, .error = error};
    if (!mapping->size) return tw_refuse(&source, "it is empty");
    source.file = fmemopen(mapping->bytes, (size_t)mapping->size, "rb");
    if (!source.file) return tw_fail_memory(error);
    tw_status status = tw_npy_read_header(&source, true, header);
    *start = ftello(source.file);
    fclose(source.file);
    return status;
}

/* Takes the mapping over, and clears it, if the values can be used where they lie. */
static tw_status read_npy(const char *path, tw_mapping *mapping, tw_ndarray *array, tw_error *error) {
    tw_npy_header header;
    int64_t start = 0;
    tw_dtype dtype = TW_FLOAT32;
    TW_TRY(read_npy_header(path, mapping, &header, &start, error));
    if (!find_dtype(&header, &dtype) || header.swapped || start % 8) {
        TW_TRY(decode_npy(path, &header, mapping->bytes + start, array, error));
    } else {
        tw_ndarray view = tw_ndarray_view(mapping->bytes + start, dtype, header.rank, header.shape);
        view.name = path;
        TW_TRY(tw_ndarray_check(&view, error));
        tw_mapping taken = *mapping;
        *mapping = (tw_mapping){0};
        *array = view;
        TW_TRY(tw_ndarray_own(array, NULL, taken, path, error));
    }
    if (header.fortran) use_fortran_order(array);
    return TW_OK;
}

static tw_status load_npy(const char *path, tw_ndarray *array, tw_error *error) {
    tw_mapping mapping;
    TW_TRY(tw_mapping_open(path, &mapping, error));
    tw_status status = read_npy(path, &mapping, array, error);
    tw_mapping_close(&mapping);
    return status;
}

static tw_status load_other(const char *path, const char *variable, const tw_notes *notes, tw_ndarray *array,
                            tw_error *error) {
    tw_array read;
    TW_TRY(tw_load(path, variable, notes, &read, error));
    *array = tw_ndarray_view(read.data, read.type == TW_F32 ? TW_FLOAT32 : TW_FLOAT64, read.rank, read.shape);
    return tw_ndarray_own(array, read.data, (tw_mapping){0}, path, error);
}

static bool has_any_ending(const char *path, const char *const *endings) {
    while (*endings && !tw_has_ending(path, *endings)) endings++;
    return *endings;
}

tw_status tw_ndarray_load(const char *path, const tw_notes *notes, tw_ndarray *array, tw_error *error) {
    static const char *const images[] = {".fits", ".fit", ".fts", NULL};
    *array = (tw_ndarray){0};
    if (tw_has_ending(path, ".npy")) return load_npy(path, array, error);
    if (has_any_ending(path, images)) return tw_fits_load(path, array, error);
    if (tw_load_knows(path)) return load_other(path, NULL, notes, array, error);
    const char *colon = strrchr(path, ':');
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%.*s", colon ? (int)(colon - path) : 0, path);
    if (colon && tw_load_knows(file)) return load_other(file, colon + 1, notes, array, error);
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
    tw_npy_write_header(replacement.file, npy_kinds[array->dtype], tw_dtype_size(array->dtype), array->rank,
                        array->shape);
    int64_t size = (int64_t)tw_dtype_size(array->dtype), run = 1; /* elements that lie side by side */
    for (int axis = array->rank - 1; axis >= 0 && array->stride[axis] == run; axis--) run *= array->shape[axis];
    for (int64_t at = 0, count = tw_ndarray_count(array); at < count; at += run)
        fwrite((char *)array->data + tw_ndarray_offset(array, at) * size, (size_t)size, (size_t)run, replacement.file);
    return tw_replacement_commit(&replacement, false, error);
}
