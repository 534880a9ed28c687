/* Finds the frames that a resumed run keeps from its earlier result file. */
#include "io/write/netcdf_resume.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "base/hash.h"
#include "base/text.h"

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

/* The value in a list of NAME = VALUE lines, or null. */
static const char *find_value(const char *lines, const char *name) {
    size_t length = strlen(name);
    for (const char *line = lines; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, name, length) == 0 && strncmp(line + length, " = ", 3) == 0) return line + length + 3;
    }
    return NULL;
}

static bool agrees(const char *lines, const tw_dataset_setting *setting) {
    const char *value = find_value(lines, setting->name);
    size_t length = strlen(setting->value);
    return !value || (strncmp(value, setting->value, length) == 0 && value[length] == '\n');
}

static bool all_agree(const tw_netcdf *nc, int file, const char *attribute, const tw_dataset_setting *settings,
                      int count) {
    char *lines = tw_netcdf_text(nc, file, NC_GLOBAL, attribute);
    bool same = lines;
    for (int i = 0; same && i < count; i++) same = settings[i].may_change || agrees(lines, &settings[i]);
    free(lines);
    return same;
}

/* A file of format 1 has no fingerprint. Its own account of the run is compared. */
static bool is_same_model(const tw_netcdf *nc, int file, const tw_dataset *dataset) {
    char *fingerprint = tw_netcdf_text(nc, file, NC_GLOBAL, TW_NETCDF_FINGERPRINT);
    char *text = tw_netcdf_text(nc, file, NC_GLOBAL, "model");
    bool same = false;
    if (fingerprint) {
        same = strtoull(fingerprint, NULL, 16) == dataset->fingerprint;
    } else if (text) {
        same = strcmp(text, dataset->model_text) == 0 ||
               (dataset->has_same_statements && dataset->has_same_statements(dataset->model_text, text));
        same = same && all_agree(nc, file, "params", dataset->params, dataset->param_count) &&
               all_agree(nc, file, "settings", dataset->settings, dataset->setting_count);
    }
    free(fingerprint);
    free(text);
    return same;
}

static bool is_same_run(const tw_result *result, int file) {
    const tw_netcdf *nc = &result->nc;
    const tw_dataset *dataset = result->dataset;
    double version = 0;
    tw_netcdf_numbers(nc, file, NC_GLOBAL, TW_NETCDF_FORMAT, &version, 1);
    bool same = version >= 1 && version <= TW_NETCDF_VERSION && !dataset->sweep_name &&
                tw_netcdf_find_role(nc, file, "sweep") < 0 && is_same_model(nc, file, dataset);
    for (int i = 0; same && i < dataset->field_count; i++) same = has_field(nc, file, &dataset->fields[i]);
    return same;
}

/* NaN beyond the last frame. */
static double time_of(const tw_netcdf *nc, const tw_earlier *earlier, int64_t frame) {
    double time = NAN;
    int code = nc->nc_get_vara_double(earlier->file, earlier->time, (size_t[]){(size_t)frame}, (size_t[]){1}, &time);
    return code == NC_NOERR ? time : NAN;
}

/* Whether the file's run was to end where the checkpoint is, and so was not interrupted there. */
static bool ends_at_checkpoint(const tw_result *result, int file) {
    const tw_dataset *dataset = result->dataset;
    char *settings = tw_netcdf_text(&result->nc, file, NC_GLOBAL, "settings");
    const char *steps = find_value(settings, "steps");
    const char *until = find_value(settings, "until");
    bool ends = steps ? tw_parse_number(steps, &steps) == (double)dataset->resumed_steps
                      : until && tw_parse_number(until, &until) <= dataset->resumed_time;
    free(settings);
    return ends;
}

static void count_frames(const tw_result *result, tw_earlier *earlier) {
    tw_netcdf_variable times;
    earlier->time = tw_netcdf_find_role(&result->nc, earlier->file, "time");
    if (earlier->time < 0 || tw_netcdf_describe(&result->nc, earlier->file, earlier->time, &times) != NC_NOERR ||
        times.rank != 1)
        return;
    for (; earlier->frames < (int64_t)times.shape[0]; earlier->frames++) {
        double time = time_of(&result->nc, earlier, earlier->frames);
        if (!(time <= result->dataset->kept_until)) {
            earlier->has_final_frame =
                time == result->dataset->resumed_time && ends_at_checkpoint(result, earlier->file);
            return;
        }
        earlier->last_time = time;
    }
}

static uint64_t hash_fields(uint64_t hash, const tw_dataset *dataset) {
    for (const tw_dataset_field *field = dataset->fields; field < dataset->fields + dataset->field_count; field++) {
        hash = tw_hash_word(tw_hash_text(hash, field->name), tw_stored_type(field->type));
        for (int axis = 0; axis < field->rank; axis++)
            hash = tw_hash_word(hash, (uint64_t)field->dimensions[axis].count);
    }
    return hash;
}

uint64_t tw_result_identity(const tw_result *result) {
    return hash_fields(result->dataset->fingerprint, result->dataset);
}

static uint64_t identity_in_format_1(const tw_result *result) {
    return hash_fields(tw_hash_text(tw_hash_text(0, result->dataset->model_text), result->params), result->dataset);
}

