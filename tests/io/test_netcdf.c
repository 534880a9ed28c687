/* Reading NetCDF files, and writing result files, which are checked through the library itself. */
#include <math.h>
#include <netcdf.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "example_run.h"

static int open_variable(const char *path, const char *name, int *variable) {
    int file = 0;
    assert_int_equal(nc_open(path, NC_NOWRITE, &file), NC_NOERR);
    if (name && nc_inq_varid(file, name, variable) != NC_NOERR) fail_msg("%s has no %s", path, name);
    return file;
}

/* `expected` is like "time=3 x=4 ". */
static void assert_dimensions(const char *path, const char *name, const char *expected) {
    int variable = 0, file = open_variable(path, name, &variable), rank = 0, dimensions[8];
    tw_text found = {0};
    nc_inq_var(file, variable, NULL, NULL, &rank, dimensions, NULL);
    for (int i = 0; i < rank; i++) {
        char dimension[NC_MAX_NAME + 1];
        size_t length = 0;
        nc_inq_dim(file, dimensions[i], dimension, &length);
        tw_text_add(&found, "%s=%zu ", dimension, length);
    }
    nc_close(file);
    assert_string_equal(found.data, expected);
    free(found.data);
}

#define assert_values(path, name, ...)                                                                                 \
    assert_first_values(path, name, (double[]){__VA_ARGS__}, TW_COUNT(((double[]){__VA_ARGS__})))

static void assert_first_values(const char *path, const char *name, const double *expected, int count) {
    double found[1024];
    int variable = 0, file = open_variable(path, name, &variable);
    assert_int_equal(nc_get_var_double(file, variable, found), NC_NOERR);
    nc_close(file);
    for (int i = 0; i < count; i++)
        if (found[i] != expected[i] && !(isnan(found[i]) && isnan(expected[i])))
            fail_msg("%s[%d] is %g", name, i, found[i]);
}

static void assert_attribute(const char *path, const char *name, const char *attribute, const char *expected) {
    char found[256] = "";
    int variable = NC_GLOBAL, file = open_variable(path, name, &variable);
    nc_get_att_text(file, variable, attribute, found);
    nc_close(file);
    assert_string_equal(found, expected);
}

static void assert_last_frame(const example_run *run, const char *path, int frame) {
    for (int field = 0; field < 3; field++) {
        tw_array array = must_load(path, run->fields[field].name);
        assert_holds_field(run, &array, field, 0, frame);
        free(array.data);
    }
}

static void reads_other_programs_files(void **state) {
    (void)state;
    assert_loads_sample(SAMPLES "packed.nc", NULL, 1, 0);
    assert_loads_sample(SAMPLES "packed.nc", "lat", 1, 0);
    assert_loads_sample(SAMPLES "several.nc", "bytes", 1, 0);
    assert_refused(SAMPLES "several.nc", NULL, "\"bytes\", \"marked\", \"unwritten\"");
    assert_refused(SAMPLES "several.nc", "u", "no variable \"u\"");
    assert_refused(SAMPLES "several.nc", "marked", "marked[2, 3] is missing");
    assert_refused(SAMPLES "several.nc", "unwritten", "unwritten[1, 1] is missing");
    assert_cuts_refused(SAMPLES "packed.nc", 699);
    assert_cuts_refused(SAMPLES "result_v1.nc", 20000);
}

/* Bytes that stand for 1 and 200, with attributes as h5netcdf writes them: text is a string, not characters. */
static void assert_loads_bytes(const char *bound, nc_type type, size_t count, const double *values,
                               const char *refusal) {
    int file = 0, dimension = 0, variable = 0;
    assert_int_equal(nc_create("a.nc", NC_NETCDF4, &file), NC_NOERR);
    nc_def_dim(file, "x", 2, &dimension);
    nc_def_var(file, "a", NC_BYTE, 1, &dimension, &variable);
    nc_put_att_string(file, variable, "_Unsigned", 1, (const char *[]){"true"});
    nc_put_att_double(file, variable, "scale_factor", NC_DOUBLE, 1, &(double){-2});
    nc_put_att_double(file, variable, bound, type, count, values);
    nc_put_var_schar(file, variable, (signed char[]){1, -56});
    assert_int_equal(nc_close(file), NC_NOERR);
    tw_error latest;
    tw_array array;
    if (refusal) {
        assert_refused("a.nc", NULL, refusal);
        return;
    }
    assert_int_equal(tw_load("a.nc", NULL, NULL, &array, &latest), TW_OK);
    assert_true(element(&array, 0, 0, 0) == -2 && element(&array, 1, 0, 0) == -400);
    free(array.data);
}

