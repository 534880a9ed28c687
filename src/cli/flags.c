/* Flags: one table, for both the parser and the help. */
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/words.h"

typedef enum flag_code {
    SET,
    OUT,
    FIGURE,
    RUNS,
    JSON,
    QUIET,
    BACKEND,
    DEVICE,
    MATRIX_FORM,
    THREADS,
    SWEEP,
    CHECKPOINT,
    CHECKPOINT_EVERY,
    RESUME,
    TARGET,
    FORM,
    TILE,
    PRODUCTS,
    RANKS,
    RANK_THREADS,
    MEMORY,
    CORE_GFLOPS,
    MEMORY_BANDWIDTH,
    NETWORK_BANDWIDTH,
    LATENCY,
    CARD,
    CHIPS,
    VECTOR,
    UNROLL,
    BATCH,
    FLAGS
} flag_code;

static const struct {
    const char *name, *value, *help;
    unsigned commands;
} flags[FLAGS] = {
    [SET] = {"set", "NAME=VALUE", "override a param; may be repeated", CLI_WITH_MODEL},
    [OUT] = {"out", "PATH",
             ".nc, .png, .mp4, .gif, .csv, .pvd, .sgy, DIR/ or none; may be repeated (MODEL.nc and MODEL.png)",
             CLI_RUN},
    [FIGURE] = {"out", "PATH", "the figure, a .png, or none (MODEL-converge.png)", CLI_CONVERGE},
    [RUNS] = {"runs", "N", "how many grids, from 3 to 8 (4, or 3 if a fourth is costly)", CLI_CONVERGE},
    [JSON] = {"json", NULL, "print the results as one JSON object", CLI_RUN | CLI_PLAN | CLI_CONVERGE},
    [QUIET] = {"quiet", NULL, "no progress, notes or summary; warnings and errors still show", CLI_WITH_MODEL},
    [BACKEND] = {"backend", "NAME", "cpu, cuda, opencl, or reference: slow, and needs no C compiler (cpu)",
                 CLI_RUN | CLI_CHECK | CLI_CONVERGE},
    [DEVICE] = {"device", "N", "which of the back end's devices, as `tilewave devices` numbers them (0)",
                CLI_RUN | CLI_CHECK | CLI_CONVERGE},
    [MATRIX_FORM] = {"matrix-form", NULL, "run a linear stencil on CUDA's tensor cores, with bf16 inputs", CLI_RUN},
    [THREADS] = {"threads", "N", "how many to use (all cores)", CLI_RUN | CLI_CHECK | CLI_EMIT | CLI_CONVERGE},
    [SWEEP] = {"sweep", "NAME=FIRST:LAST:COUNT", "run evenly spaced values of a param, as one batch", CLI_RUN},
    [CHECKPOINT] = {"checkpoint", "FILE", "save the state periodically, at the end, and when interrupted", CLI_RUN},
    [CHECKPOINT_EVERY] = {"checkpoint-every", "SECONDS", "the time between checkpoints (60)", CLI_RUN},
    [RESUME] = {"resume", "FILE", "carry on from a checkpoint", CLI_RUN},
    [TARGET] = {"target", "NAME", "the language to print: c, cuda, opencl, jax or fpga (c)", CLI_EMIT},
    [FORM] = {"form", "NAME", "jax: differences as vector, matrix or tiles (vector)", CLI_EMIT},
    [TILE] = {"tile", "N", "jax: points along an axis in a tile (512)", CLI_EMIT},
    [PRODUCTS] = {"products", "NAME", "jax: the precision of matrix products, full or bf16 (full)", CLI_EMIT},
    [RANKS] = {"ranks", "N", "plan for a cluster of this many MPI ranks (1)", CLI_PLAN},
    [RANK_THREADS] = {"threads", "N", "cluster: threads in each rank (1)", CLI_PLAN},
    [MEMORY] = {"memory", "GB", "cluster: each rank's memory (4 a thread)", CLI_PLAN},
    [CORE_GFLOPS] = {"core-gflops", "GFLOP/S", "cluster: one core's peak in f32 (100)", CLI_PLAN},
    [MEMORY_BANDWIDTH] = {"memory-bandwidth", "GB/S", "cluster: each rank's (10 a thread)", CLI_PLAN},
    [NETWORK_BANDWIDTH] = {"network-bandwidth", "GB/S", "cluster: each rank's, each way (5)", CLI_PLAN},
    [LATENCY] = {"latency", "MICROSECONDS", "cluster: of a message (2)", CLI_PLAN},
    [CARD] = {"device", "NAME", "plan instead for d5005, an FPGA card, or ipu-mk2, Graphcore's processor", CLI_PLAN},
    [CHIPS] = {"devices", "N", "ipu-mk2: how many chips (1)", CLI_PLAN},
    [VECTOR] = {"vector", "V", "fpga: cells a clock (1; `plan` chooses)", CLI_EMIT | CLI_PLAN},
    [UNROLL] = {"unroll", "P", "fpga: time steps for each pass over memory (1; `plan` chooses)", CLI_EMIT | CLI_PLAN},
    [BATCH] = {"batch", "B", "fpga: grids streamed back to back (1)", CLI_EMIT | CLI_PLAN},
};

