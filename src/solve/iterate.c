#include "solve/iterate.h"

#include <inttypes.h>

#include "base/text.h"
#include "solve/device/mirror.h"

/* A residual so much larger than the right-hand side is not worth improving on. */
#define HOPELESS 1e12

static tw_status prepare(tw_iteration *iteration, const tw_system *system, tw_problem_options options, tw_pool *pool,
                         tw_error *error) {
    const tw_method *method = iteration->method;
    options.share = method->share;
    options.coarsens = method->coarsens;
    TW_TRY(tw_problem_prepare(&iteration->problem, system, &options, pool, error));
    TW_TRY(method->prepare(&iteration->problem, pool, &iteration->state, error));
    return options.mirror ? tw_mirror_upload(options.mirror, error) : TW_OK;
}

tw_status tw_iteration_prepare(tw_iteration *iteration, const tw_method *method, const tw_system *system,
                               tw_problem_options options, tw_pool *pool, tw_error *error) {
    iteration->method = system->part && method == &tw_method_async ? &tw_method_async_ranks : method;
    tw_status status = prepare(iteration, system, options, pool, error);
    return tw_ranks_agree(tw_system_ranks(system), "setting up an iteration", 0, status, error);
}

/* Relaxation carries news one point a sweep, and slows as it goes. */
static int64_t patience(const tw_iteration *iteration, int64_t done) {
    const int64_t *shape = iteration->problem.system->length;
    return iteration->method->patient ? 500 + 4 * (shape[0] + shape[1] + shape[2]) + done / 4 : 0;
}

static tw_solve_result iterate(const tw_iteration *iteration, double start, double target) {
    const tw_problem *problem = &iteration->problem;
    tw_solve_result now = {0, start};
    tw_improver *improve = iteration->method->improve, *reserve = iteration->method->last_resort;
    for (tw_solve_result mark = now; now.residual > target && now.residual < HOPELESS * HOPELESS;) {
        now.iterations += improve(iteration->state, now.iterations, now.residual, target);
        now.residual = tw_problem_residual(problem);
        bool is_stuck = now.iterations - mark.iterations >= patience(iteration, mark.iterations);
        if (now.residual < iteration->method->progress * mark.residual) {
            mark = now;
        } else if (reserve && (is_stuck || now.residual > TW_SETBACK * mark.residual)) {
            improve = reserve;
            reserve = NULL;
            mark = now;
        } else if (is_stuck) {
            break;
        }
    }
    if (now.iterations > 0 && iteration->method->uncounted)
        now.iterations += iteration->method->uncounted(iteration->state);
    return now;
}

static tw_numeral two_digits(double value) {
    if (!isfinite(value) || value < 1e-300) return tw_format_number(value);
    long double scale = powl(10, 1 - floorl(log10l(value)));
    return tw_format_number((double)(roundl(value * scale) / scale));
}

static const char *advise(const tw_solver_options *options, const tw_problem *problem, bool rounding) {
    if (rounding)
        return options->type == TW_F64 ? "that is rounding level, so raise `tolerance`"
                                       : "that is rounding level, so raise `tolerance` or use f64";
    if (options->kind != TW_SOLVER_MULTIGRID) return "try `using multigrid`";
    return problem->indefinite
               ? "the equation is indefinite, and near a resonance or with too many wavelengths in the box "
                 "for multigrid; try `using direct`"
               : "the equation may have no solution, or be indefinite";
}

static tw_status give_up(const tw_solver_options *options, tw_solve_result result, const char *advice,
                         tw_error *error) {
    return tw_fail(error, TW_DIVERGED,
                   "the solve gave up after %" PRId64 " iterations at a residual of %s, short of the tolerance %s: %s",
                   result.iterations, two_digits(result.residual).text, tw_format_number(options->tolerance).text,
                   advice);
}

tw_status tw_iteration_solve(tw_iteration *iteration, const tw_solver_options *options, const tw_array *b,
                             const tw_array *x, tw_solve_result *result, tw_error *error) {
    tw_problem *problem = &iteration->problem;
    TW_TRY(tw_ranks_agree(tw_system_ranks(problem->system), "iterating", 0, TW_OK, error));
    TW_TRY(tw_problem_load(problem, b, x, error));
    *result = (tw_solve_result){0, 0};
    /* Rounding to f32, or adding the offset, will add to the residual, so leave it room. */
    bool rounds = options->type != TW_F64 || problem->anchor != 0;
    double target = options->tolerance / (rounds && !options->tolerance_is_default ? 2 : 1);
    if (problem->b_norm == 0) {
        TW_TRY(tw_problem_load(problem, b, NULL, error));
        tw_problem_store(problem, b, x);
        return tw_problem_status(problem, error);
    }
    tw_problem_start_from_constant(problem);
    double start = tw_problem_residual(problem);
    if (!(start < HOPELESS)) {
        TW_TRY(tw_problem_load(problem, b, NULL, error));
        start = tw_problem_residual(problem);
    }
    *result = iterate(iteration, start, target);
    bool sound = result->residual <= target || result->residual <= fmin(0.01, 64 * tw_problem_rounding_level(problem));
    tw_problem_store(problem, b, x);
    if (rounds) result->residual = tw_problem_residual(problem);
    TW_TRY(tw_problem_status(problem, error));
    if (result->residual <= options->tolerance) return TW_OK;
    if (sound && options->tolerance_is_default && isfinite(result->residual)) return TW_OK;
    return give_up(options, *result, advise(options, problem, sound), error);
}
