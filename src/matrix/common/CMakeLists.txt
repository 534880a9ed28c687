include(OptionalLibrary)

add_library(tw_matrix STATIC blas.c fft.c fits.c hilbert.c mapping.c ndarray.c ndarray_files.c scale.c)
target_link_libraries(tw_matrix PUBLIC tw_io)

tilewave_optional_library(tw_matrix OPENBLAS HEADER openblas_config.h LIBRARY openblas PATH_SUFFIXES openblas)
# Outside Debian, LAPACKE is usually part of OpenBLAS.
tilewave_optional_library(tw_matrix LAPACKE HEADER lapacke.h LIBRARY lapacke openblas PATH_SUFFIXES openblas)
tilewave_optional_library(tw_matrix CFITSIO HEADER fitsio.h LIBRARY cfitsio PATH_SUFFIXES cfitsio)
tilewave_optional_library(tw_matrix FFTW_THREADS HEADER fftw3.h LIBRARY fftw3_threads)
