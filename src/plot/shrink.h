/* Fitting an array of any size to the pixels of a panel. */
#ifndef TW_PLOT_SHRINK_H
#define TW_PLOT_SHRINK_H

#include "base/array.h"

/* A plane, or a line as one column, that is seen a part at a time. `look` gives a view, with any strides, of a box of
 * up to `most_points`. That is at least 2048, or the whole, and has no effect on the results. */
typedef struct tw_plane_window {
    int64_t height, width, most_points;
    tw_array (*look)(const void *context, const tw_box *box);
    const void *context;
    tw_box box; /* starts empty */
    tw_array view;
} tw_plane_window;

tw_plane_window tw_plane_window_on(const tw_array *array);

/* Gives each of rows x columns pixels, in C order, the mean of a plane over its area. */
void tw_shrink_plane(const tw_array *plane, int rows, int columns, double *pixels);
void tw_shrink_plane_through(tw_plane_window *window, int rows, int columns, double *pixels);

/* Divides a line into `bins` <= its length, and gives the least and greatest value of each, in the order in which they
 * come. So a line through them keeps every spike. A bin that holds NaN gives NaN. */
void tw_shrink_line(tw_plane_window *window, int bins, double *extremes);

#endif
