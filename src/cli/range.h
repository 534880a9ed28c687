/* The numbers that FIRST:LAST:COUNT stands for. */
#ifndef TW_CLI_RANGE_H
#define TW_CLI_RANGE_H

#include <stdlib.h>

#include "cli/tool.h"

/* Those between the ends are rounded to 15 digits, so that 1.5:3.5:21 holds the 1.7 that a person would type. */
static inline double cli_range_at(cli_range range, int i) {
    if (i == 0 || i == range.count - 1) return i ? range.last : range.first;
    char text[32];
    snprintf(text, sizeof text, "%.15g", (range.first * (range.count - 1 - i) + range.last * i) / (range.count - 1));
    return strtod(text, NULL);
}

#endif
