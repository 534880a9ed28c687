/* NumPy's .npy, versions 1 to 3: a magic string, a Python dictionary that gives type, order and shape, then values. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "io/npy.h"

enum { MAX_HEADER = 1 << 16 };

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t\r\n");
}

/* The start of a key's value, or an empty string. */
static const char *value_of(const char *dictionary, const char *key) {
    const char *found = strstr(dictionary, key), *colon = found ? strchr(found, ':') : NULL;
    return colon ? skip_blanks(colon + 1) : "";
}

static bool parse_type(const char *text, tw_npy_header *header) {
    if (*text != '\'' && *text != '"') return false;
    char quote = *text++, foreign = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<', *end = NULL;
    header->swapped = *text == foreign;
    if (*text && strchr("<>|=", *text)) text++;
    if (!*text) return false;
    long size = strtol(text + 1, &end, 10);
    header->kind = *text, header->size = (int)size;
    if (*end != quote) return false;
    bool word = size == 2 || size == 4 || size == 8;
    if (*text == 'c') return size == 8 || size == 16 || size == 2 * sizeof(long double);
    if (*text == 'f') return word || size == sizeof(long double);
    return *text == 'b' ? size == 1 : (*text == 'i' || *text == 'u') && (size == 1 || word);
}

static bool parse_shape(const char *text, tw_npy_header *header) {
    if (*text != '(') return false;
    for (text = skip_blanks(text + 1); isdigit((unsigned char)*text) && header->rank < TW_NPY_MAX_RANK;) {
        char *end = NULL;
        header->shape[header->rank++] = strtoll(text, &end, 10);
        text = skip_blanks(end + (*end == 'L')); /* Python 2 marked long integers */
        if (*text == ',') text = skip_blanks(text + 1);
    }
    return *text == ')';
}

static tw_status check_length(const tw_source *source, const tw_npy_header *header) {
    double promised = header->size, present = (double)(source->size - ftello(source->file));
    for (int axis = 0; axis < header->rank; axis++) promised *= (double)header->shape[axis];
    if (promised == present) return TW_OK;
    return tw_refuse(source, "it is %s: its header promises %.0f bytes of values, and it has %.0f",
                     present < promised ? "cut short" : "damaged or holds several arrays", promised, present);
}

tw_status tw_npy_read_header(const tw_source *source, bool complex_allowed, tw_npy_header *header) {
    *header = (tw_npy_header){0};
    unsigned char start[12] = {0};
    if (fread(start, 1, 8, source->file) != 8 || memcmp(start, "\x93NUMPY", 6) != 0)
        return tw_refuse(source, "it is not a NumPy array, as numpy.save writes");
    if (start[6] < 1 || start[6] > 3) return tw_refuse(source, "version %d of the .npy format is unknown", start[6]);
    char text[MAX_HEADER] = {0};
    bool whole = fread(start + 8, start[6] == 1 ? 2 : 4, 1, source->file) == 1;
    size_t length = start[8] | (size_t)start[9] << 8;
    if (!whole || start[10] || start[11] || fread(text, 1, length, source->file) != length)
        return tw_refuse(source, "its header is cut short or damaged");
    const char *order = value_of(text, "fortran_order"), *type = value_of(text, "descr");
    header->fortran = strncmp(order, "True", 4) == 0;
    if (!*type || !parse_shape(value_of(text, "shape"), header) || !(header->fortran || !strncmp(order, "False", 5)))
        return tw_refuse(source, "its header is damaged");
    if (!parse_type(type, header) || (header->kind == 'c' && !complex_allowed))
        return tw_refuse(source, "its type is %.*s, and %s", (int)tw_min(40, (int64_t)strcspn(type, ",}")), type,
                         complex_allowed ? "numbers are needed" : "load needs real numbers or booleans");
    return check_length(source, header);
}

double tw_npy_decode(const unsigned char *bytes, const tw_npy_header *header) {
    union {
        unsigned char bytes[sizeof(long double)];
        int8_t i1;
        int16_t i2;
        int32_t i4;
        int64_t i8;
        uint16_t u2;
        uint32_t u4;
        uint64_t u8;
        float f4;
        double f8;
        long double longest;
    } v = {0};
    int size = header->kind == 'c' ? header->size / 2 : header->size;
    for (int i = 0; i < size; i++) v.bytes[i] = bytes[header->swapped ? size - 1 - i : i];
    switch (header->kind) {
    case 'b': return v.bytes[0] != 0;
    case 'i': return size == 1 ? v.i1 : size == 2 ? v.i2 : size == 4 ? v.i4 : (double)v.i8;
    case 'u': return size == 1 ? v.bytes[0] : size == 2 ? v.u2 : size == 4 ? v.u4 : (double)v.u8;
    default: return size == 2 ? tw_f16_decode(v.u2) : size == 4 ? v.f4 : size == 8 ? v.f8 : (double)v.longest;
    }
}

/* Moves to the next index in the file's order: in Fortran's, the first varies fastest. */
static void advance(const tw_array *array, bool fortran, int64_t index[TW_AXES]) {
    for (int k = 0; k < array->rank; k++) {
        int axis = fortran ? k : array->rank - 1 - k;
        if (++index[axis] < array->shape[axis]) return;
        index[axis] = 0;
    }
}

static bool read_converting(FILE *file, const tw_npy_header *header, const tw_array *array) {
    unsigned char block[1 << 14];
    int64_t index[TW_AXES] = {0}, block_count = (int64_t)sizeof block / header->size;
    for (int64_t left = tw_array_count(array); left > 0; left -= block_count) {
        int64_t count = tw_min(left, block_count);
        if (fread(block, (size_t)(count * header->size), 1, file) != 1) return false;
        for (int64_t i = 0; i < count; i++, advance(array, header->fortran, index)) {
            double value = tw_npy_decode(block + i * header->size, header);
            tw_encode(array->type, &value, tw_array_at(array, index), 1);
        }
    }
    return true;
}

tw_status tw_read_npy(const tw_source *source, tw_array *array) {
    tw_npy_header header;
    TW_TRY(tw_npy_read_header(source, false, &header));
    tw_type type = header.size <= (header.kind == 'f' ? 4 : 2) ? TW_F32 : TW_F64;
    TW_TRY(tw_source_allocate(source, type, header.rank, header.shape, array));
    size_t size = tw_type_size(type);
    bool native = header.kind == 'f' && (size_t)header.size == size && !header.swapped && !header.fortran;
    bool whole = native ? fread(array->data, size * (size_t)tw_array_count(array), 1, source->file) == 1
                        : read_converting(source->file, &header, array);
    return whole ? TW_OK : tw_refuse(source, "it could not be read to its end");
}
