include(OptionalLibrary)

add_library(tw_matrix STATIC fits.c hilbert.c mapping.c ndarray.c ndarray_files.c scale.c)
target_link_libraries(tw_matrix PUBLIC tw_io)

tilewave_optional_library(tw_matrix CFITSIO HEADER fitsio.h LIBRARY cfitsio PATH_SUFFIXES cfitsio)