static void reads_string_attributes_and_refuses_values_outside_the_valid_range(void **state) {
    (void)state;
    assert_loads_bytes("valid_range", NC_BYTE, 2, (double[]){1, -56}, NULL);
    assert_loads_bytes("valid_range", NC_BYTE, 2, (double[]){2, -57},
                       "a[0] is missing, since -2 is outside its valid range");
    assert_loads_bytes("valid_range", NC_FLOAT, 2, (double[]){-400, -2}, NULL);
    assert_loads_bytes("valid_min", NC_FLOAT, 1, (double[]){-399}, "a[1] is missing");
    assert_loads_bytes("valid_max", NC_SHORT, 1, (double[]){199}, "a[1] is missing");
    assert_loads_bytes("valid_max", NC_SHORT, 1, (double[]){200}, NULL);
}

static void assert_is_example_result(const char *path) {
    example_run *run = example_create(TW_F32, 2, 3, 0);
    assert_dimensions(path, "u", "time=3 x=2 y=3 ");
    assert_dimensions(path, "η", "time=3 x_staggered=3 y=3 ");
    assert_dimensions(path, "c", "x=2 y=3 ");
    assert_dimensions(path, "heat", "time=3 ");
    assert_dimensions(path, "line", "line_time=5 line_point=3 ");
    assert_values(path, "x", 0.125, 0.375);
    assert_values(path, "x_staggered", 0, 0.25, 0.5);
    assert_values(path, "time", 0, 1, 2);
    assert_values(path, "heat", 0, 1, 2);
    assert_values(path, "line_time", 0, 0.5, 1, 1.5, 2);
    assert_values(path, "line", 0, 1, 2, 10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42);
    assert_values(path, "u", 0, 3, 6, 7, 10, 13, 20, 23, 26, 27, 30, 33, 40);
    assert_attribute(path, NULL, "model", run->dataset.model_text);
    assert_attribute(path, NULL, "settings", "method = rk4\nuntil = 2\n");
    assert_attribute(path, NULL, "params", "k = 0.5\n");
    assert_last_frame(run, path, 2);
    example_destroy(run);
}

static void writes_and_reads_format_1(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 2, 3, 0);
    example_write(run, "a.nc", 0, 2);
    assert_is_example_result("a.nc");
    assert_is_example_result(SAMPLES "result_v1.nc");
    tw_notes notes = notes_into(&run->note);
    tw_array array;
    assert_int_equal(tw_load(SAMPLES "result_v1.nc", "u", &notes, &array, NULL), TW_OK);
    assert_mentions(&run->note, "last frame of u, at t = 2");
    free(array.data);
    array = must_load("a.nc", "line");
    assert_true(array.shape[0] == 5 && element(&array, 4, 1, 0) == 41);
    free(array.data);
    example_destroy(run);
}

static void writes_fields_of_several_chunks(void **state) {
    (void)state;
    example_run *runs[2] = {example_create(TW_F64, 140001, 0, 0), example_create(TW_F16, 2, 521, 509)};
    for (int i = 0; i < 2; i++) {
        example_write(runs[i], "a.nc", 0, 1);
        assert_last_frame(runs[i], "a.nc", 1);
        example_destroy(runs[i]);
    }
}

static void own_names_give_way_to_the_users(void **state) {
    (void)state;
    example_run *run = example_create(TW_F64, 2, 0, 0);
    run->fields[0].name = "time", run->fields[2].name = "x_staggered", run->measures[0].name = "line_time";
    example_write(run, "a.nc", 0, 1);
    assert_dimensions("a.nc", "time", "time_1=2 x=2 ");
    assert_dimensions("a.nc", "η", "time_1=2 x_staggered_1=3 ");
    assert_dimensions("a.nc", "line", "line_time_1=3 line_point=3 ");
    assert_last_frame(run, "a.nc", 1);
    char longest[256] = "a";
    for (int i = 0; i < 127; i++) memcpy(longest + 1 + 2 * i, "η", sizeof "η");
    run->measures[1].name = longest;
    example_write(run, "a.nc", 0, 1);
    assert_values("a.nc", longest, 0, 1, 2, 10);
    example_destroy(run);
}

static void every_path_is_a_local_file(void **state) {
    (void)state;
    const char *paths[] = {"file://here/a.nc", " a\\b#mode=zarr.nc"};
    example_run *run = example_create(TW_F64, 2, 0, 0);
    assert_int_equal(tw_folder_create("file:/here", 0700, NULL), TW_OK);
    for (int i = 0; i < TW_COUNT(paths); i++) {
        example_write(run, paths[i], 0, 1);
        assert_int_equal(access(paths[i], R_OK), 0);
        assert_last_frame(run, paths[i], 1);
    }
    example_destroy(run);
}

