/* Draws a figure's heading, panels and colour bars. */
#include <math.h>
#include <stdio.h>

#include "plot/axes.h"
#include "plot/figure/page.h"

enum { LONGEST_TEXT = 640 };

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
    return tw_is_drawable(value) ? tw_colour_map_at(s->map, fraction_of(s->range, value)) : TW_COLOUR_NOT_FINITE;
}

/* `down` runs from the top of the panel to its bottom. */
static void draw_axes(tw_canvas *canvas, const tw_panel *panel, const char *x_label, tw_range down,
                      const char *y_label) {
    enum { OVERHANG = 20 };
    bool has_grid = panel->sketch->kind == TW_SKETCH_LINE;
    tw_plot_axis x = {.scale.range = panel->sketch->across,
                      .label = x_label,
                      .overhang = OVERHANG,
                      .has_grid = has_grid,
                      .is_bare = !panel->labels_below,
                      .has_neighbour = !panel->labels_left};
    tw_plot_axis y = {.scale.range = {down.hi, down.lo},
                      .label = y_label,
                      .overhang = OVERHANG,
                      .has_grid = has_grid,
                      .is_bare = !panel->labels_left};
    tw_draw_x_axis(canvas, panel->area, &x);
    tw_draw_y_axis(canvas, panel->area, &y);
}

static void draw_curve(tw_canvas *canvas, const tw_panel *panel, tw_range range) {
    const tw_sketch *sketch = panel->sketch;
    tw_rectangle area = panel->area;
    tw_canvas_point points[2 * TW_WIDEST_PANEL];
    for (int i = 0; i < 2 * sketch->bins; i++) {
        int bin = i / 2;
        double within = sketch->values[i] == sketch->values[i ^ 1] ? 0.5 : 0.25 + 0.5 * (i % 2);
        double down = fmin(fmax(fraction_of(range, sketch->values[i]), 0), 1);
        points[i] = (tw_canvas_point){area.x + (bin + within) / sketch->bins * area.width,
                                      tw_is_drawable(sketch->values[i]) ? area.y + down * area.height : NAN};
    }
    tw_canvas_line(canvas, points, 2 * sketch->bins, TW_COLOUR_CURVE);
}

static void draw_contents(const tw_figure *figure, const tw_panel *panel) {
    const tw_subject *subject = panel->subject;
    const tw_sketch *sketch = panel->sketch;
    const char *x_label = subject->field ? subject->field->dimensions[panel->across].axis : "point";
    if (sketch->kind == TW_SKETCH_LINE) {
        draw_axes(figure->canvas, panel, x_label, line_range_of(subject), subject->name);
        draw_curve(figure->canvas, panel, line_range_of(subject));
        return;
    }
    const char *y_label = subject->field ? subject->field->dimensions[panel->upright].axis : "t";
    draw_axes(figure->canvas, panel, x_label, sketch->down, y_label);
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
    tw_text_style style = {
        .size = dataset->sweep_name ? 12 : 15, .colour = TW_COLOUR_INK, .anchor = 0.5, .room = area.width + 12};
    tw_canvas_text(figure->canvas, (tw_canvas_point){area.x + area.width / 2.0, area.y - style.size + 1}, style, title);
    bool empty = panel->sketch->kind == TW_SKETCH_NONE;
    tw_draw_frame(figure->canvas, area, empty ? TW_COLOUR_GRID : TW_COLOUR_PAPER);
    if (empty)
        tw_canvas_text(figure->canvas, (tw_canvas_point){area.x + area.width / 2.0, area.y + area.height / 2.0}, style,
                       "no result");
    else
        draw_contents(figure, panel);
}

static void draw_bar(const tw_figure *figure, const tw_subject *subject) {
    shading scale = shading_of(figure, subject);
    tw_draw_colour_bar(figure->canvas, subject->bar, scale.map, &(tw_plot_axis){.scale.range = scale.range});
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
    tw_canvas_text(figure->canvas, (tw_canvas_point){TW_PAGE_MARGIN, 26},
                   (tw_text_style){.size = 20, .colour = TW_COLOUR_INK, .anchor = 0, .room = 0.65 * room}, text);
    tw_canvas_text(figure->canvas, (tw_canvas_point){right, 27},
                   (tw_text_style){.size = 15, .colour = TW_COLOUR_INK, .anchor = 1, .room = 0.33 * room}, when);
    tw_canvas_text(figure->canvas, (tw_canvas_point){right, 45},
                   (tw_text_style){.size = 12, .colour = TW_COLOUR_SOFT_INK, .anchor = 1}, figure->remark);
}

tw_picture tw_figure_draw(tw_figure *figure) {
    tw_canvas_fill(figure->canvas, (tw_rectangle){0, 0, figure->width, figure->height}, TW_COLOUR_PAPER);
    draw_heading(figure);
    for (int i = 0; i < figure->panel_count; i++) draw_panel(figure, &figure->panels[i]);
    for (int i = 0; i < figure->subject_count; i++)
        if (has_image(figure, &figure->subjects[i])) draw_bar(figure, &figure->subjects[i]);
    return tw_canvas_pack(figure->canvas);
}
