/* One panel of a chart, fitted to its data and placed on the canvas. */
#ifndef TW_PLOT_CHART_PANEL_H
#define TW_PLOT_CHART_PANEL_H

#include "plot/axes.h"
#include "tilewave_chart.h"

enum { TW_CHART_BINS = 64 };

typedef struct tw_plot {
    const tw_chart_panel *panel;
    tw_canvas *canvas;
    tw_rectangle area;
    tw_axis_scale x, y, colour;
    tw_colour_map map;
} tw_plot;

static inline double tw_series_at(const tw_chart_series *series, const double *array, int64_t i) {
    if (!array) return (double)i;
    return array[i * (series->stride ? series->stride : 1)];
}

static inline bool tw_series_has_y(const tw_chart_series *series) {
    return series->style != TW_CHART_HISTOGRAM && series->style != TW_CHART_MARK;
}

/* panel.c. The plot may be smaller than `room`, to keep its scales equal. */
bool tw_panel_has_colours(const tw_chart_panel *panel);
tw_status tw_plot_draw(tw_canvas *canvas, const tw_chart_panel *panel, tw_rectangle room, tw_error *error);
uint32_t tw_plot_shade(const tw_plot *plot, double value);

/* series.c. A sample is the small symbol that stands for a series in the legend. */
tw_canvas_point tw_plot_place(const tw_plot *plot, double x, double y);
void tw_plot_count_bins(const tw_plot *plot, const tw_chart_series *series, double counts[TW_CHART_BINS]);
void tw_plot_draw_series(const tw_plot *plot, int index);
void tw_plot_draw_sample(const tw_plot *plot, int index, tw_canvas_point middle);

/* legend.c */
void tw_plot_draw_legend(const tw_plot *plot);

#endif
