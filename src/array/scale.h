/* Scaling by powers of two, which changes no digit, so that arithmetic works in any units. */
#ifndef TW_ARRAY_SCALE_H
#define TW_ARRAY_SCALE_H

#include <stdbool.h>
#include <stdint.h>

#include "tilewave_array.h"

/* The power of two to divide by, for numbers of at most this magnitude. It is 0 for ordinary ones, from 2^-32 to 2^32,
 * which need no scaling, and also for zero and for what is not finite. */
int tw_scale_exponent(double largest);

/* The greatest magnitude, which is not finite if any value is not. */
double tw_largest(const double *values, int64_t count);

/* Multiplies by 2^exponent. */
void tw_scale_values(double *values, int64_t count, int exponent);

/* Whether single precision holds numbers of at most this magnitude to its full accuracy. */
bool tw_fits_single(double largest);

/* The greatest magnitude of a real or imaginary part. It refuses a value that is not finite. */
tw_status tw_ndarray_largest(const tw_ndarray *array, double *largest, tw_error *error);

/* Refuses an array that is not zero, but would vanish in single precision. */
tw_status tw_ndarray_check_single(const tw_ndarray *array, tw_error *error);

#endif
