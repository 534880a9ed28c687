/* Draws a figure's heading, panels and colour bars. */
#include <math.h>
#include <stdio.h>

#include "io/figure/page.h"

enum {
    PAPER = 0xffffff,
    INK = 0x1c1c1c,
    SOFT_INK = 0x5c5c5c,
    RULE = 0x8c8c8c,
    GRID = 0xebebeb,
    CURVE = 0x1f5fa8,
    NOT_FINITE = 0x9a9a9a
};
enum { TICK = 4, LONGEST_TEXT = 640 };

/* Averaging leaves rounding noise on a constant, which is not worth a whole colour bar. */
static bool is_constant(tw_range range) {
    return range.hi - range.lo <= fmax(1e-12 * fabs(range.hi), 1e-300);
}

static tw_range range_of(const tw_subject *subject) {
    tw_range range = subject->values;
    if (!is_constant(range)) return range;
    double room = fabs(range.hi) > 1e-290 ? fabs(range.hi) / 10 : 1;
    return (tw_range){range.hi - room, range.hi + room};
}

static tw_range line_range_of(const tw_subject *subject) {
    tw_range range = range_of(subject);
    double margin = (range.hi - range.lo) / 20;
    return (tw_range){range.hi + margin, range.lo - margin};
}

static double fraction_of(tw_range range, double value) {
    return (value - range.lo) / (range.hi - range.lo);
}

typedef struct shading {
    const tw_colour_map *map;
    tw_range range;
    const double *values;
    int x_stride, y_stride;
} shading;

/* A slight undershoot does not make data signed. */
static shading shading_of(const tw_figure *figure, const tw_subject *subject) {
    tw_range range = range_of(subject);
    double limit = fmax(-range.lo, range.hi);
    if (fmin(-range.lo, range.hi) <= 0.05 * limit) return (shading){.map = &figure->sequential, .range = range};
    return (shading){.map = &figure->diverging, .range = {-limit, limit}};
}

static uint32_t shade(const void *context, int x, int y) {
    const shading *s = context;
    double value = s->values[x * s->x_stride + y * s->y_stride];
    if (!tw_is_drawable(value)) return NOT_FINITE;
    double level = fraction_of(s->range, value) * TW_SHADES;
    return s->map->shades[level <= 0 ? 0 : level >= TW_SHADES ? TW_SHADES - 1 : (int)level];
}

static void draw_box(tw_canvas *canvas, tw_rectangle area, uint32_t colour) {
    tw_canvas_fill(canvas, (tw_rectangle){area.x - 1, area.y - 1, area.width + 2, area.height + 2}, RULE);
    tw_canvas_fill(canvas, area, colour);
}

static int pixel_at(double fraction, int start, int length) {
    return start + (int)fmin(fmax(fraction * length, 0), length - 1);
}

static void draw_axis_name(tw_canvas *canvas, tw_point at, const char *name, const tw_ticks *ticks, bool upwards,
                           int room) {
    char text[LONGEST_TEXT];
    snprintf(text, sizeof text, *ticks->legend ? "%s  (%s)" : "%s", name, ticks->legend);
    tw_canvas_text(canvas, at, (tw_text_style){14, INK, 0.5, room + 20, upwards}, text);
}

static void draw_bottom_axis(tw_canvas *canvas, const tw_panel *panel, const char *name) {
    tw_rectangle area = panel->area;
    tw_ticks ticks = tw_ticks_choose(panel->sketch->across, area.width / 56.0);
    int bottom = area.y + area.height;
    for (int i = 0; i < ticks.count; i++) {
        int x = pixel_at(ticks.fractions[i], area.x, area.width);
        if (panel->sketch->kind == TW_SKETCH_LINE)
            tw_canvas_fill(canvas, (tw_rectangle){x, area.y, 1, area.height}, GRID);
        if (!panel->labels_below) continue;
        bool meets_neighbour = !panel->labels_left && i == 0 && ticks.fractions[i] * area.width < 8;
        tw_canvas_fill(canvas, (tw_rectangle){x, bottom + 1, 1, TICK}, RULE);
        if (!meets_neighbour)
            tw_canvas_text(canvas, (tw_point){x, bottom + 15}, (tw_text_style){.size = 12, SOFT_INK, 0.5},
                           ticks.labels[i]);
    }
    if (panel->labels_below)
        draw_axis_name(canvas, (tw_point){area.x + area.width / 2.0, bottom + 35}, name, &ticks, false, area.width);
}

