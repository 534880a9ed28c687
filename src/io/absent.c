/* Stubs for the formats whose libraries this build lacks. Each says which package to install. */
#include "io/read/formats.h"
#include "io/write/writer.h"

#define ABSENT_READER(name, package)                                                                                   \
    tw_status name(const tw_input_file *source, tw_array *array) {                                                     \
        (void)array;                                                                                                   \
        return tw_fail(source->error, TW_SYSTEM, "to read %s, install " package " and build Tilewave again",           \
                       source->path);                                                                                  \
    }

#ifndef TW_NETCDF_SONAME
ABSENT_READER(tw_read_netcdf, "libnetcdf-dev")
const tw_writer tw_writer_netcdf = {.lacks = "libnetcdf-dev"};
#endif

#ifndef TW_PNG_SONAME
ABSENT_READER(tw_read_png, "libpng-dev")
#endif

#ifndef TW_JPEG_SONAME
ABSENT_READER(tw_read_jpeg, "libjpeg-dev")
#endif

#ifndef TW_ZIP_SONAME
ABSENT_READER(tw_read_npz, "libzip-dev")
#endif

#ifndef TW_CFITSIO_SONAME
tw_status tw_read_fits(const char *path, tw_ndarray *array, tw_error *error) {
    (void)array;
    return tw_fail(error, TW_SYSTEM, "to read %s, install libcfitsio-dev and build Tilewave again", path);
}
#endif

#ifndef TW_CAIRO_SONAME
const tw_writer tw_writer_movie = {.lacks = "libcairo2-dev"};
#endif

#if !defined(TW_CAIRO_SONAME) || !defined(TW_PNG_SONAME)
const tw_writer tw_writer_png = {.lacks = "libcairo2-dev and libpng-dev"};
#endif
