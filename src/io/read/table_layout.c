/* The layout of a table, from a sample at its top: the separator, the shape of a row, and what stands above the rows.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/read/table_reader.h"

enum { SAMPLE_BYTES = 1 << 16, SAMPLE_LINES = 32, MOST_SHAPES = 16 };

/* for (sampler s = sample_from(t, 0); sample_next(&s);) */
typedef struct sampler {
    tw_table_reader *t;
    int64_t bytes, lines; /* the second counts those with numbers */
    tw_census census;
} sampler;

static sampler sample_from(tw_table_reader *t, int64_t skipped) {
    tw_lines_restart(&t->lines, skipped);
    return (sampler){.t = t};
}

/* Steps to the next record that has a number. */
static bool sample_next(sampler *s) {
    while ((s->bytes < SAMPLE_BYTES || s->lines < SAMPLE_LINES) && tw_table_next_line(s->t)) {
        const tw_line *line = &s->t->lines.line;
        s->bytes += line->stop - line->start + 1;
        s->lines += line->end > line->start;
        s->census = tw_take_census(*line, s->t->lines.separator);
        if (s->census.count[TW_CELL_NUMBER]) return true;
    }
    return false;
}

static bool is_numeric(const tw_census *line) {
    return line->count[TW_CELL_NUMBER] && !line->count[TW_CELL_TEXT] && !line->count[TW_CELL_SPOILT];
}

/* The separator that splits the most lines cleanly and, among those, finds the most numbers. Tabs come before spaces,
 * which would close up an empty cell. False if none finds a number. */
static bool choose_separator(tw_table_reader *t) {
    int64_t best_lines = 0, best_numbers = 0;
    char best = ',';
    for (const char *separator = ";\t,| "; *separator; separator++) {
        int64_t lines = 0, numbers = 0;
        t->lines.separator = *separator;
        for (sampler s = sample_from(t, 0); sample_next(&s);) {
            bool is_prose = *separator == ' ' && s.census.count[TW_CELL_TEXT] > s.census.count[TW_CELL_NUMBER];
            lines += !s.census.is_mixed && !is_prose;
            numbers += s.census.count[TW_CELL_NUMBER];
        }
        if (lines < best_lines || (lines == best_lines && numbers <= best_numbers)) continue;
        best = *separator;
        best_lines = lines;
        best_numbers = numbers;
    }
    t->lines.separator = best;
    return best_numbers;
}

/* What the rows of the sample are like. */
typedef struct body {
    int64_t lines_above; /* its first typical row */
    int64_t slots, width, widest;
    bool quotes_row_names;              /* as R does: the first cell has quotes, and some other has none */
    bool numbers_rows;                  /* the first column is 1, 2, 3... */
    bool counts;                        /* the first row is 0, 1, 2... in plain digits */
    int64_t later_rows, later_unmarked; /* the rows after it, and their numbers that have no decimal mark */
} body;

/* The first line of nothing but numbers is a typical row. Failing that, rows have the commonest shape, where a
 * line with only a number or two, as in a preamble, counts for less. */
static void find_typical_row(tw_table_reader *t, body *b) {
    struct {
        int64_t slots, numbers;
    } shapes[MOST_SHAPES] = {0};
    int best = 0;
    for (sampler s = sample_from(t, 0); sample_next(&s);) {
        if (is_numeric(&s.census)) {
            *b = (body){.lines_above = t->lines.line.number - 1, .slots = s.census.slots};
            /* R quotes headings that are numbers, and has one fewer of them than of columns. */
            bool has_wider_rows = s.census.is_all_quoted && sample_next(&s) && s.census.slots == b->slots + 1;
            if (has_wider_rows && s.census.first.quoted)
                *b = (body){.lines_above = t->lines.line.number - 1, .slots = s.census.slots};
            return;
        }
        int i = 0;
        while (i < MOST_SHAPES - 1 && shapes[i].slots && shapes[i].slots != s.census.slots) i++;
        shapes[i].slots = s.census.slots;
        shapes[i].numbers += tw_min(s.census.count[TW_CELL_NUMBER], 3);
        if (shapes[i].numbers > shapes[best].numbers) best = i;
    }
    *b = (body){.slots = shapes[best].slots};
}

/* A spreadsheet in much of the world saves one column as a heading and then lines such as 1,5. */
static bool is_column_with_decimal_commas(tw_table_reader *t, const body *b) {
    if (t->lines.separator != ',' || b->slots > 2 || !b->lines_above) return false;
    tw_lines_restart(&t->lines, b->lines_above - 1);
    if (!tw_table_next_line(t) || tw_take_census(t->lines.line, ',').slots != 1) return false;
    bool has_comma = false;
    for (sampler s = sample_from(t, b->lines_above); sample_next(&s);) {
        has_comma |= s.census.slots > 1;
        tw_census alone = tw_take_census(t->lines.line, ';');
        if (alone.slots != 1 || alone.first.kind != TW_CELL_NUMBER || alone.first.mark == '.' || alone.first.quoted)
            return false;
    }
    return has_comma;
}