static void draw_left_axis(tw_canvas *canvas, const tw_panel *panel, tw_range range, const char *name) {
    tw_rectangle area = panel->area;
    tw_ticks ticks = tw_ticks_choose(range, area.height / 40.0);
    for (int i = 0; i < ticks.count; i++) {
        int y = pixel_at(ticks.fractions[i], area.y, area.height);
        if (panel->sketch->kind == TW_SKETCH_LINE)
            tw_canvas_fill(canvas, (tw_rectangle){area.x, y, area.width, 1}, GRID);
        if (!panel->labels_left) continue;
        tw_canvas_fill(canvas, (tw_rectangle){area.x - 1 - TICK, y, TICK, 1}, RULE);
        tw_canvas_text(canvas, (tw_point){area.x - 8, y}, (tw_text_style){.size = 12, SOFT_INK, 1, 42},
                       ticks.labels[i]);
    }
    if (panel->labels_left)
        draw_axis_name(canvas, (tw_point){area.x - 58, area.y + area.height / 2.0}, name, &ticks, true, area.height);
}

static void draw_curve(tw_canvas *canvas, const tw_panel *panel, tw_range range) {
    const tw_sketch *sketch = panel->sketch;
    tw_rectangle area = panel->area;
    tw_point points[2 * TW_WIDEST_PANEL];
    for (int i = 0; i < 2 * sketch->bins; i++) {
        int bin = i / 2;
        double within = sketch->values[i] == sketch->values[i ^ 1] ? 0.5 : 0.25 + 0.5 * (i % 2);
        double down = fmin(fmax(fraction_of(range, sketch->values[i]), 0), 1);
        points[i] = (tw_point){area.x + (bin + within) / sketch->bins * area.width,
                               tw_is_drawable(sketch->values[i]) ? area.y + down * area.height : NAN};
    }
    tw_canvas_line(canvas, points, 2 * sketch->bins, CURVE);
}

static void draw_contents(const tw_figure *figure, const tw_panel *panel) {
    const tw_subject *subject = panel->subject;
    const tw_sketch *sketch = panel->sketch;
    draw_bottom_axis(figure->canvas, panel, subject->field ? subject->field->dimensions[panel->across].axis : "point");
    if (sketch->kind == TW_SKETCH_LINE) {
        draw_left_axis(figure->canvas, panel, line_range_of(subject), subject->name);
        draw_curve(figure->canvas, panel, line_range_of(subject));
        return;
    }
    draw_left_axis(figure->canvas, panel, sketch->down,
                   subject->field ? subject->field->dimensions[panel->upright].axis : "t");
    shading image = shading_of(figure, subject);
    image.values = sketch->values;
    image.x_stride = sketch->kind == TW_SKETCH_RECORD ? 1 : panel->area.height;
    image.y_stride = sketch->kind == TW_SKETCH_RECORD ? panel->area.width : 1;
    if (sketch->down.lo > sketch->down.hi) {
        image.values += (panel->area.height - 1) * image.y_stride;
        image.y_stride = -image.y_stride;
    }
    tw_canvas_paint(figure->canvas, panel->area, shade, &image);
}

/* The subject's name, and where it is cut if it is a solid. */
static void describe(const tw_panel *panel, char text[LONGEST_TEXT]) {
    const tw_subject *subject = panel->subject;
    if (panel->cut < 0) {
        snprintf(text, LONGEST_TEXT, "%s%s", subject->name, subject->field && subject->field->fixed ? " (fixed)" : "");
        return;
    }
    const tw_dimension *cut = &subject->field->dimensions[panel->cut];
    int64_t middle = cut->count / 2;
    double place = cut->first + (double)middle * cut->spacing;
    snprintf(text, LONGEST_TEXT, "%s at %s = %.4g", subject->name, cut->axis,
             fabs(place) < 1e-9 * cut->spacing ? 0 : place);
}

