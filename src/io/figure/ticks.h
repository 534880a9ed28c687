/* Round numbers to mark along an axis. */
#ifndef TW_IO_FIGURE_TICKS_H
#define TW_IO_FIGURE_TICKS_H

enum { TW_MOST_TICKS = 12 };

/* From one end of an axis to the other, so `lo` may be the greater. */
typedef struct tw_range {
    double lo, hi;
} tw_range;

typedef struct tw_ticks {
    int count;
    double fractions[TW_MOST_TICKS]; /* of the way from lo to hi */
    char labels[TW_MOST_TICKS][24];
    char legend[64]; /* what keeps the labels short, such as "×1e-9 +300"; often empty */
} tw_ticks;

/* Multiples of 1, 2 or 5 times a power of ten, at least 1/`intervals` of the range apart. */
tw_ticks tw_ticks_choose(tw_range range, double intervals);

#endif
