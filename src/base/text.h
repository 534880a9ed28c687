/* A growing string, and numbers as text whatever the host's locale. */
#ifndef TW_BASE_TEXT_H
#define TW_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Starts as {0}; the owner frees `data`. After an allocation fails, additions are dropped and `failed` is set. */
typedef struct tw_text {
    char *data;
    size_t length, capacity;
    bool failed;
} tw_text;

void tw_text_add(tw_text *text, const char *format, ...) TW_PRINTF(2);

/* strtod, in the C locale. */
double tw_parse_number(const char *start, const char **end);

/* The shortest of %.15g, %.16g and %.17g that reads back as `value`, in the C locale. */
typedef struct tw_numeral {
    char text[32];
} tw_numeral;
tw_numeral tw_format_number(double value);

#endif
