/* One variable of a NetCDF file, unpacked as the CF conventions say. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/netcdf_api.h"
#include "io/reader.h"

typedef struct input {
    tw_netcdf nc;
    const tw_source *source;
    int file, dimension_count, variable_count, attribute_count;
    bool is_result; /* written by Tilewave */
} input;

/* Indexed by nc_type. Single bytes have no default fill value, since all 256 values may be data. */
static const struct {
    double default_fill, wrap; /* `wrap` turns a negative value into the unsigned one with the same bits */
} numeric_types[NC_UINT64 + 1] = {
    [NC_BYTE] = {NAN, 0x1p8},
    [NC_UBYTE] = {NAN, 0},
    [NC_SHORT] = {NC_FILL_SHORT, 0x1p16},
    [NC_USHORT] = {NC_FILL_USHORT, 0},
    [NC_INT] = {NC_FILL_INT, 0x1p32},
    [NC_UINT] = {NC_FILL_UINT, 0},
    [NC_INT64] = {(double)NC_FILL_INT64, 0x1p64},
    [NC_UINT64] = {(double)NC_FILL_UINT64, 0},
    [NC_FLOAT] = {NC_FILL_FLOAT, 0},
    [NC_DOUBLE] = {NC_FILL_DOUBLE, 0},
};

static bool is_numeric(nc_type type) {
    return type >= NC_BYTE && type <= NC_UINT64 && type != NC_CHAR;
}

static tw_status check(const input *in, int code) {
    return code == NC_NOERR ? TW_OK : tw_refuse(in->source, "it cannot be read: %s", in->nc.nc_strerror(code));
}

static size_t padded(size_t bytes) {
    return (bytes + 3) / 4 * 4;
}

static size_t classic_attribute_bytes(const input *in, int variable, int count) {
    size_t bytes = 8;
    for (int i = 0; i < count; i++) {
        char name[NC_MAX_NAME + 1] = "";
        nc_type type = NC_CHAR;
        size_t length = 0, size = 0;
        in->nc.nc_inq_attname(in->file, variable, i, name);
        in->nc.nc_inq_att(in->file, variable, name, &type, &length);
        in->nc.nc_inq_type(in->file, type, NULL, &size);
        bytes += 12 + padded(strlen(name)) + padded(length * size);
    }
    return bytes;
}

/* The library reads zeros beyond the end of a classic file, so add up the least that its header and values take. */
static tw_status check_classic_length(const input *in) {
    int format = 0;
    TW_TRY(check(in, in->nc.nc_inq_format(in->file, &format)));
    if (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC) return TW_OK;
    size_t bytes = 24 + classic_attribute_bytes(in, NC_GLOBAL, in->attribute_count);
    for (int id = 0; id < in->dimension_count; id++) {
        char name[NC_MAX_NAME + 1] = "";
        in->nc.nc_inq_dim(in->file, id, name, NULL);
        bytes += 8 + padded(strlen(name));
    }
    for (int id = 0; id < in->variable_count; id++) {
        tw_netcdf_variable variable;
        size_t size = 0;
        TW_TRY(check(in, tw_netcdf_describe(&in->nc, in->file, id, &variable)));
        in->nc.nc_inq_type(in->file, variable.type, NULL, &size);
        for (int axis = 0; axis < variable.rank; axis++) size *= variable.shape[axis];
        bytes += size + (format == NC_FORMAT_CLASSIC ? 20 : 24) + padded(strlen(variable.name)) +
                 4 * (size_t)variable.rank + classic_attribute_bytes(in, id, variable.attribute_count);
    }
    return bytes <= (size_t)in->source->size ? TW_OK : tw_refuse(in->source, "it is cut short");
}

static bool is_listed(const input *in, const char *name, const char *attribute) {
    bool listed = false;
    for (int id = 0; id < in->variable_count && !listed; id++) {
        char *list = tw_netcdf_text(&in->nc, in->file, id, attribute), *rest = list;
        while (rest && !listed) listed = strcmp(strsep(&rest, " "), name) == 0;
        free(list);
    }
    return listed;
}

static bool is_result_field(const input *in, int id) {
    return in->is_result && tw_netcdf_text_is(&in->nc, in->file, id, TW_NETCDF_ROLE, "field");
}

static bool is_data(const input *in, const tw_netcdf_variable *variable) {
    if (in->is_result) return is_result_field(in, variable->id);
    int dimension = 0;
    return is_numeric(variable->type) && variable->rank > 0 &&
           in->nc.nc_inq_dimid(in->file, variable->name, &dimension) != NC_NOERR &&
           !is_listed(in, variable->name, "coordinates") && !is_listed(in, variable->name, "bounds");
}

