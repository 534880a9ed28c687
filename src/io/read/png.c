/* PNG pictures as grey values from 0 to 1: the stored numbers, with no gamma or colour profile applied. */
#include <png.h>
#include <stdlib.h>

#include "base/library.h"
#include "io/read/reader.h"

// clang-format off
#define FUNCTIONS(F) \
    F(png_create_read_struct) F(png_create_info_struct) F(png_destroy_read_struct) F(png_init_io) F(png_read_info) \
    F(png_set_expand) F(png_set_interlace_handling) F(png_read_update_info) F(png_read_row) F(png_read_end) \
    F(png_get_rowbytes) F(png_get_image_width) F(png_get_image_height) F(png_get_channels) F(png_get_bit_depth)
// clang-format on

typedef struct decoder {
    FUNCTIONS(TW_FUNCTION_POINTER)
    const tw_input_file *source;
    png_structp png;
    png_infop info;
    int passes, depth, channels;
    png_bytep row;     /* the last that was decoded */
    int64_t rows_read; /* each pass counts all the rows */
    bool see_through;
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
    (void)png;
    (void)message;
}

static double sample(const png_byte *row, int64_t index, int depth) {
    return depth == 16 ? row[2 * index] << 8 | row[2 * index + 1] : row[index];
}

/* Colour becomes luma by the weights of ITU-R BT.601, as in JPEG. Whole weights keep greys exact. */
static double grey_at(decoder *d, int64_t column) {
    int64_t at = column * d->channels;
    double white = (1 << d->depth) - 1, first = sample(d->row, at, d->depth), luma = 1000 * first;
    if (d->channels >= 3)
        luma = 299 * first + 587 * sample(d->row, at + 1, d->depth) + 114 * sample(d->row, at + 2, d->depth);
    d->see_through |= d->channels % 2 == 0 && sample(d->row, at + d->channels - 1, d->depth) != white;
    return luma / (1000 * white);
}

static void stop(decoder *d) {
    d->png_destroy_read_struct(&d->png, &d->info, NULL);
    free(d->row);
    d->row = NULL;
    d->rows_read = 0;
}

static tw_status start(decoder *d, int64_t shape[2]) {
    stop(d);
    if (fseek(d->source->file, 0, SEEK_SET) != 0) return tw_refuse(d->source, "it cannot be read from its start");
    d->png = d->png_create_read_struct(PNG_LIBPNG_VER_STRING, d, on_error, ignore_warning);
    d->info = d->png_create_info_struct(d->png);
    if (!d->info) return tw_fail_memory(d->source->error);
    d->png_init_io(d->png, d->source->file);
    d->png_read_info(d->png, d->info);
    d->png_set_expand(d->png);
    d->passes = d->png_set_interlace_handling(d->png);
    d->png_read_update_info(d->png, d->info);
    d->depth = d->png_get_bit_depth(d->png, d->info);
    d->channels = d->png_get_channels(d->png, d->info);
    shape[0] = d->png_get_image_height(d->png, d->info);
    shape[1] = d->png_get_image_width(d->png, d->info);
    d->row = calloc(d->png_get_rowbytes(d->png, d->info), 1);
    return d->row ? TW_OK : tw_fail_memory(d->source->error);
}

/* Each pass over an interlaced picture gives some pixels of some rows, so every box takes it from the start. */
static tw_status decode_box(decoder *d, const tw_array *outline, const tw_box *box, double *grey) {
    int64_t height = outline->shape[0], width = box->hi[1] - box->lo[1], shape[2];
    if (d->rows_read > box->lo[0] + 1) {
        TW_TRY(start(d, shape));
        if (shape[0] != height || shape[1] != outline->shape[1]) return tw_refuse_changed(d->source);
    }
    for (int pass = 0; pass < d->passes; pass++) {
        for (int64_t i = box->lo[0]; i < box->hi[0]; i++) {
            while (d->rows_read <= pass * height + i) {
                d->png_read_row(d->png, d->row, NULL);
                if (++d->rows_read == d->passes * height) d->png_read_end(d->png, d->info);
            }
            if (d->passes > 1 && !PNG_ROW_IN_INTERLACE_PASS(i, pass)) continue;
            for (int64_t j = box->lo[1]; j < box->hi[1]; j++)
                if (d->passes == 1 || PNG_COL_IN_INTERLACE_PASS(j, pass))
                    grey[(i - box->lo[0]) * width + j - box->lo[1]] = grey_at(d, j);
        }
    }
    return TW_OK;
}

static tw_status read_box(void *state, const tw_array *outline, const tw_box *box, const tw_array *array) {
    decoder *d = state;
    if (setjmp(d->escape)) return TW_INPUT;
    return decode_box(d, outline, box, array->data);
}

static tw_status decode(decoder *d, tw_array *array) {
    if (setjmp(d->escape)) return TW_INPUT;
    int64_t shape[2];
    TW_TRY(start(d, shape));
    TW_TRY(tw_input_file_read(d->source, TW_F64, 2, shape, read_box, d, array));
    if (d->see_through) tw_note(d->source->notes, "%s: its transparency is ignored", d->source->path);
    return TW_OK;
}

tw_status tw_read_png(const tw_input_file *source, tw_array *array) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    decoder d = {.source = source};
    TW_TRY(tw_library_open(TW_PNG_SONAME, "libpng-dev", names, &d, source->error));
    tw_status status = decode(&d, array);
    stop(&d);
    return status;
}
