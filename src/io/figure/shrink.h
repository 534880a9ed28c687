/* Fitting an array of any size to the pixels of a panel. */
#ifndef TW_IO_FIGURE_SHRINK_H
#define TW_IO_FIGURE_SHRINK_H

#include "base/array.h"

/* Gives each of rows x columns pixels, in C order, the mean of a rank-2 view over its area. Any strides will do. */
void tw_shrink_plane(const tw_array *plane, int rows, int columns, double *pixels);

/* Divides a rank-1 view into `bins` <= its length, and gives the least and greatest value of each, in the order in
 * which they come. So a line through them keeps every spike. A bin that holds NaN gives NaN. */
void tw_shrink_line(const tw_array *line, int bins, double *extremes);

#endif
