/* The transform to or from a family of waves, as one real FFT between two scalings. FFTW's real FFTs use SIMD, and its
 * sine and cosine transforms do not: this takes under half their instructions, though the FFT is twice as long.
 *
 * Either way the transform is  y_m = sum over p of x_p wave(pi (m + m0)(p + p0)/H),  with weights on x and y. A whole
 * m0 makes that a twiddled bin of x padded with zeros to 2H. A whole p0 makes it the inverse FFT of a twiddled x. If
 * neither is whole, the padding is to 4H. A periodic axis takes Hartley's cos + sin, which is its own inverse. */
#ifndef TW_SOLVE_DIRECT_FOURIER_H
#define TW_SOLVE_DIRECT_FOURIER_H

#include "solve/direct/waves.h"

typedef struct tw_fourier {
    int64_t length, fft_length;
    bool is_periodic, from_complex; /* the FFT is complex to real */
    int64_t first_bin, bin_step;
    double *weights, *twiddles; /* of the real side, and in pairs, of the complex side */
} tw_fourier;

/* False if memory runs out. */
bool tw_fourier_prepare(tw_fourier *fourier, const tw_wave_family *family, int64_t length, bool inverse, tw_pool *pool);

/* The steps before and after the FFT, whose input and output each take up to fft_length + 2 doubles. */
void tw_fourier_load(const tw_fourier *fourier, const double *line, double *input);
void tw_fourier_store(const tw_fourier *fourier, const double *output, double *line);

#endif
