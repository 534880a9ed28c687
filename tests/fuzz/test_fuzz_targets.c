/* The inputs with which fuzzing found faults, and proof that the targets get past the checksums and lengths. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "io/scratch.h"
#include "mutate.h"
#include "targets.h"

static const struct {
    const char *target, *name;
    const char *refusal; /* null if it is sound */
} findings[] = {
    {"model", "many_columns_of_tiles", NULL},
    {"checkpoint", "steps_out_of_range", "its clock is impossible"},
#ifdef HAS_NETCDF
    {"resume", "classic_format", NULL},
#endif
};

static uint8_t *read_file(const char *path, size_t *size) {
    char *bytes = NULL;
    assert_int_equal(tw_file_read(path, 1 << 20, &bytes, size, NULL), TW_OK);
    return (uint8_t *)bytes;
}

static void assert_outcome(const char *name, const uint8_t *bytes, size_t size, const char *refusal) {
    tw_error error = {0};
    tw_status status = target_named(name)((input){bytes, size}, &error);
    if (status != (refusal ? TW_INPUT : TW_OK)) fail_msg("%s gave status %d: %s", name, status, error.message);
    if (refusal) assert_mentions(&error, refusal);
}

static void what_fuzzing_found_stays_mended(void **state) {
    (void)state;
    for (int i = 0; i < TW_COUNT(findings); i++) {
        char path[sizeof TESTS + 100];
        size_t size = 0;
        snprintf(path, sizeof path, TESTS "fuzz/found/%s/%s", findings[i].target, findings[i].name);
        uint8_t *bytes = read_file(path, &size);
        assert_outcome(findings[i].target, bytes, size, findings[i].refusal);
        free(bytes);
    }
}

static void assert_read_after_change(const char *name, const char *path, size_t place, uint8_t byte) {
    size_t size = 0;
    uint8_t *bytes = read_file(path, &size);
    assert_int_not_equal(bytes[place], byte);
    bytes[place] = byte;
    assert_outcome(name, bytes, size, NULL);
    free(bytes);
}

static void changed_files_get_past_their_checksums_and_lengths(void **state) {
    (void)state;
    enum { LAST_ERROR = 24 + 16 + 5 + 4 * 8, SECOND_RANK = 72 + 4 * (21 + 30 + 1) };
    static const char short_array[] = "\x93NUMPY\1\0\x37\0{'descr':'<i2','fortran_order':False,'shape':(3,5)}    ";
    assert_read_after_change("checkpoint", TESTS "cli/samples/checkpoint_v1", LAST_ERROR, 1);
    assert_read_after_change("tlr", TESTS "matrix/samples/waves_v1.tlr", SECOND_RANK, 7);
    assert_read_after_change("tlr", TESTS "matrix/samples/mixed_v3.tlr", SECOND_RANK, 15);
    assert_read_after_change("tlr", TESTS "matrix/samples/double_v3.tlr", SECOND_RANK, 15);
    assert_outcome("npy", (const uint8_t *)short_array, sizeof short_array - 1, NULL);
    assert_outcome("kaust", (const uint8_t[]){7, 6, 3, 1, 2, 1, 3, 2}, 8, NULL);
}

static void a_model_loads_nothing_from_outside_the_folder(void **state) {
    (void)state;
    static const char text[] = "# \"\naxis x from 0 to 1/2 cells 2\nfield u = load(\"../a/b.npy\")\n";
    assert_outcome("model", (const uint8_t *)text, strlen(text), "cannot read .._a_b.npy");
}

static void many_mutants_are_sound_models(void **state) {
    (void)state;
    static const char text[] =
        "param k = 2\naxis x from 0 to 1 cells 9 periodic\nfield u = sin(k*x)\nnext u = u/k + u*x\n";
    int sound = 0;
    for (unsigned seed = 0; seed < 100; seed++) {
        uint8_t bytes[300];
        memcpy(bytes, text, sizeof text);
        size_t size = mutate_model(bytes, strlen(text), sizeof bytes, seed);
        sound += size != strlen(text) && read_model((input){bytes, size}, NULL) == TW_OK;
    }
    assert_in_range(sound, 15, 85);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(what_fuzzing_found_stays_mended), scratch_test(changed_files_get_past_their_checksums_and_lengths),
        scratch_test(a_model_loads_nothing_from_outside_the_folder), scratch_test(many_mutants_are_sound_models)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
