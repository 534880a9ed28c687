/* tilewave converge: runs a grid refinement study, prints its table and draws its figure. */
#include <limits.h>
#include <unistd.h>

#include "cli/tool.h"
#include "tilewave_chart.h"
#include "tilewave_converge.h"

static tw_status reserve_figure(const cli_request *request, cli_task *task, const char *figure, tw_error *error) {
    if (request->job.output_count > 1) return cli_fail(error, TW_INPUT, "converge writes one figure: give one --out");
    if (!figure) return TW_OK;
    task->naming = request->names_outputs ? TW_NAMED_BY_USER : TW_NAMED_BY_TILEWAVE;
    CLI_TRY(cli_check_output(task, figure, ".png", NULL, error));
    return tw_chart_available(error);
}

static tw_status report(const cli_request *request, const cli_task *task, const tw_study *study, const char *figure,
                        tw_error *error) {
    if (request->json) puts(tw_study_json(study));
    if (!request->json || !request->quiet) fputs(tw_study_table(study), request->json ? stderr : stdout);
    if (!figure) return TW_OK;
    for (int i = 0; tw_study_input(study, i); i++)
        CLI_TRY(tw_destinations_protect(task->destinations, tw_study_input(study, i), error));
    CLI_TRY(tw_study_draw(study, figure, error));
    if (!request->quiet) fprintf(stderr, "wrote %s\n", figure);
    return TW_OK;
}

tw_status cli_converge(cli_request *request, tw_error *error) {
    char usual[NAME_MAX + 16];
    cli_name_after_model(request, "-converge.png", usual, sizeof usual);
    const char *figure = request->names_outputs ? request->outputs[0] : usual;
    cli_task task = {.operands = {{request->path}, 1},
                     .bar = {.quiet = request->quiet, .is_terminal = isatty(STDERR_FILENO)}};
    tw_options options = request->options;
    options.notes.context = &task.bar;
    tw_study_options asked = {request->runs, {cli_watch, &task}};
    tw_study *study = NULL;
    tw_status status = tw_destinations_create(&options.notes, &task.destinations, error);
    if (status == TW_OK) status = reserve_figure(request, &task, figure, error);
    if (status == TW_OK) status = tw_study_create(request->model, &options, &asked, &study, error);
    cli_progress_clear(&task.bar);
    if (status == TW_OK) status = report(request, &task, study, figure, error);
    tw_destinations_close(task.destinations, status == TW_OK);
    tw_study_destroy(study);
    return status;
}