tw_status cli_fail(tw_error *error, tw_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = snprintf(error->message, sizeof error->message, "tilewave: ");
    vsnprintf(error->message + length, sizeof error->message - (size_t)length, format, arguments);
    va_end(arguments);
    return status;
}

void cli_print_help(const cli_command *command) {
    printf("usage: tilewave %s%s [OPTION]...\n\n%s\n\noptions (defaults in brackets):\n", command->name,
           command->operands, command->summary);
    for (int i = 0; i < FLAGS; i++)
        if (flags[i].commands & command->bit) cli_print_option(flags[i].name, flags[i].value, flags[i].help);
    printf("\nsettings, each of which overrides the model's `set` line:\n");
    for (int i = 0; tw_setting_name(i); i++) cli_print_option(tw_setting_name(i), "VALUE", tw_setting_help(i));
    printf("\nexample:\n  %s\n", command->example);
}

static bool read_sweep(cli_request *request, const char *text) {
    const char *equals = strchr(text, '=');
    cli_range range;
    if (request->sweep || !equals || equals == text || !cli_read_range(equals + 1, &range)) return false;
    request->job.sweep = request->sweep = strndup(text, (size_t)(equals - text));
    request->job.sweep_first = range.first, request->job.sweep_last = range.last;
    request->job.sweep_count = range.count;
    return request->sweep;
}

static tw_status set_param(cli_request *request, const char *text, tw_error *error) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text) return cli_fail(error, TW_INPUT, "--set needs NAME=VALUE, not '%s'", text);
    char *name = strndup(text, (size_t)(equals - text));
    tw_status status = name ? tw_model_set_param(request->model, name, equals + 1, error)
                            : cli_fail(error, TW_SYSTEM, "out of memory");
    free(name);
    return status;
}

/* A positive number of units. */
static bool read_amount(const char *text, double unit, double *amount) {
    if (!cli_read_number(&text, 0, amount)) return false;
    *amount *= unit;
    return *amount > 0 && isfinite(*amount);
}

