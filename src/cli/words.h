/* Reading the words of a command line, for every command. */
#ifndef TW_CLI_WORDS_H
#define TW_CLI_WORDS_H

#include <stdbool.h>

#include "tilewave_status.h"

/* Whether the word is --NAME or --NAME=VALUE. */
bool cli_is_named(const char *word, const char *name);
bool cli_asks_for_help(char *const *words);

/* Steps over the option at *words and, if it takes one, its value. */
tw_status cli_take_value(char ***words, const char *name, bool takes_value, const char **value, tw_error *error);

/* A finite number, which `stop` must follow. */
bool cli_read_number(const char **text, char stop, double *number);
bool cli_read_count(const char *text, int *count);

/* FIRST:LAST:COUNT */
typedef struct cli_range {
    double first, last;
    int count;
} cli_range;

bool cli_read_range(const char *text, cli_range *range);
double cli_range_at(cli_range range, int i);

/* One line of a command's help. */
void cli_print_option(const char *name, const char *value, const char *help);

#endif
