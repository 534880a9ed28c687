/* FFTW, opened when first used. A caller holds a table of pointers to its routines, whose types come from fftw3.h. */
#ifndef TW_BASE_FFT_H
#define TW_BASE_FFT_H

#include <complex.h> /* Before fftw3.h, this makes fftw_complex the same as `double complex`. */

#include "base/library.h"

#define TW_FFT_PLANNERS(F) F(fftw_plan_dft_2d) F(fftw_plan_dft_r2c_1d) F(fftw_plan_dft_c2r_1d)
#define TW_FFT_PLAN_USERS(F) F(fftw_execute) F(fftw_execute_dft_r2c) F(fftw_execute_dft_c2r) F(fftw_destroy_plan)

#ifdef TW_FFTW_THREADS_SONAME
#define TW_HAS_FFT 1
#include <fftw3.h>

#define TW_FFT_FUNCTIONS(F) TW_FFT_PLANNERS(F) TW_FFT_PLAN_USERS(F) F(fftw_make_planner_thread_safe)

typedef struct tw_fft {
    TW_FFT_FUNCTIONS(TW_FUNCTION_POINTER)
} tw_fft;

#else /* Opening always fails in such a build, so these placeholders only let the callers compile. */
#define TW_HAS_FFT 0
#define TW_PLANNER_PLACEHOLDER(name) fftw_plan (*(name))(int length, ...);
#define TW_PLAN_USER_PLACEHOLDER(name) void (*(name))(fftw_plan plan, ...);

enum { FFTW_BACKWARD, FFTW_ESTIMATE };
typedef struct fftw_plan_s *fftw_plan;

typedef struct tw_fft {
    TW_FFT_PLANNERS(TW_PLANNER_PLACEHOLDER)
    TW_FFT_PLAN_USERS(TW_PLAN_USER_PLACEHOLDER)
} tw_fft;
#endif

/* Fills the caller's table, which needs no closing, and makes FFTW's planner thread-safe. A failure names the package.
 */
tw_status tw_fft_open(tw_fft *fft, tw_error *error);

#endif
