/* Moves traces between a caller's whole arrays, the ranks' blocks in time, and the ranks' frequencies. Arrays are
 * scaled by powers of two on the way, so that single precision serves in any units. */
#include <math.h>
#include <string.h>

#include "apps/mdc/operator.h"
#include "array/ndarray.h"
#include "array/scale.h"
#include "base/host.h"

enum { SPECTRA_TAG = 1 };

static const char *const space_names[] = {"the model", "the data"}, *const trace_names[] = {"receivers", "sources"};

tw_ndarray tw_mdc_block(const tw_mdc *mdc, tw_mdc_space space, const float *values) {
    int64_t shape[] = {mdc->transform.samples, tw_mdc_block_width(mdc, space) / mdc->vectors, mdc->vectors};
    return tw_ndarray_view(values, TW_FLOAT32, 3, shape);
}

tw_ndarray tw_mdc_block_of(const tw_mdc *mdc, tw_mdc_space space, const tw_ndarray *whole) {
    tw_ndarray block = tw_mdc_block(mdc, space, NULL);
    block.dtype = whole->dtype;
    block.shape[0] = whole->shape[0];
    for (int axis = 0; axis < 3; axis++)
        block.stride[axis] = axis < whole->rank && whole->shape[axis] > 1 ? whole->stride[axis] : 0;
    int64_t offset = tw_mdc_block_start(mdc, space, mdc->share.first) * block.stride[1];
    block.data = (char *)whole->data + offset * (int64_t)tw_dtype_size(whole->dtype);
    return block;
}

void tw_mdc_read_row(const tw_ndarray *block, int64_t time, int exponent, float *row) {
    for (int64_t trace = 0; trace < block->shape[1]; trace++)
        for (int64_t v = 0, at = time * block->stride[0] + trace * block->stride[1]; v < block->shape[2]; v++) {
            double value = creal(tw_ndarray_value(block, at + v * block->stride[2]));
            *row++ = (float)(exponent ? ldexp(value, exponent) : value);
        }
}

static tw_request transfer(tw_ranks *ranks, bool sends, int64_t other, float *values, int64_t count) {
    size_t bytes = (size_t)count * sizeof *values;
    if (sends) return tw_ranks_send(ranks, (int)other, SPECTRA_TAG, values, bytes);
    return tw_ranks_receive(ranks, (int)other, SPECTRA_TAG, values, bytes);
}

/* The all-to-all transposition between `by_trace` and the spectra. One frequency of one block is contiguous in both, so
 * it is one message, and nothing is packed. */
static tw_status transpose(const tw_mdc *mdc, tw_mdc_space space, float *spectra, bool to_spectra, tw_error *error) {
    tw_ranks *ranks = mdc->options.ranks;
    if (!mdc->by_trace) return TW_OK;
    TW_TRY(tw_ranks_agree(ranks, "transposing spectra", 2 * space + to_spectra, TW_OK, error));
    int64_t own_floats = 2 * tw_mdc_block_width(mdc, space), per_trace = 2 * mdc->vectors;
    int count = 0;
    for (int64_t f = 0; f < mdc->frequencies; f++)
        for (int64_t rank = 0; rank < mdc->share.step; rank++) {
            int64_t first = tw_mdc_block_start(mdc, space, rank), end = tw_mdc_block_start(mdc, space, rank + 1);
            float *piece = spectra + f * tw_mdc_spectrum_width(mdc, space) + first * per_trace;
            mdc->requests[count++] = transfer(ranks, !to_spectra, rank, piece, (end - first) * per_trace);
        }
    for (int64_t f = 0; f < mdc->share.total; f++)
        mdc->requests[count++] =
            transfer(ranks, to_spectra, f % mdc->share.step, mdc->by_trace + f * own_floats, own_floats);
    tw_requests_wait(ranks, mdc->requests, count);
    return TW_OK;
}

tw_status tw_mdc_analyse(const tw_mdc *mdc, tw_mdc_space space, const float *block, int64_t shift, float *spectra,
                         tw_error *error) {
    tw_ndarray traces = tw_mdc_block(mdc, space, block);
    tw_transform_forward(&mdc->transform, &traces, shift, 0, mdc->by_trace ? mdc->by_trace : spectra);
    return transpose(mdc, space, spectra, true, error);
}

