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

static tw_status read_rows(decoder *d, tw_array *array) {
    int64_t shape[] = {d->jpeg.image_height, d->jpeg.image_width};
    TW_TRY(tw_source_allocate(d->source, TW_F64, 2, shape, array));
    d->jpeg.out_color_space = JCS_GRAYSCALE;
    d->jpeg_start_decompress(&d->jpeg);
    JSAMPARRAY row = d->jpeg.mem->alloc_sarray((j_common_ptr)&d->jpeg, JPOOL_IMAGE, d->jpeg.image_width, 1);
    double *grey = array->data;
    for (int64_t i = 0; i < shape[0]; i++) {
        d->jpeg_read_scanlines(&d->jpeg, row, 1);
        for (int64_t j = 0; j < shape[1]; j++) *grey++ = row[0][j] / (double)MAXJSAMPLE;
    }
    return TW_OK;
}

static tw_status decode(decoder *d, tw_array *array) {
    if (setjmp(d->escape)) return TW_INPUT;
    d->jpeg_CreateDecompress(&d->jpeg, JPEG_LIB_VERSION, sizeof d->jpeg);
    d->jpeg_stdio_src(&d->jpeg, d->source->file);
    d->jpeg_read_header(&d->jpeg, TRUE);
    return read_rows(d, array);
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
