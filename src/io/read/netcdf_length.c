/* The length that a classic NetCDF file must have. The library does not tell where a variable begins, so this reads the
 * header, by the grammar of the NetCDF file format specification. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/read/netcdf.h"

/* Sizes are doubles, which a damaged header cannot overflow. */
typedef struct header {
    const tw_input_file *source;
    int count_bytes, offset_bytes;
    bool has_ended; /* the file ends within the header */
    double *lengths;
    int64_t dimensions;
} header;

static double take(header *h, int bytes) {
    double value = 0;
    for (int i = 0; i < bytes; i++) {
        int byte = getc(h->source->file);
        h->has_ended |= byte == EOF;
        value = 256 * value + (byte == EOF ? 0 : byte);
    }
    return value;
}

/* Of things that each take at least a byte of the header. */
static int64_t take_count(header *h) {
    double count = take(h, h->count_bytes);
    h->has_ended |= count > (double)h->source->size;
    return h->has_ended ? 0 : (int64_t)count;
}

static int64_t begin_list(header *h) {
    take(h, 4);
    return take_count(h);
}

static double padded(double bytes) {
    return 4 * ceil(bytes / 4);
}

static void skip_values(header *h, int size) {
    h->has_ended |= fseeko(h->source->file, (off_t)padded((double)take_count(h) * size), SEEK_CUR) != 0;
}

static int take_type_size(header *h) {
    static const int sizes[] = {
        [NC_BYTE] = 1,  [NC_CHAR] = 1,   [NC_SHORT] = 2, [NC_INT] = 4,   [NC_FLOAT] = 4, [NC_DOUBLE] = 8,
        [NC_UBYTE] = 1, [NC_USHORT] = 2, [NC_UINT] = 4,  [NC_INT64] = 8, [NC_UINT64] = 8};
    double type = take(h, 4);
    return type <= NC_UINT64 ? sizes[(int)type] : 0;
}

static void skip_attributes(header *h) {
    for (int64_t left = begin_list(h); left > 0 && !h->has_ended; left--) {
        skip_values(h, 1);
        skip_values(h, take_type_size(h));
    }
}

/* Where the last value ends. A record holds a slab of each record variable, padded unless there is only one. */
static double find_end(header *h, double records) {
    double end = 0, end_of_first_record = 0, record_bytes = 0, last_slab = 0;
    int64_t record_variables = 0;
    for (int64_t left = begin_list(h); left > 0 && !h->has_ended; left--) {
        skip_values(h, 1);
        double bytes = 1;
        bool has_records = false;
        for (int64_t rank = take_count(h); rank > 0 && !h->has_ended; rank--) {
            double id = take(h, h->count_bytes), length = id < (double)h->dimensions ? h->lengths[(int64_t)id] : 1;
            has_records |= length == 0;
            bytes *= fmax(length, 1);
        }
        skip_attributes(h);
        bytes *= take_type_size(h);
        take(h, h->count_bytes);
        double own_end = take(h, h->offset_bytes) + bytes;
        if (has_records) {
            end_of_first_record = fmax(end_of_first_record, own_end);
            record_bytes += padded(bytes);
            last_slab = bytes;
            record_variables++;
        } else {
            end = fmax(end, own_end);
        }
    }
    if (records == 0) return end;
    return fmax(end, end_of_first_record + (records - 1) * (record_variables == 1 ? last_slab : record_bytes));
}

tw_status tw_netcdf_check_length(const tw_input_file *source) {
    char magic[4];
    if (fread(magic, sizeof magic, 1, source->file) != 1) return tw_refuse(source, "it is cut short");
    if (memcmp(magic, "CDF", 3) != 0) return TW_OK;
    header h = {source, .count_bytes = magic[3] == 5 ? 8 : 4, .offset_bytes = magic[3] == 1 ? 4 : 8};
    double records = take(&h, h.count_bytes);
    h.dimensions = begin_list(&h);
    h.lengths = calloc((size_t)h.dimensions + 1, sizeof *h.lengths);
    if (!h.lengths) return tw_fail_memory(source->error);
    for (int64_t i = 0; i < h.dimensions && !h.has_ended; i++) {
        skip_values(&h, 1);
        h.lengths[i] = take(&h, h.count_bytes);
    }
    skip_attributes(&h);
    double end = find_end(&h, records);
    free(h.lengths);
    if (h.has_ended) return tw_refuse(source, "its header is cut short or damaged");
    if (end <= (double)source->size) return TW_OK;
    return tw_refuse(source, "it is cut short: it has %ld bytes, and its header promises %.0f", (long)source->size,
                     end);
}
