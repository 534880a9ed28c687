/* What the library itself needs of arrays, beyond the public calls. */
#ifndef TW_ARRAY_NDARRAY_H
#define TW_ARRAY_NDARRAY_H

#include <complex.h>

#include "array/mapping.h"
#include "tilewave_array.h"

typedef struct tw_ndarray_owner {
    void *memory;
    tw_mapping mapping;
    char name[];
} tw_ndarray_owner;

/* Makes `array` the owner of `memory` and `mapping`, under a copy of `name`. A failure frees them. */
tw_status tw_ndarray_own(tw_ndarray *array, void *memory, tw_mapping mapping, const char *name, tw_error *error);
/* tw_ndarray_create, with a name. */
tw_status tw_ndarray_create_named(const char *name, tw_dtype dtype, int rank, const int64_t *shape, tw_ndarray *array,
                                  tw_error *error);

/* Refuses a caller's struct that describes no array, or an empty one. */
tw_status tw_ndarray_check(const tw_ndarray *array, tw_error *error);

static inline const char *tw_ndarray_name(const tw_ndarray *array, const char *otherwise) {
    return array->name ? array->name : otherwise;
}

/* The element `offset` elements after `data`. */
static inline double complex tw_ndarray_value(const tw_ndarray *array, int64_t offset) {
    switch (array->dtype) {
    case TW_FLOAT32: return ((const float *)array->data)[offset];
    case TW_FLOAT64: return ((const double *)array->data)[offset];
    case TW_COMPLEX64: return ((const float complex *)array->data)[offset];
    case TW_COMPLEX128: return ((const double complex *)array->data)[offset];
    case TW_INT32: return ((const int32_t *)array->data)[offset];
    default: return (double)((const int64_t *)array->data)[offset];
    }
}

/* The offset of the element that is number `position` in C order. */
int64_t tw_ndarray_offset(const tw_ndarray *array, int64_t position);

/* The error for an element, given by its number in C order, that is not finite or does not fit `dtype`. */
tw_status tw_ndarray_refuse_value(const tw_ndarray *array, int64_t position, tw_dtype dtype, tw_error *error);

#endif
