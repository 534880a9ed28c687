/* Compresses a seismic kernel into a series of tile low-rank matrices, one for each frequency. A kernel that is
 * given in time is Fourier transformed first. */
#include <math.h>

#include "apps/mdc/transform.h"
#include "array/ndarray.h"
#include "array/scale.h"
#include "matrix/tlr/layout.h"
#include "tilewave_mdc.h"

/* The spectra are divided by 2^exponent. */
static tw_status find_spectra(const tw_transform *transform, const tw_ndarray *kernel, int exponent,
                              tw_ndarray *spectra, tw_error *error) {
    const int64_t *shape = kernel->shape, *stride = kernel->stride;
    tw_ndarray time_first = {kernel->data, kernel->dtype, 3, .shape = {shape[2], shape[0], shape[1]},
                             .stride = {stride[2], stride[0], stride[1]}};
    TW_TRY(tw_ndarray_create_named("the kernel's spectrum", TW_COMPLEX64, 3,
                                   (int64_t[]){transform->frequencies, shape[0], shape[1]}, spectra, error));
    tw_transform_forward(transform, &time_first, transform->samples - shape[2], -exponent, spectra->data);
    return TW_OK;
}

static tw_status compress_time_kernel(const tw_ndarray *kernel, const tw_mdc_kernel_options *options, tw_tlr **tlr,
                                      tw_error *error) {
    int64_t samples = options->two_sided ? 2 * kernel->shape[2] - 1 : kernel->shape[2];
    double largest = 0;
    TW_TRY(tw_ndarray_largest(kernel, &largest, error));
    int exponent = tw_scale_exponent(largest);
    tw_tlr_options compression = options->compression;
    if (compression.rule == TW_TLR_RULE_ABSOLUTE) compression.tolerance = ldexp(compression.tolerance, -exponent);
    tw_transform transform;
    tw_ndarray spectra = {0};
    tw_status status =
        tw_transform_open(&transform, samples, options->frequencies ? options->frequencies : samples / 2 + 1,
                          options->compression.threads, error);
    if (status == TW_OK) status = find_spectra(&transform, kernel, exponent, &spectra, error);
    tw_transform_close(&transform);
    if (status == TW_OK) status = tw_tlr_compress(&spectra, &compression, tlr, error);
    tw_ndarray_release(&spectra);
    TW_TRY(status);
    tw_tlr_facts *facts = &(*tlr)->facts;
    facts->samples = samples;
    facts->two_sided = options->two_sided;
    facts->tolerance = options->compression.tolerance;
    for (int64_t frequency = 0; frequency < facts->matrices; frequency++) (*tlr)->exponents[frequency] += exponent;
    return TW_OK;
}

tw_status tw_mdc_compress(const tw_ndarray *kernel, const tw_mdc_kernel_options *options, tw_tlr **tlr,
                          tw_error *error) {
    static const tw_mdc_kernel_options defaults;
    if (!options) options = &defaults;
    *tlr = NULL;
    TW_TRY(tw_ndarray_check(kernel, error));
    tw_ndarray used = *kernel;
    used.name = tw_ndarray_name(kernel, "the kernel");
    if (used.rank != 3)
        return tw_fail(error, TW_INPUT,
                       "%s: its shape is %s, and a kernel is real [sources, receivers, time] or complex "
                       "[frequencies, sources, receivers]",
                       used.name, tw_ndarray_shape_text(kernel).text);
    if (options->frequencies < 0) return tw_fail(error, TW_INPUT, "the number of frequencies is negative");
    if (!tw_dtype_is_complex(used.dtype)) return compress_time_kernel(&used, options, tlr, error);
    if (options->frequencies > used.shape[0])
        return tw_fail(error, TW_INPUT, "%s: it has only %ld frequencies", used.name, (long)used.shape[0]);
    if (options->frequencies) used.shape[0] = options->frequencies;
    return tw_tlr_compress(&used, &options->compression, tlr, error);
}
