/* Parses a command's words by its tables of options, and prints its help from the same tables. */
#include "cli/options.h"

#include <string.h>

#include "cli/cli.h"

/* Goes through the options of a group that a command takes. */
#define EACH_OPTION(option, group, syntax)                                                                             \
    for (const cli_option *(option) = next_taken(syntax, (group)->options); (option);                                  \
         (option) = next_taken(syntax, (option) + 1))

static const cli_option *next_taken(const cli_syntax *syntax, const cli_option *option) {
    for (; option && option->name; option++)
        if (!option->commands || option->commands & syntax->bit) return option;
    return NULL;
}

/* ---- Help ---- */

bool cli_asks_for_help(char *const *words) {
    while (*words && strcmp(*words, "--help") != 0 && strcmp(*words, "-h") != 0) words++;
    return *words;
}

static void print_option(const cli_option *option) {
    enum { COLUMN = 32 };
    int width = printf("  --%s %s", option->name, option->value ? option->value : "");
    printf("%*s%s\n", COLUMN + 1 - (width > COLUMN ? COLUMN : width), "", option->help);
}

void cli_print_help(const cli_syntax *syntax) {
    const cli_option_group *end = syntax->groups + CLI_OPTION_GROUPS;
    printf("usage: tilewave %s%s%s", syntax->name, *syntax->operands ? " " : "", syntax->operands);
    for (const cli_option_group *group = syntax->groups; group < end; group++) {
        EACH_OPTION(option, group, syntax) {
            if (option->required & syntax->bit) printf(" --%s %s", option->name, option->value);
        }
    }
    printf(" [OPTION]...\n\n%s\n\noptions (defaults in brackets):\n", syntax->summary);
    for (const cli_option_group *group = syntax->groups; group < end; group++) {
        if (group->heading) printf("\n%s:\n", group->heading);
        EACH_OPTION(option, group, syntax) {
            print_option(option);
        }
    }
    printf("\nexample:\n  %s\n", syntax->example);
}

/* ---- Parsing ---- */

/* Whether the word is --NAME or --NAME=VALUE. */
static bool is_named(const char *word, const char *name) {
    return !strncmp(word, "--", 2) && strcspn(word + 2, "=") == strlen(name) && !strncmp(word + 2, name, strlen(name));
}

static bool add_text(cli_texts *texts, const char *text) {
    if (texts->count == CLI_MOST_TEXTS) return false;
    texts->items[texts->count++] = text;
    return true;
}

static bool store(const cli_option *option, const char *value, void *arguments) {
    void *member = (char *)arguments + option->offset;
    switch (option->kind) {
    case CLI_SWITCH: *(bool *)member = true; return true;
    case CLI_TEXT: *(const char **)member = value; return true;
    case CLI_TEXTS: return add_text(member, value);
    case CLI_CHOICE: return cli_read_choice(option->value, value, member);
    case CLI_NUMBER: return cli_read_number(&value, 0, member);
    case CLI_POSITIVE: return cli_read_positive(value, option->unit > 0 ? option->unit : 1, member);
    case CLI_WHOLE: return cli_read_whole(value, member);
    case CLI_COUNT: return cli_read_count(value, member);
    case CLI_RANGE: return cli_read_range_or_number(value, member);
    default: return option->read(option, value, arguments);
    }
}

static const char *describe_wanted(const cli_option *option) {
    if (option->wanted) return option->wanted;
    switch (option->kind) {
    case CLI_TEXTS: return "at most 8 values";
    case CLI_NUMBER: return "a number";
    case CLI_POSITIVE: return "a positive number";
    case CLI_WHOLE: return "a whole number, 0 or more";
    case CLI_COUNT: return "a positive whole number";
    case CLI_RANGE: return "a number, or FIRST:LAST:COUNT";
    default: return option->value;
    }
}

/* Stores the option at *cursor, and moves the cursor past it and its value. */
static tw_status take_option(const cli_option *option, char ***cursor, void *arguments, tw_error *error) {
    const char *equals = strchr(**cursor, '=');
    ++*cursor;
    const char *value = "";
    if (option->kind == CLI_SWITCH) {
        if (equals) return cli_fail(error, TW_INPUT, "--%s takes no value", option->name);
    } else if (equals) {
        value = equals + 1;
    } else {
        value = **cursor;
        if (!value || !strncmp(value, "--", 2)) return cli_fail(error, TW_INPUT, "--%s needs a value", option->name);
        ++*cursor;
    }
    if (store(option, value, arguments)) return TW_OK;
    return cli_fail(error, TW_INPUT, "--%s needs %s, not '%s'", option->name, describe_wanted(option), value);
}

static tw_status read_option(const cli_syntax *syntax, char ***cursor, tw_error *error) {
    const char *word = **cursor;
    for (const cli_option_group *group = syntax->groups; group < syntax->groups + CLI_OPTION_GROUPS; group++) {
        EACH_OPTION(option, group, syntax) {
            if (is_named(word, option->name)) return take_option(option, cursor, group->arguments, error);
        }
    }
    return cli_fail(error, TW_INPUT, "unknown option '%s'; `tilewave %s --help` lists them", word, syntax->name);
}

static bool is_given(const cli_option *option, char *const *words) {
    while (*words && !is_named(*words, option->name)) words++;
    return *words;
}

static tw_status check_required(const cli_syntax *syntax, char *const *words, tw_error *error) {
    for (const cli_option_group *group = syntax->groups; group < syntax->groups + CLI_OPTION_GROUPS; group++) {
        EACH_OPTION(option, group, syntax) {
            if (option->required & syntax->bit && !is_given(option, words))
                return cli_fail(error, TW_INPUT, "%s needs --%s %s, as in: %s", syntax->name, option->name,
                                option->value, syntax->example);
        }
    }
    return TW_OK;
}

static int count_letter(const char *text, char letter) {
    int count = 0;
    for (; *text; text++) count += *text == letter;
    return count;
}

tw_status cli_parse(const cli_syntax *syntax, char **words, cli_texts *operands, tw_error *error) {
    int most = *syntax->operands ? 1 + count_letter(syntax->operands, ' ') : 0;
    int least = most - count_letter(syntax->operands, '[');
    bool more_options = true;
    for (char **cursor = words; *cursor;) {
        const char *word = *cursor;
        if (more_options && !strcmp(word, "--")) {
            more_options = false;
            cursor++;
        } else if (more_options && *word == '-') {
            CLI_TRY(read_option(syntax, &cursor, error));
        } else if (operands->count < most) {
            add_text(operands, word);
            cursor++;
        } else {
            bool has_hint = syntax->assignment_hint && strchr(word, '=');
            return cli_fail(error, TW_INPUT, "unexpected '%s'%s", word, has_hint ? syntax->assignment_hint : "");
        }
    }
    if (operands->count >= least) return check_required(syntax, words, error);
    if (syntax->lacks_operand)
        return cli_fail(error, TW_INPUT, "%s, as in: %s", syntax->lacks_operand, syntax->example);
    return cli_fail(error, TW_INPUT, "%s needs %s, as in: %s", syntax->name, syntax->operands, syntax->example);
}
