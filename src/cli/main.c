/* The tilewave command: picks the subcommand, and turns its status into the exit status. */
#include <signal.h>
#include <string.h>

#include "cli/tool.h"
#include "cli/words.h"

static const cli_command commands[] = {
    {"run", " MODEL", "Run a model, and write its results.",
     "tilewave run heat.pde --set kappa=2e-3 --until 5 --out heat.mp4", CLI_RUN, cli_run},
    {"check", " MODEL", "Show a model's stencils, stable step, memory, cost and plan, without running it.",
     "tilewave check heat.pde --order 4", CLI_CHECK, cli_check},
    {"converge", " MODEL", "Rerun a model on finer grids, and estimate the error and order of each measure.",
     "tilewave converge heat.pde --until 1 --json", CLI_CONVERGE, cli_converge},
    {"emit", " MODEL", "Print the source of a model's kernels.", "tilewave emit heat.pde --target c", CLI_EMIT,
     cli_emit},
    {"plan", " MODEL", "Fit a model to hardware that need not be at hand, and predict its time.",
     "tilewave plan heat.pde --device d5005", CLI_PLAN, cli_plan},
};

static const cli_tool *const families[] = {cli_example_tools,  cli_device_tools, cli_bench_tools, cli_ising_tools,
                                           cli_tlr_tools,      cli_ao_tools,     cli_mdc_tools,   cli_gemm_tools,
                                           cli_cholesky_tools, cli_gp_tools,     cli_mimo_tools};

enum { COMMANDS = sizeof commands / sizeof *commands, FAMILIES = sizeof families / sizeof(const cli_tool *) };

static void print_family(FILE *to, const cli_tool *tool) {
    for (; tool->name; tool++) fprintf(to, "  %-14s %s\n", tool->name, tool->summary);
}

static void print_usage(FILE *to) {
    fputs("Tilewave runs partial differential equations from a short text file.\n\n"
          "usage: tilewave COMMAND [OPTION]...\n\n",
          to);
    for (int i = 0; i < COMMANDS; i++)
        fprintf(to, "  %s%-*s %s\n", commands[i].name, 14 - (int)strlen(commands[i].name), commands[i].operands,
                commands[i].summary);
    for (int i = 0; i < FAMILIES; i++) print_family(to, families[i]);
    fputs("\n`tilewave COMMAND --help` lists a command's options, and `tilewave --version` the version.\n\n"
          "exit status: 0 done; 1 the system failed; 2 bad usage, model or input; 3 a value stopped being finite,\n"
          "or a solve gave up; 4 an `expect` failed; 130 or 143 interrupted\n",
          to);
}

static tw_status perform(const cli_command *command, int count, char **words, tw_ranks *ranks, tw_error *error) {
    cli_progress bar = {0};
    cli_request request = {.options.notes = {cli_print_note, &bar}, .is_silent = tw_ranks_own(ranks) > 0};
    tw_status status = tw_ranks_conclude(ranks, cli_parse(command, count, words, &request, error), error);
    bar.quiet = request.quiet || request.is_silent;
    if (request.help && !request.is_silent) cli_print_help(command);
    /* In place of the run's own ending, which any rank that was not asked for help comes to. */
    if (request.help && status == TW_OK) status = tw_ranks_conclude(ranks, TW_OK, error);
    if (!request.help && status == TW_OK) {
        tw_model_set_ranks(request.model, ranks);
        status = command->perform(&request, error);
    }
    cli_release(&request);
    return status;
}

/* The tools of a family share their first word. */
static bool is_in_family(const cli_tool *tool, const char *word) {
    return tool->name && strcspn(tool->name, " ") == strlen(word) && !strncmp(tool->name, word, strlen(word));
}

static tw_status dispatch_in_family(const cli_tool *family, char **words, tw_error *error) {
    for (const cli_tool *tool = family; tool->name; tool++) {
        const char *space = strchr(tool->name, ' ');
        if (!space) return cli_tool_perform(tool, words + 1, error);
        if (words[1] && !strcmp(words[1], space + 1)) return cli_tool_perform(tool, words + 2, error);
    }
    bool helps = cli_asks_for_help(words);
    print_family(helps ? stdout : stderr, family);
    return helps ? TW_OK : cli_fail(error, TW_INPUT, "%s needs one of the words above", words[0]);
}

static tw_status dispatch(int count, char **words, tw_ranks *ranks, tw_error *error) {
    for (int i = 0; i < COMMANDS; i++)
        if (!strcmp(words[0], commands[i].name)) return perform(&commands[i], count - 1, words + 1, ranks, error);
    for (int i = 0; i < FAMILIES; i++)
        if (is_in_family(families[i], words[0])) return dispatch_in_family(families[i], words, error);
    if (!strcmp(words[0], "--version"))
        printf("tilewave %s\n", tw_version());
    else if (!strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help"))
        print_usage(stdout);
    else if (strstr(words[0], ".pde"))
        return cli_fail(error, TW_INPUT, "to run a model, write: tilewave run %s", words[0]);
    else
        return cli_fail(error, TW_INPUT, "unknown command '%s'; `tilewave --help` lists them", words[0]);
    return TW_OK;
}

int main(int count, char **words) {
    if (count < 2) {
        print_usage(stderr);
        return TW_INPUT;
    }
    tw_error error = {{0}};
    tw_ranks *ranks = NULL;
    tw_status status = strcmp(words[1], "run") ? TW_OK : tw_ranks_join(&ranks, &error);
    if (status == TW_OK) status = dispatch(count - 1, words + 1, ranks, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == TW_OK)
        status = cli_fail(&error, TW_SYSTEM, "cannot write to standard output");
    if (status != TW_OK && !tw_ranks_own(ranks)) fprintf(stderr, "%s\n", error.message);
    tw_ranks_conclude(ranks, TW_OK, NULL); /* all wait for the message, since mpirun stops the rest when one fails */
    tw_ranks_destroy(ranks);
    return status != TW_INTERRUPTED ? (int)status : 128 + (cli_signal() ? cli_signal() : SIGTERM);
}
