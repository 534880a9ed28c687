/* Some columns of a table, chosen by their headings. The others may then hold labels, dates or gaps. */
#ifndef TW_IO_READ_TABLE_COLUMNS_H
#define TW_IO_READ_TABLE_COLUMNS_H

#include "io/read/table_reader.h"

enum { TW_MOST_COLUMNS = 256 };

typedef struct tw_column {
    char heading[TW_HEADING_BYTES]; /* empty if it has none */
    bool holds_labels;              /* a typical cell of it is text, a date, TRUE or FALSE */
} tw_column;

typedef struct tw_headed_table {
    const char *path;
    int count;
    tw_column columns[TW_MOST_COLUMNS];
    bool has_headings;
    tw_input_request request;
    tw_input_file source;
    tw_table_reader reader; /* of a text table */
    tw_array numbers;       /* all of any other file */
} tw_headed_table;

/* Opens a text table or a 2-D array. `merit` is as in tw_table_reader.
 * The table must be closed even if this fails. */
tw_status tw_headed_table_open(const char *path, int (*merit)(const tw_input_request *, const char *),
                               const tw_notes *notes, tw_headed_table *table, tw_error *error);
/* Returns `status`, unless the file could not be read. */
tw_status tw_headed_table_close(tw_headed_table *table, tw_status status);

/* Gives a packed f64 array of [rows, count], whose `data` the caller frees, even after a failure. Gaps are
 * NaN. A row that has the column `optional` but lacks another is refused; `optional` may be -1, for any row. */
tw_status tw_headed_table_read(tw_headed_table *table, const int *chosen, int count, int optional, tw_array *array,
                               tw_error *error);

#endif
