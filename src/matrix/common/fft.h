/* FFTW, opened when first used. As in blas.h, its routines are declared here so that callers build without it. */
#ifndef TW_MATRIX_COMMON_FFT_H
#define TW_MATRIX_COMMON_FFT_H

#include <complex.h>

#include "base/error.h"

enum { TW_FFT_BACKWARD = 1, TW_FFT_ESTIMATE = 64 };

typedef struct tw_fft_plan tw_fft_plan;

/* clang-format off */
#define TW_FFT_FUNCTIONS(F) \
    F(void, fftw_make_planner_thread_safe, void) \
    F(tw_fft_plan *, fftw_plan_dft_2d, int rows, int columns, double complex *in, double complex *out, int sign, \
      unsigned flags) \
    F(tw_fft_plan *, fftw_plan_dft_r2c_1d, int length, double *in, double complex *out, unsigned flags) \
    F(tw_fft_plan *, fftw_plan_dft_c2r_1d, int length, double complex *in, double *out, unsigned flags) \
    F(void, fftw_execute, tw_fft_plan *plan) \
    F(void, fftw_execute_dft_r2c, tw_fft_plan *plan, double *in, double complex *out) \
    F(void, fftw_execute_dft_c2r, tw_fft_plan *plan, double complex *in, double *out) \
    F(void, fftw_destroy_plan, tw_fft_plan *plan)
/* clang-format on */

#define TW_FFT_POINTER(result, name, ...) result (*(name))(__VA_ARGS__);

typedef struct tw_fft {
    TW_FFT_FUNCTIONS(TW_FFT_POINTER)
} tw_fft;

/* Fills the caller's table, which needs no closing. A failure names the package. */
tw_status tw_fft_open(tw_fft *fft, tw_error *error);

#endif
