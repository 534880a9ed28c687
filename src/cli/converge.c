/* tilewave converge */
#include <limits.h>
#include <unistd.h>

#include "cli/tool.h"
#include "tilewave_chart.h"
#include "tilewave_converge.h"

static tw_status choose_figure(const cli_request *request, const char **figure, tw_error *error) {
    if (request->job.output_count > 1) return cli_fail(error, TW_INPUT, "converge writes one figure: give one --out");
    if (request->names_outputs) *figure = request->job.output_count ? request->outputs[0] : NULL;
    if (!*figure) return TW_OK;
    CLI_TRY(cli_check_output(&(cli_task){.operands = {{request->path}, 1}}, *figure, ".png", NULL, error));
    return tw_chart_available(error);
}

static tw_status draw(const tw_study *study, const char *figure, tw_error *error) {
    for (int i = 0; tw_study_input(study, i); i++)
        CLI_TRY(cli_spare_inputs(figure, &(cli_texts){{tw_study_input(study, i)}, 1}, error));
    return tw_study_draw(study, figure, error);
}

tw_status cli_converge(cli_request *request, tw_error *error) {
    char usual[NAME_MAX + 16];
    const char *figure = usual;
    cli_name_after_model(request, "-converge.png", usual, sizeof usual);
    CLI_TRY(choose_figure(request, &figure, error));
    cli_task task = {.bar = {.quiet = request->quiet, .is_terminal = isatty(STDERR_FILENO)}};
    tw_options options = request->options;
    options.notes.context = &task.bar;
    tw_study_options asked = {request->runs, {cli_watch, &task}};
    tw_study *study = NULL;
    tw_status status = tw_study_create(request->model, &options, &asked, &study, error);
    cli_progress_clear(&task.bar);
    CLI_TRY(status);
    if (request->json) puts(tw_study_json(study));
    if (!request->json || !request->quiet) fputs(tw_study_table(study), request->json ? stderr : stdout);
    if (figure) status = draw(study, figure, error);
    if (figure && status == TW_OK && !request->quiet) fprintf(stderr, "wrote %s\n", figure);
    tw_study_destroy(study);
    return status;
}
