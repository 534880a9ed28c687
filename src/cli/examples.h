/* The files of examples/, which cmake/Gallery.cmake embeds. */
#ifndef TW_CLI_EXAMPLES_H
#define TW_CLI_EXAMPLES_H

#include <stddef.h>

typedef struct cli_file {
    const char *path;  /* within examples/; null ends the table */
    const char *bytes; /* followed by a zero */
    size_t size;
} cli_file;

extern const cli_file cli_gallery[];

#endif
