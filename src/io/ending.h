/* A file's format is chosen by the end of its name, in upper or lower case. */
#ifndef TW_IO_ENDING_H
#define TW_IO_ENDING_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

static inline bool tw_has_ending(const char *path, const char *ending) {
    size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}

#endif
