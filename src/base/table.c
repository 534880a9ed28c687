/* A hash table whose memory comes from a unit's arena. */
#include "base/table.h"

#include "base/hash.h"

typedef struct tw_entry {
    const void *value;
    uint64_t hash;
    size_t size;
    char key[];
} tw_entry;

typedef struct tw_spare {
    struct tw_spare *next;
} tw_spare;

static int size_class(size_t size) {
    return 64 - __builtin_clzll(size - 1);
}

static void *allocate(tw_unit *unit, size_t size) {
    tw_spare **list = &unit->spares[size_class(size)], *spare = *list;
    if (!spare) return tw_unit_allocate(unit, (size_t)1 << size_class(size));
    *list = spare->next;
    return memset(spare, 0, size);
}

static void give_back(tw_unit *unit, void *memory, size_t size) {
    if (!size) return;
    tw_spare **list = &unit->spares[size_class(size)], *spare = memory;
    spare->next = *list;
    *list = spare;
}

/* A zero byte follows the key, so that an interned string is ended. */
static size_t entry_bytes(size_t key_size) {
    return sizeof(tw_entry) + key_size + 1;
}

static void grow(tw_unit *unit, tw_table *table) {
    size_t capacity = table->capacity ? 4 * table->capacity : 64;
    tw_entry **entries = allocate(unit, capacity * sizeof(tw_entry *));
    for (size_t old = 0; old < table->capacity; old++) {
        if (!table->entries[old]) continue;
        size_t i = table->entries[old]->hash & (capacity - 1);
        while (entries[i]) i = (i + 1) & (capacity - 1);
        entries[i] = table->entries[old];
    }
    give_back(unit, table->entries, table->capacity * sizeof(tw_entry *));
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
    tw_entry *entry = allocate(unit, entry_bytes(size));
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

void tw_table_clear(tw_unit *unit, tw_table *table) {
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i]) give_back(unit, table->entries[i], entry_bytes(table->entries[i]->size));
    give_back(unit, table->entries, table->capacity * sizeof(tw_entry *));
    *table = (tw_table){0};
}
