/* Chooses a solver, and sets it up again whenever the matrix has changed. */
#include "solve/solve.h"

#include <stdio.h>
#include <stdlib.h>

#include "solve/residual.h"
#include "solve/solver.h"

static const tw_method *const methods[TW_SOLVER_KINDS] = {[TW_SOLVER_MULTIGRID] = &tw_method_multigrid,
                                                          [TW_SOLVER_SOR] = &tw_method_sor,
                                                          [TW_SOLVER_JACOBI] = &tw_method_jacobi,
                                                          [TW_SOLVER_ASYNC] = &tw_method_async};

static void decide(tw_solver *solver, tw_solver_kind kind, const char *reason, const char *detail) {
    solver->options.kind = kind;
    snprintf(solver->reason, sizeof solver->reason, "%s%.200s", reason, detail);
}

/* Finding n eigenvectors takes about 10 n^3 operations, and applying them 4 n for each point. */
static tw_status plan_direct_here(tw_solver *solver, tw_error *error) {
    enum { LONGEST_ON_DEVICE = 8192 };
    if (solver->resident.is_unread)
        return tw_fail(error, TW_INPUT, "the coefficients change all over the grid, and stay on the device");
    tw_direct *direct = &solver->direct;
    int64_t longest = solver->options.matrix_changes ? 96 : 768;
    TW_TRY(tw_direct_plan(direct, &solver->system, &solver->options, &solver->pool, error));
    bool is_slow =
        direct->longest_dense > longest || (direct->on_device && direct->longest_transformed > LONGEST_ON_DEVICE);
    if (solver->asked == TW_SOLVER_AUTO && is_slow)
        return tw_fail(error, TW_INPUT, "`direct` would be slower, with dense eigenvectors on so long an axis");
    TW_TRY(tw_direct_open(direct, error));
    if (!direct->on_device) return TW_OK;
    return tw_device_direct_open(&solver->resident.direct, solver->options.residence.device, direct, error);
}

/* One rank may lack a library, or memory. */
static tw_status plan_direct(tw_solver *solver, tw_error *error) {
    tw_status status = plan_direct_here(solver, error);
    return tw_ranks_agree(tw_system_ranks(&solver->system), "planning `direct`", 0, status, error);
}

