#include "io/figure/shrink.h"

#include <math.h>
#include <string.h>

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

void tw_shrink_plane(const tw_array *plane, int rows, int columns, double *pixels) {
    int64_t height = plane->shape[0], width = plane->shape[1];
    memset(pixels, 0, (size_t)rows * (size_t)columns * sizeof *pixels);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t first = 0; first < width; first += CHUNK) {
            double sums[CHUNK];
            int64_t count = tw_min(CHUNK, width - first);
            memset(sums, 0, (size_t)count * sizeof *sums);
            for (int64_t i = row * height / rows; i * rows < (row + 1) * height; i++)
                add_row(plane, i, first, count, share_of_pixel(i, height, row, rows), sums);
            spread(sums, first, count, width, columns, pixels + row * columns);
        }
    }
}

void tw_shrink_line(const tw_array *line, int bins, double *extremes) {
    for (int64_t bin = 0, i = 0; bin < bins; bin++) {
        double least = INFINITY, greatest = -INFINITY;
        bool rising = true;
        for (; i < (bin + 1) * line->shape[0] / bins; i++) {
            double value = tw_array_get(line, (int64_t[]){i, 0, 0});
            if (value < least || isnan(value)) least = value, rising = false;
            if (value > greatest || isnan(value)) greatest = value, rising = true;
        }
        extremes[2 * bin] = rising ? least : greatest;
        extremes[2 * bin + 1] = rising ? greatest : least;
    }
}