static bool counts_from(tw_line line, char separator, int64_t skipped, double first) {
    tw_cell cell;
    int64_t column = 0;
    for (; tw_cell_next(&line, separator, &cell); column++)
        if (column >= skipped && (cell.kind != TW_CELL_NUMBER || cell.mark || cell.is_logical ||
                                  cell.value != first + (double)(column - skipped)))
            return false;
    return column > skipped;
}

static void poll_row(tw_table_reader *t, body *b, bool is_first, unsigned *marks) {
    tw_line line = t->lines.line;
    tw_cell cell;
    for (tw_table_column *column = t->column;
         column < t->column + b->widest && tw_cell_next(&line, t->lines.separator, &cell); column++) {
        bool is_number = cell.kind == TW_CELL_NUMBER;
        column->labels += tw_cell_is_label(&cell) - is_number;
        column->logicals += cell.is_logical ? 1 : -is_number;
        column->is_filled |= cell.kind != TW_CELL_EMPTY;
        b->later_unmarked += !is_first && is_number && !cell.mark;
        if (is_number && cell.mark && !cell.grouped) *marks |= cell.mark == ',' ? 2U : 1U;
    }
}

/* Rows above the typical one count too, unless they are as narrow as the "key value" lines of a preamble. */
static tw_status survey_rows(tw_table_reader *t, body *b) {
    for (sampler s = sample_from(t, b->lines_above); sample_next(&s);) {
        b->widest = tw_max(b->widest, s.census.slots);
        if (s.census.slots == b->slots) b->width = tw_max(b->width, s.census.width);
    }
    if (!b->width) return tw_refuse_changed(t->lines.source);
    t->column = calloc((size_t)b->widest, sizeof *t->column);
    t->row = calloc((size_t)b->widest, sizeof *t->row);
    if (!t->column || !t->row) return tw_fail_memory(t->lines.source->error);
    unsigned marks = 0;
    int64_t rows = 0;
    for (sampler s = sample_from(t, 0); sample_next(&s);) {
        bool is_above = t->lines.line.number <= b->lines_above;
        if (s.census.slots < b->slots || (is_above && (s.census.width != b->width || b->width < 3))) continue;
        if (!rows) b->counts = counts_from(t->lines.line, t->lines.separator, 0, 0);
        b->numbers_rows =
            (b->numbers_rows || !rows) && s.census.first.value == (double)rows + 1 && !s.census.first.mark;
        b->quotes_row_names = s.census.first.quoted && !s.census.is_all_quoted;
        poll_row(t, b, !rows++, &marks);
    }
    b->later_rows = rows - 1;
    t->decimal_mark = "\0.,\0"[marks];
    return TW_OK;
}

typedef struct search {
    tw_table_reader *t;
    const body *body;
    int64_t merit, count; /* of the best headings so far */
} search;

/* R's write.table has no heading over its row names, which are quoted, or labels, or else 1, 2, 3... */
static bool lacks_corner(const tw_table_reader *t, const body *b, const tw_census *headings) {
    if (headings->slots != b->width - 1) return false;
    if (b->quotes_row_names && headings->is_all_quoted) return true;
    bool has_blanks = t->lines.separator == ' ' || t->lines.separator == '\t';
    bool is_all_text = headings->count[TW_CELL_TEXT] == headings->slots;
    return headings->slots > 1 && (t->column[0].labels > 0 || (has_blanks && is_all_text && b->numbers_rows));
}

/* Takes a line as the headings, if it could be and no better one has been seen. */
static tw_status consider_headings(search *s, tw_line line, char separator, bool is_comment) {
    tw_table_reader *t = s->t;
    const body *b = s->body;
    tw_census found = tw_take_census(line, separator);
    int shift = lacks_corner(t, b, &found);
    int64_t count = found.width + shift, suits = 0;
    tw_line rest = line;
    for (tw_cell cell; t->merit && tw_cell_next(&rest, separator, &cell);) {
        char heading[TW_HEADING_BYTES];
        tw_cell_copy(&cell, heading, sizeof heading);
        suits += t->merit(t->lines.source->request, heading);
    }
    if (suits >= 2 && found.slots >= b->width) count = tw_max(count, b->width);
    int64_t merit =
        suits * (b->widest + 1) + found.slots - found.count[TW_CELL_EMPTY] - tw_line_ends_open(&line, separator);
    if (count < b->width || count > b->widest || (is_comment && suits < 2) || merit <= s->merit) return TW_OK;
    free(t->headings);
    t->headings = strndup(line.start, (size_t)(line.end - line.start));
    t->heading_separator = separator;
    t->heading_shift = shift;
    t->headings_in_comment = is_comment;
    s->merit = merit;
    s->count = count;
    return t->headings ? TW_OK : tw_fail_memory(t->lines.source->error);
}

