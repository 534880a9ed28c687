/* The outputs that need no library, and the checks that all outputs share. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "example_run.h"

static void folder_holds_final_fields_of_any_size_and_type(void **state) {
    (void)state;
    const int64_t shapes[][3] = {{1, 0, 0}, {140001, 0, 0}, {7, 5, 0}, {2, 131075, 0}, {3, 401, 333}, {53, 51, 55}};
    for (int i = 0; i < 4 + TW_COUNT(shapes); i++) {
        const int64_t *shape = i < 4 ? (int64_t[]){3, 4, 5} : shapes[i - 4];
        example_run *run = example_create(i < 4 ? (tw_type)i : TW_F64, shape[0], shape[1], shape[2]);
        example_write(run, "new/deep/", 2, 2);
        tw_array array = must_load("new/deep/η.npy", NULL);
        assert_holds_field(run, &array, 1, 0, 2);
        assert_int_equal(count_entries("new/deep"), 7);
        free(array.data);
        example_destroy(run);
    }
    tw_array heat = must_load("new/deep/heat.npy", NULL), line = must_load("new/deep/line.npy", NULL);
    assert_true(heat.rank == 1 && heat.shape[0] == 3 && element(&heat, 2, 0, 0) == 2);
    assert_true(line.rank == 2 && line.shape[0] == 5 && element(&line, 4, 2, 0) == 42);
    free(heat.data), free(line.data);
}

static void folder_pads_a_sweep_with_nan(void **state) {
    (void)state;
    example_run *run = example_create(TW_BF16, 4, 5, 0);
    example_write_sweep(run, "out/");
    tw_array u = must_load("out/u.npy", NULL), line = must_load("out/line.npy", NULL);
    assert_memory_equal(u.shape, ((int64_t[]){3, 4, 5}), sizeof u.shape);
    assert_true(element(&u, 0, 3, 4) == example_value(0, 0, 1, (int64_t[]){3, 4, 0}));
    assert_true(isnan(element(&u, 1, 0, 0)) && isnan(element(&u, 1, 3, 4)));
    assert_true(element(&u, 2, 0, 1) == example_value(0, 2, 2, (int64_t[]){0, 1, 0}));
    assert_memory_equal(line.shape, ((int64_t[]){3, 5, 3}), sizeof line.shape);
    assert_true(element(&line, 0, 2, 2) == 22 && isnan(element(&line, 0, 3, 0)) && element(&line, 2, 4, 1) == 241);
    free(u.data), free(line.data);
    example_destroy(run);
}

static void csv_merges_clocks(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 4, 0, 0);
    tw_output *output = example_open(run, "a.CSV");
    tw_snapshot snapshot = example_snapshot(run, 0, 1);
    run->heat[0] = 0.1 + 0.2, run->heat[1] = -NAN, run->line_times[2] = nextafter(1, 2);
    assert_int_equal(tw_output_finish(output, &snapshot, NULL), TW_OK);
    assert_int_equal(tw_output_close(output, NULL), TW_OK);
    assert_file_holds(
        "a.CSV",
        "time,heat,line[0],line[1],line[2]\r\n0,0.30000000000000004,0,1,2\r\n0.5,,10,11,12\r\n1,nan,20,21,22\r\n");
    example_destroy(run);
}

static void csv_headings_are_distinct_and_inert(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 4, 0, 0);
    run->measures[0].name = "time";
    run->measures[1] = (tw_dataset_measure){"=a,\"b\"", 0, true};
    example_write(run, "a.csv", 0, 0);
    assert_file_holds("a.csv", "time_1,time,\"'=a,\"\"b\"\"\"\r\n0,0,0\r\n");
    run->dataset.measure_count = 1;
    example_write_sweep(run, "a.csv");
    assert_file_holds("a.csv", "k,time_1,time\r\n0.5,0,0\r\n0.5,1,1\r\n2.5,0,20\r\n2.5,1,21\r\n2.5,2,22\r\n");
    example_destroy(run);
}

static void faults_are_found_at_open(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 4, 0, 0);
    mkdir("taken.csv", 0700);
    write_text("file", "");
    assert_open_fails(run, "a.vtk", TW_INPUT, ".nc, .csv, .png, .mp4, .gif, .pvd, .sgy, .segy or /");
    assert_open_fails(run, "absent/a.csv", TW_SYSTEM, "absent/a.csv");
    assert_open_fails(run, "taken.csv", TW_INPUT, "folder");
    assert_open_fails(run, "file/", TW_SYSTEM, "file/");
    example_destroy(run);
}

static void inputs_are_never_replaced(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 4, 0, 0);
    write_text("heat.npy", "input");
    assert_int_equal(link("heat.npy", "same.csv"), 0);
    run->dataset.inputs = (const char *[]){"gone.pde", "heat.npy"}, run->dataset.input_count = 2;
    assert_open_fails(run, "same.csv", TW_INPUT, "would overwrite an input, heat.npy");
    assert_open_fails(run, "./", TW_INPUT, "would overwrite an input, heat.npy");
    assert_int_equal(count_entries("."), 2);
    example_destroy(run);
}

static void earlier_files_outlive_runs_that_fail(void **state) {
    (void)state;
    example_run *run = example_create(TW_F64, 5000, 0, 0);
    write_text("a.csv", "earlier");
    example_write(run, "./", 0, 0);
    assert_int_equal(tw_output_close(example_open(run, "a.csv"), NULL), TW_OK);

    tw_output *table = example_open(run, "a.csv"), *folder = example_open(run, "./");
    tw_snapshot snapshot = example_snapshot(run, 0, 3);
    tw_error error;
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, limit.rlim_max});
    tw_status found[4];
    found[0] = tw_output_finish(table, &snapshot, NULL), found[1] = tw_output_close(table, NULL);
    found[2] = tw_output_finish(folder, &snapshot, NULL), found[3] = tw_output_close(folder, &error);
    setrlimit(RLIMIT_FSIZE, &limit);

    assert_memory_equal(found, ((tw_status[]){TW_OK, TW_SYSTEM, TW_SYSTEM, TW_SYSTEM}), sizeof found);
    assert_mentions(&error, "u.npy");
    assert_file_holds("a.csv", "earlier");
    tw_array u = must_load("u.npy", NULL);
    assert_holds_field(run, &u, 0, 0, 0);
    free(u.data);
    assert_int_equal(count_entries("."), 8);
    example_destroy(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(folder_holds_final_fields_of_any_size_and_type),
        scratch_test(folder_pads_a_sweep_with_nan),
        scratch_test(csv_merges_clocks),
        scratch_test(csv_headings_are_distinct_and_inert),
        scratch_test(faults_are_found_at_open),
        scratch_test(inputs_are_never_replaced),
        scratch_test(earlier_files_outlive_runs_that_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
