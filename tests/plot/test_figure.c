#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/example_run.h"
#include "plot/figure/page.h"
#include "plot/shrink.h"

static double overlap(double cell, double cells, double pixel, double pixels) {
    return pixels * fmax(0, fmin((cell + 1) / cells, (pixel + 1) / pixels) - fmax(cell / cells, pixel / pixels));
}

static void assert_area_means(const tw_array *plane, int rows, int columns) {
    double pixels[64];
    tw_shrink_plane(plane, rows, columns, pixels);
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            double mean = 0;
            for (int64_t i = 0; i < plane->shape[0]; i++)
                for (int64_t j = 0; j < plane->shape[1]; j++)
                    mean += overlap(i, plane->shape[0], row, rows) * overlap(j, plane->shape[1], column, columns) *
                            tw_array_get(plane, (int64_t[]){i, j, 0});
            assert_true(fabs(pixels[row * columns + column] - mean) < 1e-8);
        }
    }
}

static void shrinking_gives_area_means(void **state) {
    (void)state;
    const int cases[][4] = {{1, 1, 3, 2}, {3, 2, 7, 5}, {8, 8, 8, 8}, {31, 17, 4, 6}, {3, 4500, 2, 7}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        example_run *run = example_create((tw_type)(i % 4), cases[i][0], cases[i][1], 0);
        tw_array plane = example_snapshot(run, 0, 0).fields[0];
        tw_array turned = {plane.data, plane.type, 2, {plane.shape[1], plane.shape[0], 1}, {1, plane.stride[0], 0}};
        assert_area_means(&plane, cases[i][2], cases[i][3]);
        assert_area_means(&turned, cases[i][2], cases[i][3]);
        example_destroy(run);
    }
}

static void a_small_window_changes_no_bit(void **state) {
    (void)state;
    const int cases[][4] = {{300, 50, 7, 9}, {300, 50, 2, 9}, {9, 4500, 4, 7}, {5, 900, 16, 4}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        example_run *run = example_create(TW_F32, cases[i][0], cases[i][1], 0);
        tw_array plane = example_snapshot(run, 0, 0).fields[0];
        tw_plane_window window = tw_plane_window_on(&plane);
        window.most_points = 2048;
        double whole[64] = {0}, by_parts[64] = {0};
        tw_shrink_plane(&plane, cases[i][2], cases[i][3], whole);
        tw_shrink_plane_through(&window, cases[i][2], cases[i][3], by_parts);
        assert_memory_equal(whole, by_parts, sizeof whole);
        assert_in_range(tw_box_count(&window.box), 1, window.most_points);
        example_destroy(run);
    }
}

static void shrinking_a_line_keeps_spikes_and_gaps(void **state) {
    (void)state;
    double values[] = {0, 9, 1, 5, 4, -7, 1, NAN, 2}, extremes[6];
    tw_array line = tw_array_packed(values, TW_F64, 1, (int64_t[]){9});
    tw_shrink_line((tw_plane_window[]){tw_plane_window_on(&line)}, 3, extremes);
    assert_memory_equal(extremes, ((double[]){0, 9, 5, -7}), 4 * sizeof(double));
    assert_true(isnan(extremes[4]) && isnan(extremes[5]));
}

static void ticks_are_round_and_short(void **state) {
    (void)state;
    const struct {
        tw_range range;
        const char *first, *last, *legend;
        double first_fraction;
    } cases[] = {
        {{0, 1}, "0.0", "1.0", "", 0},
        {{3000, -1000}, "−1000", "3000", "", 1},
        {{-2.5e-9, 2.5e-9}, "−2", "2", "×1e-9", 0.1},
        {{300, 300.0005}, "0", "5", "×1e-4 +300", 0},
    };
    for (int i = 0; i < TW_COUNT(cases); i++) {
        tw_ticks ticks = tw_ticks_choose(cases[i].range, 5);
        assert_string_equal(ticks.labels[0], cases[i].first);
        assert_string_equal(ticks.labels[ticks.count - 1], cases[i].last);
        assert_string_equal(ticks.legend, cases[i].legend);
        assert_true(fabs(ticks.fractions[0] - cases[i].first_fraction) < 1e-6);
    }
}

