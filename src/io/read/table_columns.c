/* Reads the columns of a text table that the caller names. */
#include "io/read/table_columns.h"

#include <math.h>
#include <stdlib.h>

static tw_status open_array(tw_headed_table *table) {
    tw_metadata metadata = {0};
    tw_status status = TW_OK;
#pragma omp critical(tw_files)
    status = tw_load_whole(&table->request, 0, table->source.notes, &table->numbers, &metadata, table->source.error);
    tw_metadata_release(&metadata);
    return status;
}

tw_status tw_headed_table_open(const char *path, int (*merit)(const tw_input_request *, const char *),
                               const tw_notes *notes, tw_headed_table *table, tw_error *error) {
    *table = (tw_headed_table){.path = path, .request.path = path, .reader.merit = merit};
    table->source = (tw_input_file){.path = path, .request = &table->request, .notes = notes, .error = error};
    const tw_table_reader *reader = &table->reader;
    bool is_text = tw_load_is_table(path);
    if (is_text) TW_TRY(tw_input_file_open(&table->source));
    TW_TRY(is_text ? tw_table_reader_open(&table->source, &table->reader) : open_array(table));
    int64_t count = is_text ? reader->columns : table->numbers.shape[1];
    if ((!is_text && table->numbers.rank != 2) || count > TW_MOST_COLUMNS)
        return tw_refuse(&table->source, "it must be a table, of at most %d columns", TW_MOST_COLUMNS);
    table->count = (int)count;
    table->has_headings = reader->headings;
    for (int i = 0; is_text && i < table->count; i++) {
        tw_table_heading(reader, i, table->columns[i].heading);
        table->columns[i].holds_labels =
            reader->column[i].labels > 0 || reader->column[i].logicals > 0 || !reader->column[i].is_filled;
    }
    return TW_OK;
}

tw_status tw_headed_table_close(tw_headed_table *table, tw_status status) {
    free(table->numbers.data);
    if (!table->source.file) return status;
    status = tw_table_reader_close(&table->reader, status);
    fclose(table->source.file);
    return status;
}

static tw_status refuse_gap(const tw_headed_table *table, int64_t row, int column) {
    if (table->numbers.data) return tw_refuse(&table->source, "the value at [%ld, %d] is NaN", (long)row, column);
    return tw_fail(table->source.error, TW_INPUT,
                   "%s:%ld: cell %d is missing, and the row is of no use without it: fill it in, or remove the row",
                   table->path, (long)table->reader.lines.line.number, column + 1);
}

static double value_in(const tw_headed_table *table, int64_t row, int column) {
    return table->numbers.data ? tw_array_get(&table->numbers, (int64_t[]){row, column, 0}) : table->reader.row[column];
}

static tw_status advance(tw_headed_table *table, bool is_expected) {
    bool found = is_expected;
    if (!table->numbers.data) TW_TRY(tw_table_next_row(&table->reader, &found));
    return found == is_expected ? TW_OK : tw_refuse_changed(&table->source);
}

tw_status tw_headed_table_read(tw_headed_table *table, const int *chosen, int count, int optional, tw_array *array,
                               tw_error *error) {
    int64_t rows = table->numbers.data ? table->numbers.shape[0] : tw_table_count_rows(&table->reader);
    double *values = calloc((size_t)(rows * count) + 1, sizeof *values);
    *array = tw_array_packed(values, TW_F64, 2, (int64_t[]){rows, count});
    if (!values) return tw_fail_memory(error);
    for (int i = 0; !table->numbers.data && i < count; i++) table->reader.column[chosen[i]].is_chosen = true;
    for (int64_t row = 0; row < rows; row++, values += count) {
        TW_TRY(advance(table, true));
        bool is_needed = optional < 0 || !isnan(value_in(table, row, optional));
        for (int i = 0; i < count; i++) {
            values[i] = value_in(table, row, chosen[i]);
            if (is_needed && isnan(values[i])) return refuse_gap(table, row, chosen[i]);
        }
    }
    return advance(table, false);
}
