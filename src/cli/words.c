#include "cli/words.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

bool cli_is_named(const char *word, const char *name) {
    return !strncmp(word, "--", 2) && strcspn(word + 2, "=") == strlen(name) && !strncmp(word + 2, name, strlen(name));
}

bool cli_asks_for_help(char *const *words) {
    while (*words && strcmp(*words, "--help") != 0 && strcmp(*words, "-h") != 0) words++;
    return *words;
}

tw_status cli_take_value(char ***words, const char *name, bool takes_value, const char **value, tw_error *error) {
    const char *equals = strchr(*(*words)++, '=');
    if (!takes_value) return equals ? cli_fail(error, TW_INPUT, "--%s takes no value", name) : TW_OK;
    *value = equals ? equals + 1 : **words && strncmp(**words, "--", 2) != 0 ? *(*words)++ : NULL;
    return *value ? TW_OK : cli_fail(error, TW_INPUT, "--%s needs a value", name);
}

bool cli_read_number(const char **text, char stop, double *number) {
    char *end = NULL;
    *number = strtod(*text, &end);
    bool is_read = end != *text && *end == stop && isfinite(*number);
    *text = end + (is_read && stop);
    return is_read;
}

bool cli_read_count(const char *text, int *count) {
    double number = 0;
    if (!cli_read_number(&text, 0, &number) || number < 1 || number > INT_MAX || number != floor(number)) return false;
    *count = (int)number;
    return true;
}

bool cli_read_range(const char *text, cli_range *range) {
    return cli_read_number(&text, ':', &range->first) && cli_read_number(&text, ':', &range->last) &&
           cli_read_count(text, &range->count);
}

/* Those between the ends are rounded to 15 digits, so that 1.5:3.5:21 holds the 1.7 that a person would type. */
double cli_range_at(cli_range range, int i) {
    if (i == 0 || i == range.count - 1) return i ? range.last : range.first;
    char text[32];
    snprintf(text, sizeof text, "%.15g", (range.first * (range.count - 1 - i) + range.last * i) / (range.count - 1));
    return strtod(text, NULL);
}

void cli_print_option(const char *name, const char *value, const char *help) {
    enum { COLUMN = 32 };
    int width = printf("  --%s %s", name, value ? value : "");
    printf("%*s%s\n", COLUMN + 1 - (width > COLUMN ? COLUMN : width), "", help);
}
