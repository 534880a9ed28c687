/* A fresh working directory for each test, and checks on the files in it. */
#ifndef TW_TESTS_IO_SCRATCH_H
#define TW_TESTS_IO_SCRATCH_H

#include "io/load.h"
#include "unit.h"

int scratch_enter(void **state);
int scratch_leave(void **state);
#define scratch_test(function) cmocka_unit_test_setup_teardown(function, scratch_enter, scratch_leave)

void write_bytes(const char *path, const void *bytes, size_t size);
void write_text(const char *path, const char *text);
void assert_file_holds(const char *path, const char *text);
int count_entries(const char *folder);

/* Notes that keep the latest message. */
tw_notes notes_into(tw_error *latest);
void assert_mentions(const tw_error *message, const char *part);

tw_array must_load(const char *path, const char *variable);
void assert_refused(const char *path, const char *variable, const char *reason);
/* Neither a file's start, nor any shorter one, loads. */
void assert_cuts_refused(const char *path, size_t longest);
double element(const tw_array *array, int64_t i, int64_t j, int64_t k);

/* The samples' array: 6 rows and 8 columns of distinct values, some above 127. */
static inline int sample_value(int i, int j) {
    return 40 * i + j + 1;
}
void assert_loads_sample(const char *path, const char *variable, double scale, double tolerance);

#endif
