#include "example_run.h"

#include <stdlib.h>
#include <string.h>

static void create_field(example_run *run, int index, tw_type type, const int64_t *lengths) {
    static const char *const names[] = {"u", "η", "c"}, *const axes[] = {"x", "y", "z"};
    tw_dataset_field *field = &run->fields[index];
    *field = (tw_dataset_field){.name = names[index], .type = type, .fixed = index == 2};
    int64_t padded[TW_AXES] = {0};
    for (int axis = 0; axis < TW_AXES && lengths[axis]; axis++, field->rank++) {
        bool staggered = index == 1 && axis == 0;
        field->dimensions[axis] =
            (tw_dimension){axes[axis], staggered, lengths[axis] + staggered, staggered ? 0 : 0.125, 0.25};
        padded[axis] = lengths[axis] + 3;
    }
    tw_array *array = &run->arrays[index];
    *array = tw_array_packed(NULL, type, field->rank, padded);
    array->data = calloc((size_t)tw_array_count(array), tw_type_size(type));
    for (int axis = 0; axis < field->rank; axis++) array->shape[axis] = field->dimensions[axis].count;
}

example_run *example_create(tw_type type, int64_t nx, int64_t ny, int64_t nz) {
    static const tw_dataset_setting settings[] = {{"method", "rk4"}, {"until", "2"}}, params[] = {{"k", "0.5"}};
    example_run *run = calloc(1, sizeof *run);
    if (!run) abort();
    for (int i = 0; i < 3; i++) create_field(run, i, type, (int64_t[]){nx, ny, nz});
    run->measures[0] = (tw_dataset_measure){"heat", 0, false};
    run->measures[1] = (tw_dataset_measure){"line", LINE_LENGTH, true};
    run->dataset = (tw_dataset){.title = "example",
                                .model_text = "field u\nfield η staggered x\n",
                                .version = "0.1.0",
                                .setting_count = 2,
                                .param_count = 1,
                                .field_count = 3,
                                .measure_count = 2,
                                .settings = settings,
                                .params = params,
                                .fields = run->fields,
                                .measures = run->measures,
                                .member_count = 1};
    return run;
}

void example_destroy(example_run *run) {
    for (int i = 0; i < 3; i++) free(run->arrays[i].data);
    free(run);
}

void example_make_sweep(example_run *run) {
    static const double values[] = {0.5, 1.5, 2.5};
    run->dataset.sweep_name = "k", run->dataset.member_count = 3, run->dataset.sweep_values = values;
}

double example_value(int field, int member, int frame, const int64_t index[TW_AXES]) {
    return (
        double)((50 * field + 30 * member + (field == 2 ? 0 : 20 * frame) + 7 * index[0] + 3 * index[1] + index[2]) %
                251);
}

static void index_of(const tw_array *array, int64_t flat, int64_t index[TW_AXES]) {
    for (int axis = TW_AXES - 1; axis >= 0; flat /= array->shape[axis--]) index[axis] = flat % array->shape[axis];
}

tw_snapshot example_snapshot(example_run *run, int member, int frame) {
    for (int field = 0; field < 3; field++) {
        const tw_array *array = &run->arrays[field];
        for (int64_t flat = 0, index[TW_AXES]; flat < tw_array_count(array); flat++) {
            index_of(array, flat, index);
            tw_encode(array->type, &(double){example_value(field, member, frame, index)}, tw_array_at(array, index), 1);
        }
    }
    for (int i = 0; i <= frame; i++) run->frame_times[i] = i, run->heat[i] = 10 * member + i;
    for (int i = 0; i <= 2 * frame; i++) {
        run->line_times[i] = 0.5 * i;
        for (int k = 0; k < LINE_LENGTH; k++) run->line[i][k] = 100 * member + 10 * i + k;
    }
    run->series[0] = (tw_series){frame + 1, run->frame_times, run->heat};
    run->series[1] = (tw_series){2 * frame + 1, run->line_times, run->line[0]};
    return (tw_snapshot){.member = member, .time = frame, .fields = run->arrays, .measures = run->series};
}

void assert_holds_field(const example_run *run, const tw_array *array, int field, int member, int frame) {
    assert_memory_equal(array->shape, run->arrays[field].shape, sizeof array->shape);
    assert_int_equal(array->type, run->fields[field].type == TW_F64 ? TW_F64 : TW_F32);
    for (int64_t flat = 0, index[TW_AXES]; flat < tw_array_count(array); flat++) {
        index_of(array, flat, index);
        if (tw_array_get(array, index) != example_value(field, member, frame, index))
            fail_msg("element %ld of field %d is %g", (long)flat, field, tw_array_get(array, index));
    }
}

tw_output *example_open(example_run *run, const char *path) {
    tw_notes notes = notes_into(&run->note);
    tw_output *output = NULL;
    tw_error error;
    if (tw_output_open(path, &run->dataset, &notes, &output, &error) != TW_OK) fail_msg("%s", error.message);
    return output;
}

void example_frame(example_run *run, tw_output *output, int member, int frame, bool last) {
    tw_snapshot snapshot = example_snapshot(run, member, frame);
    tw_error error;
    if (tw_output_frame(output, &snapshot, &error) != TW_OK ||
        (last && tw_output_finish(output, &snapshot, &error) != TW_OK))
        fail_msg("%s", error.message);
}

static void must_close(tw_output *output) {
    tw_error error;
    if (tw_output_close(output, &error) != TW_OK) fail_msg("%s", error.message);
}

void example_write(example_run *run, const char *path, int first, int last) {
    tw_output *output = example_open(run, path);
    for (int frame = first; frame <= last; frame++) example_frame(run, output, 0, frame, frame == last);
    must_close(output);
}

void example_write_sweep(example_run *run, const char *path) {
    example_make_sweep(run);
    tw_output *output = example_open(run, path);
    example_frame(run, output, 2, 0, false);
    example_frame(run, output, 2, 1, false);
    example_frame(run, output, 0, 0, false);
    example_frame(run, output, 2, 2, true);
    example_frame(run, output, 0, 1, true);
    must_close(output);
}

void assert_open_fails(example_run *run, const char *path, tw_status status, const char *reason) {
    tw_output *output = NULL;
    tw_error error;
    assert_int_equal(tw_output_open(path, &run->dataset, NULL, &output, &error), status);
    assert_null(output);
    assert_mentions(&error, reason);
}
