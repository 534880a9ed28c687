/* Splits a line of a text table into cells, and reads the numbers in them. */
#include "io/read/table_cells.h"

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
    cell->start = first ? first : last;
    cell->end = last;
}

static bool is_among(const char *text, const char *const *words) {
    while (*words && strcasecmp(text, *words) != 0) words++;
    return *words;
}

/* The kind of text that is no number. Full-width digits start with the bytes EF BC 9x. */
static tw_cell_kind classify_word(const char *text) {
    static const char *const gaps[] = {"nan", "na", "n/a", "null", "none", "<na>", "#n/a", "#nv", NULL};
    static const char *const infinities[] = {"inf", "infinity", NULL};
    if (is_among(text, gaps)) return TW_CELL_GAP;
    bool full_width = starts_with(text, "\xef\xbc") && (text[2] & 0xf0) == 0x90;
    bool is_error = *text == '#' && (is_formula_error(text) || text[1] == '#');
    return full_width || is_error || is_among(text, infinities) || strspn(text + strspn(text, "(<>=~$"), DIGITS ".") > 0
               ? TW_CELL_SPOILT
               : TW_CELL_TEXT;
}

/* The bytes of a thousands separator that is followed by exactly three digits, or 0. */
static size_t group_mark_length(const char *text) {
    size_t length = *text && strchr(",.'", *text) ? 1 : blank_length(text);
    if (starts_with(text, "\u2019")) length = strlen("\u2019");
    return length && *text != '\t' && strspn(text + length, DIGITS) == 3 ? length : 0;
}

/* Takes out thousands separators that cannot be anything else, as in 1,234.5 or 1.234.567, and returns the decimal
 * mark that goes with them, or 0. */
