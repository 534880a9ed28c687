/* Draws frames, axes and colour bars. All lengths are in pixels. */
#include "plot/axes.h"

#include <stdio.h>

enum { TICK_LENGTH = 4, NUMBER_GAP = 8, NUMBER_SIZE = 12, LABEL_SIZE = 14, LONGEST_LABEL = 640 };

static int pixel_at(double fraction, int start, int length) {
    return start + (int)fmin(fmax(fraction * length, 0), length - 1);
}

void tw_draw_frame(tw_canvas *canvas, tw_rectangle area, uint32_t colour) {
    tw_canvas_fill(canvas, (tw_rectangle){area.x - 1, area.y - 1, area.width + 2, area.height + 2}, TW_COLOUR_RULE);
    tw_canvas_fill(canvas, area, colour);
}

static void draw_number(tw_canvas *canvas, tw_canvas_point at, double anchor, double room, const char *text) {
    tw_text_style style = {.size = NUMBER_SIZE, .colour = TW_COLOUR_SOFT_INK, .anchor = anchor, .room = room};
    tw_canvas_text(canvas, at, style, text);
}

/* The label is followed by any factor and offset that the numbers leave out. */
static void draw_label(tw_canvas *canvas, tw_canvas_point at, const tw_plot_axis *axis, const tw_ticks *ticks,
                       int length, bool upwards) {
    char text[LONGEST_LABEL];
    const char *label = axis->label ? axis->label : "";
    snprintf(text, sizeof text, *ticks->legend ? "%s  (%s)" : "%s", label, ticks->legend);
    tw_text_style style = {.size = LABEL_SIZE,
                           .colour = TW_COLOUR_INK,
                           .anchor = 0.5,
                           .room = length + axis->overhang,
                           .upwards = upwards};
    tw_canvas_text(canvas, at, style, text);
}

void tw_draw_x_axis(tw_canvas *canvas, tw_rectangle area, const tw_plot_axis *axis) {
    tw_ticks ticks = tw_ticks_for_scale(&axis->scale, area.width / 56.0);
    int bottom = area.y + area.height;
    for (int i = 0; i < ticks.count; i++) {
        int x = pixel_at(ticks.fractions[i], area.x, area.width);
        if (axis->has_grid) tw_canvas_fill(canvas, (tw_rectangle){x, area.y, 1, area.height}, TW_COLOUR_GRID);
        if (axis->is_bare) continue;
        tw_canvas_fill(canvas, (tw_rectangle){x, bottom + 1, 1, TICK_LENGTH}, TW_COLOUR_RULE);
        bool collides = axis->has_neighbour && i == 0 && ticks.fractions[i] * area.width < 8;
        if (!collides) draw_number(canvas, (tw_canvas_point){x, bottom + 15}, 0.5, 0, ticks.labels[i]);
    }
    if (axis->is_bare) return;
    draw_label(canvas, (tw_canvas_point){area.x + area.width / 2.0, bottom + 35}, axis, &ticks, area.width, false);
}

/* The ticks of an upright axis, with their fractions counted from the top, as the canvas counts rows. */
static tw_ticks ticks_from_top(tw_axis_scale scale, double intervals) {
    scale.range = (tw_range){scale.range.hi, scale.range.lo};
    return tw_ticks_for_scale(&scale, intervals);
}

void tw_draw_y_axis(tw_canvas *canvas, tw_rectangle area, const tw_plot_axis *axis) {
    tw_ticks ticks = ticks_from_top(axis->scale, area.height / 40.0);
    for (int i = 0; i < ticks.count; i++) {
        int y = pixel_at(ticks.fractions[i], area.y, area.height);
        if (axis->has_grid) tw_canvas_fill(canvas, (tw_rectangle){area.x, y, area.width, 1}, TW_COLOUR_GRID);
        if (axis->is_bare) continue;
        tw_canvas_fill(canvas, (tw_rectangle){area.x - 1 - TICK_LENGTH, y, TICK_LENGTH, 1}, TW_COLOUR_RULE);
        draw_number(canvas, (tw_canvas_point){area.x - NUMBER_GAP, y}, 1, 42, ticks.labels[i]);
    }
    if (axis->is_bare) return;
    draw_label(canvas, (tw_canvas_point){area.x - 58, area.y + area.height / 2.0}, axis, &ticks, area.height, true);
}

void tw_draw_colour_bar(tw_canvas *canvas, tw_rectangle bar, const tw_colour_map *map, const tw_plot_axis *axis) {
    tw_draw_frame(canvas, bar, TW_COLOUR_PAPER);
    for (int row = 0; row < bar.height; row++) {
        uint32_t colour = map->shades[(bar.height - 1 - row) * TW_SHADES / bar.height];
        tw_canvas_fill(canvas, (tw_rectangle){bar.x, bar.y + row, bar.width, 1}, colour);
    }
    tw_ticks ticks = ticks_from_top(axis->scale, fmax(5.1, bar.height / 36.0));
    int right = bar.x + bar.width;
    for (int i = 0; i < ticks.count; i++) {
        int y = pixel_at(ticks.fractions[i], bar.y, bar.height);
        tw_canvas_fill(canvas, (tw_rectangle){right + 1, y, TICK_LENGTH, 1}, TW_COLOUR_RULE);
        draw_number(canvas, (tw_canvas_point){right + NUMBER_GAP, y}, 0, 46, ticks.labels[i]);
    }
    if (axis->label)
        draw_label(canvas, (tw_canvas_point){right + 62, bar.y + bar.height / 2.0}, axis, &ticks, bar.height, true);
    else
        draw_number(canvas, (tw_canvas_point){bar.x + 20, bar.y - 14}, 0.5, 96, ticks.legend);
}
