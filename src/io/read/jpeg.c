/* JPEG pictures as grey values from 0 to 1, turned the way up that their EXIF data says. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>
#ifdef TW_EXIF_SONAME
#include <libexif/exif-data.h>
#endif

#include "base/library.h"
#include "io/read/reader.h"

#define FUNCTIONS(F)                                                                                                   \
    F(jpeg_std_error)                                                                                                  \
    F(jpeg_CreateDecompress)                                                                                           \
    F(jpeg_save_markers)                                                                                               \
    F(jpeg_abort_decompress)                                                                                           \
    F(jpeg_stdio_src) F(jpeg_read_header) F(jpeg_start_decompress) F(jpeg_read_scanlines) F(jpeg_destroy_decompress)

typedef struct decoder {
    FUNCTIONS(TW_FUNCTION_POINTER)
    const tw_input_file *source;
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    JSAMPARRAY row; /* the last that was decoded */
    /* The stored rows, and the stored columns, are shown in reverse; and then the two change places. */
    bool reverses[2], transposes;
    jmp_buf escape;
} decoder;

static void on_error(j_common_ptr jpeg) {
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    (void)tw_refuse(d->source, "it is not a whole grey or RGB JPEG picture: %s", message);
    longjmp(d->escape, 1);
}

/* These leave every pixel as it was saved. Spare bytes before a restart marker are a sign of damaged data. */
static bool is_harmless(const struct jpeg_error_mgr *warning) {
    int code = warning->msg_code, marker = warning->msg_parm.i[1];
    if (code == JWRN_EXTRANEOUS_DATA) return marker < JPEG_RST0 || marker > JPEG_RST0 + 7;
    return code == JWRN_NOT_SEQUENTIAL || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM;
}

/* Any other warning means that data is damaged or missing, and that the library would make up the rest. */
static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0 && !is_harmless(jpeg->err)) on_error(jpeg);
}

#ifdef TW_EXIF_SONAME
#define EXIF_FUNCTIONS(F)                                                                                              \
    F(exif_data_new_from_data)                                                                                         \
    F(exif_data_get_byte_order) F(exif_content_get_entry) F(exif_get_short) F(exif_data_unref)

/* Leaves *orientation alone if the data has none. */
static tw_status read_orientation(const decoder *d, jpeg_saved_marker_ptr marker, int *orientation) {
    static const char *const names[] = {EXIF_FUNCTIONS(TW_FUNCTION_NAME) NULL};
    struct {
        EXIF_FUNCTIONS(TW_FUNCTION_POINTER)
    } exif;
    TW_TRY(tw_library_open(TW_EXIF_SONAME, "libexif-dev", names, &exif, d->source->error));
    ExifData *data = exif.exif_data_new_from_data(marker->data, marker->data_length);
    if (!data) return tw_fail_memory(d->source->error);
    const ExifEntry *entry = exif.exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        *orientation = exif.exif_get_short(entry->data, exif.exif_data_get_byte_order(data));
    exif.exif_data_unref(data);
    return TW_OK;
}
#else
static tw_status read_orientation(const decoder *d, jpeg_saved_marker_ptr marker, int *orientation) {
    (void)marker;
    (void)orientation;
    return tw_fail(d->source->error, TW_SYSTEM,
                   "to read the EXIF data of %s, install libexif-dev and build Tilewave again", d->source->path);
}
#endif

static tw_status find_orientation(decoder *d) {
    int orientation = 1;
    for (jpeg_saved_marker_ptr marker = d->jpeg.marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof "Exif" && !memcmp(marker->data, "Exif", sizeof "Exif"))
            TW_TRY(read_orientation(d, marker, &orientation));
    d->reverses[0] = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    d->reverses[1] = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    d->transposes = orientation >= 5 && orientation <= 8;
    return TW_OK;
}

static void read_header(decoder *d) {
    d->jpeg_stdio_src(&d->jpeg, d->source->file);
    d->jpeg_read_header(&d->jpeg, TRUE);
}

/* Decodes up to a stored row. One that has gone by, as in a picture that is turned, takes a fresh start. */
static tw_status reach_row(decoder *d, const int64_t lengths[2], int64_t row) {
    if (d->row && d->jpeg.output_scanline > row + 1) {
        d->jpeg_abort_decompress(&d->jpeg);
        d->row = NULL;
        if (fseek(d->source->file, 0, SEEK_SET) != 0) return tw_refuse(d->source, "it cannot be read from its start");
        read_header(d);
        if (d->jpeg.image_height != lengths[0] || d->jpeg.image_width != lengths[1])
            return tw_refuse_changed(d->source);
    }
    if (!d->row) {
        d->jpeg.out_color_space = JCS_GRAYSCALE;
        d->jpeg_start_decompress(&d->jpeg);
        d->row = d->jpeg.mem->alloc_sarray((j_common_ptr)&d->jpeg, JPOOL_IMAGE, d->jpeg.image_width, 1);
    }
    while (d->jpeg.output_scanline <= row) d->jpeg_read_scanlines(&d->jpeg, d->row, 1);
    return TW_OK;
}

static tw_status decode_box(decoder *d, const tw_box *box, const tw_array *array) {
    const int64_t lengths[] = {d->jpeg.image_height, d->jpeg.image_width};
    int down = d->transposes,
        across = !d->transposes; /* the axes along which the stored rows and columns are counted */
    for (int64_t turn = 0; turn < array->shape[down]; turn++) {
        int64_t i = d->reverses[0] ? box->hi[down] - 1 - turn : box->lo[down] + turn;
        TW_TRY(reach_row(d, lengths, d->reverses[0] ? lengths[0] - 1 - i : i));
        double *grey = (double *)array->data + (i - box->lo[down]) * array->stride[down];
        for (int64_t j = box->lo[across]; j < box->hi[across]; j++, grey += array->stride[across])
            *grey = d->row[0][d->reverses[1] ? lengths[1] - 1 - j : j] / (double)MAXJSAMPLE;
    }
    return TW_OK;
}

static tw_status read_box(void *state, const tw_array *outline, const tw_box *box, const tw_array *array) {
    (void)outline;
    decoder *d = state;
    if (setjmp(d->escape)) return TW_INPUT;
    return decode_box(d, box, array);
}

static tw_status decode(decoder *d, tw_array *array) {
    if (setjmp(d->escape)) return TW_INPUT;
    d->jpeg_CreateDecompress(&d->jpeg, JPEG_LIB_VERSION, sizeof d->jpeg);
    d->jpeg_save_markers(&d->jpeg, JPEG_APP0 + 1, 0xffff);
    read_header(d);
    TW_TRY(find_orientation(d));
    int64_t shape[2];
    shape[d->transposes] = d->jpeg.image_height;
    shape[!d->transposes] = d->jpeg.image_width;
    return tw_input_file_read(d->source, TW_F64, 2, shape, read_box, d, array);
}

tw_status tw_read_jpeg(const tw_input_file *source, tw_array *array) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    decoder d = {.source = source};
    TW_TRY(tw_library_open(TW_JPEG_SONAME, "libjpeg-dev", names, &d, source->error));
    d.jpeg.err = d.jpeg_std_error(&d.errors);
    d.jpeg.client_data = &d;
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    tw_status status = decode(&d, array);
    d.jpeg_destroy_decompress(&d.jpeg);
    return status;
}