static double luma(uint32_t colour) {
    return 0.2126 * (colour >> 16) + 0.7152 * (colour >> 8 & 255) + 0.0722 * (colour & 255);
}

static void colour_maps_are_ordered_by_lightness(void **state) {
    (void)state;
    tw_colour_map rising = tw_colour_map_make(false), diverging = tw_colour_map_make(true);
    for (int i = 5; i < TW_SHADES; i += 5) {
        assert_true(luma(rising.shades[i]) > luma(rising.shades[i - 5]));
        assert_int_equal(luma(diverging.shades[i]) > luma(diverging.shades[i - 5]), i <= TW_SHADES / 2);
    }
}

static tw_figure *figure_of(const example_run *run) {
    tw_figure *figure = NULL;
    assert_int_equal(tw_figure_create(&run->dataset, &figure, NULL), TW_OK);
    return figure;
}

/* At fractions of the way across and up a panel. */
static uint32_t colour_at(tw_figure *figure, int panel, double across, double up) {
    tw_picture picture = tw_figure_draw(figure);
    tw_rectangle area = figure->panels[panel].area;
    const unsigned char *pixel = picture.rgb + 3 * ((area.y + (int)((1 - up) * area.height)) * picture.width + area.x +
                                                    (int)(across * area.width));
    return (uint32_t)(pixel[0] << 16 | pixel[1] << 8 | pixel[2]);
}

static void set(example_run *run, int i, int j, double value) {
    *(double *)tw_array_at(&run->arrays[0], (int64_t[]){i, j, 0}) = value;
}

static void images_have_x_across_and_y_up(void **state) {
    (void)state;
    example_run *run = example_create(TW_F64, 4, 2, 0);
    tw_figure *figure = figure_of(run);
    tw_snapshot snapshot = example_snapshot(run, 0, 0);
    set(run, 3, 0, 100), set(run, 0, 1, -100), set(run, 3, 1, NAN);
    tw_figure_update(figure, &snapshot);
    assert_int_equal(figure->panels[0].area.width, 2 * figure->panels[0].area.height);
    assert_int_equal(colour_at(figure, 0, 0.9, 0.1), figure->diverging.shades[TW_SHADES - 1]);
    assert_int_equal(colour_at(figure, 0, 0.1, 0.9), figure->diverging.shades[0]);
    assert_int_equal(colour_at(figure, 0, 0.1, 0.1), figure->diverging.shades[TW_SHADES / 2]);
    assert_int_equal(colour_at(figure, 0, 0.9, 0.9), 0x9a9a9a);

    /* The range stays as it is when a later frame needs less. */
    snapshot = example_snapshot(run, 0, 0);
    tw_figure_update(figure, &snapshot);
    assert_int_equal(colour_at(figure, 0, 0.1, 0.1), figure->diverging.shades[TW_SHADES / 2]);
    tw_figure_destroy(figure);
    example_destroy(run);
}

static void depths_and_rows_run_down_wherever_they_are_declared(void **state) {
    (void)state;
    const char *names[][2] = {{"x", "depth"}, {"depth", "x"}, {"row", "column"}};
    for (int i = 0; i < TW_COUNT(names); i++) {
        bool first_runs_down = i > 0;
        example_run *run = example_create(TW_F64, first_runs_down ? 2 : 4, first_runs_down ? 4 : 2, 0);
        for (int axis = 0; axis < 2; axis++) run->fields[0].dimensions[axis].axis = names[i][axis];
        tw_figure *figure = figure_of(run);
        tw_snapshot snapshot = example_snapshot(run, 0, 0);
        set(run, first_runs_down ? 0 : 3, first_runs_down ? 3 : 0, NAN);
        tw_figure_update(figure, &snapshot);
        assert_int_equal(figure->panels[0].area.width, 2 * figure->panels[0].area.height);
        assert_int_equal(colour_at(figure, 0, 0.9, 0.9), 0x9a9a9a);
        tw_figure_destroy(figure);
        example_destroy(run);
    }
}

