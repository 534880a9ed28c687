/* JPEG pictures as grey values from 0 to 1. */
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include "base/library.h"
#include "io/reader.h"

#define FUNCTIONS(F)                                                                                                   \
    F(jpeg_std_error)                                                                                                  \
    F(jpeg_CreateDecompress)                                                                                           \
    F(jpeg_stdio_src) F(jpeg_read_header) F(jpeg_start_decompress) F(jpeg_read_scanlines) F(jpeg_destroy_decompress)

typedef struct decoder {
    FUNCTIONS(TW_FUNCTION_POINTER)
    const tw_source *source;
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    JSAMPARRAY row; /* the last that was decoded */
    jmp_buf escape;
} decoder;

static void on_error(j_common_ptr jpeg) {
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    (void)tw_refuse(d->source, "it is not a whole grey or RGB JPEG picture: %s", message);
    longjmp(d->escape, 1);
}

/* A warning means that data is damaged or missing, and that the library would make up the rest. */
static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0) on_error(jpeg);
}

static void decode_box(decoder *d, const tw_box *box, double *grey) {
    if (!d->row) {
        d->jpeg.out_color_space = JCS_GRAYSCALE;
        d->jpeg_start_decompress(&d->jpeg);
        d->row = d->jpeg.mem->alloc_sarray((j_common_ptr)&d->jpeg, JPOOL_IMAGE, d->jpeg.image_width, 1);
    }
    for (int64_t i = box->lo[0]; i < box->hi[0]; i++) {
        while (d->jpeg.output_scanline <= i) d->jpeg_read_scanlines(&d->jpeg, d->row, 1);
        for (int64_t j = box->lo[1]; j < box->hi[1]; j++) *grey++ = d->row[0][j] / (double)MAXJSAMPLE;
    }
}

static tw_status read_box(void *state, const tw_array *outline, const tw_box *box, const tw_array *array) {
    (void)outline;
    decoder *d = state;
    if (setjmp(d->escape)) return TW_INPUT;
    decode_box(d, box, array->data);
    return TW_OK;
}

static tw_status decode(decoder *d, tw_array *array) {
    if (setjmp(d->escape)) return TW_INPUT;
    d->jpeg_CreateDecompress(&d->jpeg, JPEG_LIB_VERSION, sizeof d->jpeg);
    d->jpeg_stdio_src(&d->jpeg, d->source->file);
    d->jpeg_read_header(&d->jpeg, TRUE);
    int64_t shape[] = {d->jpeg.image_height, d->jpeg.image_width};
    return tw_source_read(d->source, TW_F64, 2, shape, read_box, d, array);
}

tw_status tw_read_jpeg(const tw_source *source, tw_array *array) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    decoder d = {.source = source};
    TW_TRY(tw_library_open(TW_JPEG_SONAME, "libjpeg-dev", names, &d, source->error));
    d.jpeg.err = d.jpeg_std_error(&d.errors);
    d.jpeg.client_data = &d;
    d.errors.error_exit = on_error, d.errors.emit_message = on_message;
    tw_status status = decode(&d, array);
    d.jpeg_destroy_decompress(&d.jpeg);
    return status;
}
