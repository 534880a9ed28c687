/* Linear and logarithmic scales, and the round numbers to mark along them. */
#ifndef TW_PLOT_TICKS_H
#define TW_PLOT_TICKS_H

#include <math.h>
#include <stdbool.h>

enum { TW_MOST_TICKS = 12 };

/* From one end of an axis to the other, so `lo` may be the greater. */
typedef struct tw_range {
    double lo, hi;
} tw_range;

/* The range holds logarithms on a log scale. */
typedef struct tw_axis_scale {
    tw_range range;
    bool log;
} tw_axis_scale;

/* A value in the units of a scale's range, or NaN if it cannot be drawn. */
static inline double tw_scale_units(const tw_axis_scale *scale, double value) {
    double units = scale->log ? log10(value) : value;
    return fabs(units) < 1e300 ? units : NAN;
}

/* How far a value lies along a scale: 0 at `lo` and 1 at `hi`. */
static inline double tw_scale_fraction(const tw_axis_scale *scale, double value) {
    return (tw_scale_units(scale, value) - scale->range.lo) / (scale->range.hi - scale->range.lo);
}

typedef struct tw_ticks {
    int count;
    double fractions[TW_MOST_TICKS]; /* of the way from lo to hi */
    char labels[TW_MOST_TICKS][24];
    char legend[64]; /* what keeps the labels short, such as "×1e-9 +300"; often empty */
} tw_ticks;

/* Multiples of 1, 2 or 5 times a power of ten, at least 1/`intervals` of the range apart. */
tw_ticks tw_ticks_choose(tw_range range, double intervals);

/* The same on a linear scale. A logarithmic one gets powers of ten, with their doubles and quintuples if there is room,
 * or round numbers if it lies within one decade. */
tw_ticks tw_ticks_for_scale(const tw_axis_scale *scale, double intervals);

#endif
