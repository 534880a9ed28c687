/* A plot's frame, title, axes and colour bar. */
#include <stdio.h>
#include <stdlib.h>

#include "chart/plot.h"

enum { GRID = 0xebebeb, TICK = 4, BAR_GAP = 12, BAR_WIDTH = 14 };

static void add_log_tick(tw_ticks *ticks, const tw_scale *scale, int digit, int exponent) {
    double value = digit * pow(10, exponent), fraction = tw_scale_fraction(scale, value);
    if (!(fraction >= -1e-3 && fraction <= 1 + 1e-3) || ticks->count == TW_MOST_TICKS) return;
    char *label = ticks->labels[ticks->count];
    if (exponent >= -3 && exponent <= 4)
        snprintf(label, sizeof *ticks->labels, "%g", value);
    else
        snprintf(label, sizeof *ticks->labels, "%de%s%d", digit, exponent < 0 ? "−" : "", abs(exponent));
    ticks->fractions[ticks->count++] = fraction;
}

/* Powers of ten, with their doubles and quintuples if there is room; within one decade, round numbers. */
static tw_ticks choose_ticks(const tw_scale *scale, double intervals) {
    if (!scale->log) return tw_ticks_choose(scale->range, intervals);
    double lo = fmin(scale->range.lo, scale->range.hi), hi = fmax(scale->range.lo, scale->range.hi);
    tw_ticks ticks = {0};
    if (hi - lo < 1) {
        double first = pow(10, lo), last = pow(10, hi);
        ticks = tw_ticks_choose((tw_range){first, last}, intervals * 0.6);
        for (int i = 0; i < ticks.count; i++)
            ticks.fractions[i] = tw_scale_fraction(scale, first + ticks.fractions[i] * (last - first));
        return ticks;
    }
    intervals = fmin(fmax(intervals, 2), TW_MOST_TICKS - 1);
    int step = (int)ceil((hi - lo) / intervals);
    for (int exponent = (int)floor(lo / step) * step; exponent <= hi + 1; exponent += step) {
        add_log_tick(&ticks, scale, 1, exponent);
        if (3 * (hi - lo) > intervals) continue;
        add_log_tick(&ticks, scale, 2, exponent);
        add_log_tick(&ticks, scale, 5, exponent);
    }
    return ticks;
}

static int pixel_along(double fraction, int length) {
    return (int)fmin(fmax(fraction * length, 0), length - 1);
}

static void draw_frame(tw_canvas *canvas, tw_rectangle inside) {
    tw_rectangle outside = {inside.x - 1, inside.y - 1, inside.width + 2, inside.height + 2};
    tw_canvas_fill(canvas, outside, TW_CHART_RULE);
    tw_canvas_fill(canvas, inside, TW_CHART_PAPER);
}

static void draw_label(const tw_plot *plot, tw_point at, const char *label, const tw_ticks *ticks, bool upwards) {
    char text[512];
    snprintf(text, sizeof text, *ticks->legend ? "%s  (%s)" : "%s", label ? label : "", ticks->legend);
    double room = (upwards ? plot->area.height : plot->area.width) + 60;
    tw_canvas_text(plot->canvas, at, (tw_text_style){14, TW_CHART_INK, 0.5, room, upwards}, text);
}

static void draw_x_axis(const tw_plot *plot) {
    tw_rectangle area = plot->area;
    tw_ticks ticks = choose_ticks(&plot->x, area.width / 56.0);
    int foot = area.y + area.height;
    for (int i = 0; i < ticks.count; i++) {
        int x = area.x + pixel_along(ticks.fractions[i], area.width);
        tw_canvas_fill(plot->canvas, (tw_rectangle){x, area.y, 1, area.height}, GRID);
        tw_canvas_fill(plot->canvas, (tw_rectangle){x, foot + 1, 1, TICK}, TW_CHART_RULE);
        tw_canvas_text(plot->canvas, (tw_point){x, foot + 15}, (tw_text_style){.size = 12, TW_CHART_SOFT_INK, 0.5},
                       ticks.labels[i]);
    }
    draw_label(plot, (tw_point){area.x + area.width / 2.0, foot + 36}, plot->panel->x.label, &ticks, false);
}

/* An upright axis at column `x`, whose ticks and text lie to the left (side -1) or the right (side 1). */
static tw_ticks draw_upright_axis(const tw_plot *plot, const tw_scale *scale, const char *label, int x, int side) {
    tw_rectangle area = plot->area;
    tw_ticks ticks = choose_ticks(scale, area.height / 36.0);
    tw_text_style style = {.size = 12, TW_CHART_SOFT_INK, side < 0, 44};
    for (int i = 0; i < ticks.count; i++) {
        int y = area.y + pixel_along(1 - ticks.fractions[i], area.height);
        tw_canvas_fill(plot->canvas, (tw_rectangle){side < 0 ? x - 1 - TICK : x + 1, y, TICK, 1}, TW_CHART_RULE);
        tw_canvas_text(plot->canvas, (tw_point){x + 8 * side, y}, style, ticks.labels[i]);
    }
    draw_label(plot, (tw_point){x + 62 * side, area.y + area.height / 2.0}, label, &ticks, true);
    return ticks;
}

void tw_plot_draw_axes(const tw_plot *plot) {
    tw_rectangle area = plot->area;
    draw_frame(plot->canvas, area);
    draw_x_axis(plot);
    tw_ticks ticks = draw_upright_axis(plot, &plot->y, plot->panel->y.label, area.x, -1);
    for (int i = 0; i < ticks.count; i++) {
        int y = area.y + pixel_along(1 - ticks.fractions[i], area.height);
        tw_canvas_fill(plot->canvas, (tw_rectangle){area.x, y, area.width, 1}, GRID);
    }
    if (plot->panel->title)
        tw_canvas_text(plot->canvas, (tw_point){area.x + area.width / 2.0, area.y - 15},
                       (tw_text_style){.size = 15, TW_CHART_INK, 0.5, area.width + 60}, plot->panel->title);
}

void tw_plot_draw_colour_bar(const tw_plot *plot) {
    tw_rectangle bar = {plot->area.x + plot->area.width + BAR_GAP, plot->area.y, BAR_WIDTH, plot->area.height};
    draw_frame(plot->canvas, bar);
    for (int up = 0; up < bar.height; up++)
        tw_canvas_fill(plot->canvas, (tw_rectangle){bar.x, bar.y + bar.height - 1 - up, bar.width, 1},
                       plot->map.shades[up * TW_SHADES / bar.height]);
    draw_upright_axis(plot, &plot->colour, plot->panel->colour.label, bar.x + bar.width, 1);
}
