/* Chooses the ticks of an axis, and writes their labels. */
#include "plot/ticks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The first of 1, 2 and 5 times a power of ten that reaches `least`. */
static double round_step(double least) {
    double decade = pow(10, floor(log10(least))), ratio = least / decade;
    if (ratio <= 1.0001) return decade;
    if (ratio <= 2.0001) return decade * 2;
    if (ratio <= 5.0001) return decade * 5;
    return decade * 10;
}

tw_ticks tw_ticks_choose(tw_range range, double intervals) {
    tw_ticks ticks = {0};
    double least = fmin(range.lo, range.hi), greatest = fmax(range.lo, range.hi), span = greatest - least;
    if (!isnormal(span)) return ticks;
    double step = round_step(span / fmin(fmax(intervals, 2.5), TW_MOST_TICKS - 1));
    double coarse = pow(10, ceil(log10(span)));
    double offset = span < 1e-3 * fmax(fabs(least), fabs(greatest)) ? round(least / coarse) * coarse : 0;
    int exponent = (int)floor(log10(fmax(fabs(least - offset), fabs(greatest - offset))));
    if (exponent >= -2 && exponent <= 4) exponent = 0;
    double slack = span / 1000; /* less than a pixel */
    double unit = pow(10, exponent), first = ceil((least - offset - slack) / step);
    int decimals = (int)fmax(0, ceil(-log10(step / unit) - 1e-6));
    for (; ticks.count < TW_MOST_TICKS; ticks.count++) {
        double value = (first + ticks.count) * step;
        if (value > greatest - offset + slack) break;
        ticks.fractions[ticks.count] = (value - (range.lo - offset)) / (range.hi - range.lo);
        snprintf(ticks.labels[ticks.count], sizeof *ticks.labels, "%s%.*f", value < 0 ? "−" : "", decimals,
                 fabs(value / unit));
    }
    int length =
        exponent ? snprintf(ticks.legend, sizeof ticks.legend, "×1e%d%s", exponent, offset != 0 ? " " : "") : 0;
    if (offset != 0) snprintf(ticks.legend + length, sizeof ticks.legend - (size_t)length, "%+.14g", offset);
    return ticks;
}

static void add_log_tick(tw_ticks *ticks, const tw_axis_scale *scale, int digit, int exponent) {
    double value = digit * pow(10, exponent), fraction = tw_scale_fraction(scale, value);
    if (!(fraction >= -1e-3 && fraction <= 1 + 1e-3) || ticks->count == TW_MOST_TICKS) return;
    char *label = ticks->labels[ticks->count];
    if (exponent >= -3 && exponent <= 4)
        snprintf(label, sizeof *ticks->labels, "%g", value);
    else
        snprintf(label, sizeof *ticks->labels, "%de%s%d", digit, exponent < 0 ? "−" : "", abs(exponent));
    ticks->fractions[ticks->count++] = fraction;
}

tw_ticks tw_ticks_for_scale(const tw_axis_scale *scale, double intervals) {
    if (!scale->log) return tw_ticks_choose(scale->range, intervals);
    double lo = fmin(scale->range.lo, scale->range.hi), hi = fmax(scale->range.lo, scale->range.hi);
    tw_ticks ticks = {0};
    if (hi - lo < 1) {
        double first = pow(10, lo), last = pow(10, hi);
        ticks = tw_ticks_choose((tw_range){first, last}, intervals * 0.6);
        for (int i = 0; i < ticks.count; i++)
            ticks.fractions[i] = tw_scale_fraction(scale, first + ticks.fractions[i] * (last - first));
        return ticks;
    }
    intervals = fmin(fmax(intervals, 2), TW_MOST_TICKS - 1);
    int step = (int)ceil((hi - lo) / intervals);
    for (int exponent = (int)floor(lo / step) * step; exponent <= hi + 1; exponent += step) {
        add_log_tick(&ticks, scale, 1, exponent);
        if (3 * (hi - lo) > intervals) continue;
        add_log_tick(&ticks, scale, 2, exponent);
        add_log_tick(&ticks, scale, 5, exponent);
    }
    return ticks;
}
