/* Fits a panel's scales to its data, and draws its parts in order. */
#include "plot/chart/panel.h"

#include <stdlib.h>

#include "plot/shrink.h"

enum { BAR_GAP = 12, BAR_WIDTH = 14, OVERHANG = 60 };

static bool has_image(const tw_chart_panel *panel) {
    return panel->image.f64 || panel->image.f32;
}

bool tw_panel_has_colours(const tw_chart_panel *panel) {
    for (int i = 0; i < panel->series_count; i++)
        if (panel->series[i].value) return true;
    return has_image(panel);
}

static tw_axis_scale empty_scale(const tw_chart_axis *axis) {
    return (tw_axis_scale){{INFINITY, -INFINITY}, axis->log};
}

static void widen(tw_axis_scale *scale, double value) {
    double units = tw_scale_units(scale, value);
    scale->range = (tw_range){fmin(scale->range.lo, units), fmax(scale->range.hi, units)};
}

/* Takes the caller's range if there is one, and otherwise leaves a margin, a share of the span, around the data. */
static void settle(tw_axis_scale *scale, const tw_chart_axis *axis, double margin) {
    tw_range r = scale->range;
    if (axis->from != axis->to) {
        scale->range = (tw_range){tw_scale_units(scale, axis->from), tw_scale_units(scale, axis->to)};
    } else if (r.lo > r.hi) {
        scale->range = (tw_range){0, 1};
    } else if (r.hi - r.lo <= fmax(1e-12 * fabs(r.hi), 1e-290)) {
        double room = scale->log || fabs(r.hi) < 1e-280 ? 1 : fabs(r.hi) / 10;
        scale->range = (tw_range){r.hi - room, r.hi + room};
    } else {
        scale->range = (tw_range){r.lo - margin * (r.hi - r.lo), r.hi + margin * (r.hi - r.lo)};
    }
}

static void fit_x(tw_plot *plot) {
    const tw_chart_panel *panel = plot->panel;
    plot->x = empty_scale(&panel->x);
    for (const tw_chart_series *s = panel->series; s != panel->series + panel->series_count; s++)
        for (int64_t i = 0; i < s->count; i++) widen(&plot->x, tw_series_at(s, s->x, i));
    settle(&plot->x, &panel->x, 0.03);
}

static void widen_y(tw_plot *plot, const tw_chart_series *s) {
    if (s->style == TW_CHART_HISTOGRAM) {
        double counts[TW_CHART_BINS];
        tw_plot_count_bins(plot, s, counts);
        widen(&plot->y, plot->y.log ? 0.7 : 0);
        for (int bin = 0; bin < TW_CHART_BINS; bin++) widen(&plot->y, counts[bin]);
    }
    for (int64_t i = 0; tw_series_has_y(s) && i < s->count; i++) {
        double y = tw_series_at(s, s->y, i), spread = s->spread ? tw_series_at(s, s->spread, i) : 0;
        widen(&plot->y, y);
        widen(&plot->y, y + spread);
        if (!plot->y.log) widen(&plot->y, y - spread);
    }
}

static void fit_y(tw_plot *plot) {
    const tw_chart_panel *panel = plot->panel;
    bool stands_on_zero = false;
    plot->y = empty_scale(&panel->y);
    for (int i = 0; i < panel->series_count; i++) {
        widen_y(plot, &panel->series[i]);
        stands_on_zero |= panel->series[i].style == TW_CHART_HISTOGRAM;
    }
    stands_on_zero &= !panel->y.log && panel->y.from == panel->y.to && plot->y.range.lo == 0;
    settle(&plot->y, &panel->y, 0.05);
    if (stands_on_zero) plot->y.range.lo = 0;
}

static void fit_to_image(tw_plot *plot) {
    const tw_chart_image *image = &plot->panel->image;
    plot->x.range = image->left != image->right ? (tw_range){image->left, image->right}
                                                : (tw_range){-0.5, (double)image->columns - 0.5};
    plot->y.range = image->top != image->bottom ? (tw_range){image->bottom, image->top}
                                                : (tw_range){(double)image->rows - 0.5, -0.5};
}

static void equalise_scales(tw_plot *plot) {
    double aspect = fabs((plot->x.range.hi - plot->x.range.lo) / (plot->y.range.hi - plot->y.range.lo));
    tw_rectangle room = plot->area;
    int width = (int)fmax(fmin(round(room.height * aspect), room.width), 16);
    int height = (int)fmax(fmin(round(room.width / aspect), room.height), 16);
    plot->area = (tw_rectangle){room.x + (room.width - width) / 2, room.y + (room.height - height) / 2, width, height};
}

