/* Chooses a solver, and sets it up again whenever the matrix has changed. */
#include "solve/solve.h"

#include <stdio.h>
#include <stdlib.h>

#include "solve/direct.h"
#include "solve/iterate.h"

typedef enum readiness { STALE, CHOSEN, PREPARED } readiness;

struct tw_solver {
    const tw_matrix *matrix;
    tw_solver_kind asked;
    tw_solver_options options; /* with the kind that was chosen */
    const tw_kernels *kernels;
    readiness state;
    char reason[256];
    tw_pool pool;
    tw_system system;
    tw_lines lines;
    tw_direct direct;
    tw_iteration iteration;
};

static const tw_method *const methods[TW_SOLVER_KINDS] = {[TW_SOLVER_MULTIGRID] = &tw_method_multigrid,
                                                          [TW_SOLVER_SOR] = &tw_method_sor,
                                                          [TW_SOLVER_JACOBI] = &tw_method_jacobi,
                                                          [TW_SOLVER_ASYNC] = &tw_method_async};

static int coupled_axes(const tw_system *system) {
    return !!system->reach[0] + !!system->reach[1] + !!system->reach[2];
}

static void decide(tw_solver *solver, tw_solver_kind kind, const char *reason, const char *detail) {
    solver->options.kind = kind;
    snprintf(solver->reason, sizeof solver->reason, "%s%.200s", reason, detail);
}

/* Finding n eigenvectors takes about 10 n^3 operations, and applying them 4 n for each point. */
static tw_status plan_direct(tw_solver *solver, tw_error *error) {
    int64_t longest = solver->options.matrix_changes ? 96 : 768;
    TW_TRY(tw_direct_plan(&solver->direct, &solver->system, solver->options.matrix_changes, &solver->pool, error));
    if (solver->asked == TW_SOLVER_AUTO && solver->direct.longest_dense > longest)
        return tw_fail(error, TW_INPUT, "`direct` would be slower, with dense eigenvectors on so long an axis");
    return tw_direct_open(&solver->direct, error);
}

static void choose_automatically(tw_solver *solver) {
    tw_error obstacle;
    if (coupled_axes(&solver->system) <= 1) {
        decide(solver, TW_SOLVER_TRIDIAGONAL, "points couple along one axis only", "");
        return;
    }
    tw_status status = plan_direct(solver, &obstacle);
    if (status == TW_OK)
        decide(solver, TW_SOLVER_DIRECT, "the operator separates into one for each axis", "");
    else
        decide(solver, TW_SOLVER_MULTIGRID, status == TW_INPUT ? "" : "`direct` is not available: ", obstacle.message);
}

static tw_status refuse(tw_solver *solver, const char *name, const char *why, tw_error *error) {
    tw_error ignored;
    const char *other = "multigrid";
    if (coupled_axes(&solver->system) <= 1)
        other = "tridiagonal";
    else if (solver->asked != TW_SOLVER_DIRECT && plan_direct(solver, &ignored) == TW_OK)
        other = "direct";
    return tw_fail(error, TW_INPUT, "the solver `%s` does not fit: %s; `%s` does", name, why, other);
}

static tw_status check_fit(tw_solver *solver, tw_error *error) {
    decide(solver, solver->asked, "it was asked for", "");
    if (solver->asked == TW_SOLVER_TRIDIAGONAL && coupled_axes(&solver->system) > 1)
        return refuse(solver, "tridiagonal", "points couple along more than one axis", error);
    if (solver->asked != TW_SOLVER_DIRECT) return TW_OK;
    tw_error obstacle;
    tw_status status = plan_direct(solver, &obstacle);
    if (status == TW_INPUT) return refuse(solver, "direct", obstacle.message, error);
    return status == TW_OK ? TW_OK : tw_fail(error, status, "the solver `direct`: %s", obstacle.message);
}

static tw_status choose(tw_solver *solver, tw_error *error) {
    tw_pool_rewind(&solver->pool);
    tw_band *bands = tw_pool_take(&solver->pool, solver->matrix->band_count, sizeof *bands);
    if (!bands) return tw_fail_memory(error);
    solver->system = tw_system_from(solver->matrix, bands);
    if (solver->asked == TW_SOLVER_AUTO || tw_system_points(&solver->system) == 0)
        choose_automatically(solver);
    else
        TW_TRY(check_fit(solver, error));
    solver->state = CHOSEN;
    return TW_OK;
}

