/* A hash table whose memory comes from a unit's arena. */
#include "base/table.h"

#include "base/hash.h"

typedef struct tw_entry {
    const void *value;
    uint64_t hash;
    size_t size;
    char key[];
} tw_entry;

static void grow(tw_unit *unit, tw_table *table) {
    size_t capacity = table->capacity ? 4 * table->capacity : 64;
    tw_entry **entries = TW_NEW(unit, tw_entry *, capacity);
    for (size_t old = 0; old < table->capacity; old++) {
        if (!table->entries[old]) continue;
        size_t i = table->entries[old]->hash & (capacity - 1);
        while (entries[i]) i = (i + 1) & (capacity - 1);
        entries[i] = table->entries[old];
    }
    table->entries = entries;
    table->capacity = capacity;
}

static tw_entry *find(tw_unit *unit, tw_table *table, const void *key, size_t size) {
    if (2 * table->count >= table->capacity) grow(unit, table);
    uint64_t hash = tw_hash(0, key, size);
    size_t i = hash & (table->capacity - 1);
    for (; table->entries[i]; i = (i + 1) & (table->capacity - 1)) {
        tw_entry *entry = table->entries[i];
        if (entry->hash == hash && entry->size == size && !memcmp(entry->key, key, size)) return entry;
    }
    tw_entry *entry = tw_unit_allocate(unit, sizeof *entry + size + 1);
    entry->hash = hash;
    entry->size = size;
    memcpy(entry->key, key, size);
    table->count++;
    return table->entries[i] = entry;
}

const void **tw_table_slot(tw_unit *unit, tw_table *table, const void *key, size_t size) {
    return &find(unit, table, key, size)->value;
}

const void *tw_table_intern(tw_unit *unit, tw_table *table, const void *key, size_t size) {
    return find(unit, table, key, size)->key;
}
