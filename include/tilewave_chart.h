/* Writes a labelled PNG of one or several panels: curves, points, histograms, images and maps.
 *
 * Everything is borrowed for the one call. Zero is a sensible default for every member, and any text may be null:
 *
 *     tw_chart_series curve = {.name = "fit", .count = n, .x = x, .y = y};
 *     tw_chart_panel panel = {.x.label = "time", .y = {.label = "residual", .log = true}, .series = &curve,
 *                             .series_count = 1};
 *     tw_chart_write(&(tw_chart){.title = "Convergence", .panels = &panel, .panel_count = 1}, "a.png", &error); */
#ifndef TILEWAVE_CHART_H
#define TILEWAVE_CHART_H

#include <stdbool.h>
#include <stdint.h>

#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tw_chart_axis {
    const char *label;
    double from, to; /* left to right, or bottom to top; if they are equal, the axis fits the data */
    bool log;        /* values that are not positive are then left out */
} tw_chart_axis;

typedef enum tw_chart_style {
    TW_CHART_LINE,
    TW_CHART_POINTS,
    TW_CHART_LINE_AND_POINTS,
    TW_CHART_HISTOGRAM, /* of `x`; `y` is not read */
    TW_CHART_MARK       /* a dashed vertical line at each `x`; `y` is not read */
} tw_chart_style;

/* A value that is not finite leaves a gap. */
typedef struct tw_chart_series {
    tw_chart_style style;
    const char *name; /* for the legend, which leaves out a series with none */
    int64_t count;
    const double *x, *y;  /* a null `x` is 0, 1, 2, ... */
    const double *spread; /* if not null, a bar from y - spread to y + spread */
    const double *value;  /* if not null, points take their colour from this, on the panel's `colour` axis */
    int64_t stride;       /* elements from one number to the next, in all four arrays; 0 for 1 */
    int colour;           /* from 1, in the palette; 0 for the series' own place in its panel */
    double size;          /* a point's diameter in pixels; 0 to suit their number */
} tw_chart_series;

/* An image of any size; where several cells share a pixel it shows their mean, and NaN is grey. Row 0 is at the top
 * and column 0 at the left, whatever its coordinates. */
typedef struct tw_chart_image {
    const double *f64; /* one of these two, or neither for no image */
    const float *f32;
    int64_t rows, columns;
    int64_t row_stride, column_stride; /* in elements; both 0 for C order */
    double left, right, top, bottom;   /* the coordinates of its edges; an equal pair stands for the indices */
} tw_chart_image;

typedef struct tw_chart_panel {
    const char *title;
    tw_chart_axis x, y;   /* an image always fills its panel, and takes only the labels from these */
    tw_chart_axis colour; /* of the image and of points with a `value`; values beyond it take its end colours */
    bool diverging;       /* blue, white and red; a fitted colour axis is then symmetric about zero */
    bool equal_scales;    /* a unit is as long on both axes */
    tw_chart_image image;
    const tw_chart_series *series; /* drawn in order, over the image */
    int series_count;
} tw_chart_panel;

typedef struct tw_chart {
    const char *title;
    const tw_chart_panel *panels; /* row by row; at most 64 */
    int panel_count;
    int columns;       /* of panels; 0 to choose */
    int width, height; /* of each panel's plot in pixels, from 100 to 2000; 0 to choose */
} tw_chart;

/* Replaces the file at `path` once the picture is complete. A build without cairo or libpng gives TW_SYSTEM. */
tw_status tw_chart_write(const tw_chart *chart, const char *path, tw_error *error);

/* Whether tw_chart_write has its libraries, so that long work can fail before it starts. */
tw_status tw_chart_available(tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
