#include <stdio.h>
#include <stdlib.h>

#include "base/half.h"
#include "scratch.h"

enum { IBM = 1, INT32 = 2, INT16 = 3, IEEE = 5, INT8 = 8 };

static void put(unsigned char *at, uint32_t bits, int size, bool little_endian) {
    for (int i = 0; i < size; i++) at[little_endian ? i : size - 1 - i] = (unsigned char)(bits >> 8 * i);
}

/* An IBM float is a sign, a power of 16 in excess 64, and a 24-bit fraction. */
static uint32_t negative_bits(int format, int size) {
    if (format == IBM) return size < 16 ? 0xc1000000 | (uint32_t)size << 20 : 0xc2000000 | (uint32_t)size << 16;
    return format == IEEE ? (tw_float_bits){(float)-size}.bits : (uint32_t)-size;
}

/* Writes minus the sample array, after one extended text header, with a stale count in each trace's header. */
static void write_survey(int format, bool little_endian) {
    unsigned char bytes[9000] = {0}, *at = bytes + 6800;
    int size = format == INT16 ? 2 : format == INT8 ? 1 : 4;
    put(bytes + 3220, 8, 2, little_endian);
    put(bytes + 3224, (uint32_t)format, 2, little_endian);
    put(bytes + 3504, 1, 2, little_endian);
    for (int i = 0; i < 6; i++) {
        put(at + 114, 462, 2, little_endian);
        at += 240;
        for (int j = 0; j < 8; j++, at += size) put(at, negative_bits(format, sample_value(i, j)), size, little_endian);
    }
    write_bytes("a.sgy", bytes, (size_t)(at - bytes));
}

static void reads_each_format_in_either_byte_order(void **state) {
    (void)state;
    const int formats[] = {IBM, INT32, INT16, IEEE};
    for (int i = 0; i < 2 * TW_COUNT(formats); i++) {
        write_survey(formats[i / 2], i % 2);
        assert_loads_sample("a.sgy", NULL, -1, 0);
    }
    write_survey(INT8, false);
    tw_array array = must_load("a.sgy", NULL);
    assert_true(element(&array, 2, 7, 0) == -sample_value(2, 7));
    free(array.data);
}

static void refuses_other_formats_and_cut_files(void **state) {
    (void)state;
    write_survey(4, false);
    assert_refused("a.sgy", NULL, "format is 4");
    write_survey(IEEE, false);
    assert_cuts_refused("a.sgy", 6800 + 271);
}

static void patch(long offset, int byte) {
    FILE *file = fopen("a.sgy", "r+b");
    assert_true(file && fseek(file, offset, SEEK_SET) == 0 && fputc(byte, file) == byte && fclose(file) == 0);
}

/* Before revision 2 these bytes are unassigned, and may hold anything. */
static void refuses_the_layouts_of_revision_2(void **state) {
    (void)state;
    const struct {
        long offset;
        const char *reason;
    } fields[] = {{3509, "additional trace headers"}, {3531, "trailer"}, {3271, "samples"}, {3527, "gap"}};
    for (int i = 0; i < 2 * TW_COUNT(fields); i++) {
        write_survey(IEEE, i % 2);
        patch(3500, 2);
        assert_loads_sample("a.sgy", NULL, -1, 0);
        patch(fields[i / 2].offset, 1);
        assert_refused("a.sgy", NULL, fields[i / 2].reason);
        patch(3500, 1);
        assert_loads_sample("a.sgy", NULL, -1, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(reads_each_format_in_either_byte_order),
                                       scratch_test(refuses_other_formats_and_cut_files),
                                       scratch_test(refuses_the_layouts_of_revision_2)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
