/* Opens FFTW. */
#include "base/fft.h"

#include <stddef.h>

tw_status tw_fft_open(tw_fft *fft, tw_error *error) {
#if TW_HAS_FFT
    static const char *const names[] = {TW_FFT_FUNCTIONS(TW_FUNCTION_NAME) NULL};
    TW_TRY(tw_library_open(TW_FFTW_THREADS_SONAME, "libfftw3-dev", names, fft, error));
    fft->fftw_make_planner_thread_safe();
    return TW_OK;
#else
    (void)fft;
    return tw_fail(error, TW_SYSTEM, "for this, install libfftw3-dev and build Tilewave again");
#endif
}