static void sweep_members_keep_their_own_times(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 1, 0, 0);
    example_write_sweep(run, "a.nc");
    assert_dimensions("a.nc", "u", "k=3 frame=3 x=1 ");
    assert_dimensions("a.nc", "line", "k=3 line_record=5 line_point=3 ");
    assert_attribute("a.nc", "u", "coordinates", "time");
    assert_values("a.nc", "k", 0.5, 1.5, 2.5);
    assert_values("a.nc", "time", 0, 1, NAN, NAN, NAN, NAN, 0, 1, 2);
    assert_values("a.nc", "u", 0, 20, NAN, NAN, NAN, NAN, 60, 80, 100);
    assert_values("a.nc", "heat", 0, 1, NAN, NAN, NAN, NAN, 20, 21, 22);
    assert_values("a.nc", "c", 100, NAN, 160);
    assert_values("a.nc", "line_time", 0, 0.5, 1, NAN, NAN, NAN, NAN, NAN, NAN, NAN, 0, 0.5, 1, 1.5, 2);
    assert_refused("a.nc", "u", "sweep over k");
    example_destroy(run);
}

static void resuming_gives_the_file_of_an_unbroken_run(void **state) {
    (void)state;
    /* The last frame of the earlier file, the last that is kept, and the first that the resumed run gives. */
    const int cases[][3] = {{1, 1, 2}, {5, 0, 1}, {2, 2, 2}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        example_run *run = example_create(TW_F32, 2, 3, 0);
        example_write(run, "a.nc", 0, cases[i][0]);
        run->dataset.kept_frames = cases[i][1] + 1, run->dataset.kept_until = cases[i][1];
        example_write(run, "a.nc", cases[i][2], 2);
        assert_is_example_result("a.nc");
        assert_mentions(&run->note, "while this run goes on");
        assert_int_equal(count_entries("."), 1);
        example_destroy(run);
    }
}

static void resuming_without_the_earlier_frames_keeps_all_measures(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 2, 0, 0);
    example_write(run, "other.nc", 0, 1);
    run->dataset.model_text = "field v\n", run->dataset.kept_frames = 2, run->dataset.kept_until = 1;
    const char *paths[] = {"other.nc", "new.nc"};
    for (int i = 0; i < TW_COUNT(paths); i++) {
        example_write(run, paths[i], 2, 3);
        assert_mentions(&run->note, i ? "starts afresh" : "kept as other.previous.nc");
        assert_dimensions(paths[i], "u", "time=2 x=2 ");
        assert_values(paths[i], "time", 2, 3);
        assert_values(paths[i], "heat_time", 0, 1, 2, 3);
    }
    write_text("damaged.nc", "earlier");
    assert_open_fails(run, "damaged.nc", TW_SYSTEM, "Move it away");
    example_destroy(run);
}

static void an_earlier_file_stays_until_there_is_a_frame(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 2, 0, 0);
    write_text("a.nc", "earlier");
    assert_int_equal(tw_output_close(example_open(run, "a.nc"), NULL), TW_OK);
    assert_file_holds("a.nc", "earlier");
    assert_int_equal(count_entries("."), 1);
    example_destroy(run);
}

static void frames_outlive_a_kill(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 2, 3, 0);
    pid_t child = fork();
    if (child == 0) {
        tw_output *output = example_open(run, "a.nc");
        for (int frame = 0; frame < 3; frame++) example_frame(run, output, 0, frame, false);
        raise(SIGKILL);
    }
    waitpid(child, NULL, 0);
    assert_is_example_result("a.nc");
    example_destroy(run);
}

typedef struct filling {
    example_run *run;
    tw_output *output;
    int frames;
} filling;

static void *fill(void *context) {
    for (filling *f = context; f->frames < MOST_FRAMES; f->frames++) {
        tw_snapshot snapshot = example_snapshot(f->run, 0, f->frames);
        if (tw_output_frame(f->output, &snapshot, NULL) != TW_OK) break;
    }
    return NULL;
}

static void frames_from_another_thread_outlive_a_lack_of_room(void **state) {
    (void)state;
    filling f = {.run = example_create(TW_F64, 100, 100, 0)};
    f.output = example_open(f.run, "a.nc");
    struct rlimit limit;
    pthread_t thread;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1500000, limit.rlim_max});
    pthread_create(&thread, NULL, fill, &f);
    pthread_join(thread, NULL);
    tw_status status = tw_output_close(f.output, &f.run->note);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(status, TW_SYSTEM);
    assert_mentions(&f.run->note, "cannot write a.nc");
    assert_in_range(f.frames, 2, MOST_FRAMES - 1);
    assert_last_frame(f.run, "a.nc", f.frames - 1);
    example_destroy(f.run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(reads_other_programs_files),
        scratch_test(reads_string_attributes_and_refuses_values_outside_the_valid_range),
        scratch_test(writes_and_reads_format_1),
        scratch_test(writes_fields_of_several_chunks),
        scratch_test(own_names_give_way_to_the_users),
        scratch_test(every_path_is_a_local_file),
        scratch_test(sweep_members_keep_their_own_times),
        scratch_test(resuming_gives_the_file_of_an_unbroken_run),
        scratch_test(resuming_without_the_earlier_frames_keeps_all_measures),
        scratch_test(an_earlier_file_stays_until_there_is_a_frame),
        scratch_test(frames_outlive_a_kill),
        scratch_test(frames_from_another_thread_outlive_a_lack_of_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
