/* A table of nothing but numbers is read by tw_load, and only its headings are found here. */
#include "io/table_columns.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/host.h"
#include "io/ending.h"
#include "io/load.h"

enum { SAMPLE_LINES = 200 };

typedef struct cells {
    tw_cell items[TW_MOST_COLUMNS];
    int width, slots; /* without, and with, the empty cells at the end */
    int count[TW_CELL_TEXT + 1];
} cells;

static void split(tw_line line, char separator, cells *found) {
    bool ends_open = separator != ' ' && line.end > line.start && line.end[-1] == separator;
    found->width = found->slots = 0;
    memset(found->count, 0, sizeof found->count);
    for (tw_cell cell; tw_cell_next(&line, separator, &cell);) {
        if (found->slots < TW_MOST_COLUMNS) found->items[found->slots] = cell;
        found->slots++, found->count[cell.kind]++;
        if (cell.kind != TW_CELL_EMPTY) found->width = found->slots;
    }
    found->slots += ends_open;
}

/* Chooses the separator that finds the most numbers, and returns the first row that has the usual count of them. */
static tw_line find_typical_row(tw_headed_table *t) {
    tw_line best = {0};
    int best_total = 0;
    for (const char *separator = ";\t, "; *separator; separator++) {
        tw_line first_with[TW_MOST_COLUMNS + 1] = {0};
        int rows_with[TW_MOST_COLUMNS + 1] = {0}, total = 0, usual = 0;
        cells found;
        for (tw_line line = {.next = t->text}; line.number < SAMPLE_LINES && tw_line_next(&line);) {
            split(line, *separator, &found);
            int numbers = found.count[TW_CELL_NUMBER];
            if (numbers < 2 || numbers > TW_MOST_COLUMNS) continue;
            if (!rows_with[numbers]++) first_with[numbers] = line;
            if (rows_with[numbers] > rows_with[usual]) usual = numbers;
            total += numbers;
        }
        if (total > best_total) best_total = total, best = first_with[usual], t->separator = *separator;
    }
    return best;
}

/* Text, or a time of day. */
static bool is_label(const tw_cell *cell) {
    return cell->kind == TW_CELL_TEXT || memchr(cell->start, ':', (size_t)(cell->end - cell->start));
}

/* Copies a line's cells as the headings of `row`, if they could be. Returns how many columns that makes, or 0. R leaves
 * out the heading of its quoted row names. */
static int name_columns(tw_line line, char separator, const cells *row, tw_column *columns) {
    cells found;
    split(line, separator, &found);
    int shift = found.width == row->width - 1 && row->items[0].quoted, count = found.width + shift;
    if (found.count[TW_CELL_TEXT] < 2 || found.count[TW_CELL_NUMBER] >= found.count[TW_CELL_TEXT] ||
        count < row->width || count > row->slots || count > TW_MOST_COLUMNS)
        return 0;
    for (int i = 0; i < count; i++) {
        columns[i] = (tw_column){.holds_labels = i < row->width && is_label(&row->items[i])};
        if (i < shift) continue;
        const tw_cell *cell = &found.items[i - shift];
        snprintf(columns[i].heading, sizeof columns[i].heading, "%.*s", (int)tw_min(200, cell->end - cell->start),
                 cell->start);
    }
    return count;
}

/* NumPy writes its headings as a comment, and with whatever separator the user typed. */
static int name_from_comment(tw_line line, char separator, const cells *row, tw_column *columns) {
    if (*line.end != '#') return 0;
    line.start = line.end + 1, line.end = line.start + strcspn(line.start, "\r\n");
    int count = name_columns(line, separator, row, columns);
    return count ? count : name_columns(line, ' ', row, columns);
}

static void find_headings(tw_headed_table *t, bool (*is_expected)(const char *)) {
    tw_line typical = find_typical_row(t);
    if (!typical.number) return;
    cells row, found;
    split(typical, t->separator, &row);
    int best_merit = 0;
    for (tw_line line = {.next = t->text}; tw_line_next(&line) && line.number < typical.number;) {
        tw_column columns[TW_MOST_COLUMNS];
        split(line, t->separator, &found);
        int count = (found.width ? name_columns : name_from_comment)(line, t->separator, &row, columns);
        /* A comment, or what could be a row with labels, is believed only if two of its headings are expected. */
        bool plain = count && found.width && (!found.count[TW_CELL_NUMBER] || !row.count[TW_CELL_TEXT]);
        int merit = plain;
        for (int i = 0; i < count; i++) merit += 2 * is_expected(columns[i].heading);
        if (merit <= best_merit || (!plain && merit < 4)) continue;
        best_merit = merit, t->count = count, t->has_headings = true, t->first_row = line;
        memcpy(t->columns, columns, (size_t)count * sizeof *columns);
    }
    /* Units may come between the headings and the first row. */
    while (t->has_headings && tw_line_next(&t->first_row)) {
        split(t->first_row, t->separator, &found);
        if (found.count[TW_CELL_NUMBER] || found.count[TW_CELL_SPOILT] > found.count[TW_CELL_TEXT]) break;
    }
}

