/* Parses a tool's words by its table, and performs it. */
#include "cli/tool.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const cli_option common_options[] = {
    {"threads", "N", "how many to use (all cores)", CLI_COUNT, offsetof(cli_task, threads), 0, 0},
    {"json", NULL, "print the results as one JSON object", CLI_SWITCH, offsetof(cli_task, json), 0, 0},
    {"quiet", NULL, "no progress or notes; warnings and errors still show", CLI_SWITCH, offsetof(cli_task, bar.quiet),
     0, 0},
    {0},
};

static bool takes(const cli_tool *tool, const cli_option *option) {
    return !option->tools || option->tools & tool->bit;
}

static void print_options(const cli_tool *tool, const cli_option *option) {
    for (; option && option->name; option++)
        if (takes(tool, option)) cli_print_option(option->name, option->value, option->help);
}

static void print_help(const cli_tool *tool) {
    printf("usage: tilewave %s%s%s", tool->name, *tool->operands ? " " : "", tool->operands);
    for (const cli_option *option = tool->options; option && option->name; option++)
        if (option->required & tool->bit) printf(" --%s %s", option->name, option->value);
    printf(" [OPTION]...\n\n%s\n\noptions (defaults in brackets):\n", tool->summary);
    print_options(tool, tool->options);
    print_options(tool, common_options);
    printf("\nexample:\n  %s\n", tool->example);
}

static bool read_choice(const char *choices, const char *word, int *place) {
    for (*place = 0; *choices; ++*place) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && !strncmp(choices, word, length)) return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

static bool read_range(const char *text, cli_range *range) {
    if (strchr(text, ':')) return cli_read_range(text, range);
    range->count = 1;
    bool is_read = cli_read_number(&text, 0, &range->first);
    range->last = range->first;
    return is_read;
}

static bool read_whole(const char *text, int64_t *whole) {
    double number = 0;
    if (!cli_read_number(&text, 0, &number) || number < 0 || number >= 0x1p53 || number != floor(number)) return false;
    *whole = (int64_t)number;
    return true;
}

static bool add_text(cli_texts *texts, const char *text) {
    if (texts->count == CLI_MOST_TEXTS) return false;
    texts->items[texts->count++] = text;
    return true;
}

/* Null if the value was stored, else what it should have been. */
static const char *store(const cli_option *option, const char *value, void *member) {
    switch (option->kind) {
    case CLI_SWITCH: *(bool *)member = true; return NULL;
    case CLI_TEXT: *(const char **)member = value; return NULL;
    case CLI_TEXTS: return add_text(member, value) ? NULL : "at most 8 values";
    case CLI_CHOICE: return read_choice(option->value, value, member) ? NULL : option->value;
    case CLI_NUMBER: return cli_read_number(&value, 0, member) ? NULL : "a number";
    case CLI_POSITIVE: return cli_read_number(&value, 0, member) && *(double *)member > 0 ? NULL : "a positive number";
    case CLI_WHOLE: return read_whole(value, member) ? NULL : "a whole number, 0 or more";
    case CLI_COUNT: return cli_read_count(value, member) ? NULL : "a positive whole number";
    default: return read_range(value, member) ? NULL : "a number, or FIRST:LAST:COUNT";
    }
}

static const cli_option *find_option(const cli_tool *tool, const cli_option *option, const char *word) {
    for (; option && option->name; option++)
        if (takes(tool, option) && cli_is_named(word, option->name)) return option;
    return NULL;
}

static tw_status read_option(const cli_tool *tool, char ***words, cli_task *task, char *arguments, tw_error *error) {
    const cli_option *own = find_option(tool, tool->options, **words),
                     *option = own ? own : find_option(tool, common_options, **words);
    if (!option)
        return cli_fail(error, TW_INPUT, "unknown option '%s'; `tilewave %s --help` lists them", **words, tool->name);
    const char *value = "";
    tw_status status = cli_take_value(words, option->name, option->kind != CLI_SWITCH, &value, error);
    if (status != TW_OK) return status;
    const char *wanted = store(option, value, (own ? arguments : (char *)task) + option->offset);
    return wanted ? cli_fail(error, TW_INPUT, "--%s needs %s, not '%s'", option->name, wanted, value) : TW_OK;
}

static tw_status require_options(const cli_tool *tool, char *const *words, tw_error *error) {
    for (const cli_option *option = tool->options; option && option->name; option++) {
        bool is_missing = option->required & tool->bit;
        for (char *const *word = words; *word && is_missing; word++) is_missing = !cli_is_named(*word, option->name);
        if (is_missing)
            return cli_fail(error, TW_INPUT, "%s needs --%s %s, as in: %s", tool->name, option->name, option->value,
                            tool->example);
    }
    return TW_OK;
}

static tw_status read_words(const cli_tool *tool, char **words, cli_task *task, void *arguments, tw_error *error) {
    int most = *tool->operands != 0, optional = 0;
    for (const char *letter = tool->operands; *letter; letter++) most += *letter == ' ', optional += *letter == '[';
    bool more_options = true;
    for (char **word = words; *word;) {
        if (more_options && !strcmp(*word, "--")) {
            more_options = false, word++;
        } else if (more_options && **word == '-') {
            tw_status status = read_option(tool, &word, task, arguments, error);
            if (status != TW_OK) return status;
        } else if (task->operands.count == most) {
            return cli_fail(error, TW_INPUT, "unexpected '%s'", *word);
        } else {
            add_text(&task->operands, *word++);
        }
    }
    if (task->operands.count < most - optional)
        return cli_fail(error, TW_INPUT, "%s needs %s, as in: %s", tool->name, tool->operands, tool->example);
    return require_options(tool, words, error);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Signals are caught only once some work watches for them; until then they end the process as usual. */
int cli_watch(void *context, const char *activity, double fraction) {
    cli_task *task = context;
    if (task->started == 0) task->started = now(), cli_catch_signals();
    cli_progress_show_activity(&task->bar, activity, fraction, now() - task->started);
    return cli_signal();
}

tw_status cli_tool_perform(const cli_tool *tool, char **words, tw_error *error) {
    if (cli_asks_for_help(words)) return print_help(tool), TW_OK;
    cli_task task = {.notes = {cli_print_note, &task.bar}, .watcher = {cli_watch, &task}};
    task.bar.is_terminal = isatty(STDERR_FILENO);
    void *arguments = calloc(1, tool->size + 1);
    if (!arguments) return cli_fail(error, TW_SYSTEM, "out of memory");
    if (tool->defaults) memcpy(arguments, tool->defaults, tool->size);
    tw_status status = read_words(tool, words, &task, arguments, error);
    if (status == TW_OK) status = tw_destinations_create(&task.notes, &task.destinations, error);
    if (status == TW_OK) status = tool->perform(&task, arguments, error);
    tw_destinations_close(task.destinations, status == TW_OK);
    cli_report_end(&task);
    free(arguments);
    return status;
}
