/* The rows of a table whose layout is known. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/read/table_reader.h"

static bool holds_separator(const tw_cell *cell, char separator) {
    for (const char *at = cell->start; at < cell->end; at++)
        if (*at == ';' || *at == '\t' || (*at == ',' && separator == ' ')) return true;
    return false;
}

tw_census tw_take_census(tw_line line, char separator) {
    tw_census found = {.is_all_quoted = true};
    bool ends_open = tw_line_ends_open(&line, separator);
    for (tw_cell cell; tw_cell_next(&line, separator, &cell);) {
        if (!found.slots++) found.first = cell;
        if (cell.kind != TW_CELL_EMPTY) found.width = found.slots;
        found.count[cell.kind]++;
        found.is_all_quoted &= cell.quoted;
        found.is_mixed |= cell.kind != TW_CELL_NUMBER && !cell.quoted && holds_separator(&cell, separator);
    }
    found.slots += ends_open;
    return found;
}

static bool is_blank(tw_line line, char separator) {
    for (tw_cell cell; tw_cell_next(&line, separator, &cell);)
        if (cell.kind != TW_CELL_EMPTY) return false;
    return true;
}

/* Whether the record at hand is all comment, but with its # as text would be a row. */
static bool is_commented_row(const tw_table_reader *t) {
    tw_line line = t->lines.line;
    if (line.end == line.stop || !is_blank(line, t->lines.separator)) return false;
    line.end = line.stop;
    tw_census found = tw_take_census(line, t->lines.separator);
    if (!t->columns) return found.count[TW_CELL_NUMBER] >= 2;
    return found.slots == t->columns && found.count[TW_CELL_NUMBER] >= found.count[TW_CELL_TEXT];
}

/* Whether the record at hand is a whole row only if its # is text, as in a remark between two numbers. */
static bool is_cut_by_hash(const tw_table_reader *t) {
    tw_line line = t->lines.line;
    if (line.end == line.stop || !t->headings || t->lines.separator == ' ') return false;
    tw_census before = tw_take_census(line, t->lines.separator);
    line.end = line.stop;
    return before.width && before.slots < t->columns && tw_take_census(line, t->lines.separator).slots == t->columns;
}

bool tw_table_next_line(tw_table_reader *t) {
    if (!tw_lines_next(&t->lines)) return false;
    tw_line *line = &t->lines.line;
    if (is_cut_by_hash(t)) line->end = line->stop;
    if (t->hash_rows && is_commented_row(t) && (t->hash_rows == TW_ALL_HASH_ROWS || line->end[1] != ' '))
        line->end = line->stop;
    return true;
}

/* In a single column, CSV writers spell a missing value as "", to tell it from a blank line. Spreadsheets pad tables
 * with rows of separators, so those are rows only to a model that expects gaps. */
bool tw_table_is_row_of_gaps(const tw_table_reader *t, int64_t columns) {
    tw_census found = tw_take_census(t->lines.line, t->lines.separator);
    if (found.width || found.slots != columns) return false;
    return columns == 1 ? found.first.quoted : t->lines.source->request->expects_gaps;
}

static bool is_row(const tw_table_reader *t) {
    return !is_blank(t->lines.line, t->lines.separator) || tw_table_is_row_of_gaps(t, t->columns);
}

/* A cell and its separator take at least a byte, so among any more rows than this bound, one is refused as too short.
 */
int64_t tw_table_count_rows(tw_table_reader *t) {
    int64_t rows = 0;
    for (tw_lines_restart(&t->lines, t->lines_above); tw_table_next_line(t);) rows += is_row(t);
    tw_lines_restart(&t->lines, t->lines_above);
    return t->headings ? rows : tw_min(rows, t->lines.source->size / t->columns + 2);
}

void tw_table_heading(const tw_table_reader *t, int64_t column, char heading[TW_HEADING_BYTES]) {
    *heading = 0;
    if (!t->headings) return;
    tw_line line = {.start = t->headings, .end = t->headings + strlen(t->headings)};
    tw_cell cell;
    for (int64_t i = t->heading_shift; i <= column && tw_cell_next(&line, t->heading_separator, &cell); i++)
        if (i == column) tw_cell_copy(&cell, heading, TW_HEADING_BYTES);
}

