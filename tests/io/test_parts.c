/* Reading by parts gives what reading the whole does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "array/slabs.h"
#include "base/hash.h"
#include "compile/fit.h"
#include "compile/input_cache.h"
#include "lang/regridding.h"
#include "scratch.h"

static const struct {
    const char *shape;
    int count;
} shapes[] = {{"()", 1}, {"(37,)", 37}, {"(7, 5)", 35}, {"(1, 9)", 9}, {"(3, 5, 7)", 105}, {"(1, 4, 1, 3, 5)", 60}};

static const tw_input_request request = {.path = "a.npy"};

static void write_npy(int shape, bool fortran) {
    char header[100];
    int length = snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': %s, 'shape': %s}\n",
                          fortran ? "True" : "False", shapes[shape].shape);
    FILE *file = fopen("a.npy", "wb");
    fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, length, 0, header);
    for (int i = 0; i < shapes[shape].count; i++) fwrite(&(float){(float)(i * i % 101)}, sizeof(float), 1, file);
    fclose(file);
}

static const tw_file *load_into(tw_input_cache *cache) {
    const tw_file *file = NULL;
    assert_int_equal(tw_input_cache_load(cache, &request, NULL, &file, NULL), TW_OK);
    return file;
}

static void assert_same_within(const tw_array *actual, const tw_array *expected, const tw_box *box) {
    for (int64_t i = box->lo[0]; i < box->hi[0]; i++)
        for (int64_t j = box->lo[1]; j < box->hi[1]; j++)
            for (int64_t k = box->lo[2]; k < box->hi[2]; k++)
                assert_true(element(actual, i, j, k) == element(expected, i, j, k));
}

static void assert_boxes_fit(const tw_file *file, const tw_array *expected) {
    for (int64_t most = 1; most < 100; most = 3 * most + 1) {
        int64_t covered = 0;
        for (tw_box box = {0}; tw_next_box(expected->shape, most, &box); covered += tw_box_count(&box)) {
            tw_array part;
            void *block = NULL;
            assert_in_range(tw_box_count(&box), 1, most);
            assert_int_equal(tw_file_fit(file, &box, &part, &block, NULL), TW_OK);
            assert_same_within(&part, expected, &box);
            free(block);
        }
        assert_int_equal(covered, tw_array_count(expected));
    }
}

/* The file over a field of this shape, backwards along its first axis, which is periodic. */
static tw_file stretch(const tw_file *file, const int64_t shape[TW_AXES], tw_regridding *regridding) {
    *regridding = (tw_regridding){.source = file};
    for (int axis = 0; axis < TW_AXES; axis++)
        regridding->axes[axis] = (tw_axis_map){
            axis, file->array.shape[axis], shape[axis], .is_reversed = !axis, .is_centred = true, .closes = !axis};
    return (tw_file){.array = tw_array_packed(NULL, TW_F64, file->array.rank, shape), .regridding = regridding};
}

static void boxes_are_those_of_the_whole_file_resampled_or_not(void **state) {
    (void)state;
    for (int i = 0; i < 2 * TW_COUNT(shapes); i++) {
        write_npy(i / 2, i % 2);
        tw_input_cache cache = {.parts = 4};
        const tw_file *file = load_into(&cache);
        tw_array whole = must_load("a.npy", NULL);
        const int64_t shape[] = {5, whole.rank > 1 ? 11 : 1, whole.rank > 2 ? 2 : 1};
        tw_regridding regriddings[2];
        tw_file at_once = stretch(&(tw_file){.array = whole}, shape, &regriddings[0]),
                by_parts = stretch(file, shape, &regriddings[1]);
        tw_array stretched;
        void *block = NULL;
        assert_int_equal(tw_file_fit(&at_once, (tw_box[]){tw_array_box(&at_once.array)}, &stretched, &block, NULL),
                         TW_OK);
        assert_null(file->array.data);
        assert_boxes_fit(file, &whole);
        assert_boxes_fit(&by_parts, &stretched);
        free(block);
        tw_input_cache_release(&cache);
        free(whole.data);
    }
}

/* Checkpoints store this hash. */
static void hash_is_that_of_the_values_in_one_piece(void **state) {
    (void)state;
    for (int i = 0; i < 2 * TW_COUNT(shapes); i++) {
        write_npy(i / 2, i % 2);
        tw_array whole = must_load("a.npy", NULL);
        for (int parts = 0; parts < 9; parts++) {
            tw_input_cache cache = {.parts = parts};
            uint64_t hash = 7;
            load_into(&cache);
            assert_int_equal(tw_input_cache_hash(&cache, &hash, NULL), TW_OK);
            assert_int_equal(hash, tw_hash(7, whole.data, (size_t)shapes[i / 2].count * sizeof(float)));
            tw_input_cache_release(&cache);
        }
        free(whole.data);
    }
}

static void file_that_changes_shape_meanwhile_is_refused(void **state) {
    (void)state;
    tw_array outline, part;
    tw_error error;
    write_npy(2, false);
    assert_int_equal(tw_load_outline(&request, NULL, 0, &outline, NULL, NULL), TW_OK);
    for (int shape = 0; shape < TW_COUNT(shapes); shape += 1 + (shape == 1)) {
        write_npy(shape, false);
        assert_int_equal(tw_load_box(&request, &outline, &(tw_box){.hi = {1, 1, 1}}, &part, &error), TW_INPUT);
        assert_mentions(&error, "a.npy: it has changed");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(boxes_are_those_of_the_whole_file_resampled_or_not),
        scratch_test(hash_is_that_of_the_values_in_one_piece),
        scratch_test(file_that_changes_shape_meanwhile_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
