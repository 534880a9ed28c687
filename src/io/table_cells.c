#include "io/table_cells.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define MINUS "\u2212"

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Spreadsheets write a failed formula as #N/A, #DIV/0! or #NAME?. Taken for a comment, it would hide a row. */
static bool is_formula_error(const char *hash) {
    size_t length = strspn(hash + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    char after = hash[1 + length];
    return (length > 2 && (after == '!' || after == '?')) || starts_with(hash, "#N/A") ||
           (length == 2 && starts_with(hash, "#NV"));
}

static const char *comment_start(const char *start, const char *end) {
    bool quoted = false;
    for (const char *at = start; at < end; at++) {
        quoted ^= *at == '"';
        bool in_number = at > start && at[-1] == '.'; /* 1.#INF */
        if (*at == '#' && !quoted && !in_number && !is_formula_error(at)) return at;
    }
    return end;
}

bool tw_line_next(tw_line *line) {
    const char *start = line->next, *end = start + strcspn(start, "\r\n");
    if (!*start) return false;
    const char *feed = end + strspn(end, "\r");
    *line = (tw_line){start, comment_start(start, end), *feed == '\n' ? feed + 1 : feed, line->number + 1};
    return true;
}

/* The bytes of the blank at `text`, or 0. */
static size_t blank_length(const char *text) {
    if (*text == ' ' || *text == '\t') return 1;
    if (starts_with(text, "\u00a0")) return 2;
    return starts_with(text, "\u202f") || starts_with(text, "\u200b") || starts_with(text, "\ufeff") ? 3 : 0;
}

static void trim(tw_cell *cell) {
    const char *first = NULL, *last = cell->start;
    for (const char *at = cell->start; at < cell->end;) {
        size_t blank = blank_length(at);
        if (!blank && !first) first = at;
        at += blank ? blank : 1;
        if (!blank) last = at;
    }
    cell->start = first ? first : last, cell->end = last;
}

/* Whether text that is no number was meant as one. Full-width digits start with the bytes EF BC 9x. */
static bool is_spoilt(const char *text) {
    static const char *const words[] = {"nan", "inf", "infinity", "na", "n/a", "null", "none"};
    for (int i = 0; i < TW_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0) return true;
    bool full_width = starts_with(text, "\xef\xbc") && (text[2] & 0xf0) == 0x90;
    return full_width || strspn(text + (*text == '('), DIGITS ".#") > 0;
}

/* number = digits [mark digits] [(e | d) [sign] digits], with a digit on some side of the mark. */
static bool parse_unsigned(char *text, tw_cell *cell) {
    size_t whole = strspn(text, DIGITS), fraction = 0;
    char *at = text + whole;
    if (*at == '.' || *at == ',') {
        cell->mark = *at;
        *at++ = '.';
        at += fraction = strspn(at, DIGITS);
    }
    cell->grouped = fraction == 3 && whole >= 1 && whole <= 3 && *text != '0' && !*at;
    if (whole + fraction == 0) return false;
    if (*at == 'd' || *at == 'D') *at = 'e'; /* Fortran's double precision */
    const char *end = NULL;
    cell->value = tw_parse_number(text, &end);
    return (!*at || *at == 'e' || *at == 'E') && !*end && isfinite(cell->value);
}

static tw_cell_kind classify(tw_cell *cell) {
    char copy[512];
    size_t length = (size_t)(cell->end - cell->start);
    if (length == 0) return TW_CELL_EMPTY;
    if (length >= sizeof copy) return TW_CELL_TEXT;
    memcpy(copy, cell->start, length);
    copy[length] = 0;
    char *text = copy + (starts_with(copy, MINUS) ? strlen(MINUS) : *copy == '-' || *copy == '+');
    if (!parse_unsigned(text, cell)) return is_spoilt(text) ? TW_CELL_SPOILT : TW_CELL_TEXT;
    if (text > copy && *copy != '+') cell->value = -cell->value;
    return TW_CELL_NUMBER;
}

bool tw_cell_next(tw_line *line, char separator, tw_cell *cell) {
    const char *at = line->start;
    if (separator == ' ')
        while (at < line->end && (*at == ' ' || *at == '\t')) at++;
    if (at >= line->end) return false;
    *cell = (tw_cell){.start = at};
    for (bool quoted = false; at < line->end; at++) {
        quoted ^= *at == '"';
        if (!quoted && (*at == separator || (separator == ' ' && *at == '\t'))) break;
    }
    cell->end = at;
    line->start = at + (at < line->end);
    trim(cell);
    if (cell->end - cell->start >= 2 && *cell->start == '"' && cell->end[-1] == '"') {
        cell->start++, cell->end--;
        cell->quoted = true;
        trim(cell);
    }
    cell->kind = classify(cell);
    return true;
}

void tw_cell_remember(tw_placed_cell *first, const tw_placed_cell *here) {
    if (first->line) return;
    int64_t length = tw_min(TW_QUOTED_BYTES, here->cell.end - here->cell.start);
    *first = *here;
    memcpy(first->kept, here->cell.start, (size_t)length);
    first->cell.start = first->kept, first->cell.end = first->kept + length;
}

tw_status tw_cell_refuse(const char *path, const tw_placed_cell *at, const char *reason, tw_error *error) {
    return tw_fail(error, TW_INPUT, "%s:%ld: cell %ld, \"%.*s\", %s", path, (long)at->line, (long)at->column,
                   (int)tw_min(TW_QUOTED_BYTES, at->cell.end - at->cell.start), at->cell.start, reason);
}

void tw_spelling_record(tw_spelling *spelling, const tw_placed_cell *number) {
    char mark = number->cell.mark;
    tw_placed_cell *first = mark == ',' ? &spelling->comma : mark ? &spelling->point : &spelling->unmarked;
    tw_cell_remember(first, number);
    spelling->surely_decimal |= mark && !number->cell.grouped;
}

tw_status tw_spelling_check(const tw_spelling *spelling, const char *path, char separator, tw_error *error) {
    bool comma = spelling->comma.line, point = spelling->point.line;
    if (comma && point)
        return tw_cell_refuse(path, &spelling->comma,
                              "has a comma, and other numbers have a point: use one decimal mark", error);
    bool is_doubtful = separator == ';' ? (comma || point) && spelling->unmarked.line : comma;
    if (!is_doubtful || spelling->surely_decimal) return TW_OK;
    return tw_cell_refuse(path, comma ? &spelling->comma : &spelling->point,
                          "could have a decimal mark or a thousands separator: save the table with decimal points, "
                          "commas between cells and no thousands separators",
                          error);
}
