/* Formats the messages of errors and notes. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void tw_error_set(tw_error *error, const char *format, ...) {
    if (!error) return;
    tw_error formatted; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.message, sizeof formatted.message, format, arguments);
    va_end(arguments);
    *error = formatted;
}

void tw_note(const tw_notes *notes, const char *format, ...) {
    if (!notes || !notes->write) return;
    tw_error note;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note.message, sizeof note.message, format, arguments);
    va_end(arguments);
    notes->write(notes->context, note.message);
}
