/* The values of a NetCDF variable: unpacked, and with NaN for gaps. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "io/read/netcdf.h"

/* Indexed by nc_type. Single bytes have no default fill value, since all 256 values may be data. */
static const struct {
    char kind;
    int size;
    double default_fill;
} types[NC_UINT64 + 1] = {
    [NC_BYTE] = {'i', 1, NAN},
    [NC_UBYTE] = {'u', 1, NAN},
    [NC_SHORT] = {'i', 2, NC_FILL_SHORT},
    [NC_USHORT] = {'u', 2, NC_FILL_USHORT},
    [NC_INT] = {'i', 4, NC_FILL_INT},
    [NC_UINT] = {'u', 4, NC_FILL_UINT},
    [NC_INT64] = {'i', 8, (double)NC_FILL_INT64},
    [NC_UINT64] = {'u', 8, (double)NC_FILL_UINT64},
    [NC_FLOAT] = {'f', 4, NC_FILL_FLOAT},
    [NC_DOUBLE] = {'f', 8, NC_FILL_DOUBLE},
};

typedef struct attribute {
    nc_type type; /* NC_NAT if it is absent */
    size_t count;
    double values[16];
} attribute;

static bool is_real(nc_type type) {
    return type == NC_FLOAT || type == NC_DOUBLE;
}

/* An attribute that changes the values must be understood. Only a mark of gaps is also taken from text. */
static tw_status read_attribute(const tw_netcdf_input *in, const tw_netcdf_packing *p, const char *name, size_t most,
                                attribute *found) {
    *found = (attribute){NC_NAT};
    size_t length = 0;
    if (in->nc.nc_inq_att(p->place.group, p->place.id, name, &found->type, &length) != NC_NOERR || !length)
        return TW_OK;
    found->count = tw_netcdf_numbers(&in->nc, p->place.group, p->place.id, name, found->values, most);
    char *text = strcmp(name, "missing_value") == 0 ? tw_netcdf_text(&in->nc, p->place.group, p->place.id, name) : NULL;
    if (text) {
        const char *end = NULL;
        found->values[0] = strpbrk(text, "0123456789") ? tw_parse_number(text, &end) : NAN;
        found->count = !end || (end > text && strspn(end, "fF ") == strlen(end));
        free(text);
    }
    return found->count ? TW_OK
                        : tw_refuse(in->source, "its attribute %s is text, or too long: it must be a number", name);
}

/* With _Unsigned, a negative attribute stands for the unsigned number with the same bits. */
static double as_stored(const tw_netcdf_packing *p, double value) {
    if (p->type == NC_FLOAT) return (float)value;
    bool wraps = p->stored.kind == 'u' && types[p->type].kind == 'i' && value < 0;
    return wraps ? value + ldexp(1, 8 * p->stored.size) : value;
}

static tw_status read_scale(const tw_netcdf_input *in, tw_netcdf_packing *p) {
    attribute found;
    TW_TRY(read_attribute(in, p, "scale_factor", 1, &found));
    p->scale = found.count ? found.values[0] : 1;
    TW_TRY(read_attribute(in, p, "add_offset", 1, &found));
    p->offset = found.count ? found.values[0] : 0;
    char *is_unsigned = tw_netcdf_text(&in->nc, p->place.group, p->place.id, "_Unsigned");
    if (is_unsigned && !strcasecmp(is_unsigned, "true") && p->stored.kind == 'i') p->stored.kind = 'u';
    free(is_unsigned);
    return TW_OK;
}

/* The default fill of a signed type lies in the middle of the unsigned one's range, where it is data. Some archives
 * give missing_value unpacked, or in single precision beside doubles, which its type then shows. */
static tw_status read_marks(const tw_netcdf_input *in, tw_netcdf_packing *p) {
    attribute found;
    TW_TRY(read_attribute(in, p, "_FillValue", 1, &found));
    if (found.count)
        p->missing[p->missing_count++] = as_stored(p, found.values[0]);
    else if (p->stored.kind == types[p->type].kind)
        p->missing[p->missing_count++] = types[p->type].default_fill;
    TW_TRY(read_attribute(in, p, "missing_value", TW_COUNT(found.values), &found));
    for (size_t i = 0; i < found.count; i++) p->missing[p->missing_count++] = as_stored(p, found.values[i]);
    bool is_foreign = found.count && is_real(found.type) && found.type != p->type;
    bool is_rounded = found.type == NC_FLOAT || !is_real(p->type);
    p->missing_unpacked = is_foreign && is_rounded && found.values[0] != 0 ? found.values[0] : NAN;
    return TW_OK;
}

