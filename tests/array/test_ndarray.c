/* Public arrays: conversion, files, and the Hilbert order. */
#include <math.h>

#include "io/scratch.h"
#include "tilewave_array.h"

static void a_transposed_view_survives_a_file(void **state) {
    (void)state;
    const float values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    const double expected[] = {1, 2, 7, 8, 3, 4, 9, 10, 5, 6, 11, 12};
    tw_ndarray view = {(void *)values, TW_COMPLEX64, 2, .shape = {3, 2}, .stride = {1, 3}}, loaded;
    tw_error error;
    assert_int_equal(tw_ndarray_save(&view, "a.npy", &error), TW_OK);
    assert_int_equal(tw_ndarray_load_as("a.npy", TW_COMPLEX128, NULL, &loaded, &error), TW_OK);
    assert_string_equal(tw_ndarray_shape_text(&loaded).text, "[3, 2]");
    assert_memory_equal(loaded.data, expected, sizeof expected);
    tw_ndarray_release(&loaded);
    assert_int_equal(tw_ndarray_load_as("a.npy", TW_FLOAT64, NULL, &loaded, &error), TW_INPUT);
    assert_mentions(&error, "a.npy: it is complex");
}

static void values_that_do_not_fit_are_located(void **state) {
    (void)state;
    const struct {
        double value;
        tw_dtype dtype;
        const char *message;
    } cases[] = {{NAN, TW_FLOAT64, "[1, 0] is NaN"},
                 {-INFINITY, TW_COMPLEX64, "[1, 0] is infinite"},
                 {1e300, TW_FLOAT32, "float32 cannot hold"},
                 {0.5, TW_INT64, "int64 cannot hold"},
                 {3e9, TW_INT32, "int32 cannot hold"}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        double values[] = {1, 2, cases[i].value, 4};
        tw_ndarray view = tw_ndarray_view(values, TW_FLOAT64, 2, (int64_t[]){2, 2}), copy;
        tw_error error;
        assert_int_equal(tw_ndarray_convert(&view, cases[i].dtype, &copy, &error), TW_INPUT);
        assert_mentions(&error, cases[i].message);
        assert_null(copy.data);
    }
}

static void tables_load(void **state) {
    (void)state;
    write_text("a.csv", "x,y\n1,2\n3,4\n5,6\n");
    tw_ndarray table;
    assert_int_equal(tw_ndarray_load_as("a.csv", TW_INT32, NULL, &table, NULL), TW_OK);
    assert_string_equal(tw_ndarray_shape_text(&table).text, "[3, 2]");
    assert_int_equal(((int32_t *)table.data)[5], 6);
    tw_ndarray_release(&table);
}

static void the_hilbert_curve_is_the_usual_one(void **state) {
    (void)state;
    const int place[16] = {0, 1, 14, 15, 3, 2, 13, 12, 4, 7, 8, 11, 5, 6, 9, 10};
    double points[16][2];
    int64_t order[16];
    for (int y = 0; y < 4; y++)
        for (int x = 0; x < 4; x++) points[4 * y + x][0] = 10 + 3 * x, points[4 * y + x][1] = -7 + 3 * y;
    assert_int_equal(tw_hilbert_order(16, &points[0][0], &points[0][1], 2, order, NULL), TW_OK);
    for (int i = 0; i < 16; i++) assert_int_equal(order[place[i]], i);
    assert_int_equal(tw_hilbert_order(16, &points[0][0], &points[0][1], 0, order, NULL), TW_OK);
    for (int i = 0; i < 16; i++) assert_int_equal(order[i], i);
    points[5][1] = NAN;
    assert_int_equal(tw_hilbert_order(16, &points[0][0], &points[0][1], 2, order, NULL), TW_INPUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(a_transposed_view_survives_a_file),
                                       cmocka_unit_test(values_that_do_not_fit_are_located), scratch_test(tables_load),
                                       cmocka_unit_test(the_hilbert_curve_is_the_usual_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
