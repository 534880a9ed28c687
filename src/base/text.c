/* A growing string, and numbers read and written in the C locale. */
#include "base/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void tw_text_add(tw_text *text, const char *format, ...) {
    while (!text->failed) {
        size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        size_t length = (size_t)vsnprintf(room ? text->data + text->length : NULL, room, format, arguments);
        va_end(arguments);
        if (length < room) {
            text->length += length;
            return;
        }
        size_t capacity = 2 * (text->length + length) + 64;
        char *data = realloc(text->data, capacity);
        text->failed = !data;
        if (data) {
            text->data = data;
            text->capacity = capacity;
        }
    }
}

double tw_parse_number(const char *start, const char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *stop = NULL;
    double value = strtod_l(start, &stop, plain);
    freelocale(plain);
    if (end) *end = stop;
    return value;
}

tw_numeral tw_format_number(double value) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), host = uselocale(plain);
    tw_numeral numeral;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(numeral.text, sizeof numeral.text, "%.*g", digits, value);
        if (strtod(numeral.text, NULL) == value) break;
    }
    uselocale(host);
    freelocale(plain);
    return numeral;
}
