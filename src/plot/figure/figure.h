/* The labelled picture of a run. It keeps only what its panels show, at their size in pixels. */
#ifndef TW_PLOT_FIGURE_FIGURE_H
#define TW_PLOT_FIGURE_FIGURE_H

#include "array/dataset.h"
#include "plot/canvas.h"

typedef struct tw_figure tw_figure;

tw_status tw_figure_create(const tw_dataset *dataset, tw_figure **figure, tw_error *error);
void tw_figure_destroy(tw_figure *figure);

/* Shows this state of its member. Colour ranges widen to hold it, and never narrow, so that a movie is steady. */
void tw_figure_update(tw_figure *figure, const tw_snapshot *snapshot);

/* A sweep's member has one block of plain data, which may be saved and put back. Null if the member is not shown. */
void *tw_figure_member_state(const tw_figure *figure, int member, size_t *size);

/* The first gives only the width and height, which are both even, as video encoders need. The second draws the
 * picture, whose pixels last until the next is drawn. */
tw_picture tw_figure_size(const tw_figure *figure);
tw_picture tw_figure_draw(tw_figure *figure);

#endif