static void fit_colour(tw_plot *plot, const double *pixels, int pixel_count) {
    const tw_chart_panel *panel = plot->panel;
    plot->colour = empty_scale(&panel->colour);
    for (int i = 0; i < pixel_count; i++) widen(&plot->colour, pixels[i]);
    for (const tw_chart_series *s = panel->series; s != panel->series + panel->series_count; s++)
        for (int64_t i = 0; s->value && i < s->count; i++) widen(&plot->colour, tw_series_at(s, s->value, i));
    double limit = fmax(-plot->colour.range.lo, plot->colour.range.hi);
    if (panel->diverging) plot->colour.range = (tw_range){-limit, limit};
    settle(&plot->colour, &panel->colour, 0);
    plot->map = tw_colour_map_make(panel->diverging);
}

uint32_t tw_plot_shade(const tw_plot *plot, double value) {
    return tw_colour_map_at(&plot->map, tw_scale_fraction(&plot->colour, value));
}

typedef struct raster {
    const tw_plot *plot;
    int rows, columns;
    double *pixels;
} raster;

/* An image is averaged down to the plot's size but never up, so that the edges of large cells stay sharp. */
static raster shrink_image(const tw_plot *plot) {
    const tw_chart_image *image = &plot->panel->image;
    bool packed = !image->row_stride && !image->column_stride;
    tw_array plane = {.data = image->f64 ? (void *)image->f64 : (void *)image->f32,
                      .type = image->f64 ? TW_F64 : TW_F32,
                      .rank = 2,
                      .shape = {image->rows, image->columns, 1},
                      .stride = {packed ? image->columns : image->row_stride, packed ? 1 : image->column_stride}};
    raster r = {plot, (int)tw_min(image->rows, plot->area.height), (int)tw_min(image->columns, plot->area.width), NULL};
    r.pixels = malloc((size_t)r.rows * (size_t)r.columns * sizeof *r.pixels);
    if (r.pixels) tw_shrink_plane(&plane, r.rows, r.columns, r.pixels);
    return r;
}

static uint32_t raster_colour(const void *context, int x, int y) {
    const raster *r = context;
    int row = y * r->rows / r->plot->area.height, column = x * r->columns / r->plot->area.width;
    return tw_plot_shade(r->plot, r->pixels[row * r->columns + column]);
}

static tw_plot_axis axis_of(tw_axis_scale scale, const tw_chart_axis *given) {
    return (tw_plot_axis){.scale = scale, .label = given->label, .overhang = OVERHANG, .has_grid = true};
}

static void draw_axes(const tw_plot *plot) {
    tw_rectangle area = plot->area;
    tw_plot_axis x = axis_of(plot->x, &plot->panel->x), y = axis_of(plot->y, &plot->panel->y);
    tw_draw_frame(plot->canvas, area, TW_COLOUR_PAPER);
    tw_draw_x_axis(plot->canvas, area, &x);
    tw_draw_y_axis(plot->canvas, area, &y);
    if (!plot->panel->title) return;
    tw_text_style style = {.size = 15, .colour = TW_COLOUR_INK, .anchor = 0.5, .room = area.width + OVERHANG};
    tw_canvas_text(plot->canvas, (tw_canvas_point){area.x + area.width / 2.0, area.y - 15}, style, plot->panel->title);
}

static void draw_colour_bar(const tw_plot *plot) {
    tw_rectangle bar = {plot->area.x + plot->area.width + BAR_GAP, plot->area.y, BAR_WIDTH, plot->area.height};
    tw_plot_axis axis = axis_of(plot->colour, &plot->panel->colour);
    tw_draw_colour_bar(plot->canvas, bar, &plot->map, &axis);
}

tw_status tw_plot_draw(tw_canvas *canvas, const tw_chart_panel *panel, tw_rectangle room, tw_error *error) {
    tw_plot plot = {.panel = panel, .canvas = canvas, .area = room};
    raster image = {0};
    if (has_image(panel)) {
        fit_to_image(&plot);
    } else {
        fit_x(&plot);
        fit_y(&plot);
    }
    if (panel->equal_scales) equalise_scales(&plot);
    if (has_image(panel)) {
        image = shrink_image(&plot);
        if (!image.pixels) return tw_fail_memory(error);
    }
    fit_colour(&plot, image.pixels, image.rows * image.columns);
    draw_axes(&plot);
    if (image.pixels) tw_canvas_paint(canvas, plot.area, raster_colour, &image);
    free(image.pixels);
    for (int i = 0; i < panel->series_count; i++) tw_plot_draw_series(&plot, i);
    if (tw_panel_has_colours(panel)) draw_colour_bar(&plot);
    tw_plot_draw_legend(&plot);
    return TW_OK;
}
