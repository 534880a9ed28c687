/* Commands that take no model. Each is a row of a table, and its options fill a struct of its own. */
#ifndef TW_CLI_TOOL_H
#define TW_CLI_TOOL_H

#include <stddef.h>

#include "cli/cli.h"
#include "cli/words.h"
#include "tilewave_files.h"

#define CLI_TRY(call)                                                                                                  \
    do {                                                                                                               \
        tw_status tried = (call);                                                                                      \
        if (tried != TW_OK) return tried;                                                                              \
    } while (0)

enum { CLI_MOST_TEXTS = 8 };

typedef struct cli_texts {
    const char *items[CLI_MOST_TEXTS];
    int count;
} cli_texts;

/* What an option accepts, and the type of the member that it fills. */
typedef enum cli_kind {
    CLI_SWITCH,   /* bool */
    CLI_TEXT,     /* const char * */
    CLI_TEXTS,    /* cli_texts: it may be repeated */
    CLI_CHOICE,   /* int or enum: the place of the word in `value`, which reads "this|that" */
    CLI_NUMBER,   /* double, finite */
    CLI_POSITIVE, /* double, above 0 */
    CLI_WHOLE,    /* int64_t, from 0 to 2^53 */
    CLI_COUNT,    /* int, from 1 */
    CLI_RANGE     /* cli_range; one number has a count of 1 */
} cli_kind;

typedef struct cli_option {
    const char *name, *value, *help;
    cli_kind kind;
    size_t offset;
    unsigned tools, required; /* the bits of the tools that take it (0 for all), and of those that insist on it */
} cli_option;

/* Every tool also takes --json, --quiet and --threads. */
typedef struct cli_task {
    cli_texts operands;
    int threads; /* 0 for all the cores */
    bool json;
    tw_notes notes;
    tw_watcher watcher;            /* draws the progress bar, and asks to stop on SIGINT or SIGTERM */
    tw_destinations *destinations; /* held until the tool ends */
    tw_naming naming;              /* of the outputs that are checked from now on */
    cli_progress bar;
    double started;
    int reported;
} cli_task;

typedef struct cli_tool {
    const char *name;     /* one or two words; null ends a table */
    const char *operands; /* a word for each, such as "A.tlr x.npy"; one in square brackets may be left out */
    const char *summary, *example;
    unsigned bit;
    const cli_option *options; /* ends with a null name; may be null */
    const void *defaults;      /* the struct, before the options are applied; may be null */
    size_t size;
    tw_status (*perform)(cli_task *task, void *arguments, tw_error *error);
} cli_tool;

extern const cli_tool cli_bench_tools[], cli_device_tools[], cli_example_tools[], cli_ising_tools[], cli_tlr_tools[],
    cli_ao_tools[], cli_mdc_tools[], cli_gemm_tools[], cli_cholesky_tools[], cli_gp_tools[], cli_mimo_tools[];

/* tool.c. `words` follow the tool's name, and end with null. */
tw_status cli_tool_perform(const cli_tool *tool, char **words, tw_error *error);
/* A tw_watcher's function, whose context is a cli_task. */
int cli_watch(void *context, const char *activity, double fraction);

/* outputs.c. A path or a list of inputs may be null. Checking refuses an output that lacks the ending or is one of
 * the operands or of `others`, and adds it to the task's destinations. */
bool cli_has_ending(const char *path, const char *ending);
tw_status cli_spare_inputs(const cli_task *task, const cli_texts *inputs, tw_error *error);
tw_status cli_check_output(const cli_task *task, const char *path, const char *ending, const cli_texts *others,
                           tw_error *error);
/* For an output that the library will reserve itself, without knowing who named it or what was read. */
tw_status cli_check_job_output(const char *path, tw_naming naming, const char *input, tw_error *error);

/* results.c. Each prints to standard output a member of the JSON object, or else a line. `unit` shows only in a line,
 * and may be null. A number that is not finite is null in JSON. */
void cli_report_number(cli_task *task, const char *name, double value, const char *unit);
void cli_report_numbers(cli_task *task, const char *name, const double *values, int64_t count, const char *unit);
void cli_report_text(cli_task *task, const char *name, const char *value);
/* For a value of any other shape: starts the member or line, and the caller prints the rest, with no newline. */
void cli_report_name(cli_task *task, const char *name);
void cli_print_json_string(const char *text);
void cli_print_json_number(double value);
void cli_report_end(cli_task *task);

#endif
