/* Tables of numbers as people save them: any usual separator, decimal commas, headings and comments. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "io/reader.h"
#include "io/table_cells.h"

/* For "%.*s": the start of a line. */
#define SHOWN(span) (int)tw_min(60, (span)->end - (span)->start), (span)->start

/* A line's cells, less the empty ones at its end. */
typedef struct census {
    int64_t width, count[TW_CELL_TEXT + 1];
    tw_cell_kind first;
} census;

typedef struct table {
    const tw_source *source;
    const char *text;
    char separator;
    tw_line first_row;
    int64_t rows, columns;
    tw_spelling spelling;
    tw_placed_cell zero_padded;
} table;

static census take_census(tw_line line, char separator) {
    census found = {0};
    tw_cell cell;
    for (int64_t column = 1; tw_cell_next(&line, separator, &cell); column++) {
        if (column == 1) found.first = cell.kind;
        if (cell.kind != TW_CELL_EMPTY) found.width = column;
        found.count[cell.kind]++;
    }
    return found;
}

static bool is_numeric(const census *line) {
    return line->count[TW_CELL_NUMBER] && !line->count[TW_CELL_TEXT] && !line->count[TW_CELL_SPOILT];
}

/* The separator that turns the most of the first lines into numbers and, among those, finds the most numbers.
 * Tabs come before spaces, which would close up an empty cell. */
static char choose_separator(const char *text) {
    enum { SAMPLE_BYTES = 1 << 18, SAMPLE_LINES = 32 };
    int64_t best_lines = -1, best_numbers = 0;
    char best = ',';
    for (const char *separator = ";\t, "; *separator; separator++) {
        int64_t lines = 0, numbers = 0, sampled = 0;
        tw_line line = {.next = text};
        while ((line.next - text < SAMPLE_BYTES || sampled < SAMPLE_LINES) && tw_line_next(&line)) {
            census found = take_census(line, *separator);
            lines += is_numeric(&found);
            numbers += found.count[TW_CELL_NUMBER];
            sampled += line.end > line.start;
        }
        if (lines > best_lines || (lines == best_lines && numbers > best_numbers))
            best = *separator, best_lines = lines, best_numbers = numbers;
    }
    return best;
}

/* A line above the numbers is a heading unless it could be a row with a mistake in it. */
static bool is_heading(const census *line, int64_t columns) {
    if (is_numeric(line)) return false;
    if (line->width != columns) return line->first != TW_CELL_NUMBER || line->count[TW_CELL_TEXT] > line->width / 2;
    return !line->count[TW_CELL_NUMBER] && line->count[TW_CELL_TEXT] && line->first != TW_CELL_EMPTY;
}

/* The width of the first line of numbers or, failing that, of the first that has any. */
static int64_t count_columns(const table *t) {
    int64_t columns = 0;
    for (tw_line line = {.next = t->text}; tw_line_next(&line);) {
        census found = take_census(line, t->separator);
        if (is_numeric(&found)) return found.width;
        if (!columns && found.count[TW_CELL_NUMBER]) columns = found.width;
    }
    return columns;
}

/* In a single column, CSV writers spell a missing value as "", to tell it from a blank line. */
static bool is_lone_gap(const table *t, tw_line line) {
    tw_cell cell;
    return t->columns == 1 && tw_cell_next(&line, t->separator, &cell) && cell.kind == TW_CELL_EMPTY && cell.quoted;
}

/* The note quotes the last heading, which is the likeliest to be a spoilt row. */
static void skip_headings(table *t) {
    int64_t headings = 0;
    tw_line line = {.next = t->text}, last_heading = {0};
    while (tw_line_next(&line) && !is_lone_gap(t, line)) {
        census found = take_census(line, t->separator);
        if (found.width && !is_heading(&found, t->columns)) break;
        if (found.width) headings++, last_heading = line;
    }
    if (headings)
        tw_note(t->source->notes, "%s: skipped %ld heading line%s, down to \"%.*s\"", t->source->path, (long)headings,
                headings > 1 ? "s" : "", SHOWN(&last_heading));
    t->first_row = line;
}

static tw_status refuse_cell(const table *t, const tw_placed_cell *at, const char *reason) {
    return tw_cell_refuse(t->source->path, at, reason, t->source->error);
}

