/* A hash table from bytes to pointers, inside a unit. */
#ifndef TW_BASE_TABLE_H
#define TW_BASE_TABLE_H

#include "base/unit.h"

/* Starts as {0}. */
typedef struct tw_table {
    struct tw_entry **entries;
    size_t count, capacity;
} tw_table;

/* Where the key's value is kept; it is null for a new key. The address stays good as the table grows. */
const void **tw_table_slot(tw_unit *unit, tw_table *table, const void *key, size_t size);

/* The one lasting copy of these bytes, so that equal contents have equal addresses. */
const void *tw_table_intern(tw_unit *unit, tw_table *table, const void *key, size_t size);

/* Empties a table, and keeps its memory for later ones. Its slots and interned keys are no longer good. */
void tw_table_clear(tw_unit *unit, tw_table *table);

#endif