static bool has_journalled_frame(tw_result *result, const tw_earlier *earlier) {
    for (int i = 0; i < result->dataset->field_count; i++) {
        const tw_dataset_field *field = &result->dataset->fields[i];
        for (tw_slab slab = tw_slabs_of(field); !field->fixed && tw_slab_next(&slab);)
            if (!tw_journal_get_slab(earlier->journal, fileno(earlier->stream), &slab, result->buffer)) return false;
    }
    return true;
}

/* False unless the journal reaches the checkpoint, and is this file's. What comes after that may be torn. */
static bool count_journalled_frames(tw_result *result, tw_earlier *earlier) {
    double until = result->dataset->kept_until;
    for (double time = 0; tw_journal_get_frame(earlier->journal, &time);) {
        if (time > until) return true;
        if (!has_journalled_frame(result, earlier)) return false;
        earlier->frames++;
        earlier->last_time = time;
        if (time == until) return true;
    }
    return false;
}

/* A run that is still writing the file holds HDF5's lock on it. If the file itself has been found to be this run's, the
 * journal's checksums are enough to tie it to the file. */
static bool follow_journal(tw_result *result, const char *path, bool is_known, tw_earlier *earlier) {
    if (flock(fileno(earlier->stream), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
    uint64_t identity = 0;
    tw_earlier found = {.stream = earlier->stream, .journal = tw_journal_open(path, &identity)};
    if (!found.journal) return false;
    is_known = is_known || identity == tw_result_identity(result) || identity == identity_in_format_1(result);
    if (!is_known || !count_journalled_frames(result, &found)) {
        fclose(found.journal);
        return false;
    }
    tw_journal_rewind(found.journal);
    *earlier = found;
    return true;
}

static tw_earlier open_version(tw_result *result, const char *path) {
    tw_earlier earlier = {.stream = fopen(path, "rbe")};
    if (!earlier.stream || follow_journal(result, path, false, &earlier)) return earlier;
    int file = 0;
    if (tw_netcdf_open(&result->nc, earlier.stream, &file) != NC_NOERR) {
        fclose(earlier.stream);
        return (tw_earlier){.unreadable = true};
    }
    earlier.file = file;
    if (!is_same_run(result, file)) return earlier;
    if (follow_journal(result, path, true, &earlier))
        result->nc.nc_close(file);
    else
        count_frames(result, &earlier);
    return earlier;
}

tw_earlier tw_earlier_open(tw_result *result, const tw_destination *destination) {
    tw_earlier best = {0};
    if (tw_destination_is_taken(destination)) best = open_version(result, destination->file);
    if (best.unreadable) return best;
    for (int version = 1; version < TW_VERSIONS_SEARCHED && best.frames < result->dataset->kept_frames; version++) {
        tw_earlier other = open_version(result, tw_destination_version(destination, (uint64_t)version).text);
        if (other.frames <= best.frames) {
            tw_earlier_close(result, &other);
            continue;
        }
        tw_earlier_close(result, &best);
        best = other;
    }
    return best;
}

/* Chunks that a damaged index has lost fail to read, or read as NaN. */
static bool get_by_index(const tw_earlier *earlier, const tw_slab *slab, int64_t frame, tw_result *result) {
    const tw_netcdf *nc = &result->nc;
    tw_result_place place = tw_result_place_slab(result, 0, frame, slab);
    int id = 0;
    double first = NAN;
    if (nc->nc_inq_varid(earlier->file, slab->field->name, &id) != NC_NOERR) return false;
    if (frame == 0) nc->nc_set_var_chunk_cache(earlier->file, id, 1, 1, 1); /* a classic file has none */
    if (nc->nc_get_vara(earlier->file, id, place.start, place.count, result->buffer) == NC_NOERR)
        tw_decode(tw_stored_type(slab->field->type), result->buffer, &first, 1);
    return !isnan(first);
}

static int get_slab(tw_earlier *earlier, const tw_slab *slab, int64_t frame, tw_result *result) {
    earlier->unreadable = earlier->journal
                              ? !tw_journal_get_slab(earlier->journal, fileno(earlier->stream), slab, result->buffer)
                              : !get_by_index(earlier, slab, frame, result);
    return earlier->unreadable ? NC_EHDFERR : NC_NOERR;
}

int tw_earlier_copy(tw_earlier *earlier, int64_t frame, tw_result *result, tw_journal *journal) {
    double time = earlier->journal ? NAN : time_of(&result->nc, earlier, frame);
    if (earlier->journal && !tw_journal_get_frame(earlier->journal, &time)) return EIO;
    tw_journal_add_frame(journal, time);
    for (int i = 0; i < result->dataset->field_count; i++) {
        const tw_dataset_field *field = &result->dataset->fields[i];
        for (tw_slab slab = tw_slabs_of(field); !field->fixed && tw_slab_next(&slab);) {
            tw_result_place place = tw_result_place_slab(result, 0, frame, &slab);
            TW_NETCDF_TRY(get_slab(earlier, &slab, frame, result));
            TW_NETCDF_TRY(tw_result_put_slab(result, i, &place, &slab, journal));
        }
    }
    return tw_result_put_records(result, result->time, 0, frame, frame + 1, 0, &time);
}

void tw_earlier_close(const tw_result *result, tw_earlier *earlier) {
    if (!earlier->stream) return;
    if (earlier->journal)
        fclose(earlier->journal);
    else
        result->nc.nc_close(earlier->file);
    fclose(earlier->stream);
    earlier->stream = NULL;
}
