#include "io/output.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "io/ending.h"
#include "io/writer.h"

struct tw_output {
    const tw_writer *writer;
    tw_target target;
    void *state;
    bool used, failed;
    tw_error failure;
};

static const struct {
    const char *ending;
    const tw_writer *writer;
} formats[] = {
    {".nc", &tw_writer_netcdf}, {".csv", &tw_writer_csv},   {".png", &tw_writer_png},
    {".mp4", &tw_writer_movie}, {".gif", &tw_writer_movie}, {"/", &tw_writer_folder},
};

static tw_status check_replaceable(const char *path, const tw_dataset *dataset, tw_error *error) {
    struct stat old, input;
    if (stat(path, &old) != 0) return TW_OK;
    for (int i = 0; i < dataset->input_count; i++)
        if (stat(dataset->inputs[i], &input) == 0 && input.st_dev == old.st_dev && input.st_ino == old.st_ino)
            return tw_fail(error, TW_INPUT, "the output %s would replace the input %s: choose another with --out", path,
                           dataset->inputs[i]);
    if (!S_ISREG(old.st_mode)) return tw_fail(error, TW_SYSTEM, "cannot write %s: it is a folder or a device", path);
    if (access(path, W_OK) != 0) return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    return TW_OK;
}

tw_status tw_check_destination(const char *path, const tw_dataset *dataset, tw_error *error) {
    tw_replacement trial;
    TW_TRY(check_replaceable(path, dataset, error));
    TW_TRY(tw_replacement_open(path, &trial, error));
    tw_replacement_abandon(&trial);
    return TW_OK;
}

static tw_status choose_writer(const char *path, const tw_writer **writer, tw_error *error) {
    tw_text known = {0};
    for (int i = 0; i < TW_COUNT(formats); i++) {
        if (tw_has_ending(path, formats[i].ending)) *writer = formats[i].writer;
        tw_text_add(&known, "%s%s", i == 0 ? "" : i + 1 < TW_COUNT(formats) ? ", " : " or ", formats[i].ending);
    }
    tw_status status = TW_OK;
    if (!*writer)
        status =
            tw_fail(error, TW_INPUT, "the output %s must end in %s (for a folder)", path, known.data ? known.data : "");
    else if ((*writer)->lacks)
        status = tw_fail(error, TW_SYSTEM, "to write %s, install %s and build Tilewave again", path, (*writer)->lacks);
    free(known.data);
    return status;
}

static void destroy(tw_output *output) {
    if (output->state) output->writer->release(output->state);
    free(output->state);
    free(output->target.path);
    free(output);
}

tw_status tw_output_open(const char *path, const tw_dataset *dataset, const tw_notes *notes, tw_output **output,
                         tw_error *error) {
    const tw_writer *writer = NULL;
    *output = NULL;
    TW_TRY(choose_writer(path, &writer, error));
    if (writer != &tw_writer_folder) TW_TRY(tw_check_destination(path, dataset, error));
    tw_output *made = calloc(1, sizeof *made);
    if (!made) return tw_fail_memory(error);
    made->writer = writer;
    made->target = (tw_target){strdup(path), dataset, notes ? *notes : (tw_notes){0}};
    made->state = made->target.path ? calloc(1, writer->size) : NULL;
    tw_status status = TW_OK;
    /* NetCDF's library serves one thread at a time, even on different files. */
#pragma omp critical(tw_files)
    {
        status = made->state ? writer->open(made->state, &made->target, error) : tw_fail_memory(error);
        if (status != TW_OK) destroy(made);
    }
    if (status == TW_OK) *output = made;
    return status;
}

static tw_status check_shapes(const tw_target *target, const tw_snapshot *snapshot, tw_error *error) {
    for (int i = 0; i < target->dataset->field_count; i++) {
        const tw_dataset_field *field = &target->dataset->fields[i];
        bool same = snapshot->fields[i].rank == field->rank;
        for (int axis = 0; axis < field->rank; axis++)
            same &= snapshot->fields[i].shape[axis] == field->dimensions[axis].count;
        if (!same)
            return tw_fail(error, TW_INPUT, "cannot write %s: the shape of %s has changed", target->path, field->name);
    }
    return TW_OK;
}

/* A writer that has failed is not called again, and every later call gives the same message. */
static tw_status deliver(tw_output *output, tw_status (*take)(void *, const tw_snapshot *, tw_error *),
                         const tw_snapshot *snapshot, tw_error *error) {
    if (take && !output->failed) {
        TW_TRY(check_shapes(&output->target, snapshot, error));
        output->used = true;
        output->failed = take(output->state, snapshot, &output->failure) != TW_OK;
    }
    return output->failed ? tw_fail(error, TW_SYSTEM, "%s", output->failure.message) : TW_OK;
}

tw_status tw_output_frame(tw_output *output, const tw_snapshot *snapshot, tw_error *error) {
    return deliver(output, output->writer->frame, snapshot, error);
}

tw_status tw_output_finish(tw_output *output, const tw_snapshot *snapshot, tw_error *error) {
    return deliver(output, output->writer->finish, snapshot, error);
}

tw_status tw_output_secure(tw_output *output, tw_error *error) {
    if (output->writer->secure && !output->failed)
        output->failed = output->writer->secure(output->state, &output->failure) != TW_OK;
    return deliver(output, NULL, NULL, error);
}

tw_status tw_output_close(tw_output *output, tw_error *error) {
    if (!output) return TW_OK;
    tw_status status = deliver(output, NULL, NULL, error);
#pragma omp critical(tw_files)
    {
        if (status == TW_OK && output->used) status = output->writer->complete(output->state, error);
        destroy(output);
    }
    return status;
}
