#include "scratch.h"

#include <dirent.h>
#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

int scratch_enter(void **state) {
    char *folder = strdup(P_tmpdir "/tilewave-test-XXXXXX");
    *state = folder;
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int scratch_leave(void **state) {
    int failed = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return failed;
}

void write_bytes(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

void assert_file_holds(const char *path, const char *text) {
    char *found = NULL;
    assert_int_equal(tw_file_read(path, 1 << 20, &found, &(size_t){0}, NULL), TW_OK);
    assert_string_equal(found, text);
    free(found);
}

int count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    int count = -2;
    while (listing && readdir(listing)) count++;
    if (listing) closedir(listing);
    return count;
}

static void keep_note(void *latest, const char *message) {
    tw_error_set(latest, "%s", message);
}

tw_notes notes_into(tw_error *latest) {
    latest->message[0] = 0;
    return (tw_notes){keep_note, latest};
}

void assert_mentions(const tw_error *message, const char *part) {
    if (!strstr(message->message, part)) fail_msg("\"%s\" lacks \"%s\"", message->message, part);
}

typedef struct comparison {
    const char *expected;
} comparison;

static void compare_piece(void *context, const tw_array *piece) {
    comparison *c = context;
    size_t size = (size_t)tw_array_count(piece) * tw_type_size(piece->type);
    assert_memory_equal(piece->data, c->expected, size);
    c->expected += size;
}

/* With so many parts, those of a small file are shorter than its rows. */
enum { PARTS = 12 };

static void assert_same_by_parts(const char *path, const char *variable, const tw_array *whole) {
    comparison c = {whole->data};
    assert_int_equal(
        tw_load_in_turn(&(tw_input_request){.path = path, .variable = variable}, PARTS, compare_piece, &c, NULL),
        TW_OK);
    assert_int_equal(c.expected - (char *)whole->data, (size_t)tw_array_count(whole) * tw_type_size(whole->type));
}

tw_array must_load(const char *path, const char *variable) {
    tw_array array;
    tw_error error;
    if (tw_load(path, variable, NULL, &array, &error) != TW_OK) fail_msg("%s", error.message);
    assert_same_by_parts(path, variable, &array);
    return array;
}

void assert_refused(const char *path, const char *variable, const char *reason) {
    tw_array array;
    tw_error error = {"it loaded"};
    tw_error by_parts = {0};
    tw_load_outline(&(tw_input_request){.path = path, .variable = variable}, NULL, PARTS, &array, NULL, &by_parts);
    tw_status status = tw_load(path, variable, NULL, &array, &error);
    assert_string_equal(by_parts.message, error.message);
    assert_mentions(&error, reason);
    assert_mentions(&error, path);
    assert_int_equal(status, TW_INPUT);
    assert_null(array.data);
}

void assert_cuts_refused(const char *path, size_t longest) {
    char *bytes = NULL, cut[32];
    size_t size = 0;
    assert_int_equal(tw_file_read(path, 1 << 20, &bytes, &size, NULL), TW_OK);
    assert_true(longest < size);
    snprintf(cut, sizeof cut, "cut%s", strrchr(path, '.'));
    for (size_t length = 0; length <= longest; length += 1 + (longest - length) / 32) {
        write_bytes(cut, bytes, length);
        assert_refused(cut, NULL, "");
    }
    free(bytes);
}

double element(const tw_array *array, int64_t i, int64_t j, int64_t k) {
    assert_true(i < array->shape[0] && j < array->shape[1] && k < array->shape[2]);
    return tw_array_get(array, (int64_t[]){i, j, k});
}

void assert_loads_sample(const char *path, const char *variable, double scale, double tolerance) {
    tw_array array = must_load(path, variable);
    assert_int_equal(array.rank, 2);
    assert_int_equal(array.shape[0], 6);
    assert_int_equal(array.shape[1], 8);
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 8; j++)
            if (!(fabs(element(&array, i, j, 0) - scale * sample_value(i, j)) <= tolerance))
                fail_msg("%s[%d, %d] is %.17g", path, i, j, element(&array, i, j, 0));
    free(array.data);
}
