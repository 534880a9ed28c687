/* Arrays in memory: their types, their making and their conversion. */
#include "array/ndarray.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {{"float32", 4}, {"float64", 8}, {"complex64", 8}, {"complex128", 16}, {"int32", 4}, {"int64", 8}};

static bool is_dtype(tw_dtype dtype) {
    return (unsigned)dtype < (unsigned)TW_COUNT(dtypes);
}

size_t tw_dtype_size(tw_dtype dtype) {
    return is_dtype(dtype) ? dtypes[dtype].size : 0;
}

const char *tw_dtype_name(tw_dtype dtype) {
    return is_dtype(dtype) ? dtypes[dtype].name : "unknown";
}

bool tw_dtype_is_complex(tw_dtype dtype) {
    return dtype == TW_COMPLEX64 || dtype == TW_COMPLEX128;
}

tw_ndarray tw_ndarray_view(const void *data, tw_dtype dtype, int rank, const int64_t *shape) {
    tw_ndarray array = {.data = (void *)data, .dtype = dtype, .rank = rank};
    if (rank > TW_NDARRAY_MAX_RANK) return array; /* refused when it is used */
    uint64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        array.shape[axis] = shape[axis];
        array.stride[axis] = (int64_t)stride;
        stride *= (uint64_t)shape[axis];
    }
    return array;
}

int64_t tw_ndarray_count(const tw_ndarray *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank && axis < TW_NDARRAY_MAX_RANK; axis++) count *= array->shape[axis];
    return count;
}

tw_shape_text tw_ndarray_shape_text(const tw_ndarray *array) {
    tw_shape_text shape = {"["};
    int length = 1;
    for (int axis = 0; axis < array->rank && axis < TW_NDARRAY_MAX_RANK; axis++)
        length += sprintf(shape.text + length, "%s%ld", axis ? ", " : "", (long)array->shape[axis]);
    shape.text[length] = ']';
    return shape;
}

static double bytes_of(const tw_ndarray *array) {
    double bytes = (double)tw_dtype_size(array->dtype);
    for (int axis = 0; axis < array->rank; axis++) bytes *= (double)array->shape[axis];
    return bytes;
}

static tw_status check_form(const tw_ndarray *array, tw_error *error) {
    const char *name = tw_ndarray_name(array, "the array");
    if (!is_dtype(array->dtype)) return tw_fail(error, TW_INPUT, "%s: its type is unknown", name);
    if (array->rank < 0 || array->rank > TW_NDARRAY_MAX_RANK)
        return tw_fail(error, TW_INPUT, "%s: it has %d dimensions, and the most is %d", name, array->rank,
                       TW_NDARRAY_MAX_RANK);
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] < 1) return tw_fail(error, TW_INPUT, "%s: it holds no values", name);
    return bytes_of(array) < 0x1p60 ? TW_OK : tw_fail(error, TW_INPUT, "%s: its shape is too large", name);
}

tw_status tw_ndarray_check(const tw_ndarray *array, tw_error *error) {
    if (!array || !array->data) return tw_fail(error, TW_INPUT, "an array is missing");
    return check_form(array, error);
}

tw_status tw_ndarray_own(tw_ndarray *array, void *memory, tw_mapping mapping, const char *name, tw_error *error) {
    size_t size = name ? strlen(name) + 1 : 0;
    tw_ndarray_owner *owner = malloc(sizeof *owner + size);
    if (!owner) {
        free(memory);
        tw_mapping_close(&mapping);
        *array = (tw_ndarray){0};
        return tw_fail_memory(error);
    }
    *owner = (tw_ndarray_owner){memory, mapping};
    array->owner = owner;
    array->name = name ? memcpy(owner->name, name, size) : NULL;
    return TW_OK;
}

tw_status tw_ndarray_create_named(const char *name, tw_dtype dtype, int rank, const int64_t *shape, tw_ndarray *array,
                                  tw_error *error) {
    tw_ndarray made = tw_ndarray_view(NULL, dtype, rank, shape);
    made.name = name;
    *array = (tw_ndarray){0};
    TW_TRY(check_form(&made, error));
    double bytes = bytes_of(&made);
    if (bytes > 0x1p28 && bytes > (double)tw_host_memory_bytes())
        return tw_fail(error, TW_INPUT, "%s: its values would take %.0f GB, which is more than there is memory",
                       tw_ndarray_name(&made, "the array"), bytes * 1e-9);
    made.data = calloc((size_t)bytes, 1);
    if (!made.data) return tw_fail_memory(error);
    *array = made;
    return tw_ndarray_own(array, made.data, (tw_mapping){0}, name, error);
}

