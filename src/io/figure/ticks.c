#include "io/figure/ticks.h"

#include <math.h>
#include <stdio.h>

static double round_step(double least) {
    double decade = pow(10, floor(log10(least))), ratio = least / decade;
    return decade * (ratio <= 1.0001 ? 1 : ratio <= 2.0001 ? 2 : ratio <= 5.0001 ? 5 : 10);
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
