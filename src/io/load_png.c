/* PNG pictures as grey values from 0 to 1: the stored numbers, with no gamma or colour profile applied. */
#include <png.h>

#include "base/library.h"
#include "io/reader.h"

// clang-format off
#define FUNCTIONS(F) \
    F(png_create_read_struct) F(png_create_info_struct) F(png_destroy_read_struct) F(png_init_io) F(png_read_png) \
    F(png_get_rows) F(png_get_image_width) F(png_get_image_height) F(png_get_channels) F(png_get_bit_depth)
// clang-format on

typedef struct decoder {
    FUNCTIONS(TW_FUNCTION_POINTER)
    const tw_source *source;
    png_structp png;
    png_infop info;
    jmp_buf escape;
} decoder;

/* libpng's handler must not return. It is told only of the png_struct, so it has to look up the way to its context. */
static void on_error(png_structp png, png_const_charp message) {
    struct {
        TW_FUNCTION_POINTER(png_get_error_ptr)
    } library;
    tw_library_open(TW_PNG_SONAME, "libpng-dev", (const char *const[]){"png_get_error_ptr", NULL}, &library, NULL);
    decoder *d = library.png_get_error_ptr(png);
    (void)tw_refuse(d->source, "it is not a whole PNG picture: %s", message);
    longjmp(d->escape, 1);
}

static void ignore_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static double sample(const png_byte *row, int64_t index, int depth) {
    return depth == 16 ? row[2 * index] << 8 | row[2 * index + 1] : row[index];
}

/* Colour becomes luma by the weights of ITU-R BT.601, as in JPEG. Whole weights keep greys exact. */
static void convert(const decoder *d, const tw_array *array) {
    int depth = d->png_get_bit_depth(d->png, d->info), channels = d->png_get_channels(d->png, d->info);
    png_bytepp rows = d->png_get_rows(d->png, d->info);
    double white = (1 << depth) - 1, *grey = array->data;
    bool see_through = false;
    for (int64_t i = 0; i < array->shape[0]; i++) {
        for (int64_t at = 0; at < array->shape[1] * channels; at += channels) {
            double first = sample(rows[i], at, depth), luma = 1000 * first;
            if (channels >= 3)
                luma = 299 * first + 587 * sample(rows[i], at + 1, depth) + 114 * sample(rows[i], at + 2, depth);
            *grey++ = luma / (1000 * white);
            see_through |= channels % 2 == 0 && sample(rows[i], at + channels - 1, depth) != white;
        }
    }
    if (see_through) tw_note(d->source->notes, "%s: its transparency is ignored", d->source->path);
}

static tw_status decode(decoder *d, tw_array *array) {
    if (setjmp(d->escape)) return TW_INPUT;
    d->png = d->png_create_read_struct(PNG_LIBPNG_VER_STRING, d, on_error, ignore_warning);
    d->info = d->png_create_info_struct(d->png);
    if (!d->info) return tw_fail_memory(d->source->error);
    d->png_init_io(d->png, d->source->file);
    d->png_read_png(d->png, d->info, PNG_TRANSFORM_EXPAND, NULL);
    int64_t shape[] = {d->png_get_image_height(d->png, d->info), d->png_get_image_width(d->png, d->info)};
    TW_TRY(tw_source_allocate(d->source, TW_F64, 2, shape, array));
    convert(d, array);
    return TW_OK;
}

tw_status tw_read_png(const tw_source *source, tw_array *array) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    decoder d = {.source = source};
    TW_TRY(tw_library_open(TW_PNG_SONAME, "libpng-dev", names, &d, source->error));
    tw_status status = decode(&d, array);
    d.png_destroy_read_struct(&d.png, &d.info, NULL);
    return status;
}