tw_status tw_headed_table_open(const char *path, bool (*is_expected)(const char *heading), const tw_notes *notes,
                               tw_headed_table *table, tw_error *error) {
    static const char *const endings[] = {".csv", ".tsv", ".txt", ".dat"};
    memset(table, 0, sizeof *table);
    table->path = path;
    size_t size = 0;
    tw_error ignored; /* tw_load will say the same, or better */
    for (int i = 0; i < TW_COUNT(endings); i++)
        if (tw_has_ending(path, endings[i]) &&
            tw_file_read(path, (size_t)tw_host_memory_bytes() / 2, &table->text, &size, &ignored) == TW_OK &&
            strlen(table->text) == size)
            find_headings(table, is_expected);
    if (table->has_headings) {
        if (tw_load(path, NULL, &(tw_notes){0}, &table->numbers, &ignored) == TW_OK &&
            table->numbers.shape[1] != table->count)
            free(table->numbers.data), table->numbers.data = NULL;
        return TW_OK;
    }
    tw_status status = TW_OK;
#pragma omp critical(tw_files)
    status = tw_load(path, NULL, notes, &table->numbers, error);
    TW_TRY(status);
    if (table->numbers.rank != 2 || table->numbers.shape[1] > TW_MOST_COLUMNS)
        return tw_fail(error, TW_INPUT, "%s: it must be a table, of at most %d columns", path, TW_MOST_COLUMNS);
    table->count = (int)table->numbers.shape[1];
    return TW_OK;
}

void tw_headed_table_close(tw_headed_table *table) {
    free(table->text);
    free(table->numbers.data);
}

/* Under a column of labels, a spreadsheet's totals would otherwise pass for one more row. */
static bool is_summary(const cells *row) {
    static const char *const labels[] = {"total", "totals", "subtotal", "grand total", "sum", "mean", "average"};
    for (const tw_cell *cell = row->items; cell < row->items + row->width; cell++)
        for (int i = 0; cell->kind == TW_CELL_TEXT && i < TW_COUNT(labels); i++) {
            size_t length = (size_t)(cell->end - cell->start) - (cell->end[-1] == ':');
            if (length == strlen(labels[i]) && strncasecmp(cell->start, labels[i], length) == 0) return true;
        }
    return false;
}

static tw_status read_row(const tw_headed_table *t, int64_t line, const cells *row, const int *chosen, int count,
                          tw_spelling *seen, double *values, tw_error *error) {
    if (row->width > t->count || (row->width < t->count && (t->separator == ' ' || row->slots == 1)))
        return tw_fail(error, TW_INPUT, "%s:%ld: this row has %d cell%s, under %d headings", t->path, (long)line,
                       row->width, row->width > 1 ? "s" : "", t->count);
    for (int i = 0; i < count; i++) {
        const char *heading = t->columns[chosen[i]].heading;
        const tw_cell *cell = &row->items[chosen[i]];
        if (chosen[i] >= row->width || cell->kind == TW_CELL_EMPTY)
            return tw_fail(error, TW_INPUT, "%s:%ld: the cell under \"%s\" is empty", t->path, (long)line, heading);
        if (cell->kind != TW_CELL_NUMBER)
            return tw_fail(error, TW_INPUT, "%s:%ld: \"%.*s\", under \"%s\", is not a plain, finite number", t->path,
                           (long)line, (int)tw_min(60, cell->end - cell->start), cell->start, heading);
        tw_spelling_record(seen, &(tw_placed_cell){.line = line, .column = chosen[i] + 1, .cell = *cell});
        values[i] = cell->value;
    }
    return TW_OK;
}

static tw_status read_among_labels(const tw_headed_table *t, const int *chosen, int count, tw_array *array,
                                   tw_error *error) {
    tw_spelling seen = {0};
    int64_t summaries = 0, first_summary = 0;
    cells row;
    tw_line line = t->first_row;
    array->shape[0] = 0;
    do {
        split(line, t->separator, &row);
        if (!row.width) continue;
        if (row.width <= t->count && is_summary(&row) && !summaries++) first_summary = line.number;
        TW_TRY(read_row(t, line.number, &row, chosen, count, &seen, (double *)array->data + array->shape[0] * count,
                        error));
        array->shape[0]++;
    } while (tw_line_next(&line));
    if (summaries && summaries < array->shape[0])
        return tw_fail(error, TW_INPUT, "%s:%ld: this row's label says that it sums up others: remove it", t->path,
                       (long)first_summary);
    return tw_spelling_check(&seen, t->path, t->separator, error);
}

tw_status tw_headed_table_read(const tw_headed_table *table, const int *chosen, int count, tw_array *array,
                               tw_error *error) {
    int64_t rows = table->numbers.data ? table->numbers.shape[0] : 1;
    for (tw_line line = table->first_row; !table->numbers.data && tw_line_next(&line);) rows++;
    double *values = calloc((size_t)(rows * count), sizeof *values);
    *array = tw_array_packed(values, TW_F64, 2, (int64_t[]){rows, count});
    if (!values) return tw_fail_memory(error);
    if (!table->numbers.data) return read_among_labels(table, chosen, count, array, error);
    for (int64_t row = 0; row < rows; row++)
        for (int i = 0; i < count; i++)
            values[row * count + i] = tw_array_get(&table->numbers, (int64_t[]){row, chosen[i], 0});
    return TW_OK;
}