static void remember(tw_placed_cell *first, const tw_placed_cell *here) {
    if (!first->line) *first = *here;
}

static void record_spelling(table *t, const tw_placed_cell *here) {
    const tw_cell *cell = &here->cell;
    tw_spelling_record(&t->spelling, here);
    if (here->column == 2 && !cell->mark && *cell->start == '0' && cell->end - cell->start > 1)
        remember(&t->zero_padded, here);
}

static tw_status check_spelling(const table *t) {
    bool has_mark = t->spelling.point.line || t->spelling.comma.line;
    if (t->separator == ',' && t->columns == 2 && t->zero_padded.line && !has_mark)
        return refuse_cell(t, &t->zero_padded, "could be the digits after a decimal comma: use decimal points");
    return tw_spelling_check(&t->spelling, t->source->path, t->separator, t->source->error);
}

/* Stores a line's numbers as row `t->rows`, unless it is blank. */
static tw_status read_row(table *t, tw_line line, double *values) {
    tw_placed_cell here = {.line = line.number}, gap = {0};
    int64_t width = 0;
    if (is_lone_gap(t, line))
        return tw_fail(t->source->error, TW_INPUT, "%s:%ld: this row's value is missing", t->source->path,
                       (long)line.number);
    for (here.column = 1; tw_cell_next(&line, t->separator, &here.cell); here.column++) {
        if (here.cell.kind == TW_CELL_EMPTY) {
            remember(&gap, &here);
            continue;
        }
        if (gap.line) return refuse_cell(t, &gap, "is empty");
        if (here.cell.kind == TW_CELL_TEXT && !t->rows)
            return refuse_cell(t, &here, "is not a number: remove labels and remarks, or put # before a heading");
        if (here.cell.kind != TW_CELL_NUMBER) return refuse_cell(t, &here, "is not a plain, finite number");
        record_spelling(t, &here);
        if (width < t->columns) values[t->rows * t->columns + width] = here.cell.value;
        width++;
    }
    if (width && width != t->columns)
        return tw_fail(t->source->error, TW_INPUT, "%s:%ld: this row has %ld values, and the first has %ld",
                       t->source->path, (long)line.number, (long)width, (long)t->columns);
    t->rows += width > 0;
    return TW_OK;
}

static void note_numbered_columns(const table *t, const double *values) {
    for (int64_t column = 0; column < t->columns; column++)
        if (values[column] != (double)column) return;
    if (t->rows > 1 && t->columns > 2)
        tw_note(t->source->notes,
                "%s: the first row (0, 1, 2...) is read as values; if it is a heading, put # before it",
                t->source->path);
}

static tw_status read_rows(table *t, tw_array *array) {
    /* A value and its separator take two bytes, so blank lines cannot make this bound large. */
    int64_t most_rows = 1;
    for (tw_line line = t->first_row; tw_line_next(&line);) most_rows++;
    most_rows = tw_min(most_rows, t->source->size / (2 * t->columns) + 2);
    TW_TRY(tw_source_allocate(t->source, TW_F64, 2, (int64_t[]){most_rows, t->columns}, array));
    tw_line line = t->first_row;
    do TW_TRY(read_row(t, line, array->data));
    while (tw_line_next(&line));
    array->shape[0] = t->rows;
    TW_TRY(check_spelling(t));
    note_numbered_columns(t, array->data);
    return TW_OK;
}

static tw_status parse(const tw_source *source, const char *text, size_t size, tw_array *array) {
    if (strlen(text) != size)
        return tw_refuse(source, "it is not plain text: save it as UTF-8, not UTF-16 or a workbook");
    table t = {.source = source, .text = text, .separator = choose_separator(text)};
    t.columns = count_columns(&t);
    if (!t.columns) return tw_refuse(source, "it has no row of numbers");
    skip_headings(&t);
    return read_rows(&t, array);
}

tw_status tw_read_table(const tw_source *source, tw_array *array) {
    char *text = NULL;
    size_t size = 0;
    TW_TRY(tw_file_read(source->path, (size_t)tw_host_memory_bytes() / 2, &text, &size, source->error));
    tw_status status = parse(source, text, size, array);
    free(text);
    return status;
}
