/* Encodes pictures with libpng. Cairo can write PNG too, but only with thorough compression, which takes longer than a
 * small run does. */
#include "plot/png.h"

#include <png.h>

#include "base/library.h"

#define FUNCTIONS(F) F(png_image_write_to_stdio)

typedef struct libpng {
    FUNCTIONS(TW_FUNCTION_POINTER)
} libpng;

static tw_status open_libpng(libpng *png, tw_error *error) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    return tw_library_open(TW_PNG_SONAME, "libpng-dev", names, png, error);
}

tw_status tw_png_available(tw_error *error) {
    libpng png;
    return open_libpng(&png, error);
}

/* Writes our trailer over the IEND chunk that libpng has just written. */
static void write_trailer(FILE *file) {
    enum { IEND_BYTES = 12 };
    if (fseeko(file, -IEND_BYTES, SEEK_CUR) == 0) fwrite(TW_PNG_TRAILER, TW_PNG_TRAILER_BYTES, 1, file);
}

tw_status tw_png_write(tw_picture picture, const char *path, tw_replacement *replacement, tw_error *error) {
    libpng png;
    TW_TRY(open_libpng(&png, error));
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture.width,
                       .height = (png_uint_32)picture.height,
                       .format = PNG_FORMAT_RGB,
                       .flags = PNG_IMAGE_FLAG_FAST};
    TW_TRY(tw_replacement_open(path, replacement, error));
    bool encoded = png.png_image_write_to_stdio(&image, replacement->file, 0, picture.rgb, 0, NULL);
    if (encoded) write_trailer(replacement->file);
    if (encoded || ferror(replacement->file)) return TW_OK;
    tw_replacement_abandon(replacement);
    return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", path, image.message);
}