/* Such as: a.csv:2: cell 3, "NA", under "zinc", is missing. */
static tw_status describe(const tw_table_reader *t, const tw_placed_cell *at, const char *reason, tw_error *error) {
    char heading[TW_HEADING_BYTES], text[2 * TW_HEADING_BYTES];
    tw_table_heading(t, at->column - 1, heading);
    snprintf(text, sizeof text, "under \"%s\", %s", heading, reason);
    return tw_cell_refuse(t->lines.source->path, at, *heading ? text : reason, error);
}

static void take_gap(tw_table_reader *t, const tw_placed_cell *at) {
    tw_metadata *metadata = t->lines.source->metadata;
    t->row[at->column - 1] = NAN;
    if (!metadata || *metadata->gap) return;
    const char *reason = at->cell.kind == TW_CELL_NUMBER ? "is missing: that is its NODATA_value" : "is missing";
    tw_error gap;
    describe(t, at, at->cell.kind == TW_CELL_EMPTY ? "is empty" : reason, &gap);
    if (t->columns == 1 && at->cell.kind == TW_CELL_EMPTY)
        tw_error_set(&gap, "%s:%ld: this row's value is missing", t->lines.source->path, (long)at->line);
    tw_metadata_note_gap(metadata, "%s", gap.message);
}

static tw_status take_cell(tw_table_reader *t, tw_placed_cell *at) {
    tw_cell *cell = &at->cell;
    tw_error *error = t->lines.source->error;
    if (cell->kind == TW_CELL_TEXT && !t->rows_read && !t->headings)
        return describe(
            t, at, "is not a number: remove labels and remarks, give every column a heading, or put # before a heading",
            error);
    if (cell->kind == TW_CELL_TEXT || cell->kind == TW_CELL_SPOILT)
        return describe(t, at, "is not a plain, finite number", error);
    if (cell->kind != TW_CELL_NUMBER || cell->value == t->no_data) {
        take_gap(t, at);
        return TW_OK;
    }
    if (cell->grouped && t->decimal_mark && cell->mark != t->decimal_mark) {
        cell->value = round(1000 * cell->value);
        cell->mark = 0;
    }
    tw_spelling_record(&t->spelling, at);
    if (at->column == 2 && !cell->mark && *cell->start == '0' && cell->end - cell->start > 1)
        tw_cell_remember(&t->zero_padded, at);
    t->row[at->column - 1] = cell->value;
    return TW_OK;
}

/* Under a column of labels, a spreadsheet's totals would otherwise pass for one more row. */
static bool is_summary(tw_cell cell) {
    static const char *const labels[] = {"total", "totals", "subtotal", "grand total", "sum", "mean", "average"};
    if (cell.kind != TW_CELL_TEXT) return false;
    cell.end -= cell.end[-1] == ':';
    for (int i = 0; i < TW_COUNT(labels); i++)
        if (tw_cell_is(&cell, labels[i])) return true;
    return false;
}

static tw_status refuse_width(const tw_table_reader *t, int64_t cells) {
    const tw_input_file *source = t->lines.source;
    long line = (long)t->lines.line.number;
    if (t->headings && !t->headings_in_comment)
        return tw_fail(source->error, TW_INPUT, "%s:%ld: this row has %ld cell%s, under %ld headings", source->path,
                       line, (long)cells, cells > 1 ? "s" : "", (long)t->columns);
    return tw_fail(source->error, TW_INPUT, "%s:%ld: this row has %ld values, and the first has %ld", source->path,
                   line, (long)cells, (long)t->columns);
}

static tw_status refuse_cut_row(const tw_table_reader *t, const tw_placed_cell *at) {
    char heading[TW_HEADING_BYTES];
    tw_table_heading(t, at->column - 1, heading);
    return tw_fail(t->lines.source->error, TW_INPUT, "%s:%ld: the cell under \"%s\" is empty: is the file cut short?",
                   t->lines.source->path, (long)at->line, heading);
}

