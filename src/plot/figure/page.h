/* The parts of a figure, shared by its layout, its data and its drawing. */
#ifndef TW_PLOT_FIGURE_PAGE_H
#define TW_PLOT_FIGURE_PAGE_H

#include <string.h>

#include "plot/canvas.h"
#include "plot/colours.h"
#include "plot/figure/figure.h"
#include "plot/ticks.h"

enum { TW_MOST_SUBJECTS = 9, TW_MOST_PANELS = 64, TW_WIDEST_PANEL = 960, TW_PAGE_MARGIN = 16 };

/* A field or a vector measure. Its panels share one range of values. */
typedef struct tw_subject {
    const char *name;
    const tw_dataset_field *field; /* null for a measure */
    int index;                     /* among the dataset's fields or measures */
    int rank, axes[TW_AXES];       /* the field's dimensions that have several points */
    tw_rectangle bar;
    bool seen;
    tw_range values;
} tw_subject;

typedef enum tw_sketch_kind { TW_SKETCH_NONE, TW_SKETCH_LINE, TW_SKETCH_IMAGE, TW_SKETCH_RECORD } tw_sketch_kind;

/* What a panel shows. A line has two values for each bin, an image has its pixels column by column, and a record has
 * them row by row, each in the order of rising coordinates. */
typedef struct tw_sketch {
    tw_sketch_kind kind;
    int bins;
    double time;
    tw_range across, down; /* from the left edge to the right, and from the top to the bottom */
    double values[];
} tw_sketch;

typedef struct tw_panel {
    tw_subject *subject;
    int member;
    int across, upright, cut; /* dimensions of the field, or -1 */
    tw_rectangle area;
    bool labels_left, labels_below;
    tw_sketch *sketch;
} tw_panel;

struct tw_figure {
    const tw_dataset *dataset;
    int width, height, subject_count, panel_count;
    char remark[128]; /* what is left out */
    tw_subject subjects[TW_MOST_SUBJECTS];
    tw_panel panels[TW_MOST_PANELS];
    tw_colour_map sequential, diverging;
    tw_canvas *canvas;
};

/* Chooses the subjects of `figure->dataset`, and places their panels and colour bars. */
void tw_figure_lay_out(tw_figure *figure);

/* Depths and the rows of pictures run down the page. Every other axis runs across it or up. */
static inline bool tw_points_down(const tw_dimension *dimension) {
    return !strcmp(dimension->axis, "depth") || !strcmp(dimension->axis, "row");
}

/* Larger numbers would overflow the arithmetic of ranges, and are drawn as if not finite. */
static inline bool tw_is_drawable(double value) {
    return value > -1e300 && value < 1e300;
}

#endif
