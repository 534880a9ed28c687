/* Reads a text table one record at a time. */
#include "io/read/table_lines.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"

enum { MOST_LINES_IN_QUOTES = 200 };

/* A spreadsheet's "Unicode text". Two bytes become at most three. */
static tw_status convert_utf16(tw_lines *lines) {
    const tw_input_file *source = lines->source;
    char *bytes = NULL;
    size_t size = 0;
    TW_TRY(tw_file_read(source->path, (size_t)tw_host_memory_bytes() / 4, &bytes, &size, source->error));
    size_t room = 2 * size;
    char *from = bytes, *to = lines->converted = malloc(room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool is_open = (intptr_t)converter != -1;
    bool is_whole = to && is_open && iconv(converter, &from, &size, &to, &room) != (size_t)-1;
    if (is_open) iconv_close(converter);
    free(bytes);
    lines->file =
        is_whole && to > lines->converted ? fmemopen(lines->converted, (size_t)(to - lines->converted), "r") : NULL;
    return lines->file ? TW_OK : tw_refuse(source, "it is not whole UTF-16 text: save it as UTF-8");
}

static bool has_zero_byte(tw_lines *lines) {
    char block[1 << 14];
    for (size_t size = sizeof block; size == sizeof block;) {
        size = fread(block, 1, sizeof block, lines->file);
        if (memchr(block, 0, size)) return true;
    }
    if (ferror(lines->file)) lines->failure = errno;
    return false;
}

tw_status tw_lines_open(const tw_input_file *source, tw_lines *lines) {
    *lines = (tw_lines){.source = source, .file = source->file, .separator = ','};
    char mark[2];
    if (fread(mark, sizeof mark, 1, source->file) == 1 &&
        (!memcmp(mark, "\xff\xfe", 2) || !memcmp(mark, "\xfe\xff", 2)))
        TW_TRY(convert_utf16(lines));
    tw_lines_restart(lines, 0);
    return has_zero_byte(lines) ? tw_refuse(source, "it is not plain text: save it as CSV in UTF-8, not as a workbook")
                                : TW_OK;
}

tw_status tw_lines_close(tw_lines *lines, tw_status status) {
    if (lines->converted && lines->file) fclose(lines->file);
    free(lines->converted);
    free(lines->text);
    free(lines->joined.data);
    if (lines->joined.failed) return tw_fail_memory(lines->source->error);
    if (!lines->failure) return status;
    return tw_fail(lines->source->error, TW_INPUT, "cannot read %s: %s", lines->source->path, strerror(lines->failure));
}

/* A line ends in a line feed, carriage returns, or both. */
static bool next_line(tw_lines *lines, tw_line *line) {
    if (!*lines->next) {
        bool has_text = getline(&lines->text, &lines->capacity, lines->file) > 0;
        lines->next = has_text ? lines->text : "";
        if (!lines->failure && (ferror(lines->file) || (!has_text && !feof(lines->file)))) lines->failure = errno;
        if (!has_text) return false;
    }
    const char *start = lines->next, *end = start + strcspn(start, "\r\n"), *feed = end + strspn(end, "\r");
    lines->next = feed + (*feed == '\n');
    lines->is_unfinished = !*end;
    *line = (tw_line){start, end, end, ++lines->lines_read};
    return true;
}

/* Two stray quotes would swallow the rows between them, but they do not end the cell as true ones do. */
static bool has_stray_quote(tw_line line, char separator) {
    for (tw_cell cell; tw_cell_next(&line, separator, &cell);)
        if (!cell.quoted && cell.start < cell.end && *cell.start == '"') return true;
    return false;
}

/* A line break within quotes becomes a space. */
static bool join_lines(tw_lines *lines) {
    tw_line more = lines->line;
    lines->joined.length = 0;
    for (int count = 0; count < MOST_LINES_IN_QUOTES && (!count || next_line(lines, &more)); count++) {
        tw_text_add(&lines->joined, "%s%.*s", count ? " " : "", (int)(more.stop - more.start), more.start);
        lines->line.start = lines->joined.failed ? "" : lines->joined.data;
        lines->line.stop = lines->line.start + strlen(lines->line.start);
        if (tw_line_find_comment(&lines->line, lines->separator))
            return !has_stray_quote(lines->line, lines->separator);
    }
    return false;
}

bool tw_lines_next(tw_lines *lines) {
    if (!next_line(lines, &lines->line)) return false;
    lines->has_open_quote = !tw_line_find_comment(&lines->line, lines->separator) && !join_lines(lines);
    return true;
}

void tw_lines_restart(tw_lines *lines, int64_t skipped) {
    if (fseek(lines->file, 0, SEEK_SET) != 0) lines->failure = errno;
    lines->next = "";
    lines->lines_read = 0;
    while (lines->lines_read < skipped && next_line(lines, &lines->line)) continue;
}
