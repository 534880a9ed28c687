#include <stdio.h>
#include <stdlib.h>

#include "scratch.h"

static void assert_table(const char *text, int rows, int columns, const double *values) {
    write_text("a.CSV", text);
    tw_array array = must_load("a.CSV", NULL);
    if (array.rank != 2 || array.shape[0] != rows || array.shape[1] != columns) fail_msg("wrong shape for %s", text);
    for (int k = 0; k < rows * columns; k++)
        if (element(&array, k / columns, k % columns, 0) != values[k]) fail_msg("wrong value %d for %s", k, text);
    free(array.data);
}

static void reads_one_table_however_it_is_saved(void **state) {
    (void)state;
    const char *texts[] = {
        "1.5,-2,30\n4,0.25,6",
        "1.5, -2, 30\r\n4, .25, 6.\r\n",
        "1.5,-2,30\r4,0.25,6\r",
        "1.5,-2,30\r\r\n4,0.25,6\r\r\n",
        "\ufeff1,5;-2;30\n4;0,25;6\n",
        "1,5\t-2\t3,0E+01\n4\t2,5e-1\t6\n",
        "1,5 -2 30\n4 0,25 6\n",
        "   1.5  -2 \t 3.0D+01\n\t4  0.25  +6\n",
        "\"1,5\",\"\u22122\",\"30\"\n\" 4\",\"0,25\",\"6\"\n",
        "1.5,-2,30,\n,,,\n\n4,0.25,6\u00a0,\n  \n",
        "# 2 3\n1.5 -2 30 # top\n#more; a, b\n4 0.25 6#end\n",
        "Plate, run 3, 2024-05-17, cold\na,b,c\n-,\"m, dry\",°C\n1.5,-2,30\n4,0.25,6\n",
        "sep=;\nMessung;;\n1,5;-2;30\n4;0,25;6\n",
        ",a,b,c\n0,1.5,-2,30\n1,4,0.25,6\n",
        ",,,\n,1.5,-2,30\n,4,0.25,6\n",
        "well,a,b,c\n#1,1.5,-2,30\n\"two\nlines, 5\"\" wide\",4,0.25,6\n",
        "\"a\" \"b\" \"c\"\n\"1\" 1.5 -2 30\n\"2\" 4 0.25 6\n",
        "1.5|-2|30\n4|0.25|6\n",
        "Run 7\n1.5 -2 30\n4 0.25 6\n",
        "1,500;-2,000;30,000\n4,000;0,250;6,000\n",
    };
    for (int i = 0; i < TW_COUNT(texts); i++) assert_table(texts[i], 2, 3, (double[]){1.5, -2, 30, 4, 0.25, 6});
}

static void reads_single_rows_and_columns(void **state) {
    (void)state;
    assert_table("depth\n1.5\n2\n", 2, 1, (double[]){1.5, 2});
    assert_table("Report\n\"\"\ndepth\n1.5\n2\n", 2, 1, (double[]){1.5, 2});
    assert_table("1,5;\n2,25;\n", 2, 1, (double[]){1.5, 2.25});
    assert_table("1,5\n2,25\n", 2, 2, (double[]){1, 5, 2, 25});
    assert_table("depth\n1,5\n2\n", 2, 1, (double[]){1.5, 2});
    assert_table("\"1,234.5\",\"2,000\",\"1,234,567\"", 1, 3, (double[]){1234.5, 2000, 1234567});
    assert_table("1.234,5;2.000;1\u00a0000", 1, 3, (double[]){1234.5, 2000, 1000});
    assert_table("TRUE,False", 1, 2, (double[]){1, 0});
    assert_table("1 2 3", 1, 3, (double[]){1, 2, 3});
    assert_table("0.1", 1, 1, (double[]){0.1});
}

