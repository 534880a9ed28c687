/* Reads numbers, choices and ranges from the words of a command line. */
#include "cli/values.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool cli_read_number(const char **text, char stop, double *number) {
    char *end = NULL;
    *number = strtod(*text, &end);
    bool is_read = end != *text && *end == stop && isfinite(*number);
    *text = end + (is_read && stop);
    return is_read;
}

bool cli_read_positive(const char *text, double unit, double *number) {
    if (!cli_read_number(&text, 0, number)) return false;
    *number *= unit;
    return *number > 0 && isfinite(*number);
}

bool cli_read_count(const char *text, int *count) {
    double number = 0;
    if (!cli_read_number(&text, 0, &number) || number < 1 || number > INT_MAX || number != floor(number)) return false;
    *count = (int)number;
    return true;
}

bool cli_read_whole(const char *text, int64_t *whole) {
    double number = 0;
    if (!cli_read_number(&text, 0, &number) || number < 0 || number >= 0x1p53 || number != floor(number)) return false;
    *whole = (int64_t)number;
    return true;
}

bool cli_read_choice(const char *choices, const char *word, int *place) {
    for (*place = 0; *choices; ++*place) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && !strncmp(choices, word, length)) return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

bool cli_read_range(const char *text, cli_range *range) {
    return cli_read_number(&text, ':', &range->first) && cli_read_number(&text, ':', &range->last) &&
           cli_read_count(text, &range->count);
}

bool cli_read_range_or_number(const char *text, cli_range *range) {
    if (strchr(text, ':')) return cli_read_range(text, range);
    range->count = 1;
    bool is_read = cli_read_number(&text, 0, &range->first);
    range->last = range->first;
    return is_read;
}

/* Those between the ends are rounded to 15 digits, so that 1.5:3.5:21 holds the 1.7 that a person would type. */
double cli_range_at(cli_range range, int i) {
    if (i == 0 || i == range.count - 1) return i ? range.last : range.first;
    char text[32];
    snprintf(text, sizeof text, "%.15g", (range.first * (range.count - 1 - i) + range.last * i) / (range.count - 1));
    return strtod(text, NULL);
}
