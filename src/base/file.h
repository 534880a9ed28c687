/* Whole files in, and files that replace others only once they are complete. */
#ifndef TW_BASE_FILE_H
#define TW_BASE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* Reads at most `limit` bytes, and ends them with a zero byte. The caller frees *bytes. */
tw_status tw_file_read(const char *path, size_t limit, char **bytes, size_t *size, tw_error *error);

/* Makes a folder and any missing parents. */
tw_status tw_folder_create(const char *path, unsigned mode, tw_error *error);

typedef struct tw_replacement {
    FILE *file;
    char *path, *temporary;
    int folder;
} tw_replacement;

/* Opens a new file beside `path`, in place of one that a killed process left, and fails if the disk is full. Commit
 * renames it, after waiting for the disk if `durable`; abandon removes it. Either ends the replacement. */
tw_status tw_replacement_open(const char *path, tw_replacement *replacement, tw_error *error);
tw_status tw_replacement_commit(tw_replacement *replacement, bool durable, tw_error *error);
void tw_replacement_abandon(tw_replacement *replacement);

/* Sets room aside for the file, or abandons it. */
tw_status tw_replacement_reserve(tw_replacement *replacement, int64_t bytes, tw_error *error);

#endif
