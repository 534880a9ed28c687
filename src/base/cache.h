/* The disk cache: a folder that holds compiled kernels and tuning results between runs. Any entry can be made again. */
#ifndef TW_BASE_CACHE_H
#define TW_BASE_CACHE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* $XDG_CACHE_HOME/tilewave or ~/.cache/tilewave, made if need be. False if it cannot be written to, if code cannot
 * run from it, or if another user could write to it. */
bool tw_cache_folder(char path[PATH_MAX], tw_error *why_not);

/* An entry is built in a directory of its own, whose name starts with this. */
#define TW_BUILD_DIRECTORY_PREFIX "tilewave-"
void tw_cache_remove_build_directory(const char *path);

/* Removes the oldest entries beyond 256 MB or 4,096 files, and the build directories of killed processes. */
void tw_cache_trim(const char *folder);

/* Appends a checksum, which the dynamic loader ignores. */
tw_status tw_cache_seal(const char *path, tw_error *error);

/* Gives the bytes before the checksum, which the caller frees. False if the file is missing, is another user's,
 * or does not match it. */
bool tw_cache_read(const char *path, char **bytes, size_t *size);

/* Whether the file is there and matches its checksum. Loading a damaged one could crash. */
bool tw_cache_is_sound(const char *path);

/* Mixes in the kind of processor, since different computers may share a home folder. */
uint64_t tw_cache_hash_processor(uint64_t hash);

/* The name of an entry's file. */
typedef struct tw_cache_key {
    char text[48];
} tw_cache_key;

/* The entry must depend on nothing but `text` and what was hashed into `context`. */
tw_cache_key tw_cache_make_key(uint64_t context, const char *text, const char *ending);

/* False if the entry is missing or damaged. Otherwise the caller frees *bytes. */
bool tw_cache_load(const tw_cache_key *name, char **bytes, size_t *size);
/* For an entry of a known size. False, with `value` unchanged, if it is missing, damaged or of another size. */
bool tw_cache_load_value(const tw_cache_key *name, void *value, size_t size);

/* Does nothing if the cache cannot be written. */
void tw_cache_store(const tw_cache_key *name, const void *bytes, size_t size);

#endif