static void draw_panel(const tw_figure *figure, const tw_panel *panel) {
    const tw_dataset *dataset = figure->dataset;
    tw_rectangle area = panel->area;
    char title[LONGEST_TEXT];
    if (dataset->sweep_name)
        snprintf(title, sizeof title, "%s = %.5g", dataset->sweep_name, dataset->sweep_values[panel->member]);
    else
        describe(panel, title);
    tw_text_style style = {.size = dataset->sweep_name ? 12 : 15, INK, 0.5, area.width + 12};
    tw_canvas_text(figure->canvas, (tw_point){area.x + area.width / 2.0, area.y - style.size + 1}, style, title);
    bool empty = panel->sketch->kind == TW_SKETCH_NONE;
    draw_box(figure->canvas, area, empty ? GRID : PAPER);
    if (empty)
        tw_canvas_text(figure->canvas, (tw_point){area.x + area.width / 2.0, area.y + area.height / 2.0}, style,
                       "no result");
    else
        draw_contents(figure, panel);
}

static void draw_bar(const tw_figure *figure, const tw_subject *subject) {
    tw_canvas *canvas = figure->canvas;
    tw_rectangle bar = subject->bar;
    shading scale = shading_of(figure, subject);
    draw_box(canvas, bar, PAPER);
    for (int y = 0; y < bar.height; y++)
        tw_canvas_fill(canvas, (tw_rectangle){bar.x, bar.y + y, bar.width, 1},
                       scale.map->shades[(bar.height - 1 - y) * TW_SHADES / bar.height]);
    tw_ticks ticks = tw_ticks_choose((tw_range){scale.range.hi, scale.range.lo}, fmax(5.1, bar.height / 36.0));
    for (int i = 0; i < ticks.count; i++) {
        int y = pixel_at(ticks.fractions[i], bar.y, bar.height);
        tw_canvas_fill(canvas, (tw_rectangle){bar.x + bar.width + 1, y, TICK, 1}, RULE);
        tw_canvas_text(canvas, (tw_point){bar.x + bar.width + 8, y}, (tw_text_style){.size = 12, SOFT_INK, 0, 46},
                       ticks.labels[i]);
    }
    tw_canvas_text(canvas, (tw_point){bar.x + 20, bar.y - 14}, (tw_text_style){.size = 12, SOFT_INK, 0.5, 96},
                   ticks.legend);
}

static bool has_image(const tw_figure *figure, const tw_subject *subject) {
    for (const tw_panel *panel = figure->panels; panel < figure->panels + figure->panel_count; panel++)
        if (panel->subject == subject && panel->sketch->kind >= TW_SKETCH_IMAGE) return true;
    return false;
}

static void draw_heading(const tw_figure *figure) {
    tw_range times = {INFINITY, -INFINITY};
    for (const tw_panel *panel = figure->panels; panel < figure->panels + figure->panel_count; panel++)
        if (panel->sketch->kind != TW_SKETCH_NONE)
            times = (tw_range){fmin(times.lo, panel->sketch->time), fmax(times.hi, panel->sketch->time)};
    char subject[LONGEST_TEXT] = "", when[64] = "", text[2 * LONGEST_TEXT];
    if (figure->dataset->sweep_name && figure->panel_count) describe(figure->panels, subject);
    if (times.lo <= times.hi)
        snprintf(when, sizeof when, times.lo < times.hi ? "t = %.6g to %.6g" : "t = %.6g", times.lo, times.hi);
    double room = figure->width - 2.0 * TW_PAGE_MARGIN, right = figure->width - TW_PAGE_MARGIN;
    snprintf(text, sizeof text, "%s%s%s", figure->dataset->title, *subject ? ": " : "", subject);
    tw_canvas_text(figure->canvas, (tw_point){TW_PAGE_MARGIN, 26}, (tw_text_style){.size = 20, INK, 0, 0.65 * room},
                   text);
    tw_canvas_text(figure->canvas, (tw_point){right, 27}, (tw_text_style){.size = 15, INK, 1, 0.33 * room}, when);
    tw_canvas_text(figure->canvas, (tw_point){right, 45}, (tw_text_style){.size = 12, SOFT_INK, 1}, figure->remark);
}

tw_picture tw_figure_draw(tw_figure *figure) {
    tw_canvas_fill(figure->canvas, (tw_rectangle){0, 0, figure->width, figure->height}, PAPER);
    draw_heading(figure);
    for (int i = 0; i < figure->panel_count; i++) draw_panel(figure, &figure->panels[i]);
    for (int i = 0; i < figure->subject_count; i++)
        if (has_image(figure, &figure->subjects[i])) draw_bar(figure, &figure->subjects[i]);
    return (tw_picture){figure->width, figure->height, tw_canvas_pack(figure->canvas)};
}
