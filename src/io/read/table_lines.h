/* The records of a text table, one at a time. */
#ifndef TW_IO_READ_TABLE_LINES_H
#define TW_IO_READ_TABLE_LINES_H

#include "base/text.h"
#include "io/read/reader.h"
#include "io/read/table_cells.h"

typedef struct tw_lines {
    const tw_input_file *source;
    FILE *file;      /* the source's, or one over `converted` */
    char *converted; /* the whole text, if it was UTF-16 */
    char separator;
    tw_line line;        /* the record at hand */
    bool is_unfinished;  /* nothing follows it, not even a line break */
    bool has_open_quote; /* it has a quote that never closes */
    int64_t lines_read;
    char *text; /* of one line, or of several that end in carriage returns alone */
    const char *next;
    size_t capacity;
    tw_text joined; /* a record of several lines */
    int failure;    /* an errno value, once the file could not be read */
} tw_lines;

/* It must be closed even if this fails. */
tw_status tw_lines_open(const tw_input_file *source, tw_lines *lines);
/* Returns `status`, unless the file could not be read. */
tw_status tw_lines_close(tw_lines *lines, tw_status status);

bool tw_lines_next(tw_lines *lines);

/* Goes back to the start of the file, and then past some lines. */
void tw_lines_restart(tw_lines *lines, int64_t skipped);

#endif
