/* Paths, and the files that they lead to. */
#ifndef TW_BASE_PATH_H
#define TW_BASE_PATH_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

/* It has room for more than any call accepts, so a path that was cut to fit is still refused as too long. */
typedef struct tw_path {
    char text[PATH_MAX + 1];
} tw_path;

tw_path tw_path_format(const char *format, ...) TW_PRINTF(1);

/* What follows the last slash, and the last dot of that. Without a dot, the ending is the empty end of the path. */
const char *tw_path_name(const char *path);
const char *tw_path_ending(const char *path);

/* The path of `name` in the folder that holds `path`. */
tw_path tw_path_beside(const char *path, const char *name);

/* Where writing to the path would land, once the symbolic links at its end are followed. It need not exist. */
tw_path tw_path_follow(const char *path);

/* Whether both exist, and are one file. */
bool tw_is_same_file(const char *a, const char *b);

#endif