static void reads_a_table_longer_than_its_sample(void **state) {
    (void)state;
    FILE *file = fopen("long.txt", "w");
    for (int i = 0; i < 30000; i++) fprintf(file, "%d,5\t%d\n", i, -i);
    fclose(file);
    tw_array array = must_load("long.txt", NULL);
    assert_int_equal(array.shape[0], 30000);
    assert_true(element(&array, 29999, 0, 0) == 29999.5 && element(&array, 29999, 1, 0) == -29999);
    free(array.data);
}

static void points_at_mistakes_and_doubts(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"1,2,3\n4,5\n", ":2: this row has 2 values"},
        {"1,2\n\n3,4,5\n", ":3: this row has 3 values"},
        {"1,2,3\r\n4,,6\r\n", ":2: cell 2, \"\", is empty"},
        {"1\t\t3\n\t5\t6\n", ":1: cell 2"},
        {"1\n\"\"\n3\n", ":2: this row's value is missing"},
        {"speed\r\n\"\"\r\n2\r\n3\r\n", ":2: this row's value is missing"},
        {"1\n2\n\"\"\n", ":3: this row's value is missing"},
        {"1,n/a,3\n4,5,6\n", ":1: cell 2"},
        {"x,2,3\n4,5,6\n", ":1: cell 1"},
        {"nan,nan\n4,5\n", ":1: cell 1"},
        {"1,2\n#DIV/0!,4\n", ":2: cell 1"},
        {"#N/A\n1\n", ":1: cell 1"},
        {"1 2\n3 1.#INF\n", ":2: cell 2"},
        {"2O8\n1\n", ":1: cell 1"},
        {"(3.5)\n1\n", ":1: cell 1"},
        {"\uff11\n2\n", ":1: cell 1"},
        {"1,2\n3,1e999\n", ":2: cell 2"},
        {"1,2\n3,0x10\n", ":2: cell 2"},
        {"1,2\n3,4e\n", ":2: cell 2"},
        {"lead\n<5\n7\n", ":2: cell 1"},
        {"1,2\nTotal,3\n", ":2: cell 1"},
        {"a,1,2\nb,3,4\n", "remove labels"},
        {",2,1\n5,1,2\n3,1,2\n4,1,2\n", ":1: cell 1"},
        {"n,v\n\"a,1\nb,2\n\"c,3\nd,4\n", ":2: a quote opens"},
        {"1,500\t2,300\n1,800\t2,100\n", "thousands"},
        {"1.500;900\n2.300;40\n", "thousands"},
        {"\"1,500\",900\n", "thousands"},
        {"1,5;2.5\n", "one decimal mark"},
        {"1,05\n2,50\n", "decimal comma"},
        {"a,b\n", "no row of numbers"},
        {"", "empty"},
    };
    for (int i = 0; i < TW_COUNT(cases); i++) {
        write_text("a.csv", cases[i][0]);
        assert_refused("a.csv", NULL, cases[i][1]);
    }
    write_bytes("a.csv", "1\0,\0", 4);
    assert_refused("a.csv", NULL, "UTF-8");
}

static void notes_headings(void **state) {
    (void)state;
    const char *cases[][2] = {{"a,b\n1,2\n", "skipped 1 heading line, down to \"a,b\""},
                              {"speed\nabout 1\n2\n", "skipped 2 heading lines, down to \"about 1\""},
                              {"0,1,2\n7,8,9\n", "if it is a heading"}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        tw_error note;
        tw_notes notes = notes_into(&note);
        tw_array array;
        write_text("a.tsv", cases[i][0]);
        assert_int_equal(tw_load("a.tsv", NULL, &notes, &array, NULL), TW_OK);
        assert_mentions(&note, cases[i][1]);
        free(array.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(reads_one_table_however_it_is_saved),
        scratch_test(reads_single_rows_and_columns),
        scratch_test(reads_a_table_longer_than_its_sample),
        scratch_test(points_at_mistakes_and_doubts),
        scratch_test(notes_headings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
