/* Detects the symbols of a caller's batch of received vectors. The arrays are read in place, and a channel that all
 * the vectors share is factored once for each thread. */
#include <math.h>

#include "apps/mimo/parallel.h"
#include "array/ndarray.h"
#include "base/array.h"

typedef struct batch {
    const tw_mimo_options *options;
    tw_ndarray channel, received; /* each with a first axis for the vectors, whose stride may be 0 */
    const tw_ndarray *given_channel, *given_received;
    int32_t *symbols;
} batch;

tw_status tw_mimo_shape_of(const tw_ndarray *channel, const tw_ndarray *received, tw_mimo_shape *shape,
                           tw_error *error) {
    TW_TRY(tw_ndarray_check(channel, error));
    TW_TRY(tw_ndarray_check(received, error));
    const char *h = tw_ndarray_name(channel, "the channel"), *y = tw_ndarray_name(received, "the signal");
    tw_shape_text h_shape = tw_ndarray_shape_text(channel), y_shape = tw_ndarray_shape_text(received);
    if (channel->rank != 2 && channel->rank != 3)
        return tw_fail(error, TW_INPUT, "%s is %s, and must be [vectors, receivers, senders] or [receivers, senders]",
                       h, h_shape.text);
    if (received->rank != 1 && received->rank != 2)
        return tw_fail(error, TW_INPUT, "%s is %s, and must be [vectors, receivers] or [receivers]", y, y_shape.text);
    int64_t vectors = received->rank == 2 ? received->shape[0] : 1;
    int64_t channels = channel->rank == 3 ? channel->shape[0] : 1;
    int64_t receivers = channel->shape[channel->rank - 2], senders = channel->shape[channel->rank - 1];
    if (receivers != received->shape[received->rank - 1] || (channels != 1 && channels != vectors))
        return tw_fail(error, TW_INPUT, "%s is %s and %s is %s: they differ in the number of %s", h, h_shape.text, y,
                       y_shape.text, receivers != received->shape[received->rank - 1] ? "receivers" : "vectors");
    if (tw_max(receivers, senders) > TW_MIMO_MOST_ANTENNAS)
        return tw_fail(error, TW_INPUT, "%s is %s, and may have at most %d receivers and senders", h, h_shape.text,
                       TW_MIMO_MOST_ANTENNAS);
    *shape = (tw_mimo_shape){vectors, (int)receivers, (int)senders};
    return TW_OK;
}

static tw_ndarray with_vector_axis(const tw_ndarray *array, int rank) {
    tw_ndarray view = *array;
    for (int axis = 1; array->rank < rank && axis < rank; axis++) {
        view.shape[axis] = array->shape[axis - 1];
        view.stride[axis] = array->stride[axis - 1];
    }
    if (array->rank < rank || array->shape[0] == 1) {
        view.shape[0] = 1;
        view.stride[0] = 0;
    }
    view.rank = rank;
    return view;
}

/* Along the last axis. */
static void read_line(const tw_ndarray *array, int64_t offset, tw_planar line) {
    int64_t count = array->shape[array->rank - 1], stride = array->stride[array->rank - 1];
    if (array->dtype == TW_COMPLEX64 && stride == 1) {
        const float *parts = (const float *)array->data + 2 * offset;
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            line.re[i] = parts[2 * i];
            line.im[i] = parts[2 * i + 1];
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) tw_planar_set(line, i, tw_ndarray_value(array, offset + i * stride));
}

/* Names the first entry of a vector's part of the array that is not finite or, failing that, the largest. */
static tw_status refuse(const tw_ndarray *given, const tw_ndarray *view, int64_t vector, tw_error *error) {
    int64_t count = tw_ndarray_count(view) / view->shape[0], first = view->shape[0] > 1 ? vector * count : 0;
    int64_t worst = first;
    double largest = 0;
    for (int64_t at = first; at < first + count && isfinite(largest); at++) {
        double size = cabs(tw_ndarray_value(given, tw_ndarray_offset(given, at)));
        if (!(size <= largest)) {
            largest = size;
            worst = at;
        }
    }
    return tw_ndarray_refuse_value(given, worst, TW_COMPLEX64, error);
}

static tw_status prepare(const batch *b, tw_receiver *r, int64_t vector, tw_error *error) {
    for (int i = 0; i < r->receivers; i++)
        read_line(&b->channel, vector * b->channel.stride[0] + i * b->channel.stride[1],
                  tw_planar_from(r->channel, i * r->pitch));
    if (!tw_receiver_correlate(r)) return refuse(b->given_channel, &b->channel, vector, error);
    tw_receiver_factor(r, b->options->detector.method, b->options->noise);
    return TW_OK;
}

static tw_status detect_share(void *context, tw_receiver *r, int64_t lo, int64_t hi, tw_error *error) {
    const batch *b = context;
    for (int64_t vector = lo; vector < hi; vector++) {
        if (b->channel.stride[0] || !r->is_factored) TW_TRY(prepare(b, r, vector, error));
        read_line(&b->received, vector * b->received.stride[0], r->signal);
        double size = 0;
        for (int i = 0; i < r->receivers; i++) size += fabs(r->signal.re[i]) + fabs(r->signal.im[i]);
        if (!(size < 1e100)) return refuse(b->given_received, &b->received, vector, error);
        tw_receiver_project(r);
        tw_receiver_decide(r, b->options->detector.levels, b->symbols + vector * r->senders);
    }
    return TW_OK;
}

tw_status tw_mimo_detect(const tw_mimo_options *options, const tw_ndarray *channel, const tw_ndarray *received,
                         int32_t *symbols, tw_error *error) {
    tw_mimo_work work = {.constellation = options->constellation,
                         .levels = options->detector.levels,
                         .threads = options->threads,
                         .watcher = options->watcher,
                         .activity = "detecting",
                         .perform = detect_share,
                         .passes = 1};
    TW_TRY(tw_mimo_shape_of(channel, received, &work.shape, error));
    TW_TRY(tw_mimo_check_detector(options->detector, work.shape, options->noise, error));
    work.context =
        &(batch){options, with_vector_axis(channel, 3), with_vector_axis(received, 2), channel, received, symbols};
    return tw_mimo_run_parallel(&work, error);
}
