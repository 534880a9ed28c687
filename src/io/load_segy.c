/* SEG-Y as (traces, samples), in file order. Sizes come from the binary header: trace headers are often stale. */
#include <segyio/segy.h>
#include <stdlib.h>

#include "base/library.h"
#include "io/reader.h"

// clang-format off
#define FUNCTIONS(F) \
    F(segy_open) F(segy_close) F(segy_binheader) F(segy_format) F(segy_set_format) F(segy_samples) F(segy_trace0) \
    F(segy_trsize) F(segy_traces) F(segy_readtrace) F(segy_to_native)
// clang-format on

typedef struct survey {
    FUNCTIONS(TW_FUNCTION_POINTER)
    const tw_source *source;
    segy_file *file;
    int format, samples, traces, trace_bytes;
    long first_trace;
} survey;

static bool is_known(int format) {
    return format == SEGY_IBM_FLOAT_4_BYTE || format == SEGY_IEEE_FLOAT_4_BYTE ||
           format == SEGY_SIGNED_INTEGER_4_BYTE || format == SEGY_SIGNED_SHORT_2_BYTE ||
           format == SEGY_SIGNED_CHAR_1_BYTE;
}

/* Bytes are numbered as in the standard, from 1 at the start of the file. */
static int64_t field(const char *header, int first_byte, int size, bool little_endian) {
    const unsigned char *bytes = (const unsigned char *)header + first_byte - 1 - SEGY_TEXT_HEADER_SIZE;
    uint64_t value = 0;
    for (int i = 0; i < size; i++) value = value << 8 | bytes[little_endian ? size - 1 - i : i];
    return (int64_t)value;
}

/* Revision 2 can move the traces in ways that segyio does not know, and the file's length may still happen to fit. */
static const char *unknown_layout(const survey *s, const char *stored, bool little_endian) {
    if (field(stored, 3501, 1, little_endian) != 2) return NULL;
    int64_t samples = field(stored, 3269, 4, little_endian), start = field(stored, 3521, 8, little_endian);
    bool is_2_0 = !field(stored, 3502, 1, little_endian);
    if (field(stored, 3507, is_2_0 ? 4 : 2, little_endian)) return "additional trace headers";
    if (field(stored, 3529, 4, little_endian)) return "a trailer";
    if (samples && samples != s->samples) return "an extended number of samples";
    return start && start != s->first_trace ? "a gap before the first trace" : NULL;
}

static tw_status read_header(survey *s) {
    char stored[SEGY_BINARY_HEADER_SIZE], header[SEGY_BINARY_HEADER_SIZE];
    if (s->segy_binheader(s->file, stored) != SEGY_OK) return tw_refuse(s->source, "it is too short to be SEG-Y");
    int code = s->segy_format(stored);
    bool little_endian = code % 256 == 0; /* every format code fits one byte */
    s->format = little_endian ? code / 256 : code;
    if (!is_known(s->format))
        return tw_refuse(s->source, "its SEG-Y sample format is %d, and load reads 1, 2, 3, 5 and 8", s->format);
    if (s->segy_set_format(s->file, s->format | (little_endian ? SEGY_LSB : SEGY_MSB)) != SEGY_OK ||
        s->segy_binheader(s->file, header) != SEGY_OK)
        return tw_refuse(s->source, "its SEG-Y header cannot be read");
    s->samples = (uint16_t)s->segy_samples(header);
    s->first_trace = s->segy_trace0(header);
    const char *unknown = unknown_layout(s, stored, little_endian);
    if (unknown) return tw_refuse(s->source, "it has %s, from SEG-Y revision 2: save it as revision 1", unknown);
    if (!s->samples || s->first_trace < SEGY_TEXT_HEADER_SIZE + SEGY_BINARY_HEADER_SIZE)
        return tw_refuse(s->source, "its SEG-Y header lacks the number of samples or of text headers");
    s->trace_bytes = s->segy_trsize(s->format, s->samples);
    if (s->segy_traces(s->file, &s->traces, s->first_trace, s->trace_bytes) != SEGY_OK)
        return tw_refuse(s->source, "it is cut short, or its traces do not all have %d samples", s->samples);
    return TW_OK;
}

static double sample(const void *trace, int format, int index) {
    switch (format) {
    case SEGY_SIGNED_INTEGER_4_BYTE: return ((const int32_t *)trace)[index];
    case SEGY_SIGNED_SHORT_2_BYTE: return ((const int16_t *)trace)[index];
    case SEGY_SIGNED_CHAR_1_BYTE: return ((const int8_t *)trace)[index];
    default: return ((const float *)trace)[index];
    }
}

static tw_status read_traces(void *state, const tw_array *outline, const tw_box *box, const tw_array *array) {
    const survey *s = state;
    void *trace = malloc((size_t)s->trace_bytes);
    if (!trace) return tw_fail_memory(s->source->error);
    int next = (int)box->lo[0];
    for (char *to = array->data; next < box->hi[0]; next++) {
        if (s->segy_readtrace(s->file, next, trace, s->first_trace, s->trace_bytes) != SEGY_OK) break;
        s->segy_to_native(s->format, s->samples, trace);
        for (int j = (int)box->lo[1]; j < box->hi[1]; j++, to += tw_type_size(outline->type))
            tw_encode(outline->type, &(double){sample(trace, s->format, j)}, to, 1);
    }
    free(trace);
    return next == box->hi[0] ? TW_OK : tw_refuse(s->source, "trace %d cannot be read", next + 1);
}

tw_status tw_read_segy(const tw_source *source, tw_array *array) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    survey s = {.source = source};
    TW_TRY(tw_library_open(TW_SEGYIO_SONAME, "libsegyio-dev", names, &s, source->error));
    s.file = s.segy_open(source->path, "rb");
    if (!s.file) return tw_refuse(source, "it cannot be opened");
    tw_status status = read_header(&s);
    tw_type type = s.format == SEGY_SIGNED_INTEGER_4_BYTE ? TW_F64 : TW_F32;
    if (status == TW_OK)
        status = tw_source_read(source, type, 2, (int64_t[]){s.traces, s.samples}, read_traces, &s, array);
    s.segy_close(s.file);
    return status;
}
