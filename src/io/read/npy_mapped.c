/* A .npy file as a tw_ndarray. Values of a native type are used where they lie in the mapped file, with no copy. */
#include "array/ndarray.h"
#include "io/npy.h"
#include "io/read/formats.h"

static bool find_dtype(const tw_npy_header *header, tw_dtype *dtype) {
    for (*dtype = TW_FLOAT32; *dtype <= TW_INT64; ++*dtype)
        if (TW_NPY_KINDS[*dtype] == header->kind && tw_dtype_size(*dtype) == (size_t)header->size) return true;
    return false;
}

static void use_fortran_order(tw_ndarray *array) {
    int64_t stride = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        array->stride[axis] = stride;
        stride *= array->shape[axis];
    }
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
    tw_input_file source = {.path = path, .size = mapping->size, .error = error};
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

tw_status tw_map_npy(const char *path, tw_ndarray *array, tw_error *error) {
    tw_mapping mapping;
    TW_TRY(tw_mapping_open(path, &mapping, error));
    tw_status status = read_npy(path, &mapping, array, error);
    tw_mapping_close(&mapping);
    return status;
}