static tw_status prepare(tw_solver *solver, tw_error *error) {
    if (solver->state == PREPARED) return TW_OK;
    if (solver->state == STALE) TW_TRY(choose(solver, error));
    solver->state = STALE;
    const tw_solver_options *options = &solver->options;
    if (options->kind == TW_SOLVER_TRIDIAGONAL) {
        TW_TRY(tw_lines_prepare(&solver->lines, &solver->system, options, solver->kernels, true, &solver->pool, error));
    } else if (options->kind == TW_SOLVER_DIRECT) {
        TW_TRY(tw_direct_prepare(&solver->direct, options, solver->kernels, &solver->pool, error));
    } else {
        TW_TRY(tw_iteration_prepare(&solver->iteration, methods[options->kind], &solver->system, solver->kernels,
                                    options->threads, &solver->pool, error));
    }
    solver->state = PREPARED;
    return TW_OK;
}

tw_status tw_solver_create(const tw_matrix *matrix, const tw_solver_options *options, tw_solver **solver,
                           tw_error *error) {
    *solver = NULL;
    tw_solver *made = malloc(sizeof *made);
    if (!made) return tw_fail_memory(error);
    *made = (tw_solver){matrix, options->kind, *options, .kernels = tw_kernels_for_host(0)};
    tw_status status = choose(made, error);
    if (status == TW_OK)
        *solver = made;
    else
        tw_solver_destroy(made);
    return status;
}

void tw_solver_destroy(tw_solver *solver) {
    if (!solver) return;
    tw_direct_destroy(&solver->direct);
    tw_pool_free(&solver->pool);
    free(solver);
}

tw_solver_kind tw_solver_chosen(const tw_solver *solver) {
    return solver->options.kind;
}

const char *tw_solver_reason(const tw_solver *solver) {
    return solver->reason;
}

void tw_solver_invalidate(tw_solver *solver) {
    solver->state = STALE;
}

tw_status tw_solver_solve(tw_solver *solver, const tw_array *b, const tw_array *x, tw_solve_result *result,
                          tw_error *error) {
    *result = (tw_solve_result){0, NAN};
    if (tw_system_points(&solver->system) == 0) return TW_OK;
    TW_TRY(prepare(solver, error));
    tw_array right = tw_system_view(b), unknowns = tw_system_view(x);
    if (solver->options.kind == TW_SOLVER_TRIDIAGONAL)
        return tw_lines_solve(&(const tw_lines *){&solver->lines}, 1, &right, &unknowns, false, error);
    if (solver->options.kind == TW_SOLVER_DIRECT) return tw_direct_solve(&solver->direct, &right, &unknowns, error);
    tw_status status = tw_iteration_solve(&solver->iteration, &solver->options, &right, &unknowns, result, error);
    if (status != TW_OK) solver->state = STALE; /* its vectors may hold anything */
    return status;
}

double tw_solver_residual(const tw_solver *solver, const tw_array *b, const tw_array *x) {
    if (tw_system_points(&solver->system) == 0) return 0;
    tw_pool pool = {0};
    tw_band *bands = tw_pool_take(&pool, solver->matrix->band_count, sizeof *bands);
    double residual = NAN;
    if (bands) {
        tw_system system = tw_system_from(solver->matrix, bands);
        tw_array right = tw_system_view(b), unknowns = tw_system_view(x);
        tw_problem problem;
        tw_error ignored;
        if (tw_problem_prepare(&problem, &system, solver->kernels, solver->options.threads, 1, &pool, &ignored) ==
                TW_OK &&
            tw_problem_load(&problem, &right, &unknowns, &ignored) == TW_OK)
            residual = problem.b_norm == 0 ? 0 : tw_problem_residual(&problem);
    }
    tw_pool_free(&pool);
    return residual;
}

tw_status tw_solver_alternate(tw_solver *const *solvers, int count, const tw_array *increment, const tw_array *u,
                              tw_error *error) {
    if (count < 1 || count > TW_AXES) return tw_fail(error, TW_INPUT, "ADI takes one to three solves");
    if (tw_array_count(increment) == 0) return TW_OK;
    const tw_lines *chain[TW_AXES];
    for (int i = 0; i < count; i++) {
        TW_TRY(prepare(solvers[i], error));
        if (solvers[i]->options.kind != TW_SOLVER_TRIDIAGONAL)
            return tw_fail(error, TW_INPUT, "each solve of ADI must couple points along one axis only");
        chain[i] = &solvers[i]->lines;
    }
    tw_array change = tw_system_view(increment), field = tw_system_view(u);
    return tw_lines_solve(chain, count, &change, &field, true, error);
}