/* NumPy and GMT write their headings as a comment, and with whatever separator the user typed. */
static tw_status consider_comment(search *s) {
    tw_line line = s->t->lines.line;
    if (line.end == line.stop) return TW_OK;
    line.start = line.end + 1;
    line.end = line.stop;
    const char separators[] = {s->t->lines.separator, ' ', ',', 0};
    for (const char *separator = separators; *separator; separator++)
        TW_TRY(consider_headings(s, line, *separator, true));
    return TW_OK;
}

/* The lines such as "NODATA_value -9999" above an ESRI ASCII grid. */
static bool take_grid_header(tw_table_reader *t) {
    static const char *const keys[] = {"ncols",     "nrows",     "xllcorner", "yllcorner",
                                       "xllcenter", "yllcenter", "cellsize",  "nodata_value"};
    tw_line line = t->lines.line;
    tw_cell key, value, more;
    if (!tw_cell_next(&line, ' ', &key) || !tw_cell_next(&line, ' ', &value) || tw_cell_next(&line, ' ', &more))
        return false;
    if (value.kind == TW_CELL_NUMBER && tw_cell_is(&key, "nodata_value")) t->no_data = value.value;
    if (value.kind == TW_CELL_NUMBER && tw_cell_is(&key, "nrows"))
        t->promised_rows = (int64_t)fmin(fabs(value.value), 0x1p53);
    for (int i = 0; value.kind != TW_CELL_TEXT && i < TW_COUNT(keys); i++)
        if (tw_cell_is(&key, keys[i])) return true;
    return false;
}

/* The census of the record's cells in the columns that hold numbers. */
static tw_census census_of_values(const tw_table_reader *t, const body *b) {
    tw_line line = t->lines.line;
    tw_census found = {0};
    for (tw_cell cell; tw_cell_next(&line, t->lines.separator, &cell); found.slots++)
        if (found.slots >= b->widest || t->column[found.slots].labels <= 0) found.count[cell.kind]++;
    return found;
}

/* A line above the numbers is a title or headings, unless it could be a row with a mistake or with gaps in it. */
static bool is_text_above(const tw_table_reader *t, const body *b, const tw_census *line) {
    tw_census values = census_of_values(t, b);
    int64_t text = values.count[TW_CELL_TEXT], numbers = values.count[TW_CELL_NUMBER];
    bool has_words = line->count[TW_CELL_TEXT] || line->count[TW_CELL_SPOILT];
    if (!has_words || (t->headings && !text && (numbers || line->slots >= b->slots))) return false;
    if (line->width != b->width)
        return line->first.kind != TW_CELL_NUMBER || line->count[TW_CELL_TEXT] > line->width / 2;
    return text > numbers;
}

/* Whether the cells after the first are all dates or words, or else numbers that rise or fall throughout. */
static bool could_head_columns(tw_line line, char separator) {
    tw_cell cell;
    double last = NAN;
    int64_t cells = 0, rises = 0, falls = 0, others = 0;
    tw_cell_next(&line, separator, &cell);
    for (; tw_cell_next(&line, separator, &cell); cells++) {
        double value = cell.kind == TW_CELL_NUMBER ? cell.value : NAN;
        others += cell.kind == TW_CELL_TEXT || cell.kind == TW_CELL_SPOILT;
        rises += value > last;
        falls += value < last;
        last = value;
    }
    return others || (cells > 1 && (rises == cells - 1 || falls == cells - 1));
}

/* Whether the first cells of the rows below are labels, or numbers that rise or fall throughout, as an index does. It
 * reads on, and comes back to the record at hand. */
static bool has_index_below(tw_table_reader *t) {
    if (t->column[0].labels > 0) return true;
    int64_t here = t->lines.line.number, rows = 0, rises = 0, falls = 0;
    double last = NAN;
    for (sampler s = {.t = t}; sample_next(&s); rows++) {
        double value = s.census.first.kind == TW_CELL_NUMBER ? s.census.first.value : NAN;
        rises += value > last;
        falls += value < last;
        last = value;
    }
    tw_lines_restart(&t->lines, here - 1);
    tw_table_next_line(t);
    return rows > 1 && (rises == rows - 1 || falls == rows - 1);
}

static bool names_wanted_column(const tw_table_reader *t) {
    const char *wanted = t->lines.source->request->variable;
    tw_line line = t->lines.line;
    for (tw_cell cell; wanted && tw_cell_next(&line, t->lines.separator, &cell);)
        if (tw_cell_is(&cell, wanted)) return true;
    return false;
}

