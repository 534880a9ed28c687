/* The frame, axes and colour bar of a panel, as both charts and the figures of runs draw them. */
#ifndef TW_PLOT_AXES_H
#define TW_PLOT_AXES_H

#include "plot/canvas.h"
#include "plot/colours.h"
#include "plot/ticks.h"

typedef struct tw_plot_axis {
    tw_axis_scale scale; /* `lo` is at the left, or at the bottom */
    const char *label;   /* may be null */
    int overhang;        /* the pixels by which the label may be longer than the axis */
    bool has_grid;
    bool is_bare;       /* it has no ticks or text, because a neighbouring panel shows them */
    bool has_neighbour; /* another panel lies close to its left end, so a number there would collide */
} tw_plot_axis;

/* Fills the area, and rules a line round the outside of it. */
void tw_draw_frame(tw_canvas *canvas, tw_rectangle area, uint32_t colour);

/* These go below the area and to its left. Draw them before the data, which should cover the grid. */
void tw_draw_x_axis(tw_canvas *canvas, tw_rectangle area, const tw_plot_axis *axis);
void tw_draw_y_axis(tw_canvas *canvas, tw_rectangle area, const tw_plot_axis *axis);

/* The axis goes to the right of the bar. */
void tw_draw_colour_bar(tw_canvas *canvas, tw_rectangle bar, const tw_colour_map *map, const tw_plot_axis *axis);

#endif
