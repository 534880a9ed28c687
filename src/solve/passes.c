#include "solve/passes.h"

#include "solve/device/mirror.h"

static void run_stage(const void *passes, int stage, int64_t line) {
    const tw_pass *pass = (const tw_pass *)passes + stage;
    pass->matrix->kernels->passes[pass->kind](pass, line, NULL);
}

static tw_totals each_line(const tw_pass *pass, tw_task *task, const void *job) {
    const tw_stencil *matrix = pass->matrix;
    if (pass->kind < TW_PASS_SCALE || pass->kind == TW_PASS_WEIGHTS)
        return tw_each(matrix->threads, matrix->lines, task, job);
    return tw_stencil_each_own(matrix, task, job);
}

static tw_totals combine(const tw_pass *pass, tw_totals totals) {
    tw_ranks *ranks = tw_stencil_ranks(pass->matrix);
    if (!ranks || pass->kind < TW_PASS_READ || pass->kind == TW_PASS_WRITE || pass->kind > TW_PASS_ASYMMETRY)
        return totals;
    tw_ranks_combine(ranks, TW_REAL_SUM, totals.sum, TW_COUNT(totals.sum));
    if (pass->kind == TW_PASS_UNPIN || pass->kind == TW_PASS_SUM_ROWS || pass->kind == TW_PASS_ASYMMETRY)
        tw_ranks_combine(ranks, TW_REAL_MAX, &totals.largest, 1);
    return totals;
}

static tw_totals run(tw_mirror *mirror, const tw_pass *passes, int count) {
    const tw_stencil *matrix = passes->matrix;
    tw_totals totals = {0};
    if (mirror)
        for (int i = 0; i < count; i++) totals = tw_mirror_run(mirror, &passes[i]);
    else if (count == 1)
        totals = combine(passes, each_line(passes, matrix->kernels->passes[passes->kind], passes));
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

tw_totals tw_pass_run_here(const tw_problem *problem, tw_pass pass) {
    complete(&pass, problem);
    return each_line(&pass, pass.matrix->kernels->passes[pass.kind], &pass);
}

void tw_passes_run(const tw_problem *problem, tw_pass *passes, int count) {
    for (int i = 0; i < count; i++) complete(&passes[i], problem);
    run(problem->mirror, passes, count);
}

tw_totals tw_set_up(tw_pass pass, tw_task *task, const void *job) {
    const tw_stencil *matrix = pass.matrix;
    return matrix->mirror ? tw_mirror_run(matrix->mirror, &pass) : combine(&pass, each_line(&pass, task, job));
}

tw_totals tw_set_up_passes(const tw_pass *passes, int count) {
    return run(passes->matrix->mirror, passes, count);
}
