/* Tables of numbers as people save them: any usual separator, decimal commas, headings and comments. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/reader.h"
#include "io/table_cells.h"

/* A line's cells, less the empty ones at its end. */
typedef struct census {
    int64_t width, count[TW_CELL_TEXT + 1];
    tw_cell_kind first;
} census;

typedef struct table {
    const tw_source *source;
    char *text; /* of one line, or of several that end in carriage returns alone */
    size_t capacity;
    tw_line line;
    int failure; /* an errno value, once the file could not be read */
    char separator;
    int64_t lines_above, rows_read, columns;
    double *row; /* the last that was read */
    bool starts_by_counting;
    tw_spelling spelling;
    tw_placed_cell zero_padded;
} table;

static bool next_line(table *t) {
    while (!tw_line_next(&t->line)) {
        bool has_text = getline(&t->text, &t->capacity, t->source->file) > 0;
        t->line.next = has_text ? t->text : "";
        if (!t->failure && (ferror(t->source->file) || (!has_text && !feof(t->source->file)))) t->failure = errno;
        if (!has_text) return false;
    }
    return true;
}

/* Goes back to the start of the file, and then past some lines. */
static void restart(table *t, int64_t skipped) {
    if (fseek(t->source->file, 0, SEEK_SET) != 0) t->failure = errno;
    t->line = (tw_line){.next = ""};
    while (t->line.number < skipped && next_line(t)) continue;
}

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
static char choose_separator(table *t) {
    enum { SAMPLE_BYTES = 1 << 18, SAMPLE_LINES = 32 };
    int64_t best_lines = -1, best_numbers = 0;
    char best = ',';
    for (const char *separator = ";\t, "; *separator; separator++) {
        int64_t lines = 0, numbers = 0, sampled = 0, bytes = 0;
        for (restart(t, 0); (bytes < SAMPLE_BYTES || sampled < SAMPLE_LINES) && next_line(t);) {
            census found = take_census(t->line, *separator);
            lines += is_numeric(&found);
            numbers += found.count[TW_CELL_NUMBER];
            sampled += t->line.end > t->line.start;
            bytes += t->line.next - t->line.start;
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
static int64_t count_columns(table *t) {
    int64_t columns = 0;
    for (restart(t, 0); next_line(t);) {
        census found = take_census(t->line, t->separator);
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
    char last_heading[TW_QUOTED_BYTES + 1];
    for (restart(t, 0); next_line(t) && !is_lone_gap(t, t->line); t->lines_above++) {
        census found = take_census(t->line, t->separator);
        if (!found.width) continue;
        if (!is_heading(&found, t->columns)) break;
        snprintf(last_heading, sizeof last_heading, "%.*s", (int)tw_min(TW_QUOTED_BYTES, t->line.end - t->line.start),
                 t->line.start);
        headings++;
    }
    if (headings)
        tw_note(t->source->notes, "%s: skipped %ld heading line%s, down to \"%s\"", t->source->path, (long)headings,
                headings > 1 ? "s" : "", last_heading);
}

static bool is_blank(tw_line line, char separator) {
    for (tw_cell cell; tw_cell_next(&line, separator, &cell);)
        if (cell.kind != TW_CELL_EMPTY) return false;
    return true;
}

/* A value and its separator take two bytes, so among any more rows than this bound, one is refused as too short. */
static int64_t count_rows(table *t) {
    int64_t rows = 0;
    for (restart(t, t->lines_above); next_line(t);) rows += !is_blank(t->line, t->separator);
    return tw_min(rows, t->source->size / (2 * t->columns) + 2);
}

static tw_status refuse_cell(const table *t, const tw_placed_cell *at, const char *reason) {
    return tw_cell_refuse(t->source->path, at, reason, t->source->error);
}

static void record_spelling(table *t, const tw_placed_cell *here) {
    const tw_cell *cell = &here->cell;
    tw_spelling_record(&t->spelling, here);
    if (here->column == 2 && !cell->mark && *cell->start == '0' && cell->end - cell->start > 1)
        tw_cell_remember(&t->zero_padded, here);
}

static tw_status check_spelling(const table *t) {
    bool has_mark = t->spelling.point.line || t->spelling.comma.line;
    if (t->separator == ',' && t->columns == 2 && t->zero_padded.line && !has_mark)
        return refuse_cell(t, &t->zero_padded, "could be the digits after a decimal comma: use decimal points");
    return tw_spelling_check(&t->spelling, t->source->path, t->separator, t->source->error);
}

/* Takes the numbers of the line at hand as the next row, unless it is blank. */
static tw_status read_row(table *t) {
    tw_line line = t->line;
    tw_placed_cell here = {.line = line.number}, gap = {0};
    int64_t width = 0;
    if (is_lone_gap(t, line))
        return tw_fail(t->source->error, TW_INPUT, "%s:%ld: this row's value is missing", t->source->path,
                       (long)line.number);
    for (here.column = 1; tw_cell_next(&line, t->separator, &here.cell); here.column++) {
        if (here.cell.kind == TW_CELL_EMPTY) {
            tw_cell_remember(&gap, &here);
            continue;
        }
        if (gap.line) return refuse_cell(t, &gap, "is empty");
        if (here.cell.kind == TW_CELL_TEXT && !t->rows_read)
            return refuse_cell(t, &here, "is not a number: remove labels and remarks, or put # before a heading");
        if (here.cell.kind != TW_CELL_NUMBER) return refuse_cell(t, &here, "is not a plain, finite number");
        record_spelling(t, &here);
        if (width < t->columns) t->row[width] = here.cell.value;
        width++;
    }
    if (width && width != t->columns)
        return tw_fail(t->source->error, TW_INPUT, "%s:%ld: this row has %ld values, and the first has %ld",
                       t->source->path, (long)line.number, (long)width, (long)t->columns);
    t->rows_read += width > 0;
    return TW_OK;
}

static bool is_counting(const double *row, int64_t columns) {
    for (int64_t column = 0; column < columns; column++)
        if (row[column] != (double)column) return false;
    return true;
}

/* What follows the last row must be blank, and only then is the spelling of all the numbers known. */
static tw_status read_end(table *t, int64_t rows) {
    while (next_line(t)) TW_TRY(read_row(t));
    return t->rows_read == rows ? check_spelling(t) : tw_refuse_changed(t->source);
}

static tw_status read_box(void *state, const tw_array *outline, const tw_box *box, const tw_array *array) {
    table *t = state;
    int64_t width = box->hi[1] - box->lo[1];
    double *to = array->data;
    for (int64_t i = box->lo[0]; i < box->hi[0]; i++, to += width) {
        while (t->rows_read <= i) TW_TRY(next_line(t) ? read_row(t) : tw_refuse_changed(t->source));
        if (i == 0 && box->lo[1] == 0) t->starts_by_counting = is_counting(t->row, t->columns);
        memcpy(to, t->row + box->lo[1], (size_t)width * sizeof *to);
    }
    return box->hi[0] == outline->shape[0] ? read_end(t, outline->shape[0]) : TW_OK;
}

static bool has_zero_byte(table *t) {
    char block[1 << 14];
    for (size_t size = sizeof block; size == sizeof block;) {
        size = fread(block, 1, sizeof block, t->source->file);
        if (memchr(block, 0, size)) return true;
    }
    if (ferror(t->source->file)) t->failure = errno;
    return false;
}

static tw_status parse(table *t, tw_array *array) {
    const tw_source *source = t->source;
    if (has_zero_byte(t)) return tw_refuse(source, "it is not plain text: save it as UTF-8, not UTF-16 or a workbook");
    t->separator = choose_separator(t);
    t->columns = count_columns(t);
    if (!t->columns) return tw_refuse(source, "it has no row of numbers");
    skip_headings(t);
    int64_t rows = count_rows(t);
    t->row = calloc((size_t)t->columns, sizeof *t->row);
    if (!t->row) return tw_fail_memory(source->error);
    restart(t, t->lines_above);
    TW_TRY(tw_source_read(source, TW_F64, 2, (int64_t[]){rows, t->columns}, read_box, t, array));
    if (t->starts_by_counting && rows > 1 && t->columns > 2)
        tw_note(source->notes, "%s: the first row (0, 1, 2...) is read as values; if it is a heading, put # before it",
                source->path);
    return TW_OK;
}

tw_status tw_read_table(const tw_source *source, tw_array *array) {
    table t = {.source = source};
    tw_status status = parse(&t, array);
    free(t.text);
    free(t.row);
    if (!t.failure) return status;
    return tw_fail(source->error, TW_INPUT, "cannot read %s: %s", source->path, strerror(t.failure));
}
