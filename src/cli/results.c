/* A tool's results on standard output: a line each as they come, or with --json one object at the end. */
#include <math.h>
#include <stdlib.h>

#include "cli/tool.h"

tw_json *cli_report_json(cli_task *task) {
    if (!task->has_results) tw_json_begin_object(&task->results, NULL);
    task->has_results = true;
    return &task->results;
}

void cli_report_line(cli_task *task, const char *name) {
    cli_progress_clear(&task->bar);
    printf("%s%-24s ", task->has_results ? "\n" : "", name);
    task->has_results = true;
}

static void print_number(double value) {
    printf(value == floor(value) ? "%.15g" : "%.10g", value);
}

void cli_report_number(cli_task *task, const char *name, double value, const char *unit) {
    if (task->json) {
        tw_json_number(cli_report_json(task), name, value);
        return;
    }
    cli_report_line(task, name);
    print_number(value);
    if (unit) printf(" %s", unit);
}

void cli_report_numbers(cli_task *task, const char *name, const double *values, int64_t count, const char *unit) {
    if (task->json) {
        tw_json_numbers(cli_report_json(task), name, values, count);
        return;
    }
    cli_report_line(task, name);
    putchar('[');
    for (int64_t i = 0; i < count; i++) {
        if (i) fputs(", ", stdout);
        print_number(values[i]);
    }
    putchar(']');
    if (unit) printf(" %s", unit);
}

void cli_report_text(cli_task *task, const char *name, const char *value) {
    if (task->json) {
        tw_json_string(cli_report_json(task), name, value);
        return;
    }
    cli_report_line(task, name);
    fputs(value, stdout);
}

void cli_report_boolean(cli_task *task, const char *name, bool value) {
    if (task->json)
        tw_json_boolean(cli_report_json(task), name, value);
    else
        cli_report_text(task, name, value ? "true" : "false");
}

tw_status cli_report_end(cli_task *task, tw_status status, tw_error *error) {
    cli_progress_clear(&task->bar);
    if (!task->has_results) return status;
    if (!task->json) {
        putchar('\n');
        return status;
    }
    tw_json_end_object(&task->results);
    const tw_text *text = &task->results.text;
    if (!text->failed) puts(text->data);
    free(text->data);
    return text->failed && status == TW_OK ? cli_fail(error, TW_SYSTEM, "out of memory") : status;
}
