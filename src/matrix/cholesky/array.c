/* Factors a matrix that is given as an array. It checks that the array is finite and symmetric, and then serves its
 * tiles to the factorisation. */
#include <math.h>

#include "array/ndarray.h"
#include "base/array.h"
#include "base/error.h"
#include "tilewave_cholesky.h"

static double entry(const tw_ndarray *a, int64_t i, int64_t j) {
    return creal(tw_ndarray_value(a, i * a->stride[0] + j * a->stride[1]));
}

static void fill(void *context, int64_t row, int64_t column, int64_t rows, int64_t columns, double *block, int64_t ld) {
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++) block[i + j * ld] = entry(context, row + i, column + j);
}

/* Only one triangle is factored, so a difference between the two would otherwise pass unseen. */
static tw_status check_row(const tw_ndarray *a, int64_t i, int64_t first, int64_t last, tw_error *error) {
    double slack = a->dtype == TW_FLOAT32 ? 1e-5 : 1e-12;
    for (int64_t j = first; j < last; j++) {
        double below = entry(a, i, j), above = entry(a, j, i);
        if (!isfinite(below)) return tw_ndarray_refuse_value(a, i * a->shape[0] + j, TW_FLOAT64, error);
        if (!isfinite(above)) return tw_ndarray_refuse_value(a, j * a->shape[0] + i, TW_FLOAT64, error);
        if (below != above && fabs(below - above) > slack * sqrt(fabs(entry(a, i, i))) * sqrt(fabs(entry(a, j, j))))
            return tw_fail(error, TW_INPUT, "%s is not symmetric: [%ld, %ld] is %.17g, and [%ld, %ld] is %.17g",
                           tw_ndarray_name(a, "the matrix"), (long)i, (long)j, below, (long)j, (long)i, above);
    }
    return TW_OK;
}

tw_status tw_cholesky_create_from_array(const tw_ndarray *matrix, const tw_cholesky_options *options,
                                        tw_cholesky **factor, tw_error *error) {
    enum { COLUMNS_AT_ONCE = 32 };
    *factor = NULL;
    TW_TRY(tw_ndarray_check(matrix, error));
    if (matrix->rank != 2 || matrix->shape[0] != matrix->shape[1] || tw_dtype_is_complex(matrix->dtype))
        return tw_fail(error, TW_INPUT, "%s must be real and square, and is %s of shape %s",
                       tw_ndarray_name(matrix, "the matrix"), tw_dtype_name(matrix->dtype),
                       tw_ndarray_shape_text(matrix).text);
    int64_t size = matrix->shape[0];
    for (int64_t first = 0; first < size; first += COLUMNS_AT_ONCE)
        for (int64_t i = first; i < size; i++)
            TW_TRY(check_row(matrix, i, first, tw_min(first + COLUMNS_AT_ONCE, i + 1), error));
    return tw_cholesky_create(&(tw_cholesky_matrix){size, fill, (void *)matrix}, options, factor, error);
}