tw_status tw_mdc_synthesise(const tw_mdc *mdc, tw_mdc_space space, const float *spectra, int64_t shift, double factor,
                            float *block, tw_error *error) {
    tw_ndarray traces = tw_mdc_block(mdc, space, block);
    TW_TRY(transpose(mdc, space, (float *)spectra, false, error));
    tw_transform_backward(&mdc->transform, mdc->by_trace ? mdc->by_trace : spectra, shift, (double[]){factor, 1},
                          &traces);
    return TW_OK;
}

tw_status tw_mdc_check_traces(const tw_mdc *mdc, tw_mdc_space space, const tw_ndarray *given, tw_error *error) {
    TW_TRY(tw_ndarray_check(given, error));
    int64_t samples = mdc->transform.samples, half = mdc->options.two_sided ? (samples + 1) / 2 : samples;
    const char *name = tw_ndarray_name(given, space_names[space]);
    tw_shape_text shape = tw_ndarray_shape_text(given);
    if (tw_dtype_is_complex(given->dtype))
        return tw_fail(error, TW_INPUT, "%s: it is complex, and real numbers are needed", name);
    if ((given->rank != 2 && given->rank != 3) || given->shape[1] != mdc->traces[space])
        return tw_fail(error, TW_INPUT, "%s: its shape is %s, and %s must be [time, %ld %s]", name, shape.text,
                       space_names[space], (long)mdc->traces[space], trace_names[space]);
    if ((given->rank == 3 ? given->shape[2] : 1) != mdc->vectors)
        return tw_fail(error, TW_INPUT, "%s: its shape is %s, and the operator was made for %ld right-hand sides", name,
                       shape.text, (long)mdc->vectors);
    if (given->shape[0] == samples || given->shape[0] == half) return TW_OK;
    if (mdc->options.two_sided)
        return tw_fail(error, TW_INPUT,
                       "%s: it has %ld samples in time, and the kernel needs %ld, or %ld from time zero", name,
                       (long)given->shape[0], (long)samples, (long)half);
    return tw_fail(error, TW_INPUT, "%s: it has %ld samples in time, and the kernel needs %ld%s", name,
                   (long)given->shape[0], (long)samples,
                   given->shape[0] == 2 * samples - 1 ? "; is it two-sided?" : "");
}

static tw_status transform_given(const tw_mdc *mdc, tw_mdc_space space, const tw_ndarray *given, int unit,
                                 float *spectra, tw_band_energy *energy, tw_error *error) {
    tw_ndarray block = tw_mdc_block_of(mdc, space, given);
    int64_t shift = tw_mdc_shift(mdc, space) + mdc->transform.samples - given->shape[0];
    *energy = tw_transform_forward(&mdc->transform, &block, shift, -unit, mdc->by_trace ? mdc->by_trace : spectra);
    double sums[] = {energy->inside, energy->outside};
    TW_TRY(tw_ranks_agree(mdc->options.ranks, "the energy of traces", (uint64_t)unit, TW_OK, error));
    tw_ranks_allreduce(mdc->options.ranks, TW_ALLREDUCE_SUM, sums, TW_COUNT(sums));
    *energy = (tw_band_energy){sums[0], sums[1]};
    return TW_OK;
}

/* Most arrays are of an ordinary size, and are read only once. The energy shows which are not, or are not finite. */
tw_status tw_mdc_take(const tw_mdc *mdc, tw_mdc_space space, const tw_ndarray *given, float *spectra, int *unit,
                      tw_band_energy *energy, tw_error *error) {
    TW_TRY(tw_mdc_check_traces(mdc, space, given, error));
    *unit = 0;
    TW_TRY(transform_given(mdc, space, given, 0, spectra, energy, error));
    double norm = sqrt(energy->inside + energy->outside);
    if (!isnormal(norm) || tw_scale_exponent(norm)) {
        tw_ndarray named = *given;
        named.name = tw_ndarray_name(given, space_names[space]);
        double largest = 0;
        TW_TRY(tw_ndarray_largest(&named, &largest, error));
        *unit = largest > 0 ? ilogb(largest) : 0;
        if (*unit) TW_TRY(transform_given(mdc, space, given, *unit, spectra, energy, error));
    }
    return transpose(mdc, space, spectra, true, error);
}

