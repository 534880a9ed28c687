/* Real FFTs of many traces, by FFTW, with a transposition between [time][trace] and [frequency][trace]. Traces are
 * taken 16 at a time, so that both layouts are read and written in whole cache lines. */
#include "apps/mdc/transform.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "array/ndarray.h"
#include "array/scale.h"
#include "base/host.h"
#include "matrix/tlr/layout.h"

enum { BATCH = 16, LINE_DOUBLES = 8, LONGEST = 1 << 24 };

tw_status tw_transform_open(tw_transform *t, int64_t samples, int64_t frequencies, int threads, tw_error *error) {
    *t = (tw_transform){samples, frequencies, .threads = threads > 0 ? threads : tw_host_threads()};
    if (samples > LONGEST) return tw_fail(error, TW_INPUT, "a trace may have at most %d samples", LONGEST);
    if (frequencies > samples / 2 + 1)
        return tw_fail(error, TW_INPUT, "there are %ld frequencies, and %ld samples have only %ld", (long)frequencies,
                       (long)samples, (long)(samples / 2 + 1));
    TW_TRY(tw_fft_open(&t->fft, error));
    t->pitch = (tw_parts_covering(samples + 2, LINE_DOUBLES) | 1) * LINE_DOUBLES; /* odd, to spread over cache sets */
    t->lines = (double *)tw_floats_allocate(2 * t->pitch * BATCH * t->threads);
    if (!t->lines) return tw_fail_memory(error);
    t->forward = t->fft.fftw_plan_dft_r2c_1d((int)samples, t->lines, (double complex *)t->lines, FFTW_ESTIMATE);
    t->backward = t->fft.fftw_plan_dft_c2r_1d((int)samples, (double complex *)t->lines, t->lines, FFTW_ESTIMATE);
    return t->forward && t->backward ? TW_OK : tw_fail(error, TW_SYSTEM, "FFTW could not plan a transform");
}

void tw_transform_close(tw_transform *t) {
    if (t->forward) t->fft.fftw_destroy_plan(t->forward);
    if (t->backward) t->fft.fftw_destroy_plan(t->backward);
    free(t->lines);
}

static double *cleared_lines(const tw_transform *t) {
    return memset(t->lines + t->pitch * BATCH * omp_get_thread_num(), 0, (size_t)t->pitch * BATCH * sizeof *t->lines);
}

static void gather(const tw_transform *t, tw_ndarray traces, int64_t first, int64_t batch, int64_t shift,
                   double *lines) {
    int64_t starts[BATCH];
    for (int64_t b = 0; b < batch; b++) starts[b] = tw_ndarray_offset(&traces, first + b);
    for (int64_t i = 0; i < traces.shape[0]; i++) {
        double *to = lines + (i + shift) % t->samples;
        int64_t row = i * traces.stride[0];
        if (traces.dtype == TW_FLOAT64)
            for (int64_t b = 0; b < batch; b++) to[b * t->pitch] = ((const double *)traces.data)[row + starts[b]];
        else
            for (int64_t b = 0; b < batch; b++) to[b * t->pitch] = creal(tw_ndarray_value(&traces, row + starts[b]));
    }
}

void tw_transform_forward(const tw_transform *t, const tw_ndarray *traces, int64_t shift, int exponent,
                          float complex *spectra) {
    int64_t count = traces->shape[1] * traces->shape[2];
#pragma omp parallel for num_threads(t->threads) schedule(static)
    for (int64_t first = 0; first < count; first += BATCH) {
        int64_t batch = tw_min(BATCH, count - first);
        double *lines = cleared_lines(t);
        gather(t, *traces, first, batch, shift, lines);
        tw_scale_values(lines, batch * t->pitch, exponent);
        for (double *line = lines; line < lines + batch * t->pitch; line += t->pitch)
            t->fft.fftw_execute_dft_r2c(t->forward, line, (double complex *)line);
        for (int64_t f = 0; f < t->frequencies; f++)
            for (int64_t b = 0; b < batch; b++)
                spectra[f * count + first + b] = (float complex)((double complex *)(lines + b * t->pitch))[f];
    }
}

void tw_transform_backward(const tw_transform *t, const float complex *spectra, int64_t count, int64_t shift,
                           const double *gains, double scale, double *traces) {
    scale /= (double)t->samples;
#pragma omp parallel for num_threads(t->threads) schedule(static)
    for (int64_t first = 0; first < count; first += BATCH) {
        int64_t batch = tw_min(BATCH, count - first);
        double *lines = cleared_lines(t);
        for (int64_t f = 0; f < t->frequencies; f++)
            for (int64_t b = 0; b < batch; b++)
                ((double complex *)(lines + b * t->pitch))[f] = gains[f] * spectra[f * count + first + b];
        for (double *line = lines; line < lines + batch * t->pitch; line += t->pitch) {
            line[1] = line[t->samples + 1] = 0; /* the imaginary parts at 0 Hz and at an even nt's last bin */
            t->fft.fftw_execute_dft_c2r(t->backward, (double complex *)line, line);
        }
        for (int64_t i = 0; i < t->samples; i++) {
            const double *from = lines + (i + shift) % t->samples;
            for (int64_t b = 0; b < batch; b++) traces[i * count + first + b] = scale * from[b * t->pitch];
        }
    }
}
