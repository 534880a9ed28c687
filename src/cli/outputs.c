/* Finds out before a tool's work that its results would be lost, or would take the place of an input. */
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/tool.h"

bool cli_has_ending(const char *path, const char *ending) {
    return strlen(path) >= strlen(ending) && !strcasecmp(path + strlen(path) - strlen(ending), ending);
}

tw_status cli_spare_inputs(const char *path, const cli_texts *inputs, tw_error *error) {
    struct stat old, input;
    if (!path || !inputs || stat(path, &old) != 0) return TW_OK;
    for (int i = 0; i < inputs->count; i++)
        if (inputs->items[i] && stat(inputs->items[i], &input) == 0 && input.st_dev == old.st_dev &&
            input.st_ino == old.st_ino)
            return cli_fail(error, TW_INPUT, "the output %s would overwrite an input, %s", path, inputs->items[i]);
    return TW_OK;
}

tw_status cli_check_output(const cli_task *task, const char *path, const char *ending, const cli_texts *others,
                           tw_error *error) {
    if (!path) return TW_OK;
    if (!cli_has_ending(path, ending)) return cli_fail(error, TW_INPUT, "the output %s must end in %s", path, ending);
    CLI_TRY(cli_spare_inputs(path, &task->operands, error));
    CLI_TRY(cli_spare_inputs(path, others, error));
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    if (!access(dirname(copy), W_OK)) return TW_OK;
    return cli_fail(error, TW_SYSTEM, "cannot write %s: its folder is missing or read-only", path);
}
