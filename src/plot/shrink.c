/* Reduces a plane to a panel's pixels by averaging, and a line to the extremes of each bin. */
#include "plot/shrink.h"

#include <math.h>
#include <string.h>

#include "array/slabs.h"

enum { CHUNK = 2048 };

/* On a line of cells*pixels units, a cell is `pixels` long and a pixel is `cells` long. */
static double share_of_pixel(int64_t cell, int64_t cells, int64_t pixel, int64_t pixels) {
    return (double)(tw_min((cell + 1) * pixels, (pixel + 1) * cells) - tw_max(cell * pixels, pixel * cells)) /
           (double)cells;
}

static void add_row(const tw_array *plane, int64_t row, int64_t first, int64_t count, double weight, double *sums) {
    double values[CHUNK];
    if (plane->stride[1] == 1)
        tw_decode(plane->type, tw_array_at(plane, (int64_t[]){row, first, 0}), values, count);
    else
        for (int64_t j = 0; j < count; j++) values[j] = tw_array_get(plane, (int64_t[]){row, first + j, 0});
    for (int64_t j = 0; j < count; j++) sums[j] += weight * values[j];
}

/* Adds cells `first` to `first + count` of a row of `cells` to the pixels that they touch. */
static void spread(const double *sums, int64_t first, int64_t count, int64_t cells, int columns, double *pixels) {
    int64_t pixel = first * columns / cells;
    for (int64_t cell = first; cell < first + count;) {
        pixels[pixel] += share_of_pixel(cell, cells, pixel, columns) * sums[cell - first];
        int64_t cell_end = (cell + 1) * columns, pixel_end = (pixel + 1) * cells;
        cell += cell_end <= pixel_end;
        pixel += pixel_end <= cell_end;
    }
}

static bool shows(const tw_plane_window *window, int64_t row, int64_t column) {
    const tw_box *box = &window->box;
    return row >= box->lo[0] && row < box->hi[0] && column >= box->lo[1] && column < box->hi[1];
}

static void move(tw_plane_window *window, int64_t top, int64_t bottom, int64_t left, int64_t width) {
    window->box = (tw_box){{top, left, 0}, {tw_min(bottom, top + window->most_points / width), left + width, 1}};
    window->view = window->look(window->context, &window->box);
}

/* The window takes whole rows if it has room for all those of one row of pixels. */
static void shrink_row(tw_plane_window *window, int64_t row, int rows, int columns, double *pixels) {
    int64_t height = window->height, width = window->width;
    int64_t top = row * height / rows, bottom = ((row + 1) * height + rows - 1) / rows;
    if ((bottom - top) * width <= window->most_points && !shows(window, bottom - 1, 0))
        move(window, top, height, 0, width);
    for (int64_t first = 0; first < width; first += CHUNK) {
        double sums[CHUNK];
        int64_t count = tw_min(CHUNK, width - first);
        memset(sums, 0, (size_t)count * sizeof *sums);
        for (int64_t i = top; i < bottom; i++) {
            if (!shows(window, i, first)) move(window, i, bottom, first, count);
            add_row(&window->view, i - window->box.lo[0], first - window->box.lo[1], count,
                    share_of_pixel(i, height, row, rows), sums);
        }
        spread(sums, first, count, width, columns, pixels);
    }
}

void tw_shrink_plane_through(tw_plane_window *window, int rows, int columns, double *pixels) {
    memset(pixels, 0, (size_t)rows * (size_t)columns * sizeof *pixels);
    for (int64_t row = 0; row < rows; row++) shrink_row(window, row, rows, columns, pixels + row * columns);
}

void tw_shrink_line(tw_plane_window *window, int bins, double *extremes) {
    for (int64_t bin = 0, i = 0; bin < bins; bin++) {
        double least = INFINITY, greatest = -INFINITY;
        bool rising = true;
        for (; i < (bin + 1) * window->height / bins; i++) {
            if (!shows(window, i, 0)) move(window, i, window->height, 0, 1);
            double value = tw_array_get(&window->view, (int64_t[]){i - window->box.lo[0], 0, 0});
            if (value < least || isnan(value)) {
                least = value;
                rising = false;
            }
            if (value > greatest || isnan(value)) {
                greatest = value;
                rising = true;
            }
        }
        extremes[2 * bin] = rising ? least : greatest;
        extremes[2 * bin + 1] = rising ? greatest : least;
    }
}

static tw_array look_within(const void *array, const tw_box *box) {
    return tw_array_within(array, box);
}

tw_plane_window tw_plane_window_on(const tw_array *array) {
    return (tw_plane_window){array->shape[0], array->shape[1], tw_array_count(array), look_within, .context = array};
}

void tw_shrink_plane(const tw_array *plane, int rows, int columns, double *pixels) {
    tw_shrink_plane_through((tw_plane_window[]){tw_plane_window_on(plane)}, rows, columns, pixels);
}
