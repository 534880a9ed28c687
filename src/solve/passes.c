#include "solve/passes.h"

#include "solve/device/mirror.h"

static void run_stage(const void *passes, int stage, int64_t line) {
    const tw_pass *pass = (const tw_pass *)passes + stage;
    pass->matrix->kernels->passes[pass->kind](pass, line, NULL);
}

static tw_totals run(tw_mirror *mirror, const tw_pass *passes, int count) {
    const tw_stencil *matrix = passes->matrix;
    tw_totals totals = {0};
    if (mirror)
        for (int i = 0; i < count; i++) totals = tw_mirror_run(mirror, &passes[i]);
    else if (count == 1)
        totals = tw_each(matrix->threads, matrix->lines, matrix->kernels->passes[passes->kind], passes);
    else
        tw_stencil_pipeline(matrix, count, run_stage, passes);
    return totals;
}

static void complete(tw_pass *pass, const tw_problem *problem) {
    pass->problem = problem;
    if (!pass->matrix) pass->matrix = &problem->matrix;
}

tw_totals tw_pass_run(const tw_problem *problem, tw_pass pass) {
    complete(&pass, problem);
    return run(problem->mirror, &pass, 1);
}

void tw_passes_run(const tw_problem *problem, tw_pass *passes, int count) {
    for (int i = 0; i < count; i++) complete(&passes[i], problem);
    run(problem->mirror, passes, count);
}

tw_totals tw_set_up(tw_pass pass, tw_task *task, const void *job) {
    const tw_stencil *matrix = pass.matrix;
    return matrix->mirror ? tw_mirror_run(matrix->mirror, &pass) : tw_each(matrix->threads, matrix->lines, task, job);
}

tw_totals tw_set_up_passes(const tw_pass *passes, int count) {
    return run(passes->matrix->mirror, passes, count);
}
