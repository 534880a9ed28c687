/* The files that a model has loaded, kept so that the members of a sweep read each only once. */
#ifndef TW_COMPILE_INPUT_CACHE_H
#define TW_COMPILE_INPUT_CACHE_H

#include "lang/model.h"
#include "tilewave_mpi.h"

/* It starts as {0}, or as tw_input_cache_for gives it. If `parts` is not 0, it keeps only the shapes of files that can
 * be read in parts, and never holds more than 1/parts of one. Their values are then checked only if `inspects` is set.
 */
typedef struct tw_input_cache {
    struct tw_cached_input *first;
    int parts;
    bool inspects;
} tw_input_cache;

typedef struct tw_cached_input {
    struct tw_cached_input *next;
    char *path, *variable; /* the variable may be null */
    tw_metadata metadata;
    tw_file file;
} tw_cached_input;

/* An empty cache, for a grid that these ranks share. */
tw_input_cache tw_input_cache_for(const tw_ranks *ranks);
/* Safe to call from several threads. */
tw_status tw_input_cache_load(tw_input_cache *cache, const tw_input_request *request, const tw_notes *notes,
                              const tw_file **file, tw_error *error);
/* The size of the files that it holds whole. Safe to call from several threads. */
int64_t tw_input_cache_bytes(const tw_input_cache *cache);
/* Chains tw_hash over the values of each file. */
tw_status tw_input_cache_hash(const tw_input_cache *cache, uint64_t *hash, tw_error *error);
void tw_input_cache_release(tw_input_cache *cache);

#endif