/* Under headings, the cells that a short row lacks are its last ones, unless blanks separate them, or a # or the end of
 * the file may have cut it. */
static tw_status take_short_row(tw_table_reader *t, int64_t cells) {
    const tw_line *line = &t->lines.line;
    bool ends_open = tw_line_ends_open(line, t->lines.separator);
    bool may_be_short = t->headings && t->lines.separator != ' ' && cells > 1 && line->end == line->stop;
    if (cells + ends_open < t->columns && !may_be_short) return refuse_width(t, cells + ends_open);
    for (tw_placed_cell at = {line->number, cells + 1, {.start = "", .end = ""}}; at.column <= t->columns;
         at.column++) {
        if (!t->column[at.column - 1].is_chosen) continue;
        if (t->lines.is_unfinished && at.column > cells + ends_open) return refuse_cut_row(t, &at);
        take_gap(t, &at);
    }
    return TW_OK;
}

static tw_status take_row(tw_table_reader *t) {
    tw_line line = t->lines.line;
    tw_placed_cell at = {.line = line.number};
    bool sums_up = false;
    for (at.column = 1; tw_cell_next(&line, t->lines.separator, &at.cell); at.column++) {
        if (at.column > t->columns && at.cell.kind != TW_CELL_EMPTY)
            return refuse_width(t, tw_take_census(t->lines.line, t->lines.separator).width);
        if (at.column <= t->columns && t->column[at.column - 1].is_chosen) TW_TRY(take_cell(t, &at));
        sums_up |= is_summary(at.cell);
    }
    if (at.column <= t->columns) TW_TRY(take_short_row(t, at.column - 1));
    if (sums_up && !t->summaries++) t->first_summary = line.number;
    t->rows_read++;
    return TW_OK;
}

/* Only after the last row is the spelling of all the numbers known. */
static tw_status finish(const tw_table_reader *t) {
    const tw_input_file *source = t->lines.source;
    if (t->summaries && t->summaries < t->rows_read)
        return tw_fail(source->error, TW_INPUT, "%s:%ld: this row's label says that it sums up others: remove it",
                       source->path, (long)t->first_summary);
    if (t->rows_read < t->promised_rows)
        return tw_refuse(source, "it is cut short: it has %ld of its %ld rows", (long)t->rows_read,
                         (long)t->promised_rows);
    if (t->commented_rows)
        tw_note(source->notes,
                "%s:%ld: # makes a comment of this row, and of %ld in all; put a label in quotes to keep its row",
                source->path, (long)t->first_commented_row, (long)t->commented_rows);
    bool has_mark = t->spelling.point.line || t->spelling.comma.line;
    if (t->lines.separator == ',' && t->columns == 2 && t->zero_padded.line && !has_mark &&
        (!t->headings || t->headings_in_comment))
        return describe(t, &t->zero_padded, "could be the digits after a decimal comma: use decimal points",
                        source->error);
    return t->decimal_mark && !(t->spelling.point.line && t->spelling.comma.line)
               ? TW_OK
               : tw_spelling_check(&t->spelling, source->path, t->lines.separator, source->error);
}

tw_status tw_table_next_row(tw_table_reader *t, bool *found) {
    *found = true;
    while (tw_table_next_line(t)) {
        const tw_input_file *source = t->lines.source;
        if (t->lines.has_open_quote)
            return tw_fail(source->error, TW_INPUT, "%s:%ld: a quote opens here, and does not close its cell",
                           source->path, (long)t->lines.line.number);
        if (is_row(t)) return take_row(t);
        if (t->headings && is_commented_row(t) && !t->commented_rows++) t->first_commented_row = t->lines.line.number;
    }
    *found = false;
    return finish(t);
}

tw_status tw_table_reader_close(tw_table_reader *t, tw_status status) {
    free(t->column);
    free(t->headings);
    free(t->row);
    return tw_lines_close(&t->lines, status);
}
