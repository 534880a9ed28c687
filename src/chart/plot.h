/* One panel of a chart, fitted to its data and placed on the canvas. */
#ifndef TW_CHART_PLOT_H
#define TW_CHART_PLOT_H

#include <math.h>

#include "io/figure/canvas.h"
#include "io/figure/colours.h"
#include "io/figure/ticks.h"
#include "tilewave_chart.h"

enum { TW_CHART_PAPER = 0xffffff, TW_CHART_INK = 0x1c1c1c, TW_CHART_SOFT_INK = 0x5c5c5c, TW_CHART_RULE = 0x8c8c8c };
enum { TW_CHART_BINS = 64 };

/* The range holds logarithms on a log scale. */
typedef struct tw_scale {
    tw_range range;
    bool log;
} tw_scale;

typedef struct tw_plot {
    const tw_chart_panel *panel;
    tw_canvas *canvas;
    tw_rectangle area;
    tw_scale x, y, colour;
    tw_colour_map map;
} tw_plot;

/* A value in the units of a scale's range, or NaN if it cannot be drawn. */
static inline double tw_scale_units(const tw_scale *scale, double value) {
    double units = scale->log ? log10(value) : value;
    return fabs(units) < 1e300 ? units : NAN;
}

static inline double tw_scale_fraction(const tw_scale *scale, double value) {
    return (tw_scale_units(scale, value) - scale->range.lo) / (scale->range.hi - scale->range.lo);
}

static inline double tw_series_at(const tw_chart_series *series, const double *array, int64_t i) {
    return array ? array[i * (series->stride ? series->stride : 1)] : (double)i;
}

static inline bool tw_series_has_y(const tw_chart_series *series) {
    return series->style != TW_CHART_HISTOGRAM && series->style != TW_CHART_MARK;
}

/* plot.c. The plot may be smaller than `room`, to keep its scales equal. */
bool tw_panel_has_colours(const tw_chart_panel *panel);
tw_status tw_plot_draw(tw_canvas *canvas, const tw_chart_panel *panel, tw_rectangle room, tw_error *error);
uint32_t tw_plot_shade(const tw_plot *plot, double value);

/* axes.c */
void tw_plot_draw_axes(const tw_plot *plot);
void tw_plot_draw_colour_bar(const tw_plot *plot);

/* series.c. A sample is the sign by which the legend shows a series. */
tw_point tw_plot_place(const tw_plot *plot, double x, double y);
void tw_plot_count_bins(const tw_plot *plot, const tw_chart_series *series, double counts[TW_CHART_BINS]);
void tw_plot_draw_series(const tw_plot *plot, int index);
void tw_plot_draw_sample(const tw_plot *plot, int index, tw_point middle);

/* legend.c */
void tw_plot_draw_legend(const tw_plot *plot);

#endif
