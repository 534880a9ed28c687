/* The one reader of text tables, as people save them. table_layout.c finds the separator, the headings and the columns
 * of labels from a sample at the top of the file. table_rows.c then reads the chosen columns, a row at a time. */
#ifndef TW_IO_READ_TABLE_READER_H
#define TW_IO_READ_TABLE_READER_H

#include "io/read/table_lines.h"

enum { TW_HEADING_BYTES = 256 };

typedef struct tw_table_column {
    /* Among the sample's rows: how many more have a label than a number, and TRUE or FALSE than anything else. */
    int labels, logicals;
    bool is_filled, is_chosen;
} tw_table_column;

/* Which lines that start with # are rows, if they have the cells of one. */
typedef enum tw_hash_rows { TW_NO_HASH_ROWS, TW_HASH_ROWS_UNLESS_SPACED, TW_ALL_HASH_ROWS } tw_hash_rows;

typedef struct tw_table_reader {
    tw_lines lines;
    /* How well a heading suits the caller: 0, 1, or 2 if it alone shows that its line is the headings. It may be null.
     */
    int (*merit)(const tw_input_request *request, const char *heading);

    int64_t columns;
    tw_table_column *column;
    char *headings;    /* their line, or null */
    int heading_shift; /* 1 if the first column has no cell in it */
    bool headings_in_comment;
    char heading_separator;
    bool has_index; /* the first column labels the rows */
    int64_t lines_above;
    tw_hash_rows hash_rows;
    char decimal_mark;     /* if the sample leaves no doubt */
    double no_data;        /* of an ESRI grid, or NaN */
    int64_t promised_rows; /* likewise, or 0 */

    double *row; /* the last that was read. Gaps are NaN, and columns that are not chosen are not set */
    int64_t rows_read, summaries, first_summary, commented_rows, first_commented_row;
    tw_spelling spelling;
    tw_placed_cell zero_padded;
} tw_table_reader;

/* Sets all of `t` but its `merit`. It must be closed even if this fails. */
tw_status tw_table_reader_open(const tw_input_file *source, tw_table_reader *t);
/* Returns `status`, unless the file could not be read. */
tw_status tw_table_reader_close(tw_table_reader *t, tw_status status);

/* It is empty if the column has none. */
void tw_table_heading(const tw_table_reader *t, int64_t column, char heading[TW_HEADING_BYTES]);

/* The most rows that tw_table_next_row can give. Reading then starts from the first. */
int64_t tw_table_count_rows(tw_table_reader *t);

/* Reads `row`, and notes its first gap in the source's metadata. At the end it clears *found, and checks the whole. */
tw_status tw_table_next_row(tw_table_reader *t, bool *found);

/* ---- Shared by the two files ---- */

typedef struct tw_census {
    int64_t slots, width; /* cells with, and without, the empty ones at the end */
    int64_t count[TW_CELL_KINDS];
    tw_cell first;
    bool is_all_quoted, is_mixed; /* the second: some cell that is no number holds another separator */
} tw_census;

tw_census tw_take_census(tw_line line, char separator);

/* The next record, with a leading # taken as text if the layout says so. */
bool tw_table_next_line(tw_table_reader *t);

/* Whether the record at hand has no value, but is a row all the same. */
bool tw_table_is_row_of_gaps(const tw_table_reader *t, int64_t columns);

#endif