static tw_status apply_flag(cli_request *request, flag_code code, const char *value, tw_error *error) {
    tw_cluster *cluster = &request->cluster;
    bool is_valid = true;
    switch (code) {
    case SET: return set_param(request, value, error);
    case RUNS: is_valid = cli_read_count(value, &request->runs); break;
    case FIGURE:
    case OUT:
        request->names_outputs = true;
        if (strcmp(value, "none") != 0) request->outputs[request->job.output_count++] = value;
        break;
    case JSON: request->json = true; break;
    case QUIET: request->quiet = true; break;
    case BACKEND: request->options.backend = value; break;
    case DEVICE:
        request->options.device = 0;
        if (!strcmp(value, "0") || cli_read_count(value, &request->options.device)) break;
        return cli_fail(error, TW_INPUT, "--device needs a number from `tilewave devices`, not '%s'", value);
    case MATRIX_FORM: request->options.matrix_form = true; break;
    case THREADS:
    case RANK_THREADS: is_valid = cli_read_count(value, &request->options.threads); break;
    case SWEEP: is_valid = read_sweep(request, value); break;
    case CHECKPOINT: request->job.checkpoint = value; break;
    case CHECKPOINT_EVERY: is_valid = read_amount(value, 1, &request->job.checkpoint_seconds); break;
    case RESUME: request->job.resume = value; break;
    case FORM: request->form = value; break;
    case TILE: is_valid = cli_read_count(value, &request->tile); break;
    case PRODUCTS: request->products = value; break;
    case RANKS: is_valid = cli_read_count(value, &cluster->ranks); break;
    case MEMORY: is_valid = read_amount(value, 1e9, &cluster->memory_bytes); break;
    case CORE_GFLOPS: is_valid = read_amount(value, 1e9, &cluster->core_flops); break;
    case MEMORY_BANDWIDTH: is_valid = read_amount(value, 1e9, &cluster->memory_bytes_per_second); break;
    case NETWORK_BANDWIDTH: is_valid = read_amount(value, 1e9, &cluster->network_bytes_per_second); break;
    case LATENCY: is_valid = read_amount(value, 1e-6, &cluster->latency_seconds); break;
    case CARD: request->device = value; break;
    case CHIPS: is_valid = cli_read_count(value, &request->chips); break;
    case VECTOR: is_valid = cli_read_count(value, &request->fpga.vector); break;
    case UNROLL: is_valid = cli_read_count(value, &request->fpga.unroll); break;
    case BATCH: is_valid = cli_read_count(value, &request->fpga.batch); break;
    default: request->target = value;
    }
    if (is_valid) return TW_OK;
    return cli_fail(error, TW_INPUT, "--%s needs %s%s, not '%s'", flags[code].name,
                    code == SWEEP ? "one " : "a positive ", flags[code].value, value);
}

/* A flag with its value, which follows it or an equals sign. `code` is FLAGS for a setting. */
typedef struct use {
    flag_code code;
    const char *name, *value;
} use;

static tw_status read_flag(const cli_command *command, char ***words, use *found, tw_error *error) {
    const char *word = **words;
    *found = (use){FLAGS, NULL, NULL};
    for (int i = 0; i < FLAGS; i++)
        if (flags[i].commands & command->bit && cli_is_named(word, flags[i].name))
            *found = (use){(flag_code)i, flags[i].name, NULL};
    for (int i = 0; tw_setting_name(i); i++)
        if (cli_is_named(word, tw_setting_name(i))) found->name = tw_setting_name(i);
    if (!found->name)
        return cli_fail(error, TW_INPUT, "unknown option '%s'; `tilewave %s --help` lists them", word, command->name);
    return cli_take_value(words, found->name, found->code == FLAGS || flags[found->code].value, &found->value, error);
}

static tw_status read_words(const cli_command *command, char **words, cli_request *request, use *uses,
                            tw_error *error) {
    for (bool more_flags = true; *words;) {
        if (more_flags && !strcmp(*words, "--")) {
            more_flags = false, words++;
        } else if (more_flags && **words == '-') {
            tw_status status = read_flag(command, &words, uses++, error);
            if (status != TW_OK) return status;
        } else if (request->path) {
            return cli_fail(error, TW_INPUT, "unexpected '%s'%s", *words,
                            strchr(*words, '=') ? "; a param is given as --set NAME=VALUE" : "");
        } else {
            request->path = *words++;
        }
    }
    if (!request->path) return cli_fail(error, TW_INPUT, "name a model file, as in: %s", command->example);
    return tw_model_load(request->path, &request->model, error);
}

tw_status cli_parse(const cli_command *command, int count, char **words, cli_request *request, tw_error *error) {
    request->help = cli_asks_for_help(words);
    if (request->help) return TW_OK;
    use *uses = calloc((size_t)count + 1, sizeof *uses);
    request->job.outputs = request->outputs = calloc((size_t)count + 2, sizeof *request->outputs);
    tw_status status = uses && request->outputs ? read_words(command, words, request, uses, error)
                                                : cli_fail(error, TW_SYSTEM, "out of memory");
    for (const use *flag = uses; status == TW_OK && flag && flag->name; flag++)
        status = flag->code == FLAGS ? tw_model_set_setting(request->model, flag->name, flag->value, error)
                                     : apply_flag(request, flag->code, flag->value, error);
    free(uses);
    return status;
}

void cli_release(cli_request *request) {
    tw_model_destroy(request->model);
    free(request->outputs);
    free(request->sweep);
}
