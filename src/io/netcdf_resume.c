#include "io/netcdf_resume.h"

#include <math.h>

static bool has_field(const tw_netcdf *nc, int file, const tw_dataset_field *field) {
    tw_netcdf_variable found;
    int id = 0, leading = !field->fixed;
    if (nc->nc_inq_varid(file, field->name, &id) != NC_NOERR || tw_netcdf_describe(nc, file, id, &found) != NC_NOERR)
        return false;
    bool same = found.rank == leading + field->rank && found.type == (field->type == TW_F64 ? NC_DOUBLE : NC_FLOAT);
    for (int axis = 0; axis < field->rank; axis++)
        same &= found.shape[leading + axis] == (size_t)field->dimensions[axis].count;
    return same;
}

static bool is_same_run(const tw_result *result, int file) {
    const tw_netcdf *nc = &result->nc;
    const tw_dataset *dataset = result->dataset;
    double version = 0;
    tw_netcdf_numbers(nc, file, NC_GLOBAL, TW_NETCDF_FORMAT, &version, 1);
    bool same = version == TW_NETCDF_VERSION && !dataset->sweep_name && tw_netcdf_find_role(nc, file, "sweep") < 0 &&
                tw_netcdf_text_is(nc, file, NC_GLOBAL, "model", dataset->model_text) &&
                tw_netcdf_text_is(nc, file, NC_GLOBAL, "params", result->params);
    for (int i = 0; same && i < dataset->field_count; i++) same = has_field(nc, file, &dataset->fields[i]);
    return same;
}

/* NaN beyond the last frame. */
static double time_of(const tw_netcdf *nc, const tw_earlier *earlier, int64_t frame) {
    double time = NAN;
    int code = nc->nc_get_vara_double(earlier->file, earlier->time, (size_t[]){(size_t)frame}, (size_t[]){1}, &time);
    return code == NC_NOERR ? time : NAN;
}

static void count_frames(const tw_result *result, tw_earlier *earlier) {
    tw_netcdf_variable times;
    earlier->time = tw_netcdf_find_role(&result->nc, earlier->file, "time");
    if (earlier->time < 0 || tw_netcdf_describe(&result->nc, earlier->file, earlier->time, &times) != NC_NOERR ||
        times.rank != 1)
        return;
    for (; earlier->frames < (int64_t)times.shape[0]; earlier->frames++) {
        double time = time_of(&result->nc, earlier, earlier->frames);
        if (!(time <= result->dataset->kept_until)) return;
        earlier->last_time = time;
    }
}

tw_earlier tw_earlier_open(const tw_result *result, const char *path) {
    tw_earlier earlier = {.stream = fopen(path, "rbe")};
    if (!earlier.stream) return earlier;
    if (result->nc.nc_open(tw_netcdf_alias_of(earlier.stream).path, NC_NOWRITE, &earlier.file) != NC_NOERR) {
        fclose(earlier.stream);
        return (tw_earlier){.unreadable = true};
    }
    if (is_same_run(result, earlier.file)) count_frames(result, &earlier);
    return earlier;
}

/* A kill while HDF5 is splitting a node of its index loses chunks. They then fail to read, or read as NaN. */
static int get_piece(tw_earlier *earlier, int id, const tw_result_place *place, tw_type type, tw_result *result) {
    double first = NAN;
    if (result->nc.nc_get_vara(earlier->file, id, place->start, place->count, result->buffer) == NC_NOERR)
        tw_decode(tw_stored_type(type), result->buffer, &first, 1);
    earlier->unreadable = isnan(first);
    return earlier->unreadable ? NC_EHDFERR : NC_NOERR;
}

int tw_earlier_copy(tw_earlier *earlier, int64_t frame, tw_result *result) {
    const tw_netcdf *nc = &result->nc;
    for (int i = 0, id = 0; i < result->dataset->field_count; i++) {
        const tw_dataset_field *field = &result->dataset->fields[i];
        if (field->fixed) continue;
        TW_NETCDF_TRY(nc->nc_inq_varid(earlier->file, field->name, &id));
        if (frame == 0) nc->nc_set_var_chunk_cache(earlier->file, id, 1, 1, 1); /* a classic file has none */
        for (tw_slab slab = tw_slabs_of(field); tw_slab_next(&slab);) {
            tw_result_place place = tw_result_place_slab(result, 0, frame, &slab);
            TW_NETCDF_TRY(get_piece(earlier, id, &place, field->type, result));
            TW_NETCDF_TRY(nc->nc_put_vara(result->file, result->fields[i], place.start, place.count, result->buffer));
        }
    }
    return tw_result_put_records(result, result->time, 0, frame, frame + 1, 0, &(double){time_of(nc, earlier, frame)});
}

void tw_earlier_close(const tw_result *result, tw_earlier *earlier) {
    if (!earlier->stream) return;
    result->nc.nc_close(earlier->file);
    fclose(earlier->stream);
    earlier->stream = NULL;
}
