/* tilewave check and tilewave emit */
#include <stdlib.h>

#include "cli/cli.h"

static tw_status print(tw_status status, char **text) {
    if (status == TW_OK) fputs(*text, stdout);
    free(*text);
    return status;
}

tw_status cli_check(cli_request *request, tw_error *error) {
    char *text = NULL;
    return print(tw_model_check(request->model, &request->options, &text, error), &text);
}

tw_status cli_emit(cli_request *request, tw_error *error) {
    char *source = NULL;
    return print(
        tw_model_emit(request->model, &request->options, request->target ? request->target : "c", &source, error),
        &source);
}
