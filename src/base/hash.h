/* A 64-bit hash, for tables, cache keys and checksums. Checkpoints store it, so it must never change. */
#ifndef TW_BASE_HASH_H
#define TW_BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* One-to-one in each argument, so a change to any single word changes the hash. Stored files hold these hashes, so
 * they must never change. */
static inline uint64_t tw_hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0xbf58476d1ce4e5b9U;
    hash = (hash ^ hash >> 29) * 0x94d049bb133111ebU;
    return (hash ^ hash >> 32) + 0x9e3779b97f4a7c15U;
}

static inline uint64_t tw_hash(uint64_t hash, const void *data, size_t size) {
    const char *bytes = data;
    uint64_t word = 0;
    size_t done = 0;
    for (; done + sizeof word <= size; done += sizeof word) {
        memcpy(&word, bytes + done, sizeof word);
        hash = tw_hash_word(hash, word);
    }
    word = 0;
    if (done < size) memcpy(&word, bytes + done, size - done);
    return tw_hash_word(tw_hash_word(hash, word), size);
}

static inline uint64_t tw_hash_text(uint64_t hash, const char *text) {
    return tw_hash(hash, text, strlen(text));
}

#endif
