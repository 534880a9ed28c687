/* The lines and cells of a text table. */
#ifndef TW_IO_READ_TABLE_CELLS_H
#define TW_IO_READ_TABLE_CELLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* One record, which is a line unless quotes hold a line break. */
typedef struct tw_line {
    const char *start, *end; /* without its comment */
    const char *stop;        /* the end of its comment */
    int64_t number;          /* from 1 */
} tw_line;

typedef enum tw_cell_kind {
    TW_CELL_EMPTY,
    TW_CELL_NUMBER,
    TW_CELL_GAP,    /* says that there is no value: NaN, NA, #N/A */
    TW_CELL_SPOILT, /* stands where a number should: 2O8, 12%, #DIV/0! */
    TW_CELL_TEXT,
    TW_CELL_KINDS
} tw_cell_kind;

typedef struct tw_cell {
    tw_cell_kind kind;
    const char *start, *end; /* without blanks and quotes */
    double value;
    char mark;    /* the decimal mark: a point, a comma or 0 */
    bool grouped; /* the mark could also separate thousands, as in 12,345 */
    bool quoted;
    bool is_logical; /* TRUE or FALSE, for 1 or 0 */
} tw_cell;

/* Takes the first cell off a line. A space as separator stands for any run of blanks. */
bool tw_cell_next(tw_line *line, char separator, tw_cell *cell);

/* Whether a cell is this word, in any case. */
bool tw_cell_is(const tw_cell *cell, const char *word);

/* Text, a date or a time of day. */
bool tw_cell_is_label(const tw_cell *cell);

/* Copies a cell's text, with one quote for each doubled one. */
void tw_cell_copy(const tw_cell *cell, char *text, size_t capacity);

/* Moves the line's end back to its comment, if it has one. False if it ends within quotes. */
bool tw_line_find_comment(tw_line *line, char separator);

/* Whether the line ends in a separator, and so has one more, empty cell than tw_cell_next gives. */
static inline bool tw_line_ends_open(const tw_line *line, char separator) {
    return separator != ' ' && line->end > line->start && line->end[-1] == separator;
}

/* How much of a cell or a line is quoted in a message. */
enum { TW_QUOTED_BYTES = 60 };

/* A cell, and where it is. Line 0 means nowhere. */
typedef struct tw_placed_cell {
    int64_t line, column;
    tw_cell cell;
    char kept[TW_QUOTED_BYTES];
} tw_placed_cell;

/* Copies `here` to `first` if that is still nowhere, with enough of its text to outlast the line. */
void tw_cell_remember(tw_placed_cell *first, const tw_placed_cell *here);

/* Yields TW_INPUT, with a message that quotes the cell. */
tw_status tw_cell_refuse(const char *path, const tw_placed_cell *at, const char *reason, tw_error *error);

/* The first number with each decimal mark, and whether some mark cannot be a thousands separator. Starts as {0}. */
typedef struct tw_spelling {
    tw_placed_cell point, comma, unmarked;
    bool surely_decimal;
} tw_spelling;

void tw_spelling_record(tw_spelling *spelling, const tw_placed_cell *number);

/* 1,234 is a thousand times larger in some countries than in others, so the other numbers must settle it. */
tw_status tw_spelling_check(const tw_spelling *spelling, const char *path, char separator, tw_error *error);

#endif
