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

/* Locks one byte of an open file or folder, until that is closed. On a file system without locks, the result says that
 * it is unknown whether another process has the byte. */
typedef enum tw_claim { TW_CLAIM_ALONE, TW_CLAIM_SHARED, TW_CLAIM_UNKNOWN } tw_claim;
tw_claim tw_claim_byte(int file, int64_t byte);

/* Whether the path still leads to the open file. */
bool tw_file_has_name(int file, const char *path);

/* Gives one open file the owner, group, mode and access list of another, as far as this user may. */
void tw_file_copy_mode(int from, int to);

/* Copies a file's contents into an existing file, so that all the hard links to that file see them. */
tw_status tw_file_overwrite(const char *from, const char *to, tw_error *error);

typedef struct tw_replacement {
    FILE *file;
    char *path, *target, *temporary; /* the target is the path with its links followed */
    int folder;
} tw_replacement;

/* Atomic replacement of a file. Opening makes a temporary file beside the one that `path` leads to, with the same mode,
 * and fails if the disk is full. Committing puts it in place, and abandoning removes it; either ends the replacement. A
 * `durable` commit waits for the disk, and always renames. Any other commit copies the contents instead if the old file
 * has several hard links. */
tw_status tw_replacement_open(const char *path, tw_replacement *replacement, tw_error *error);
tw_status tw_replacement_commit(tw_replacement *replacement, bool durable, tw_error *error);
void tw_replacement_abandon(tw_replacement *replacement);

/* The two halves of a commit that renames. A failure of either ends the replacement. */
tw_status tw_replacement_flush(tw_replacement *replacement, bool durable, tw_error *error);
tw_status tw_replacement_rename(tw_replacement *replacement, bool durable, tw_error *error);

/* Another stream on the new file, which outlives the replacement, or null. The caller closes it. */
FILE *tw_replacement_second_stream(const tw_replacement *replacement);

/* Sets room aside for the file, or abandons it. */
tw_status tw_replacement_reserve(tw_replacement *replacement, int64_t bytes, tw_error *error);

#endif
