/* A compilation unit: the memory of one model's syntax and IR, and the texts that its messages point into.
 * The passes are deep recursions that own nothing but this arena, so a mistake leaves them by a long jump to
 * tw_unit_try, which turns it into a status. */
#ifndef TW_BASE_UNIT_H
#define TW_BASE_UNIT_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* A list that grows inside a unit. It starts as {0}. */
#define TW_LIST(type)                                                                                                  \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        int count, capacity;                                                                                           \
    }
/* Appends a zeroed item, and yields its address. That holds until the next append. */
#define TW_APPEND(unit, list)                                                                                          \
    ((list).items =                                                                                                    \
         tw_unit_grow(unit, (list).items, (list).count, &(list).capacity, sizeof(__typeof__(*(list).items))),          \
     &(list).items[(list).count++])
/* Evaluates the item first, so it may itself append to the list. */
#define TW_PUSH(unit, list, item)                                                                                      \
    do {                                                                                                               \
        __typeof__(*(list).items) pushed = (item);                                                                     \
        *TW_APPEND(unit, list) = pushed;                                                                               \
    } while (0)
#define TW_EACH(item, list)                                                                                            \
    for (__typeof__(*(list).items) *(item) = (list).items; (item) && (item) < (list).items + (list).count; (item)++)
#define TW_NEW(unit, type, count) ((type *)tw_unit_allocate(unit, (size_t)(count) * sizeof(type)))

typedef struct tw_source {
    const char *name, *text;
    size_t length;
} tw_source;

/* Starts as {0}. A position is a pointer into one of its sources. */
typedef struct tw_unit {
    struct tw_block *blocks;
    struct tw_spare *spares[64]; /* free lists of what tables gave back, by the logarithm of the size */
    TW_LIST(tw_source) sources;
    const char *at; /* the statement in hand, for messages with no better position */
    tw_notes notes;
    jmp_buf *escape;
    tw_error *error;
    tw_status status;
} tw_unit;

/* Runs `work`. Only inside it may the unit allocate or reject. */
tw_status tw_unit_try(tw_unit *unit, void (*work)(void *), void *context, tw_error *error);
void tw_unit_release(tw_unit *unit);

void *tw_unit_allocate(tw_unit *unit, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *tw_unit_grow(tw_unit *unit, void *items, int count, int *capacity, size_t size) __attribute__((returns_nonnull));
void *tw_unit_copy(tw_unit *unit, const void *data, size_t size) __attribute__((returns_nonnull));
char *tw_unit_format(tw_unit *unit, const char *format, ...) TW_PRINTF(2);
tw_source tw_unit_add_source(tw_unit *unit, const char *name, const char *text, size_t length);

/* "file:line:column: message", the line, and a caret. */
void tw_unit_locate(const tw_unit *unit, const char *at, const char *message, tw_error *located);
int tw_unit_line(const tw_unit *unit, const char *at);

_Noreturn void tw_unit_abort(tw_unit *unit, tw_status status, const char *at, const char *format, ...) TW_PRINTF(4);
#define tw_reject(unit, at, ...) tw_unit_abort(unit, TW_INPUT, at, __VA_ARGS__)
void tw_warn(const tw_unit *unit, const char *at, const char *format, ...) TW_PRINTF(3);

#endif
