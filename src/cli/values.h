/* Reading the values of options. Each function gives false if the text is not of its kind. */
#ifndef TW_CLI_VALUES_H
#define TW_CLI_VALUES_H

#include <stdbool.h>
#include <stdint.h>

/* A finite number, which `stop` must follow. It moves *text past both. */
bool cli_read_number(const char **text, char stop, double *number);
/* A positive number, which it multiplies by `unit`. */
bool cli_read_positive(const char *text, double unit, double *number);
/* A whole number from 1, and one from 0. */
bool cli_read_count(const char *text, int *count);
bool cli_read_whole(const char *text, int64_t *whole);
/* The place of the word among `choices`, which reads "this|that". */
bool cli_read_choice(const char *choices, const char *word, int *place);

/* Evenly spaced numbers, written as FIRST:LAST:COUNT. */
typedef struct cli_range {
    double first, last;
    int count;
} cli_range;

bool cli_read_range(const char *text, cli_range *range);
/* A single number becomes a range with a count of 1. */
bool cli_read_range_or_number(const char *text, cli_range *range);
double cli_range_at(cli_range range, int i);

#endif
