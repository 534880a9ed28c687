/* Charts are written, read back, and their pixels checked. */
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "plot/colours.h"
#include "tilewave_chart.h"
#include "unit.h"

/* Where a lone plot of SIDE x SIDE with no heading lies, and the first colour of the palette. */
enum { SIDE = 200, LEFT = 82, TOP = 36, BLUE = 0x1f5fa8, GREY = 0x9a9a9a };

static char path[] = "chart_XXXXXX";
static tw_error error;
static png_image image;
static unsigned char pixels[3 * 512 * 512];

static void draw(tw_chart_panel panel) {
    tw_chart chart = {.panels = &panel, .panel_count = 1, .width = SIDE, .height = SIDE};
    if (tw_chart_write(&chart, path, &error) != TW_OK) fail_msg("%s", error.message);
    image = (png_image){.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_file(&image, path));
    assert_true(image.format == PNG_FORMAT_RGB && PNG_IMAGE_SIZE(image) <= sizeof pixels);
    assert_true(png_image_finish_read(&image, NULL, pixels, 0, NULL));
}

static uint32_t at(int x, int y) {
    const unsigned char *p = pixels + 3 * ((TOP + y) * (int)image.width + LEFT + x);
    return (uint32_t)(p[0] << 16 | p[1] << 8 | p[2]);
}

static int count_blue(int left, int top, int right, int bottom) {
    int count = 0;
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++) count += at(x, y) == BLUE;
    return count;
}

static void points_and_bars_lie_where_a_log_axis_puts_them(void **state) {
    (void)state;
    double rows[][3] = {{1, 10, 0}, {3, 100, 900}, {2, -5, 1}};
    tw_chart_series points = {TW_CHART_POINTS,       .count = 3, .x = rows[0], .y = rows[0] + 1,
                              .spread = rows[0] + 2, .stride = 3};
    draw((tw_chart_panel){.x.to = 4, .y = {.from = 1, .to = 1e4, .log = true}, .series = &points, .series_count = 1});
    assert_int_equal(at(50, 150), BLUE);
    assert_int_equal(count_blue(150, 0, 151, SIDE), 150); /* from 1000 down off the axis */
    assert_int_equal(count_blue(90, 0, 110, SIDE), 0);
}

static void curves_stop_at_gaps_and_at_the_frame(void **state) {
    (void)state;
    double x[] = {-1e12, 1, 2, 3, 1e12}, y[] = {1, 1, NAN, 3, 3};
    tw_chart_series curve = {.count = 5, .x = x, .y = y};
    draw((tw_chart_panel){.x.to = 4, .y.to = 4, .series = &curve, .series_count = 1});
    assert_true(at(25, 150) == BLUE && at(175, 50) == BLUE);
    assert_int_equal(count_blue(55, 0, 145, SIDE), 0);
    assert_int_equal(count_blue(-LEFT, 0, -2, SIDE) + count_blue(SIDE + 2, 0, SIDE + 20, SIDE), 0);
}

static void a_histogram_counts_and_a_mark_stands_at_its_value(void **state) {
    (void)state;
    tw_chart_series series[] = {{TW_CHART_HISTOGRAM, .count = 5, .x = (double[]){0.5, 0.5, 0.5, 32.5, NAN}},
                                {TW_CHART_MARK, .count = 1, .x = (double[]){48}, .colour = 1}};
    draw((tw_chart_panel){.x.to = 64, .y.to = 4, .series = series, .series_count = 2});
    assert_int_equal(count_blue(0, 0, 1, SIDE), 150);
    assert_int_equal(count_blue(100, 0, 101, SIDE), 50);
    assert_true(count_blue(150, 0, 151, SIDE) > 100);
}

static void images_and_maps_take_their_colours_from_values(void **state) {
    (void)state;
    tw_colour_map map = tw_colour_map_make(true);
    float values[2][2] = {{-1, 0}, {NAN, 0.25F}};
    tw_chart_series spot = {TW_CHART_POINTS, .count = 1, .x = &(double){0}, .y = &(double){0}, .value = &(double){1}};
    draw((tw_chart_panel){.diverging = true,
                          .image = {.f32 = values[0], .rows = 2, .columns = 2, .row_stride = 1, .column_stride = 2},
                          .series = &spot,
                          .series_count = 1});
    assert_int_equal(at(10, 10), map.shades[0]);
    assert_int_equal(at(190, 10), GREY);
    assert_int_equal(at(10, 190), map.shades[TW_SHADES / 2]);
    assert_int_equal(at(50, 50), map.shades[TW_SHADES - 1]);
}

static void the_legend_keeps_clear_of_the_data(void **state) {
    (void)state;
    tw_chart_series rising = {.name = "y", .count = 2, .y = (double[]){0, 1}};
    draw((tw_chart_panel){.series = &rising, .series_count = 1});
    assert_int_equal(count_blue(0, 0, 60, 40), 40);
}

static void any_values_are_drawn_within_the_picture(void **state) {
    (void)state;
    static const double hard[][2] = {{0, 0},           {NAN, INFINITY}, {-1e299, 1e299},
                                     {1e-320, 2e-320}, {1, 1 + 1e-15},  {-1, 1e308}};
    for (int i = 0; i < 2 * TW_COUNT(hard); i++) {
        const double *v = hard[i / 2];
        tw_chart_series series[TW_CHART_MARK + 1];
        for (int k = 0; k <= TW_CHART_MARK; k++) series[k] = (tw_chart_series){k, "\xff", 2, v, v, v, v, .size = v[1]};
        tw_chart_axis axis = {.log = i % 2};
        draw((tw_chart_panel){"t", axis, axis, axis, .equal_scales = true, .series = series,
                              .series_count = TW_COUNT(series)});
        assert_int_equal(at(-LEFT, -TOP), 0xffffff);
    }
}

static void a_bad_chart_is_refused_and_the_old_file_kept(void **state) {
    (void)state;
    tw_chart_series no_values = {.count = 3};
    tw_chart_panel bad[] = {
        {.y = {.to = 1, .log = true}}, {.image.f32 = &(float){0}}, {.series = &no_values, .series_count = 1}};
    draw((tw_chart_panel){0});
    for (int i = 0; i < TW_COUNT(bad); i++) {
        assert_int_equal(tw_chart_write(&(tw_chart){.panels = &bad[i], .panel_count = 1}, path, &error), TW_INPUT);
        assert_non_null(strstr(error.message, "panel 1"));
    }
    assert_int_equal(tw_chart_write(&(tw_chart){0}, path, &error), TW_INPUT);
    assert_int_equal(access(path, R_OK), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(points_and_bars_lie_where_a_log_axis_puts_them),
        cmocka_unit_test(curves_stop_at_gaps_and_at_the_frame),
        cmocka_unit_test(a_histogram_counts_and_a_mark_stands_at_its_value),
        cmocka_unit_test(images_and_maps_take_their_colours_from_values),
        cmocka_unit_test(the_legend_keeps_clear_of_the_data),
        cmocka_unit_test(any_values_are_drawn_within_the_picture),
        cmocka_unit_test(a_bad_chart_is_refused_and_the_old_file_kept),
    };
    close(mkstemp(path));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