tw_status tw_ndarray_create(tw_dtype dtype, int rank, const int64_t *shape, tw_ndarray *array, tw_error *error) {
    return tw_ndarray_create_named(NULL, dtype, rank, shape, array, error);
}

void tw_ndarray_release(tw_ndarray *array) {
    if (!array) return;
    if (array->owner) {
        free(array->owner->memory);
        tw_mapping_close(&array->owner->mapping);
        free(array->owner);
    }
    *array = (tw_ndarray){0};
}

int64_t tw_ndarray_offset(const tw_ndarray *array, int64_t position) {
    int64_t offset = 0;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        offset += position % array->shape[axis] * array->stride[axis];
        position /= array->shape[axis];
    }
    return offset;
}

tw_status tw_ndarray_refuse_value(const tw_ndarray *array, int64_t position, tw_dtype dtype, tw_error *error) {
    double complex value = tw_ndarray_value(array, tw_ndarray_offset(array, position));
    double part = isnan(cimag(value)) || fabs(cimag(value)) > fabs(creal(value)) ? cimag(value) : creal(value);
    tw_ndarray index = *array;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        index.shape[axis] = position % array->shape[axis];
        position /= array->shape[axis];
    }
    const char *name = tw_ndarray_name(array, "the array");
    if (!isfinite(part))
        return tw_fail(error, TW_INPUT, "%s: the value at %s is %s, which is not finite", name,
                       tw_ndarray_shape_text(&index).text, isnan(part) ? "NaN" : "infinite");
    return tw_fail(error, TW_INPUT, "%s: the value at %s is %g, which %s cannot hold", name,
                   tw_ndarray_shape_text(&index).text, part, tw_dtype_name(dtype));
}

/* False if the value does not fit. */
static inline bool store(const tw_ndarray *array, int64_t offset, double complex value) {
    double x = creal(value), y = cimag(value);
    switch (array->dtype) {
    case TW_FLOAT32: ((float *)array->data)[offset] = (float)x; return isfinite((float)x);
    case TW_FLOAT64: ((double *)array->data)[offset] = x; return isfinite(x);
    case TW_COMPLEX64:
        ((float complex *)array->data)[offset] = (float complex)value;
        return isfinite((float)x) && isfinite((float)y);
    case TW_COMPLEX128: ((double complex *)array->data)[offset] = value; return isfinite(x) && isfinite(y);
    case TW_INT32:
        if (!(x >= -0x1p31 && x < 0x1p31) || x != floor(x)) return false;
        ((int32_t *)array->data)[offset] = (int32_t)x;
        return true;
    default:
        if (!(fabs(x) < 0x1p53) || x != floor(x)) return false;
        ((int64_t *)array->data)[offset] = (int64_t)x;
        return true;
    }
}

static tw_status copy_values(const tw_ndarray *from, const tw_ndarray *to, tw_error *error) {
    int64_t width = from->rank ? from->shape[from->rank - 1] : 1, step = from->rank ? from->stride[from->rank - 1] : 0;
    for (int64_t row = 0, count = tw_ndarray_count(from); row < count; row += width) {
        int64_t start = tw_ndarray_offset(from, row);
        for (int64_t i = 0; i < width; i++)
            if (!store(to, row + i, tw_ndarray_value(from, start + i * step)))
                return tw_ndarray_refuse_value(from, row + i, to->dtype, error);
    }
    return TW_OK;
}

tw_status tw_ndarray_convert(const tw_ndarray *from, tw_dtype dtype, tw_ndarray *to, tw_error *error) {
    *to = (tw_ndarray){0};
    TW_TRY(tw_ndarray_check(from, error));
    if (tw_dtype_is_complex(from->dtype) && !tw_dtype_is_complex(dtype))
        return tw_fail(error, TW_INPUT, "%s: it is complex, and real numbers are needed",
                       tw_ndarray_name(from, "the array"));
    TW_TRY(tw_ndarray_create_named(from->name, dtype, from->rank, from->shape, to, error));
    tw_status status = copy_values(from, to, error);
    if (status != TW_OK) tw_ndarray_release(to);
    return status;
}
