/* Real and complex arrays of any shape, as the matrix kernels and their applications take them. */
#ifndef TILEWAVE_ARRAY_H
#define TILEWAVE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named as in NumPy. A complex number is its real part, then its imaginary part. */
typedef enum tw_dtype { TW_FLOAT32, TW_FLOAT64, TW_COMPLEX64, TW_COMPLEX128, TW_INT32, TW_INT64 } tw_dtype;

size_t tw_dtype_size(tw_dtype dtype);
const char *tw_dtype_name(tw_dtype dtype);
bool tw_dtype_is_complex(tw_dtype dtype);

enum { TW_NDARRAY_MAX_RANK = 8 };

/* Element (i, j, ...) is data[i stride[0] + j stride[1] + ...]. Strides count elements, and may be zero or negative,
 * so a transpose is a copy of this struct with two axes exchanged. To describe memory of your own, fill it in from {0}
 * or call tw_ndarray_view. */
typedef struct tw_ndarray {
    void *data;
    tw_dtype dtype;
    int rank;
    int64_t shape[TW_NDARRAY_MAX_RANK], stride[TW_NDARRAY_MAX_RANK];
    const char *name;               /* what messages call it; may be null */
    struct tw_ndarray_owner *owner; /* null in a view */
} tw_ndarray;

/* Borrows elements that lie in C order with no gaps. */
tw_ndarray tw_ndarray_view(const void *data, tw_dtype dtype, int rank, const int64_t *shape);
int64_t tw_ndarray_count(const tw_ndarray *array);

/* The next three make an array that tw_ndarray_release frees. After a failure it is {0}. */

/* Zeros, in C order. */
tw_status tw_ndarray_create(tw_dtype dtype, int rank, const int64_t *shape, tw_ndarray *array, tw_error *error);

/* Reads a FITS image (.fits, .fit, .fts) or any file that `load` does, in its own order; a table always has rank 2.
 * "FILE:NAME" picks a variable, an array or a column. The array is
 * read-only, is named after the file, and has the file's own type and order. A .npy file of one of the types above is
 * mapped, so it need not fit in memory, and must not be rewritten in place meanwhile. Values are not checked.
 * `notes` may be null. */
tw_status tw_ndarray_load(const char *path, const tw_notes *notes, tw_ndarray *array, tw_error *error);

/* A writable copy in C order, of the same name. It refuses, and says where, a value that is not finite or that `dtype`
 * cannot hold, except by rounding to a nearby float. Complex arrays do not convert to real ones. */
tw_status tw_ndarray_convert(const tw_ndarray *from, tw_dtype dtype, tw_ndarray *to, tw_error *error);

/* tw_ndarray_load, then tw_ndarray_convert. */
tw_status tw_ndarray_load_as(const char *path, tw_dtype dtype, const tw_notes *notes, tw_ndarray *array,
                             tw_error *error);

/* Leaves the array as {0}. Accepts that, and views. */
void tw_ndarray_release(tw_ndarray *array);

/* Writes a .npy file in C order, which replaces any other only once it is whole. */
tw_status tw_ndarray_save(const tw_ndarray *array, const char *path, tw_error *error);

/* The shape as messages give it, such as "[24, 16, 500]". */
typedef struct tw_shape_text {
    char text[24 * TW_NDARRAY_MAX_RANK];
} tw_shape_text;
tw_shape_text tw_ndarray_shape_text(const tw_ndarray *array);

/* Sorts the points (x[i stride], y[i stride]) along a Hilbert curve, on which neighbours lie near each other: point
 * order[0] comes first. Points in one cell of the 65536 x 65536 grid over their bounding square keep their order. */
tw_status tw_hilbert_order(int64_t count, const double *x, const double *y, int64_t stride, int64_t *order,
                           tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
