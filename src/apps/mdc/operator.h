/* The convolution as an operator on packed doubles, [time][trace][right-hand side]. */
#ifndef TW_APPS_MDC_OPERATOR_H
#define TW_APPS_MDC_OPERATOR_H

#include "apps/mdc/transform.h"
#include "tilewave_mdc.h"

typedef enum tw_mdc_space { TW_MDC_MODEL, TW_MDC_DATA } tw_mdc_space;

struct tw_mdc {
    tw_mdc_options options;
    int64_t traces[2], vectors; /* in each space */
    /* The operator is 2^exponent times what tw_mdc_multiply applies, which is of an ordinary size in any units: the
     * stored matrices, each times its gain, all times `scale`. */
    int exponent;
    double scale, *gains;
    tw_transform transform;
    tw_tlr_product *product;
    tw_ndarray spectra[2];
};

/* From one space to the other: the operator, or from the data its adjoint, without the exponent. */
tw_status tw_mdc_multiply(tw_mdc *mdc, tw_mdc_space from, const double *input, double *output, tw_error *error);

/* Checks a caller's array, and copies it as float64 with nt samples, divided by 2^*unit, which brings it near 1. */
tw_status tw_mdc_take(const tw_mdc *mdc, tw_mdc_space space, const tw_ndarray *given, tw_ndarray *copy, int *unit,
                      tw_error *error);
/* Zeros in a space, with the rank of `like`. */
tw_status tw_mdc_zeros(const tw_mdc *mdc, tw_mdc_space space, const tw_ndarray *like, tw_ndarray *zeros,
                       tw_error *error);
/* Multiplies `values` by 2^unit, and copies them as the result for the input `given`. */
tw_status tw_mdc_give(const tw_ndarray *values, int unit, const tw_ndarray *given, tw_ndarray *result, tw_error *error);

#endif