static void solids_show_middle_slices_and_records_run_downwards(void **state) {
    (void)state;
    example_run *run = example_create(TW_F32, 5, 6, 7);
    tw_figure *figure = figure_of(run);
    tw_snapshot snapshot = example_snapshot(run, 0, 5);
    tw_figure_update(figure, &snapshot);
    const int64_t corners[3][TW_AXES] = {{0, 0, 3}, {0, 3, 0}, {2, 0, 0}};
    for (int view = 0; view < 3; view++)
        assert_true(fabs(figure->panels[view].sketch->values[0] - example_value(0, 0, 5, corners[view])) < 1e-9);
    assert_string_equal(figure->remark, "1 more not shown");
    assert_int_equal(colour_at(figure, 6, 0.01, 0.99), figure->sequential.shades[0]);
    assert_int_equal(colour_at(figure, 6, 0.99, 0.01), figure->sequential.shades[TW_SHADES - 1]);
    tw_figure_destroy(figure);
    example_destroy(run);
}

static void constant_and_extreme_values_can_be_drawn(void **state) {
    (void)state;
    const double values[] = {0, 0.1, -3e-310, 1.7e308, INFINITY};
    for (int i = 0; i < TW_COUNT(values); i++) {
        example_run *run = example_create(TW_F64, 3, 3, 0);
        run->dataset.field_count = 1, run->dataset.title = "not UTF-8: \xff";
        tw_figure *figure = figure_of(run);
        tw_snapshot snapshot = example_snapshot(run, 0, 0);
        for (int k = 0; k < 9; k++) set(run, k / 3, k % 3, values[i]);
        tw_figure_update(figure, &snapshot);
        uint32_t middle = (values[i] == 0.1 ? figure->sequential : figure->diverging).shades[TW_SHADES / 2];
        assert_int_equal(colour_at(figure, 0, 0.33, 0.66), values[i] > 1 ? 0x9a9a9a : middle);
        tw_figure_destroy(figure);
        example_destroy(run);
    }
}

static void assert_is_picture(const char *path) {
    tw_array grey = must_load(path, NULL);
    int64_t dark = 0, count = tw_array_count(&grey);
    for (int64_t k = 0; k < count; k++) dark += ((double *)grey.data)[k] < 0.5;
    assert_in_range(dark, 1000, count * 3 / 4);
    free(grey.data);
}

static void every_shape_of_run_gives_a_png(void **state) {
    (void)state;
    const int64_t shapes[][3] = {{1, 0, 0}, {3000, 0, 0}, {1, 9, 0}, {2, 900, 0}, {900, 2, 0}, {4, 1, 4}, {3, 4, 5}};
    for (int i = 0; i < TW_COUNT(shapes); i++) {
        example_run *run = example_create(TW_F16, shapes[i][0], shapes[i][1], shapes[i][2]);
        if (i % 2)
            example_write(run, "a.png", 0, i);
        else
            example_write_sweep(run, "a.png");
        assert_is_picture("a.png");
        assert_int_equal(count_entries("."), 1);
        example_destroy(run);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shrinking_gives_area_means),
        cmocka_unit_test(a_small_window_changes_no_bit),
        cmocka_unit_test(shrinking_a_line_keeps_spikes_and_gaps),
        cmocka_unit_test(ticks_are_round_and_short),
        cmocka_unit_test(colour_maps_are_ordered_by_lightness),
        cmocka_unit_test(images_have_x_across_and_y_up),
        cmocka_unit_test(depths_and_rows_run_down_wherever_they_are_declared),
        cmocka_unit_test(solids_show_middle_slices_and_records_run_downwards),
        cmocka_unit_test(constant_and_extreme_values_can_be_drawn),
        scratch_test(every_shape_of_run_gives_a_png),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