static tw_status choose_variable(const input *in, int *chosen) {
    const char *wanted = in->source->variable;
    if (wanted && in->nc.nc_inq_varid(in->file, wanted, chosen) == NC_NOERR) return TW_OK;
    tw_text names = {0};
    int count = 0;
    for (int id = 0; id < in->variable_count; id++) {
        tw_netcdf_variable variable;
        if (tw_netcdf_describe(&in->nc, in->file, id, &variable) != NC_NOERR || !is_data(in, &variable)) continue;
        tw_text_add(&names, "%s\"%s\"", count++ ? ", " : "", variable.name);
        *chosen = id;
    }
    const char *list = names.data ? names.data : "no data variables";
    tw_status status = TW_OK;
    if (wanted)
        status = tw_refuse(in->source, "it has no variable \"%s\"; it has %s", wanted, list);
    else if (count != 1)
        status = tw_refuse(in->source, "name a variable, as in load(FILE, \"NAME\"); it has %s", list);
    free(names.data);
    return status;
}

/* Whether the field's first dimension is that of the coordinate with this role. */
static bool leads_with(const input *in, const tw_netcdf_variable *field, const char *role,
                       tw_netcdf_variable *coordinate) {
    int id = tw_netcdf_find_role(&in->nc, in->file, role);
    return id >= 0 && tw_netcdf_describe(&in->nc, in->file, id, coordinate) == NC_NOERR && coordinate->rank == 1 &&
           field->rank > 0 && field->dimensions[0] == coordinate->dimensions[0];
}

/* For a field of a result file, narrows the first dimension to the last frame, and counts it in `skipped`. */
static tw_status select_last_frame(const input *in, tw_netcdf_variable *field, size_t *start, int *skipped) {
    if (!is_result_field(in, field->id)) return TW_OK;
    tw_netcdf_variable time;
    if (leads_with(in, field, "sweep", &time))
        return tw_refuse(in->source, "it holds a sweep over %s: save one member to a file of its own", time.name);
    if (!leads_with(in, field, "time", &time) || !time.shape[0]) return TW_OK;
    double last = 0;
    *start = time.shape[0] - 1, field->shape[0] = 1, *skipped = 1;
    TW_TRY(check(in, in->nc.nc_get_vara_double(in->file, time.id, start, field->shape, &last)));
    tw_note(in->source->notes, "%s: using the last frame of %s, at t = %s", in->source->path, field->name,
            tw_format_number(last).text);
    return TW_OK;
}

typedef struct packing {
    double scale, offset, wrap, missing[16];
    size_t missing_count;
    double valid[2]; /* least and greatest, unpacked */
} packing;

static double unpacked(const packing *p, double stored) {
    return (stored < 0 ? stored + p->wrap : stored) * p->scale + p->offset;
}

/* CF gives the bounds in the stored type. Some archives give them unpacked, which their type then shows. */
static void read_valid_range(const input *in, const tw_netcdf_variable *variable, packing *p) {
    static const char *const names[] = {"valid_range", "valid_min", "valid_max"};
    for (int k = 0; k < TW_COUNT(names); k++) {
        double bounds[2];
        nc_type type = NC_NAT;
        size_t count = tw_netcdf_numbers(&in->nc, in->file, variable->id, names[k], bounds, k ? 1 : 2);
        in->nc.nc_inq_att(in->file, variable->id, names[k], &type, NULL);
        bool is_stored = type == variable->type || (type != NC_FLOAT && type != NC_DOUBLE);
        for (size_t i = 0; i < count; i++)
            p->valid[(i || k == 2) != (is_stored && p->scale < 0)] = is_stored ? unpacked(p, bounds[i]) : bounds[i];
    }
}

static packing read_packing(const input *in, const tw_netcdf_variable *variable) {
    packing p = {.scale = 1, .missing = {numeric_types[variable->type].default_fill}, .valid = {-INFINITY, INFINITY}};
    tw_netcdf_numbers(&in->nc, in->file, variable->id, "scale_factor", &p.scale, 1);
    tw_netcdf_numbers(&in->nc, in->file, variable->id, "add_offset", &p.offset, 1);
    tw_netcdf_numbers(&in->nc, in->file, variable->id, "_FillValue", p.missing, 1);
    p.missing_count =
        1 + tw_netcdf_numbers(&in->nc, in->file, variable->id, "missing_value", p.missing + 1, TW_COUNT(p.missing) - 1);
    if (variable->type == NC_FLOAT) /* the attribute is often a double */
        for (size_t k = 0; k < p.missing_count; k++) p.missing[k] = (float)p.missing[k];
    if (tw_netcdf_text_is(&in->nc, in->file, variable->id, "_Unsigned", "true"))
        p.wrap = numeric_types[variable->type].wrap;
    read_valid_range(in, variable, &p);
    return p;
}