/* As tw_transform_backward, for a block that is in time already. */
static double copy_block(const tw_mdc *mdc, const float *values, const double factors[2], const tw_ndarray *block) {
    int64_t width = block->shape[1] * block->shape[2];
    float largest = 0;
#pragma omp parallel for num_threads(mdc->transform.threads) reduction(max : largest)
    for (int64_t t = 0; t < block->shape[0]; t++) {
        const float *from = values + t * width;
        int64_t row = t * block->stride[0];
        for (int64_t i = 0; i < width; i++) {
            double value = from[i] * factors[0] * factors[1];
            if (block->dtype == TW_FLOAT32)
                ((float *)block->data)[row + i] = (float)value;
            else
                ((double *)block->data)[row + i] = value;
            if (!(fabsf(from[i]) <= largest)) largest = isnan(from[i]) ? INFINITY : fabsf(from[i]);
        }
    }
    return largest;
}

/* Fills this rank's block of a new array. `largest` is of all the ranks, before the exponent. */
static tw_status fill(const tw_mdc *mdc, const tw_mdc_answer *a, tw_dtype dtype, tw_ndarray *result, double *largest,
                      tw_error *error) {
    int64_t shape[] = {mdc->transform.samples, mdc->traces[a->space], mdc->vectors};
    TW_TRY(tw_ndarray_create_named(space_names[a->space], dtype, a->rank, shape, result, error));
    tw_advise_huge_pages(result->data, (size_t)tw_ndarray_count(result) * tw_dtype_size(dtype));
    tw_ndarray block = tw_mdc_block_of(mdc, a->space, result);
    int exponent = (int)tw_max(-1800, tw_min(a->exponent, 1800)); /* beyond this, only zeros are in range */
    double factors[] = {ldexp(a->factor, exponent / 2), ldexp(1, exponent - exponent / 2)};
    if (a->block)
        *largest = copy_block(mdc, a->block, factors, &block);
    else
        *largest = tw_transform_backward(&mdc->transform, mdc->by_trace ? mdc->by_trace : a->spectra,
                                         tw_mdc_shift(mdc, a->space), factors, &block);
    *largest *= fabs(a->factor);
    TW_TRY(tw_ranks_agree(mdc->options.ranks, "the size of a result", dtype, TW_OK, error));
    tw_ranks_allreduce(mdc->options.ranks, TW_ALLREDUCE_MAX, largest, 1);
    return TW_OK;
}

/* Each rank has zeros outside its own block, so a bitwise or joins the blocks. */
static tw_status join_blocks(const tw_mdc *mdc, const tw_ndarray *result, tw_error *error) {
    tw_ranks *ranks = mdc->options.ranks;
    size_t bytes = (size_t)tw_ndarray_count(result) * tw_dtype_size(result->dtype), rest = bytes % sizeof(uint64_t);
    TW_TRY(tw_ranks_agree(ranks, "joining a result", bytes, TW_OK, error));
    tw_ranks_allreduce(ranks, TW_ALLREDUCE_OR, result->data, (int64_t)(bytes / sizeof(uint64_t)));
    uint64_t last = 0;
    memcpy(&last, (char *)result->data + bytes - rest, rest);
    tw_ranks_allreduce(ranks, TW_ALLREDUCE_OR, &last, 1);
    memcpy((char *)result->data + bytes - rest, &last, rest);
    return TW_OK;
}

tw_status tw_mdc_give(const tw_mdc *mdc, const tw_mdc_answer *answer, tw_ndarray *result, tw_error *error) {
    if (answer->spectra) TW_TRY(transpose(mdc, answer->space, (float *)answer->spectra, false, error));
    double unscaled = 0;
    TW_TRY(fill(mdc, answer, answer->is_double ? TW_FLOAT64 : TW_FLOAT32, result, &unscaled, error));
    double largest = ldexp(unscaled, answer->exponent);
    if (unscaled != 0 && !isnormal(largest))
        return tw_fail(error, TW_DIVERGED, "the result is beyond the range of double precision: change its units");
    if (!answer->is_double && !tw_fits_single(largest)) {
        tw_ndarray_release(result);
        TW_TRY(fill(mdc, answer, TW_FLOAT64, result, &unscaled, error));
    }
    return join_blocks(mdc, result, error);
}
