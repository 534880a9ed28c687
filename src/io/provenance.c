/* Recognises the figures, tables and results that Tilewave wrote, so that only those are replaced unasked. */
#include "io/provenance.h"

#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "io/ending.h"
#include "plot/png.h"

static bool holds_at(FILE *file, off_t offset, const char *bytes, size_t size) {
    if (fseeko(file, offset, offset < 0 ? SEEK_END : SEEK_SET) != 0) return false;
    for (size_t i = 0; i < size; i++)
        if (getc(file) != (unsigned char)bytes[i]) return false;
    return true;
}

#ifdef TW_PNG_SONAME
#include <png.h>

#define FUNCTIONS(F) F(png_image_begin_read_from_stdio) F(png_image_finish_read) F(png_image_free)

static bool is_white_round_edge(const unsigned char *grey, size_t width, size_t height) {
    bool is_white = true;
    for (size_t x = 0; x < width; x++) is_white &= grey[x] == 255 && grey[(height - 1) * width + x] == 255;
    for (size_t y = 0; y < height; y++) is_white &= grey[y * width] == 255;
    return is_white;
}

static bool has_white_margin(FILE *file) {
    enum { NARROWEST = 560, MOST_PIXELS = 1 << 25 };
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    struct {
        FUNCTIONS(TW_FUNCTION_POINTER)
    } png;
    png_image image = {.version = PNG_IMAGE_VERSION};
    rewind(file);
    if (tw_library_open(TW_PNG_SONAME, "libpng-dev", names, &png, NULL) != TW_OK) return false;
    if (!png.png_image_begin_read_from_stdio(&image, file)) return false;
    image.format = PNG_FORMAT_GRAY;
    size_t pixels = (size_t)image.width * image.height;
    unsigned char *grey = image.width >= NARROWEST && pixels <= MOST_PIXELS ? malloc(pixels) : NULL;
    bool has_margin = grey && png.png_image_finish_read(&image, NULL, grey, 0, NULL) &&
                      is_white_round_edge(grey, image.width, image.height);
    png.png_image_free(&image);
    free(grey);
    return has_margin;
}
#else
static bool has_white_margin(FILE *file) {
    (void)file;
    return false;
}
#endif

/* Version 0.1 did not sign its figures. They are 8-bit RGB, with only an sRGB chunk before the pixels, which come in
 * chunks of up to 8 KiB, and with a white margin. */
static bool is_own_figure(FILE *file) {
    if (holds_at(file, -TW_PNG_TRAILER_BYTES, TW_PNG_TRAILER, TW_PNG_TRAILER_BYTES)) return true;
    return holds_at(file, 24, "\x08\x02\0\0\0", 5) && holds_at(file, 37, "sRGB\0", 5) &&
           holds_at(file, 46, "\0\0", 2) && getc(file) <= 0x20 && holds_at(file, 50, "IDAT", 4) &&
           has_white_margin(file);
}

bool tw_file_begins_with(const char *path, const char *text) {
    FILE *file = fopen(path, "rbe");
    bool begins = file && holds_at(file, 0, text, strlen(text));
    if (file) fclose(file);
    return begins;
}

static bool is_own_table(const char *path) {
    static const char *const headings[] = {
        "temperature,energy,energy_error,magnetisation,magnetisation_error,signed_magnetisation,"
        "signed_magnetisation_error,heat_capacity,heat_capacity_error,susceptibility,susceptibility_error,binder,"
        "binder_error,correlation_time\n",
        "method,levels,snr_db,bit_error_rate,bit_error_rate_error,symbol_error_rate,bit_errors,bits\n"};
    for (int i = 0; i < TW_COUNT(headings); i++)
        if (tw_file_begins_with(path, headings[i])) return true;
    return false;
}

#ifdef TW_NETCDF_SONAME
#include "io/netcdf_api.h"

/* A killed run can leave a file that the library refuses, but the attributes' names lie near its start. */
static bool mentions_format(FILE *file) {
    enum { SEARCHED = 1 << 20 };
    char *start = malloc(SEARCHED);
    bool is_there = start && memmem(start, fread(start, 1, SEARCHED, file), TW_NETCDF_FORMAT, strlen(TW_NETCDF_FORMAT));
    free(start);
    return is_there;
}

/* A result that a user has worked on keeps our attributes. But xarray gives every coordinate a fill value, and NCO and
 * CDO add to the history. */
static bool is_saved_by_another(const tw_netcdf *nc, int file) {
    char *history = tw_netcdf_text(nc, file, NC_GLOBAL, "history");
    bool is_changed = history && strcmp(history, TW_NETCDF_HISTORY) != 0;
    free(history);
    int coordinate = tw_netcdf_find_role(nc, file, "sweep");
    if (coordinate < 0) coordinate = tw_netcdf_find_role(nc, file, "time");
    return is_changed || coordinate < 0 || nc->nc_inq_att(file, coordinate, "_FillValue", NULL, NULL) == NC_NOERR;
}

static bool is_own_result(FILE *stream) {
    tw_netcdf nc;
    int file = 0;
    if (tw_netcdf_load(&nc, NULL) != TW_OK) return false;
    TW_NETCDF_QUIETLY(&nc);
    if (tw_netcdf_open(&nc, stream, &file) != NC_NOERR) return mentions_format(stream);
    bool is_own =
        nc.nc_inq_att(file, NC_GLOBAL, TW_NETCDF_FORMAT, NULL, NULL) == NC_NOERR && !is_saved_by_another(&nc, file);
    nc.nc_close(file);
    return is_own;
}
#else
static bool is_own_result(FILE *stream) {
    (void)stream;
    return false;
}
#endif

bool tw_is_own_file(const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    bool is_own = false;
    if (tw_has_ending(path, ".png")) is_own = is_own_figure(file);
    if (tw_has_ending(path, ".csv")) is_own = is_own_table(path);
    if (tw_has_ending(path, ".nc")) is_own = is_own_result(file);
    fclose(file);
    return is_own;
}
