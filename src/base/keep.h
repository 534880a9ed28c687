/* Things that are slow to make and can be made again, kept in the cache folder between runs. */
#ifndef TW_BASE_KEEP_H
#define TW_BASE_KEEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tw_kept_name {
    char text[48];
} tw_kept_name;

/* The thing must depend on nothing but `text` and what was hashed into `context`. */
tw_kept_name tw_keep_name(uint64_t context, const char *text, const char *ending);

/* False if it is missing or damaged. Otherwise the caller frees *bytes. */
bool tw_keep_read(const tw_kept_name *name, char **bytes, size_t *size);

/* Keeps nothing if the cache cannot be written. */
void tw_keep_write(const tw_kept_name *name, const void *bytes, size_t size);

#endif