static void choose_automatically(tw_solver *solver) {
    tw_error obstacle;
    if (tw_system_coupled_axes(&solver->system) <= 1) {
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
    if (tw_system_coupled_axes(&solver->system) <= 1)
        other = "tridiagonal";
    else if (solver->asked != TW_SOLVER_DIRECT && plan_direct(solver, &ignored) == TW_OK)
        other = "direct";
    return tw_fail(error, TW_INPUT, "the solver `%s` does not fit: %s; `%s` does", name, why, other);
}

static tw_status check_fit(tw_solver *solver, tw_error *error) {
    decide(solver, solver->asked, "it was asked for", "");
    if (solver->asked == TW_SOLVER_ASYNC && solver->options.residence.device)
        decide(solver, TW_SOLVER_JACOBI, "a device's workers keep in step, which makes `async` the same", "");
    if (solver->asked == TW_SOLVER_TRIDIAGONAL && tw_system_coupled_axes(&solver->system) > 1)
        return refuse(solver, "tridiagonal", "points couple along more than one axis", error);
    if (solver->asked != TW_SOLVER_DIRECT) return TW_OK;
    tw_error obstacle;
    tw_status status = plan_direct(solver, &obstacle);
    if (status == TW_INPUT) return refuse(solver, "direct", obstacle.message, error);
    return status == TW_OK ? TW_OK : tw_fail(error, status, "the solver `direct`: %s", obstacle.message);
}

static tw_status choose(tw_solver *solver, tw_error *error) {
    tw_pool_rewind(&solver->pool);
    if (solver->options.residence.device) {
        tw_band *bands = tw_pool_take(&solver->pool, solver->matrix->band_count, sizeof *bands);
        TW_TRY(bands ? tw_resident_read_system(solver, bands, error) : tw_fail_memory(error));
    } else {
        TW_TRY(tw_system_agree(solver->matrix, &solver->pool, &solver->system, error));
    }
    if (solver->asked == TW_SOLVER_AUTO || tw_system_unknowns(&solver->system) == 0)
        choose_automatically(solver);
    else
        TW_TRY(check_fit(solver, error));
    solver->state = TW_CHOSEN;
    return TW_OK;
}

static tw_status prepare_on_host(tw_solver *solver, tw_error *error) {
    const tw_solver_options *options = &solver->options;
    if (options->kind == TW_SOLVER_DIRECT)
        return tw_direct_prepare(&solver->direct, options, solver->kernels, &solver->pool, error);
    tw_solver_options of_lines = *options;
    if (tw_solver_widens(solver)) {
        of_lines.type = TW_F64;
        for (int i = 0; i < 2; i++) solver->wide[i] = tw_array_everywhere(TW_F64, solver->system.shape, &solver->pool);
        TW_TRY(tw_ranks_agree(tw_system_ranks(&solver->system), "widening lines", 0,
                              solver->pool.failed ? tw_fail_memory(error) : TW_OK, error));
    }
    return tw_shared_lines_prepare(&solver->lines, &solver->system, &of_lines, solver->kernels, true, &solver->pool,
                                   error);
}

static tw_status prepare(tw_solver *solver, tw_error *error) {
    if (solver->state == TW_PREPARED) return TW_OK;
    if (solver->state == TW_STALE) TW_TRY(choose(solver, error));
    solver->state = TW_STALE;
    const tw_solver_options *options = &solver->options;
    bool on_device = options->residence.device != NULL;
    tw_problem_options setting = {solver->kernels, options->threads, options->matrix_changes,
                                  .mirror = on_device ? &solver->resident.mirror : NULL};
    if (on_device) TW_TRY(tw_resident_prepare(solver, error));
    if (methods[options->kind])
        TW_TRY(tw_iteration_prepare(&solver->iteration, methods[options->kind], &solver->system, setting, &solver->pool,
                                    error));
    else if (!on_device)
        TW_TRY(prepare_on_host(solver, error));
    solver->state = TW_PREPARED;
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
    tw_resident_destroy(solver);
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
    solver->state = TW_STALE;
}

static tw_status solve_on_host(tw_solver *solver, const tw_array *b, const tw_array *x, tw_error *error) {
    if (solver->options.kind == TW_SOLVER_DIRECT) return tw_direct_solve(&solver->direct, b, x, error);
    if (!tw_solver_widens(solver)) return tw_shared_lines_solve(&solver->lines, b, x, error);
    tw_system_convert(&solver->system, b, &solver->wide[0], solver->options.threads);
    TW_TRY(tw_shared_lines_solve(&solver->lines, &solver->wide[0], &solver->wide[1], error));
    tw_system_convert(&solver->system, &solver->wide[1], x, solver->options.threads);
    return TW_OK;
}

tw_status tw_solver_solve(tw_solver *solver, const tw_array *b, const tw_array *x, tw_solve_result *result,
                          tw_error *error) {
    *result = (tw_solve_result){1, .residual = NAN};
    if (tw_system_unknowns(&solver->system) == 0) return TW_OK;
    TW_TRY(prepare(solver, error));
    tw_array right = tw_system_view(b), unknowns = tw_system_view(x);
    bool on_device = solver->options.residence.device != NULL;
    if (on_device) TW_TRY(tw_resident_locate(solver, &right, false, &unknowns, error));
    tw_status status = methods[solver->options.kind]
                           ? tw_iteration_solve(&solver->iteration, &solver->options, &right, &unknowns, result, error)
                       : on_device ? tw_resident_solve(solver, error)
                                   : solve_on_host(solver, &right, &unknowns, error);
    if (status != TW_OK) solver->state = TW_STALE; /* its vectors or factors may hold anything */
    return status;
}

tw_status tw_solver_audit(tw_solver *solver, const tw_array *b, const tw_array *x, tw_solve_audit *audit,
                          tw_error *error) {
    *audit = (tw_solve_audit){0};
    if (tw_system_unknowns(&solver->system) == 0) return TW_OK;
    tw_array right = tw_system_view(b), unknowns = tw_system_view(x);
    bool singular = solver->options.kind == TW_SOLVER_DIRECT && solver->direct.singular;
    const bool level[] = {singular, singular, singular};
    if (solver->options.residence.device) {
        TW_TRY(tw_resident_locate(solver, &right, false, &unknowns, error));
        return tw_resident_audit(solver, level, audit, error);
    }
    if (tw_solver_widens(solver))
        return tw_shared_lines_audit(&solver->lines, &solver->wide[0], &solver->wide[1], audit, error);
    if (solver->options.kind == TW_SOLVER_TRIDIAGONAL)
        return tw_shared_lines_audit(&solver->lines, &right, &unknowns, audit, error);
    return tw_audit_with_halos(&solver->system, &right, &unknowns, level, solver->options.threads, audit, error);
}

static bool has_single_coefficients(const tw_system *system) {
    for (int k = 0; k < system->band_count; k++)
        if (system->bands[k].coefficient.type != TW_F64) return true;
    return false;
}

/* Diffusion amplifies by no more than the number of points, whatever its coefficients. Far beyond that, the rounding of
 * the coefficients decides the answer. A solution that is not finite is left to the caller, who can say where. */
tw_status tw_solver_judge(const tw_solver *solver, const tw_solve_audit *audit, tw_error *error) {
    if (audit->amplification > (has_single_coefficients(&solver->system) ? 1e7 : 1e10))
        return tw_fail(error, TW_DIVERGED,
                       "the equation is singular to working precision, as at a resonance: its terms are %.2g times the "
                       "source, so rounding decides the answer; add damping, or move a coefficient off the resonance",
                       audit->amplification);
    if (audit->backward_error > (solver->options.type == TW_F64 ? 1e-9 : 1e-5))
        return tw_fail(error, TW_DIVERGED,
                       "elimination was unstable, with a backward error of %.2g, because the equation is far from "
                       "diagonally dominant: refine the grid, or shorten the step",
                       audit->backward_error);
    return TW_OK;
}

bool tw_solver_is_indefinite(const tw_solver *solver) {
    return solver->system.is_indefinite;
}

tw_status tw_solver_was_singular(const tw_solver *solver, bool *was_singular, tw_error *error) {
    if (solver->options.kind == TW_SOLVER_DIRECT) {
        *was_singular = solver->direct.singular;
        return TW_OK;
    }
    tw_ranks *ranks = tw_system_ranks(&solver->system);
    int64_t found = solver->lines.lines.has_singular || solver->resident.lines.has_singular;
    TW_TRY(tw_ranks_agree(ranks, "singular lines", 0, TW_OK, error));
    tw_ranks_combine(ranks, TW_BITS_OR, &found, 1);
    *was_singular = found;
    return TW_OK;
}

/* The residual of a matrix with no bands is |u| / |u|, which shows on the device whether u is finite. */
static tw_status require_finite_on_device(tw_solver *solver, const tw_array *u, tw_error *error) {
    const tw_residence *residence = &solver->options.residence;
    tw_system bare = solver->system;
    bare.band_count = 0;
    tw_solve_audit audit;
    TW_TRY(tw_workshop_audit(&solver->resident.shop, &bare, solver->resident.bands, solver->resident.x,
                             solver->resident.x, (const bool[TW_AXES]){false}, &audit, error));
    if (audit.residual > 0.5 && audit.residual < 2) return TW_OK;
    TW_TRY(residence->fetch(residence->context, u, error));
    return tw_require_finite(&solver->system, u, solver->options.threads, error);
}

/* The last solve adds to u, and the others work in place. */
static tw_status alternate_on_device(tw_solver *const *solvers, int count, const tw_array *increment, const tw_array *u,
                                     tw_solve_audit *audits, tw_error *error) {
    for (int i = 0; i < count; i++) {
        TW_TRY(tw_resident_locate(solvers[i], increment, true, i == count - 1 ? u : increment, error));
        TW_TRY(tw_resident_sweep(solvers[i], i == count - 1, audits ? &audits[i] : NULL, error));
    }
    return audits ? require_finite_on_device(solvers[count - 1], u, error) : TW_OK;
}

tw_status tw_solver_alternate(tw_solver *const *solvers, int count, const tw_array *increment, const tw_array *u,
                              tw_solve_audit *audits, tw_error *error) {
    if (count < 1 || count > TW_AXES) return tw_fail(error, TW_INPUT, "ADI takes one to three solves");
    if (tw_system_unknowns(&solvers[0]->system) == 0) return TW_OK;
    tw_shared_lines *chain[TW_AXES];
    for (int i = 0; i < count; i++) {
        TW_TRY(prepare(solvers[i], error));
        if (solvers[i]->options.kind != TW_SOLVER_TRIDIAGONAL)
            return tw_fail(error, TW_INPUT, "each solve of ADI must couple points along one axis only");
        chain[i] = &solvers[i]->lines;
    }
    tw_array change = tw_system_view(increment), field = tw_system_view(u);
    if (solvers[0]->options.residence.device)
        return alternate_on_device(solvers, count, &change, &field, audits, error);
    return tw_shared_lines_alternate(chain, count, &change, &field, audits, error);
}