static char ungroup(char *text) {
    size_t whole = strspn(text, DIGITS), length = group_mark_length(text + whole), groups = 0;
    if (!length || whole < 1 || whole > 3 || *text == '0') return 0;
    const char *first = text + whole, *rest = first;
    for (; group_mark_length(rest) == length && !memcmp(rest, first, length); rest += length + 3) groups++;
    char decimal = 0;
    if (*first == ',' || *first == '.') decimal = *first == ',' ? '.' : ',';
    bool has_fraction = (*rest == '.' || *rest == ',') && *rest != *first;
    if ((*rest && !has_fraction) || (decimal && groups == 1 && !has_fraction)) return 0;
    for (size_t i = 0; i < groups; i++) memmove(text + whole + 3 * i, text + whole + (length + 3) * i + length, 3);
    memmove(text + whole + 3 * groups, rest, strlen(rest) + 1);
    return decimal;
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

bool tw_cell_is(const tw_cell *cell, const char *word) {
    return (size_t)(cell->end - cell->start) == strlen(word) && !strncasecmp(cell->start, word, strlen(word));
}

static tw_cell_kind classify(tw_cell *cell) {
    char copy[512];
    size_t length = (size_t)(cell->end - cell->start);
    if (length == 0) return TW_CELL_EMPTY;
    if (length >= sizeof copy) return TW_CELL_TEXT;
    memcpy(copy, cell->start, length);
    copy[length] = 0;
    char *text = copy + (starts_with(copy, MINUS) ? strlen(MINUS) : *copy == '-' || *copy == '+');
    cell->is_logical = tw_cell_is(cell, "true") || tw_cell_is(cell, "false");
    if (cell->is_logical) {
        cell->value = tw_cell_is(cell, "true");
        return TW_CELL_NUMBER;
    }
    char implied_mark = ungroup(text);
    if (!parse_unsigned(text, cell)) return classify_word(text);
    if (implied_mark) {
        cell->mark = implied_mark;
        cell->grouped = false;
    }
    if (text > copy && *copy != '+') cell->value = -cell->value;
    return TW_CELL_NUMBER;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool separates(char c, char separator) {
    return separator == ' ' ? is_blank(c) : c == separator;
}

/* Where the cell that starts here ends. Quotes count only in a cell that opens with one, so 5" is five inches. *plain
 * is where the part after any quotes starts, or null if they are still open. */
static const char *find_end(const char *at, const char *end, char separator, const char **plain) {
    *plain = at;
    while (at < end && !separates(*at, separator) && blank_length(at)) at += blank_length(at);
    bool has_quotes = at < end && *at == '"';
    for (; at < end && !(*plain && separates(*at, separator)); at++) {
        if (has_quotes && *at == '"') *plain = *plain ? NULL : at + 1;
        if (*plain && *at == '#') has_quotes = false;
    }
    return at < end ? at : end;
}

static tw_cell cell_between(const char *start, const char *end) {
    tw_cell cell = {.start = start, .end = end};
    trim(&cell);
    if (cell.end - cell.start >= 2 && *cell.start == '"' && cell.end[-1] == '"') {
        cell.start++;
        cell.end--;
        cell.quoted = true;
        trim(&cell);
    }
    cell.kind = classify(&cell);
    return cell;
}

static const char *skip_separators(const char *at, const char *end, char separator) {
    while (separator == ' ' && at < end && is_blank(*at)) at++;
    return at;
}

bool tw_cell_next(tw_line *line, char separator, tw_cell *cell) {
    const char *start = skip_separators(line->start, line->end, separator), *plain = NULL;
    if (start >= line->end) return false;
    const char *end = find_end(start, line->end, separator, &plain);
    line->start = end + (end < line->end);
    *cell = cell_between(start, end);
    return true;
}

bool tw_cell_is_label(const tw_cell *cell) {
    if (cell->kind != TW_CELL_SPOILT) return cell->kind == TW_CELL_TEXT;
    int dividers = 0;
    for (const char *at = cell->start + 1; at < cell->end; at++)
        dividers += 2 * (*at == ':') + (strchr("-/.", *at) != NULL);
    return dividers >= 2;
}

void tw_cell_copy(const tw_cell *cell, char *text, size_t capacity) {
    size_t length = 0;
    for (const char *at = cell->start; at < cell->end && length + 1 < capacity; at++) {
        text[length++] = *at;
        at += cell->quoted && *at == '"' && at + 1 < cell->end && at[1] == '"';
    }
    text[length] = 0;
}

/* A # that follows text is part of it, as in "Well #1", and so is one that opens a cell among others. */
static bool opens_comment(const tw_line *line, const char *cell, const char *hash, char separator,
                          bool follows_number) {
    if (is_formula_error(hash) || (hash > cell && hash[-1] == '.' && !is_blank(hash[1]))) return false; /* 1.#INF */
    tw_cell before = cell_between(cell, hash);
    bool is_apart = separator == ' ' || is_blank(hash[1]) || !memchr(hash, separator, (size_t)(line->stop - hash));
    if (before.kind == TW_CELL_EMPTY) return cell == line->start || separator == ' ' || (is_apart && follows_number);
    return before.quoted || (is_apart && (before.kind == TW_CELL_NUMBER || before.kind == TW_CELL_GAP));
}

bool tw_line_find_comment(tw_line *line, char separator) {
    size_t length = (size_t)(line->stop - line->start);
    bool has_hash = memchr(line->start, '#', length), follows_number = false;
    line->end = line->stop;
    if (!has_hash && !memchr(line->start, '"', length)) return true;
    for (const char *at = line->start, *plain = NULL; at < line->stop;) {
        at = skip_separators(at, line->stop, separator);
        const char *end = find_end(at, line->stop, separator, &plain);
        if (!plain) return false;
        const char *hash = memchr(plain, '#', (size_t)(end - plain));
        if (hash && opens_comment(line, at, hash, separator, follows_number)) {
            line->end = hash;
            break;
        }
        follows_number |= has_hash && cell_between(at, end).kind == TW_CELL_NUMBER;
        at = end + (end < line->stop);
    }
    return true;
}

void tw_cell_remember(tw_placed_cell *first, const tw_placed_cell *here) {
    if (first->line) return;
    int64_t length = tw_min(TW_QUOTED_BYTES, here->cell.end - here->cell.start);
    *first = *here;
    memcpy(first->kept, here->cell.start, (size_t)length);
    first->cell.start = first->kept;
    first->cell.end = first->kept + length;
}

tw_status tw_cell_refuse(const char *path, const tw_placed_cell *at, const char *reason, tw_error *error) {
    return tw_fail(error, TW_INPUT, "%s:%ld: cell %ld, \"%.*s\", %s", path, (long)at->line, (long)at->column,
                   (int)tw_min(TW_QUOTED_BYTES, at->cell.end - at->cell.start), at->cell.start, reason);
}

void tw_spelling_record(tw_spelling *spelling, const tw_placed_cell *number) {
    char mark = number->cell.mark;
    tw_placed_cell *first = mark ? &spelling->point : &spelling->unmarked;
    if (mark == ',') first = &spelling->comma;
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
