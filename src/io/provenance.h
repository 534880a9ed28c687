/* Telling the files that Tilewave wrote from a user's own, by their contents. */
#ifndef TW_IO_PROVENANCE_H
#define TW_IO_PROVENANCE_H

#include <stdbool.h>

/* For the kinds of file that have default names: results, figures, and the tables of `ising` and `mimo`. */
bool tw_is_own_file(const char *path);

bool tw_file_begins_with(const char *path, const char *text);

#endif
