#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/half.h"
#include "scratch.h"

static FILE *start_npy(int version, const char *type, bool fortran, const char *shape) {
    char header[200];
    int length = snprintf(header, sizeof header, "{'shape':%s, \"descr\" : '%s', 'fortran_order': %s}\n", shape, type,
                          fortran ? "True" : "False");
    FILE *file = fopen("a.npy", "wb");
    fprintf(file, "\x93NUMPY%c%c", version, 0);
    for (int i = 0; i < (version == 1 ? 2 : 4); i++) fputc(i ? 0 : length, file);
    fputs(header, file);
    return file;
}

static void put_value(FILE *file, const char *type, int value) {
    int size = type[2] - '0';
    uint64_t bits = (uint64_t)(int64_t)value;
    if (type[1] == 'f' && size == 2) bits = tw_f16_encode((float)value);
    if (type[1] == 'f' && size == 4) bits = (tw_float_bits){(float)value}.bits;
    if (type[1] == 'f' && size == 8) memcpy(&bits, &(double){value}, sizeof bits);
    for (int i = 0; i < size; i++) fputc((int)(bits >> 8 * (type[0] == '>' ? size - 1 - i : i) & 255), file);
}

static void write_sample(int version, const char *type, bool fortran, const char *shape, int sign) {
    FILE *file = start_npy(version, type, fortran, shape);
    for (int k = 0; k < 48; k++)
        put_value(file, type, sign * (fortran ? sample_value(k % 6, k / 6) : sample_value(k / 8, k % 8)));
    fclose(file);
}

static void reads_every_type_order_and_version(void **state) {
    (void)state;
    const char *types[] = {"<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "<i2", ">i2", "<i4",
                           ">i4", "<i8", ">i8", "|u1", "<u2", ">u2", "<u4", ">u8"};
    for (int i = 0; i < TW_COUNT(types); i++) {
        for (int fortran = 0; fortran < 2; fortran++) {
            int sign = types[i][1] == 'u' ? 1 : -1;
            write_sample(1 + i % 3, types[i], fortran, "(6, 8)", sign);
            assert_loads_sample("a.npy", NULL, sign, 0);
        }
    }
    write_sample(1, "<f8", false, "(1L, 6L, 1L, 8L,)", 1);
    assert_loads_sample("a.npy", NULL, 1, 0);
}

static void keeps_signs_booleans_and_wide_integers(void **state) {
    (void)state;
    const struct {
        const char *type;
        int stored, meant;
    } cases[] = {{"|i1", -100, -100}, {"|b1", 2, 1}, {"<i4", (1 << 24) + 1, (1 << 24) + 1}, {"<u2", 65535, 65535}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        FILE *file = start_npy(1, cases[i].type, false, "()");
        put_value(file, cases[i].type, cases[i].stored);
        fclose(file);
        tw_array array = must_load("a.npy", NULL);
        assert_true(element(&array, 0, 0, 0) == cases[i].meant);
        free(array.data);
    }
}

static void reads_a_large_solid_in_fortran_order(void **state) {
    (void)state;
    FILE *file = start_npy(1, ">i4", true, "(17, 19, 23)");
    for (int k = 0; k < 17 * 19 * 23; k++) put_value(file, ">i4", k);
    fclose(file);
    tw_array array = must_load("a.npy", NULL);
    for (int k = 0; k < 17 * 19 * 23; k++) assert_int_equal(element(&array, k % 17, k / 17 % 19, k / (17 * 19)), k);
    free(array.data);
}

static void refuses_what_it_would_misread(void **state) {
    (void)state;
    const char *cases[][3] = {
        {"<c8", "(6, 8)", "real numbers"},       {"<U2", "(6, 8)", "real numbers"},
        {"<M8[s]", "(6, 8)", "real numbers"},    {"<f8", "(6, 9)", "cut short"},
        {"<f8", "(6, 7)", "several arrays"},     {"<f8", "(6, -8)", "damaged"},
        {"<f8", "(2, 3, 2, 4)", "4 dimensions"}, {"<f8", "(4294967296, 4294967296, 48)", "cut short"},
    };
    for (int i = 0; i < TW_COUNT(cases); i++) {
        write_sample(1, cases[i][0], false, cases[i][1], 1);
        assert_refused("a.npy", NULL, cases[i][2]);
    }
    fclose(start_npy(1, "<f8", false, "(0, 8)"));
    assert_refused("a.npy", NULL, "no values");
    write_sample(2, "<f8", false, "(6, 8)", 1);
    assert_cuts_refused("a.npy", 440);
    assert_refused("a.npy", "u", "only a .nc");
}

static void refuses_what_is_no_array_file(void **state) {
    (void)state;
    write_text("text.npy", "1,2,3,4,5,6\n");
    mkdir("folder.npy", 0700);
    assert_refused("text.npy", NULL, "not a NumPy array");
    assert_refused("folder.npy", NULL, "not a file");
    assert_refused("absent.npy", NULL, "No such file");
    assert_refused("sheet.xlsx", NULL, ".npy .npz .nc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(reads_every_type_order_and_version),   scratch_test(keeps_signs_booleans_and_wide_integers),
        scratch_test(reads_a_large_solid_in_fortran_order), scratch_test(refuses_what_it_would_misread),
        scratch_test(refuses_what_is_no_array_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
