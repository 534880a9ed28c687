/* Finds the magnitude of arrays, and scales them by powers of two. */
#include "array/scale.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "array/ndarray.h"
#include "base/array.h"
#include "base/host.h"

int tw_scale_exponent(double largest) {
    if (largest == 0 || !isfinite(largest) || (largest >= 0x1p-32 && largest <= 0x1p32)) return 0;
    return ilogb(largest);
}

/* Magnitudes have the order of their bits, and NaN comes after infinity. */
TW_SIMD_CLONES double tw_largest(const double *values, int64_t count) {
    int64_t most = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t bits;
        memcpy(&bits, values + i, sizeof bits);
        most = tw_max(most, bits & INT64_MAX);
    }
    double largest;
    memcpy(&largest, &most, sizeof largest);
    return largest;
}

void tw_scale_values(double *values, int64_t count, int exponent) {
    for (int64_t i = 0; exponent && i < count; i++) values[i] = ldexp(values[i], exponent);
}

bool tw_fits_single(double largest) {
    return largest == 0 || (largest >= FLT_MIN && largest <= FLT_MAX);
}

tw_status tw_ndarray_largest(const tw_ndarray *array, double *largest, tw_error *error) {
    int64_t width = array->rank ? array->shape[array->rank - 1] : 1;
    int64_t step = array->rank ? array->stride[array->rank - 1] : 0;
    double most = 0;
    for (int64_t row = 0, count = tw_ndarray_count(array); row < count; row += width) {
        int64_t start = tw_ndarray_offset(array, row);
        for (int64_t i = 0; i < width; i++) {
            double complex value = tw_ndarray_value(array, start + i * step);
            double real = fabs(creal(value)), imaginary = fabs(cimag(value));
            if (real <= most && imaginary <= most) continue;
            if (!isfinite(real) || !isfinite(imaginary))
                return tw_ndarray_refuse_value(array, row + i, TW_FLOAT64, error);
            most = fmax(real, imaginary);
        }
    }
    *largest = most;
    return TW_OK;
}

tw_status tw_ndarray_check_single(const tw_ndarray *array, tw_error *error) {
    double largest = 0;
    TW_TRY(tw_ndarray_largest(array, &largest, error));
    if (largest == 0 || largest >= FLT_MIN) return TW_OK;
    return tw_fail(error, TW_INPUT,
                   "%s: its largest value is %g, which is below the range of single precision: use smaller units",
                   tw_ndarray_name(array, "the array"), largest);
}