typedef struct reading {
    const input *in;
    tw_netcdf_variable variable;
    int64_t shape[NC_MAX_VAR_DIMS];
    size_t frame; /* the index along the first dimension, if that is left out */
    packing packing;
    int64_t invalid; /* points outside the valid range */
} reading;

static tw_status refuse_missing(const reading *r, const tw_box *box, const tw_array *array, int64_t flat) {
    tw_text index = {0};
    for (int axis = 0; axis < array->rank; axis++)
        tw_text_add(&index, "%s%ld", axis ? ", " : "",
                    (long)(box->lo[axis] + flat / array->stride[axis] % array->shape[axis]));
    tw_status status = tw_refuse(r->in->source, "%s[%s] is missing (a fill value): fill the gaps first",
                                 r->variable.name, index.data ? index.data : "");
    free(index.data);
    return status;
}

/* An f32 array has nothing to unpack. */
static tw_status unpack(reading *r, const tw_box *box, const tw_array *array) {
    const packing *p = &r->packing;
    double *doubles = array->data;
    for (int64_t i = 0, count = tw_array_count(array); i < count; i++) {
        double value = array->type == TW_F64 ? doubles[i] : ((const float *)array->data)[i];
        bool missing = isnan(value);
        for (size_t k = 0; k < p->missing_count; k++) missing |= value == p->missing[k];
        if (missing) return refuse_missing(r, box, array, i);
        if (array->type == TW_F64) value = doubles[i] = unpacked(p, value);
        r->invalid += (float)value < (float)p->valid[0] || (float)value > (float)p->valid[1];
    }
    return TW_OK;
}

static tw_status read_box(void *state, const tw_array *outline, const tw_box *box, const tw_array *array) {
    reading *r = state;
    const input *in = r->in;
    int64_t lo[NC_MAX_VAR_DIMS] = {0}, hi[NC_MAX_VAR_DIMS] = {0};
    size_t start[NC_MAX_VAR_DIMS] = {r->frame}, count[NC_MAX_VAR_DIMS];
    tw_reshape_box(outline, box, r->variable.rank, r->shape, lo, hi);
    for (int axis = 0; axis < r->variable.rank; axis++)
        start[axis] += (size_t)lo[axis], count[axis] = (size_t)(hi[axis] - lo[axis]);
    TW_TRY(check(in, array->type == TW_F32
                         ? in->nc.nc_get_vara_float(in->file, r->variable.id, start, count, array->data)
                         : in->nc.nc_get_vara_double(in->file, r->variable.id, start, count, array->data)));
    return unpack(r, box, array);
}

static tw_status read_variable(const input *in, int id, tw_array *array) {
    reading r = {.in = in};
    tw_netcdf_variable *variable = &r.variable;
    int skipped = 0;
    TW_TRY(check(in, tw_netcdf_describe(&in->nc, in->file, id, variable)));
    if (!is_numeric(variable->type)) return tw_refuse(in->source, "%s does not hold numbers", variable->name);
    TW_TRY(select_last_frame(in, variable, &r.frame, &skipped));
    for (int axis = 0; axis < variable->rank; axis++) r.shape[axis] = (int64_t)variable->shape[axis];
    r.packing = read_packing(in, variable);
    bool single = variable->type == NC_FLOAT && r.packing.scale == 1 && r.packing.offset == 0;
    TW_TRY(tw_source_read(in->source, single ? TW_F32 : TW_F64, variable->rank - skipped, r.shape + skipped, read_box,
                          &r, array));
    if (r.invalid) /* only a warning, since such ranges are often stale */
        tw_note(in->source->notes, "warning: %s: %s is outside its valid range at %ld point%s, which may be gaps",
                in->source->path, variable->name, (long)r.invalid, r.invalid > 1 ? "s" : "");
    return TW_OK;
}

static tw_status read_file(input *in, tw_array *array) {
    double version = 0;
    int id = 0;
    TW_TRY(check(in, in->nc.nc_inq(in->file, &in->dimension_count, &in->variable_count, &in->attribute_count, NULL)));
    TW_TRY(check_classic_length(in));
    in->is_result = tw_netcdf_numbers(&in->nc, in->file, NC_GLOBAL, TW_NETCDF_FORMAT, &version, 1);
    if (version > TW_NETCDF_VERSION) return tw_refuse(in->source, "a newer Tilewave wrote it, in format %.0f", version);
    TW_TRY(choose_variable(in, &id));
    return read_variable(in, id, array);
}

tw_status tw_read_netcdf(const tw_source *source, tw_array *array) {
    input in = {.source = source};
    TW_TRY(tw_netcdf_load(&in.nc, source->error));
    TW_NETCDF_QUIETLY(&in.nc);
    TW_TRY(check(&in, tw_netcdf_open(&in.nc, source->file, &in.file)));
    tw_status status = read_file(&in, array);
    in.nc.nc_close(in.file);
    return status;
}
