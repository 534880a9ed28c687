/* The option parser of every command. A table of options says which member of a struct each one fills, and the same
 * table gives the help. */
#ifndef TW_CLI_OPTIONS_H
#define TW_CLI_OPTIONS_H

#include <stddef.h>

#include "cli/values.h"
#include "tilewave_status.h"

enum { CLI_MOST_TEXTS = 8, CLI_OPTION_GROUPS = 2 };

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
    CLI_RANGE,    /* cli_range; one number has a count of 1 */
    CLI_CUSTOM    /* whatever the option's `read` function does */
} cli_kind;

typedef struct cli_option {
    const char *name, *value, *help; /* the help shows --name value, and then the text */
    cli_kind kind;
    size_t offset;      /* of the member */
    unsigned commands;  /* the bits of the commands that take it, or 0 for all that share the table */
    unsigned required;  /* the bits of the commands that insist on it */
    double unit;        /* multiplies a CLI_POSITIVE value, unless it is 0 */
    const char *wanted; /* what an error says that the option needs, in place of the usual words for its kind */
    /* Gives false if the value is bad. `arguments` is the whole struct. */
    bool (*read)(const struct cli_option *option, const char *value, void *arguments);
} cli_option;

typedef struct cli_option_group {
    const char *heading;       /* in the help; null continues the group before */
    const cli_option *options; /* ends with a null name; may be null */
    void *arguments;           /* the struct that they fill */
} cli_option_group;

/* All that one command accepts. */
typedef struct cli_syntax {
    const char *name, *summary, *example;
    const char *operands; /* a word for each, such as "A.tlr x.npy"; one in square brackets may be left out */
    unsigned bit;
    cli_option_group groups[CLI_OPTION_GROUPS];
    const char *lacks_operand;   /* the error for a missing operand, in place of the usual words */
    const char *assignment_hint; /* added to the error for an unexpected NAME=VALUE */
} cli_syntax;

/* `words` follow the command's name, and end with null. An option's value follows it or an equals sign, and every word
 * after `--` is an operand. */
tw_status cli_parse(const cli_syntax *syntax, char **words, cli_texts *operands, tw_error *error);

bool cli_asks_for_help(char *const *words);
void cli_print_help(const cli_syntax *syntax);

#endif