/* Headings that are numbers, or dates, look like a row. pandas leaves the corner above its index empty, or puts the
 * index's name there, and numbers the columns from 0. With no index, its floats all have a mark, and the headings none.
 */
static bool is_heading_row(tw_table_reader *t, const body *b, const tw_census *line) {
    const tw_input_request *request = t->lines.source->request;
    char separator = t->lines.separator;
    if (request->has_heading_row || names_wanted_column(t)) return true;
    if (line->width != b->width) return line->is_all_quoted && lacks_corner(t, b, line);
    if (b->counts && is_numeric(line) && b->width > 2 && b->later_rows > 2 && !b->later_unmarked) return true;
    bool has_empty_corner =
        line->first.kind == TW_CELL_EMPTY && line->count[TW_CELL_EMPTY] == 1 && t->column[0].is_filled;
    bool has_named_corner = line->first.kind == TW_CELL_TEXT && t->column[0].labels <= 0 && b->width > 2;
    bool counts = counts_from(t->lines.line, separator, 1, 0);
    if (counts) return has_empty_corner || has_named_corner || (line->first.kind == TW_CELL_TEXT && b->width > 3);
    if (!has_empty_corner && !(has_named_corner && b->width > 3)) return false;
    return could_head_columns(t->lines.line, separator) && (!line->count[TW_CELL_NUMBER] || has_index_below(t));
}

/* The note quotes the last line that is skipped, which is the likeliest to be a spoilt row. */
static tw_status find_headings(tw_table_reader *t, const body *b) {
    const tw_input_file *source = t->lines.source;
    search s = {.t = t, .body = b};
    int64_t skipped = 0;
    int64_t first_gaps = -1; /* the lines above an empty row, which is the first unless more text follows it */
    char last[TW_QUOTED_BYTES + 1] = "";
    bool has_heading_row = false;
    t->columns = b->slots;
    for (tw_lines_restart(&t->lines, 0); tw_table_next_line(t) && !t->lines.has_open_quote;
         t->lines_above = t->lines.lines_read) {
        tw_census line = tw_take_census(t->lines.line, t->lines.separator);
        if (first_gaps < 0 && (t->headings || !skipped) && tw_table_is_row_of_gaps(t, b->slots))
            first_gaps = t->lines_above;
        if (!line.width) {
            TW_TRY(consider_comment(&s));
            continue;
        }
        bool is_grid_header = take_grid_header(t);
        if (!is_grid_header && !is_text_above(t, b, &line)) {
            bool is_open = !t->headings || source->request->has_heading_row;
            if (has_heading_row || !is_open || !is_heading_row(t, b, &line)) break;
            has_heading_row = true;
            t->has_index = line.first.kind != TW_CELL_NUMBER;
        }
        if (!is_grid_header) TW_TRY(consider_headings(&s, t->lines.line, t->lines.separator, false));
        snprintf(last, sizeof last, "%.*s", (int)tw_min(TW_QUOTED_BYTES, t->lines.line.end - t->lines.line.start),
                 t->lines.line.start);
        skipped++;
        first_gaps = -1;
    }
    if (first_gaps >= 0) t->lines_above = first_gaps;
    t->columns = source->request->expects_gaps ? b->slots : b->width;
    if (t->headings) t->columns = s.count;
    if (skipped > 1 || (skipped && !(t->merit && t->headings)))
        tw_note(source->notes, "%s: skipped %ld heading line%s, down to \"%s\"", source->path, (long)skipped,
                skipped > 1 ? "s" : "", last);
    return TW_OK;
}

tw_status tw_table_reader_open(const tw_input_file *source, tw_table_reader *t) {
    *t = (tw_table_reader){.merit = t->merit, .no_data = NAN};
    TW_TRY(tw_lines_open(source, &t->lines));
    if (!choose_separator(t)) {
        t->hash_rows = TW_ALL_HASH_ROWS;
        if (!choose_separator(t)) return tw_refuse(source, "it has no row of numbers");
    }
    body b;
    find_typical_row(t, &b);
    if (is_column_with_decimal_commas(t, &b)) {
        tw_note(source->notes,
                "%s: under its one heading, commas are read as decimal marks; for two columns, give two headings",
                source->path);
        t->lines.separator = ';';
        find_typical_row(t, &b);
    }
    TW_TRY(survey_rows(t, &b));
    if (!t->hash_rows && t->column[0].labels > 0) t->hash_rows = TW_HASH_ROWS_UNLESS_SPACED;
    TW_TRY(find_headings(t, &b));
    t->has_index |= !t->headings && b.quotes_row_names && b.numbers_rows && b.later_rows;
    tw_lines_restart(&t->lines, t->lines_above);
    return TW_OK;
}
