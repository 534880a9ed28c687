/* Finds out before a tool's work that its results would be lost, or would take the place of an input. */
#include <string.h>
#include <strings.h>

#include "cli/tool.h"

bool cli_has_ending(const char *path, const char *ending) {
    return strlen(path) >= strlen(ending) && !strcasecmp(path + strlen(path) - strlen(ending), ending);
}

tw_status cli_spare_inputs(const cli_task *task, const cli_texts *inputs, tw_error *error) {
    for (int i = 0; inputs && i < inputs->count; i++)
        if (inputs->items[i]) CLI_TRY(tw_destinations_protect(task->destinations, inputs->items[i], error));
    return TW_OK;
}

tw_status cli_check_output(const cli_task *task, const char *path, const char *ending, const cli_texts *others,
                           tw_error *error) {
    if (!path) return TW_OK;
    if (!cli_has_ending(path, ending)) return cli_fail(error, TW_INPUT, "the output %s must end in %s", path, ending);
    CLI_TRY(cli_spare_inputs(task, &task->operands, error));
    CLI_TRY(cli_spare_inputs(task, others, error));
    return tw_destinations_add(task->destinations, path, task->naming, error);
}

tw_status cli_check_job_output(const char *path, tw_naming naming, const char *input, tw_error *error) {
    tw_destinations *trial = NULL;
    tw_status status = tw_destinations_create(NULL, &trial, error);
    if (status == TW_OK && input) status = tw_destinations_protect(trial, input, error);
    if (status == TW_OK) status = tw_destinations_add(trial, path, naming, error);
    tw_destinations_close(trial, false);
    return status;
}
