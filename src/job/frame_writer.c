/* The writing of frames, at once or behind the steps. */
#include "job/frame_writer.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/host.h"

/* What a copy and a new thread cost, at the most. */
static const double COPY_BYTES_A_SECOND = 4e9, THREAD_SECONDS = 2e-4;

typedef struct tw_frame_writer {
    const tw_ensemble *ensemble;
    pthread_t thread;
    bool is_busy;
    double seconds; /* that the outputs took over the last frame */
    tw_status status;
    tw_error failure;
    /* The copy, whose arrays are made when it is first needed */
    tw_snapshot snapshot;
    tw_array *fields;
    tw_history *histories;
    tw_series *series;
} tw_frame_writer;

tw_status tw_write_outputs(const tw_ensemble *ensemble, const tw_snapshot *snapshot, bool is_finish, tw_error *error) {
    tw_status status = TW_OK;
#pragma omp critical(tw_files)
    for (int i = 0; i < ensemble->job->output_count; i++) {
        tw_error *why = status == TW_OK ? error : NULL;
        tw_status own = is_finish ? tw_output_finish(ensemble->outputs[i], snapshot, why)
                                  : tw_output_frame(ensemble->outputs[i], snapshot, why);
        if (status == TW_OK) status = own;
    }
    return status;
}

static tw_status create(tw_member *member, tw_error *error) {
    const tw_dataset *dataset = &member->ensemble->dataset;
    tw_frame_writer *writer = member->frame_writer = calloc(1, sizeof *writer);
    if (!writer) return tw_fail_memory(error);
    writer->ensemble = member->ensemble;
    writer->fields = calloc((size_t)tw_dataset_arrays(dataset) + 1, sizeof *writer->fields);
    writer->histories = calloc((size_t)dataset->measure_count + 1, sizeof *writer->histories);
    writer->series = calloc((size_t)dataset->measure_count + 1, sizeof *writer->series);
    return writer->fields && writer->histories && writer->series ? TW_OK : tw_fail_memory(error);
}

void tw_frame_writer_wait(tw_frame_writer *writer) {
    if (!writer || !writer->is_busy) return;
    pthread_join(writer->thread, NULL);
    writer->is_busy = false;
}

void tw_frame_writer_destroy(tw_frame_writer *writer) {
    if (!writer) return;
    tw_frame_writer_wait(writer);
    const tw_dataset *dataset = &writer->ensemble->dataset;
    for (int i = 0; writer->fields && i < tw_dataset_arrays(dataset); i++) free(writer->fields[i].data);
    free(writer->fields);
    tw_histories_free(writer->histories, dataset->measure_count);
    free(writer->series);
    free(writer);
}

static size_t bytes_of(const tw_array *array) {
    return (size_t)tw_array_count(array) * tw_type_size(array->type);
}

/* The copy must take less time than the writing, and the grid must leave ample room for it. */
static bool is_worth_a_copy(const tw_member *member, const tw_snapshot *snapshot) {
    double bytes = 0;
    for (int i = 0; i < tw_dataset_arrays(&member->ensemble->dataset); i++)
        bytes += (double)bytes_of(&snapshot->fields[i]);
    if (member->frame_writer->seconds < THREAD_SECONDS + bytes / COPY_BYTES_A_SECOND) return false;
    return tw_grid_bytes(&member->sim->exec->grid) + bytes < 0.5 * (double)tw_host_memory_bytes();
}

/* An axis along which nothing varies has no stride, and is copied as one point. */
static bool copy_field(const tw_array *field, tw_array *copy) {
    tw_array from = *field;
    for (int axis = 0; axis < from.rank; axis++)
        if (!from.stride[axis]) from.shape[axis] = 1;
    *copy = tw_array_packed(copy->data ? copy->data : malloc(bytes_of(&from)), from.type, from.rank, from.shape);
    if (!copy->data) return false;
    tw_array_copy(&from, copy);
    for (int axis = 0; axis < from.rank; axis++) {
        copy->shape[axis] = field->shape[axis];
        if (!field->stride[axis]) copy->stride[axis] = 0;
    }
    return true;
}

/* Records never change, so only the new ones are copied. */
static bool copy_series(const tw_series *from, tw_history *to) {
    if (from->count <= to->count) return true;
    if (tw_history_reserve(to, from->count, NULL) != TW_OK) return false;
    size_t bytes = (size_t)(from->count - to->count) * sizeof *to->times;
    int64_t first = to->count * to->width;
    memcpy(to->times + to->count, from->times + to->count, bytes);
    memcpy(to->values + first, from->values + first, bytes * (size_t)to->width);
    to->count = from->count;
    return true;
}

/* False if there is no memory for it. */
static bool copy_snapshot(tw_frame_writer *writer, const tw_snapshot *snapshot) {
    const tw_dataset *dataset = &writer->ensemble->dataset;
    for (int i = 0; i < tw_dataset_arrays(dataset); i++)
        if (!copy_field(&snapshot->fields[i], &writer->fields[i])) return false;
    for (int i = 0; i < dataset->measure_count; i++) {
        tw_history *history = &writer->histories[i];
        history->width = tw_measure_width(&dataset->measures[i]);
        if (!copy_series(&snapshot->measures[i], history)) return false;
        writer->series[i] = (tw_series){snapshot->measures[i].count, history->times, history->values};
    }
    writer->snapshot.fields = writer->fields;
    writer->snapshot.measures = writer->series;
    return true;
}

static void *write_snapshot(void *context) {
    tw_frame_writer *writer = context;
    double began = tw_seconds();
    writer->status = tw_write_outputs(writer->ensemble, &writer->snapshot, false, &writer->failure);
    writer->seconds = tw_seconds() - began;
    return NULL;
}

tw_status tw_write_frame(tw_member *member, const tw_snapshot *snapshot, tw_error *error) {
    if (!member->frame_writer) TW_TRY(create(member, error));
    tw_frame_writer *writer = member->frame_writer;
    tw_frame_writer_wait(writer);
    writer->snapshot = *snapshot;
    bool has_steps_left = !member->stopped && !tw_has_ended(member->sim);
    if (writer->status == TW_OK && has_steps_left && is_worth_a_copy(member, snapshot) &&
        copy_snapshot(writer, snapshot))
        writer->is_busy = pthread_create(&writer->thread, NULL, write_snapshot, writer) == 0;
    if (writer->is_busy) return TW_OK;
    write_snapshot(writer);
    return writer->status == TW_OK ? TW_OK : tw_fail(error, writer->status, "%s", writer->failure.message);
}