/* CF gives the bounds in the stored type. Some archives give them unpacked, which their type then shows. Bounds that
 * are text are only a remark. */
static void read_valid_range(const tw_netcdf_input *in, tw_netcdf_packing *p) {
    static const char *const names[] = {"valid_range", "valid_min", "valid_max"};
    for (int k = 0; k < TW_COUNT(names); k++) {
        attribute found;
        if (read_attribute(in, p, names[k], k ? 1 : 2, &found) != TW_OK) continue;
        bool is_stored = found.type == p->type || !is_real(found.type);
        for (size_t i = 0; i < found.count; i++)
            p->valid[(i || k == 2) != (is_stored && p->scale < 0)] =
                is_stored ? as_stored(p, found.values[i]) * p->scale + p->offset : found.values[i];
    }
}

tw_status tw_netcdf_read_packing(const tw_netcdf_input *in, int group, const tw_netcdf_variable *variable,
                                 tw_netcdf_packing *packing) {
    if (!tw_netcdf_is_numeric(variable->type)) return tw_refuse(in->source, "%s does not hold numbers", variable->name);
    *packing = (tw_netcdf_packing){{group, variable->id},
                                   variable->type,
                                   {types[variable->type].kind, types[variable->type].size},
                                   .valid = {-INFINITY, INFINITY}};
    int has_no_fill = 0;
    in->nc_inq_var_fill(group, variable->id, &has_no_fill, NULL);
    packing->is_unfilled = has_no_fill;
    TW_TRY(read_scale(in, packing));
    TW_TRY(read_marks(in, packing));
    read_valid_range(in, packing);
    return TW_OK;
}

static void unpack(const tw_netcdf_packing *p, const unsigned char *stored, const unsigned char *again,
                   const tw_array *array, tw_netcdf_gap *gap) {
    size_t size = (size_t)p->stored.size;
    for (int64_t i = tw_array_count(array) - 1; i >= 0; i--) {
        const unsigned char *bytes = stored + (size_t)i * size;
        double raw = 0;
        if (p->type == NC_DOUBLE)
            raw = *(const double *)bytes;
        else
            raw = p->type == NC_FLOAT ? *(const float *)bytes : tw_npy_decode(bytes, &p->stored);
        double value = array->type == TW_F32 ? raw : raw * p->scale + p->offset;
        bool is_missing = isnan(raw) || (float)value == (float)p->missing_unpacked ||
                          (again && memcmp(bytes, again + (size_t)i * size, size) != 0);
        for (size_t k = 0; k < p->missing_count; k++) is_missing |= raw == p->missing[k];
        if (is_missing || (float)value < (float)p->valid[0] || (float)value > (float)p->valid[1]) {
            *gap = (tw_netcdf_gap){i, !is_missing, value};
            value = NAN;
        }
        if (array->type == TW_F32)
            ((float *)array->data)[i] = (float)value;
        else
            ((double *)array->data)[i] = value;
    }
}

/* Whether a value with all its bits set is among them. */
static bool has_all_ones(const unsigned char *bytes, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        if (bytes[i * size] == 0xff && !memcmp(bytes + i * size, "\xff\xff\xff\xff\xff\xff\xff\xff", size)) return true;
    return false;
}

/* The stored numbers are read into the start of the array, and unpacked from the last to the first. Where nothing was
 * written to an unfilled variable, the memory keeps what it held: all ones. For a real that is NaN, and an
 * integer then differs from a second read into zeros. */
tw_status tw_netcdf_read_values(const tw_netcdf_input *in, const tw_netcdf_packing *packing, const size_t *start,
                                const size_t *count, const tw_array *array, tw_netcdf_gap *gap) {
    tw_netcdf_place place = packing->place;
    size_t values = (size_t)tw_array_count(array), size = (size_t)packing->stored.size;
    *gap = (tw_netcdf_gap){.index = -1};
    if (packing->is_unfilled) memset(array->data, 0xff, values * size);
    TW_TRY(tw_netcdf_check(in, in->nc.nc_get_vara(place.group, place.id, start, count, array->data)));
    unsigned char *again = NULL;
    tw_status status = TW_OK;
    if (packing->is_unfilled && !is_real(packing->type) && has_all_ones(array->data, values, size)) {
        again = calloc(values, size);
        if (!again) return tw_fail_memory(in->source->error);
        status = tw_netcdf_check(in, in->nc.nc_get_vara(place.group, place.id, start, count, again));
    }
    if (status == TW_OK) unpack(packing, array->data, again, array, gap);
    free(again);
    return status;
}
