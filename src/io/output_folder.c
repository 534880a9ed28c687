/* A folder of .npy files: each field's final state, and each measure's records. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "io/npy.h"
#include "io/records.h"
#include "io/slabs.h"
#include "io/writer.h"

typedef struct folder {
    const tw_target *target;
    tw_records records;
    tw_replacement *files; /* one for each field, open from the first finish to the last */
    bool *finished;        /* for each member */
    int finished_count;
    _Alignas(double) char buffer[TW_SLAB_BYTES];
} folder;

typedef struct file_path {
    char text[2 * PATH_MAX];
} file_path;

static file_path path_of(const folder *f, const char *name) {
    file_path path;
    snprintf(path.text, sizeof path.text, "%s%s.npy", f->target->path, name);
    return path;
}

/* The fields are written only at the end, which is too late to learn that they do not fit. */
static tw_status check_room(const folder *f, tw_error *error) {
    const tw_dataset *dataset = f->target->dataset;
    int64_t bytes = 0;
    for (int i = 0; i < dataset->field_count; i++)
        bytes += dataset->member_count * tw_stored_bytes(&dataset->fields[i]);
    if (!bytes) return TW_OK;
    tw_replacement trial;
    TW_TRY(tw_replacement_open(f->target->path, &trial, error));
    TW_TRY(tw_replacement_reserve(&trial, bytes, error));
    tw_replacement_abandon(&trial);
    return TW_OK;
}

static tw_status folder_open(void *state, const tw_target *target, tw_error *error) {
    folder *f = state;
    const tw_dataset *dataset = target->dataset;
    f->target = target;
    TW_TRY(tw_folder_create(target->path, 0777, error));
    for (int i = 0; i < dataset->field_count; i++)
        TW_TRY(tw_check_destination(path_of(f, dataset->fields[i].name).text, dataset, error));
    for (int i = 0; i < dataset->measure_count; i++)
        TW_TRY(tw_check_destination(path_of(f, dataset->measures[i].name).text, dataset, error));
    TW_TRY(check_room(f, error));
    f->files = calloc((size_t)dataset->field_count + 1, sizeof *f->files);
    f->finished = calloc((size_t)dataset->member_count, sizeof *f->finished);
    return f->files && f->finished ? tw_records_create(&f->records, dataset, error) : tw_fail_memory(error);
}

/* A sweep's dimension goes before `shape`. */
static tw_status start_file(const folder *f, const char *name, tw_type type, int rank, const int64_t shape[TW_AXES],
                            tw_replacement *replacement, tw_error *error) {
    TW_TRY(tw_replacement_open(path_of(f, name).text, replacement, error));
    const int64_t whole[] = {f->target->dataset->member_count, shape[0], shape[1], shape[2]};
    bool is_sweep = f->target->dataset->sweep_name;
    tw_npy_write_header(replacement->file, 'f', tw_type_size(type), rank + is_sweep, whole + !is_sweep);
    return TW_OK;
}

/* A null `snapshot` writes NaN. */
static tw_status write_member(folder *f, int index, int member, const tw_snapshot *snapshot, tw_error *error) {
    const tw_dataset_field *field = &f->target->dataset->fields[index];
    tw_type type = tw_stored_type(field->type);
    tw_replacement *replacement = &f->files[index];
    int64_t shape[] = {field->dimensions[0].count, field->dimensions[1].count, field->dimensions[2].count};
    if (!replacement->file) TW_TRY(start_file(f, field->name, type, field->rank, shape, replacement, error));
    bool written = fseeko(replacement->file, TW_NPY_HEADER_BYTES + member * tw_stored_bytes(field), SEEK_SET) == 0;
    for (tw_slab slab = tw_slabs_of(field); written && tw_slab_next(&slab);) {
        if (snapshot)
            tw_slab_gather(&slab, snapshot, index, f->buffer);
        else
            for (size_t at = 0; at < slab.bytes; at += tw_type_size(type))
                tw_encode(type, &(double){NAN}, f->buffer + at, 1);
        written = fwrite(f->buffer, slab.bytes, 1, replacement->file) == 1;
    }
    return written ? TW_OK : tw_fail(error, TW_SYSTEM, "cannot write %s: %s", replacement->path, strerror(errno));
}

static tw_status write_fields(folder *f, int member, const tw_snapshot *snapshot, tw_error *error) {
    const tw_dataset *dataset = f->target->dataset;
    f->finished[member] = true;
    bool last = ++f->finished_count == dataset->member_count;
    for (int i = 0; i < dataset->field_count; i++) {
        TW_TRY(write_member(f, i, member, snapshot, error));
        if (last) TW_TRY(tw_replacement_commit(&f->files[i], false, error));
    }
    return TW_OK;
}

static tw_status folder_finish(void *state, const tw_snapshot *snapshot, tw_error *error) {
    folder *f = state;
    TW_TRY(tw_records_keep(&f->records, snapshot, error));
    return write_fields(f, snapshot->member, snapshot, error);
}

static tw_status write_measure(const folder *f, int index, tw_error *error) {
    const tw_dataset *dataset = f->target->dataset;
    const tw_dataset_measure *measure = &dataset->measures[index];
    int64_t longest = 0, width = tw_measure_width(measure);
    for (int member = 0; member < dataset->member_count; member++)
        longest = tw_max(longest, tw_records_of(&f->records, member)[index].count);
    tw_replacement replacement;
    TW_TRY(start_file(f, measure->name, TW_F64, measure->length ? 2 : 1, (int64_t[TW_AXES]){longest, width},
                      &replacement, error));
    for (int member = 0; member < dataset->member_count; member++) {
        const tw_series *series = &tw_records_of(&f->records, member)[index];
        if (series->count) fwrite(series->values, sizeof(double), (size_t)(series->count * width), replacement.file);
        for (int64_t k = series->count * width; k < longest * width; k++)
            fwrite(&(double){NAN}, sizeof(double), 1, replacement.file);
    }
    return tw_replacement_commit(&replacement, false, error);
}

static tw_status folder_complete(void *state, tw_error *error) {
    folder *f = state;
    for (int member = 0; member < f->target->dataset->member_count; member++)
        if (!f->finished[member]) TW_TRY(write_fields(f, member, NULL, error));
    for (int i = 0; i < f->target->dataset->measure_count; i++) TW_TRY(write_measure(f, i, error));
    return TW_OK;
}

static void folder_release(void *state) {
    folder *f = state;
    for (int i = 0; f->files && i < f->target->dataset->field_count; i++) tw_replacement_abandon(&f->files[i]);
    tw_records_destroy(&f->records);
    free(f->files);
    free(f->finished);
}

const tw_writer tw_writer_folder = {
    .size = sizeof(folder),
    .open = folder_open,
    .finish = folder_finish,
    .complete = folder_complete,
    .release = folder_release,
};
