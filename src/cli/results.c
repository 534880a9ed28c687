/* A tool's results on standard output: one JSON object, or a line each. */
#include <math.h>

#include "cli/tool.h"

void cli_print_json_string(const char *text) {
    putchar('"');
    for (const unsigned char *letter = (const unsigned char *)text; *letter; letter++)
        printf(*letter < ' ' || *letter == '"' || *letter == '\\' ? "\\u%04x" : "%c", *letter);
    putchar('"');
}

void cli_print_json_number(double value) {
    if (isfinite(value))
        printf("%.17g", value);
    else
        fputs("null", stdout);
}

void cli_report_name(cli_task *task, const char *name) {
    cli_progress_clear(&task->bar);
    if (task->json)
        printf("%s\"%s\": ", task->reported ? ", " : "{", name);
    else
        printf("%s%-24s ", task->reported ? "\n" : "", name);
    task->reported++;
}

static void print_number(const cli_task *task, double value) {
    if (task->json)
        cli_print_json_number(value);
    else
        printf(value == floor(value) ? "%.15g" : "%.10g", value);
}

void cli_report_number(cli_task *task, const char *name, double value, const char *unit) {
    cli_report_name(task, name);
    print_number(task, value);
    if (unit && !task->json) printf(" %s", unit);
}

void cli_report_numbers(cli_task *task, const char *name, const double *values, int64_t count, const char *unit) {
    cli_report_name(task, name);
    putchar('[');
    for (int64_t i = 0; i < count; i++) fputs(i ? ", " : "", stdout), print_number(task, values[i]);
    putchar(']');
    if (unit && !task->json) printf(" %s", unit);
}

void cli_report_text(cli_task *task, const char *name, const char *value) {
    cli_report_name(task, name);
    if (task->json)
        cli_print_json_string(value);
    else
        fputs(value, stdout);
}

void cli_report_end(cli_task *task) {
    cli_progress_clear(&task->bar);
    if (task->reported) puts(task->json ? "}" : "");
    task->reported = 0;
}
