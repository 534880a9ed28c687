/* The arena of a compilation unit, its source texts, and the messages that point into them. */
#include "base/unit.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct tw_block {
    struct tw_block *next;
    size_t used, size;
    _Alignas(16) char bytes[];
} tw_block;

tw_status tw_unit_try(tw_unit *unit, void (*work)(void *), void *context, tw_error *error) {
    jmp_buf escape;
    unit->escape = &escape;
    unit->error = error;
    unit->status = TW_OK;
    if (!setjmp(escape)) work(context);
    unit->escape = NULL;
    return unit->status;
}

void tw_unit_release(tw_unit *unit) {
    while (unit->blocks) {
        tw_block *next = unit->blocks->next;
        free(unit->blocks);
        unit->blocks = next;
    }
    memset(unit->spares, 0, sizeof unit->spares);
}

void *tw_unit_allocate(tw_unit *unit, size_t size) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    enum { BLOCK = 0 }; /* each gets a block of its own, whose end AddressSanitizer guards */
#else
    enum { BLOCK = 1 << 16 };
    size = (size + 15) & ~(size_t)15;
#endif
    tw_block *block = unit->blocks;
    if (!block || block->size - block->used < size) {
        size_t capacity = size > BLOCK ? size : BLOCK;
        block = calloc(1, sizeof *block + capacity);
        if (!block) tw_unit_abort(unit, TW_SYSTEM, unit->at, "out of memory");
        block->next = unit->blocks;
        block->size = capacity;
        unit->blocks = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void *tw_unit_grow(tw_unit *unit, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity) return items;
    *capacity = 2 * count + 4;
    void *grown = tw_unit_allocate(unit, (size_t)*capacity * size);
    return count ? memcpy(grown, items, (size_t)count * size) : grown;
}

void *tw_unit_copy(tw_unit *unit, const void *data, size_t size) {
    return memcpy(tw_unit_allocate(unit, size + 1), data, size); /* the extra zero byte ends a string */
}

char *tw_unit_format(tw_unit *unit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = tw_unit_allocate(unit, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

tw_source tw_unit_add_source(tw_unit *unit, const char *name, const char *text, size_t length) {
    tw_source source = {tw_unit_copy(unit, name, strlen(name)), tw_unit_copy(unit, text, length), length};
    TW_PUSH(unit, unit->sources, source);
    return source;
}

static const tw_source *source_of(const tw_unit *unit, const char *at) {
    TW_EACH (source, unit->sources)
        if ((uintptr_t)at - (uintptr_t)source->text <= source->length) return source;
    return NULL;
}

static bool ends_line(const char *c) {
    return *c == '\n' || (*c == '\r' && c[1] != '\n');
}

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

int tw_unit_line(const tw_unit *unit, const char *at) {
    const tw_source *source = source_of(unit, at);
    int line = 1;
    for (const char *c = source ? source->text : at; c < at; c++) line += ends_line(c);
    return line;
}

void tw_unit_locate(const tw_unit *unit, const char *at, const char *message, tw_error *located) {
    enum { SHOWN = 100 }; /* bytes of a long line, either side of the position */
    const tw_source *source = source_of(unit, at);
    if (!source) {
        tw_error_set(located, "%s: %s", unit->sources.count ? unit->sources.items->name : "model", message);
        return;
    }
    const char *first = at, *last = at + strcspn(at, "\r\n");
    int column = 1;
    for (; first > source->text && !ends_line(first - 1); first--) column += starts_character(first[-1]);
    if (at - first > SHOWN)
        for (first = at - SHOWN; first < at && !starts_character(*first);) first++;
    if (last - at > SHOWN)
        for (last = at + SHOWN; last > at && !starts_character(*last);) last--;
    char indent[SHOWN + 1] = {0};
    int width = 0;
    for (const char *c = first; c < at; c++)
        if (starts_character(*c)) indent[width++] = *c == '\t' ? '\t' : ' ';
    tw_error_set(located, "%s:%d:%d: %s\n%.*s\n%s^", source->name, tw_unit_line(unit, at), column, message,
                 (int)(last - first), first, indent);
}

void tw_unit_abort(tw_unit *unit, tw_status status, const char *at, const char *format, ...) {
    char message[1280];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tw_unit_locate(unit, at, message, unit->error);
    unit->status = status;
    longjmp(*unit->escape, 1);
}

void tw_warn(const tw_unit *unit, const char *at, const char *format, ...) {
    char message[1280] = "warning: ";
    size_t length = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + length, sizeof message - length, format, arguments);
    va_end(arguments);
    tw_error located;
    tw_unit_locate(unit, at, message, &located);
    tw_note(&unit->notes, "%s", located.message);
}
