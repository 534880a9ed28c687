/* Some columns of a table, chosen by their headings. The others may then hold labels, dates or gaps. */
#ifndef TW_IO_TABLE_COLUMNS_H
#define TW_IO_TABLE_COLUMNS_H

#include "base/array.h"
#include "base/error.h"
#include "io/table_cells.h"

enum { TW_MOST_COLUMNS = 256 };

typedef struct tw_column {
    char heading[128]; /* empty if it has none */
    bool holds_labels; /* a typical cell of it is text */
} tw_column;

typedef struct tw_headed_table {
    const char *path;
    int count;
    tw_column columns[TW_MOST_COLUMNS];
    bool has_headings;
    char *text, separator;
    tw_line first_row;
    tw_array numbers; /* the whole table, if it has nothing else */
} tw_headed_table;

/* Opens a text table or a 2-D array. Of several lines that could be the headings, it prefers one with a heading that
 * `is_expected`. The table must be closed even if this fails. */
tw_status tw_headed_table_open(const char *path, bool (*is_expected)(const char *heading), const tw_notes *notes,
                               tw_headed_table *table, tw_error *error);
void tw_headed_table_close(tw_headed_table *table);

/* Gives a packed f64 array of [rows, count], whose `data` the caller frees, even after a failure. */
tw_status tw_headed_table_read(const tw_headed_table *table, const int *chosen, int count, tw_array *array,
                               tw_error *error);

#endif
