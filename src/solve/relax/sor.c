/* The solver `sor`: multicolour successive over-relaxation. It starts as Gauss-Seidel, and adapts the relaxation
 * factor omega to the rate at which the residual falls. */
#include "solve/iterative/halo.h"
#include "solve/iterative/solver.h"

/* The search for SOR's omega. Rates are the residual's factors per sweep. */
typedef struct tuning {
    double omega, ceiling;
    double start, latest; /* the residual when omega was set, and at the latest look */
    int64_t age, sweeps;  /* since omega was set, and since that look */
    double rate, rate_to_beat;
    double rate_above; /* the last that was seen above the ceiling */
} tuning;

/* No two points of one colour are coupled. Along an axis, points take `reach + 1` shades in turn, and any left over on
 * a periodic axis have shades of their own. A stencil without cross terms adds the shades of the axes, which for five
 * or seven points gives red and black; any other has a colour for each combination. */
typedef struct sor {
    const tw_problem *problem;
    tw_colouring colouring;

    tuning tune;
} sor;

static tw_status prepare_sor(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    const tw_stencil *matrix = &problem->matrix;
    sor *self = tw_pool_take(pool, 1, sizeof *self);
    int64_t shade_count = matrix->shape[0] + matrix->shape[1] + matrix->shape[2];
    int *shade = tw_pool_take(pool, shade_count, sizeof *shade);
    double *lines = tw_pool_take(pool, matrix->threads * matrix->width, sizeof *lines);
    if (pool->failed) return tw_fail_memory(error);
    *state = self;
    *self = (sor){.problem = problem, .colouring = {.shades = shade, .count = 1, .scratch = lines}};
    tw_device_arena_add_table(problem->arena, shade, shade_count * (int64_t)sizeof *shade);
    bool crossed = tw_stencil_has_cross_terms(matrix);
    int *colours = &self->colouring.count;
    for (int axis = 0; axis < TW_AXES; axis++) {
        int factor = crossed ? *colours : 1;
        int64_t length = problem->system->length[axis];
        int cycle = matrix->reach[axis] + 1, spare = problem->system->periodic[axis] ? (int)(length % cycle) : 0;
        for (int64_t local = 0; local < matrix->shape[axis]; local++) {
            int64_t i = matrix->subdomain ? tw_division_global(&matrix->subdomain->axes[axis], local) : local;
            shade[local] = (int)(i % cycle + (i < length - spare ? 0 : cycle)) * factor;
        }
        *colours = crossed ? *colours * (cycle + spare) : (int)tw_max(*colours, cycle + spare);
        shade += matrix->shape[axis];
    }
    return TW_OK;
}

/* Below the best omega, the residual settles to falling by a steady factor f a sweep. Young's relation then gives
 * Jacobi's factor, mu = (f + omega - 1)/(omega sqrt f), and so the best omega, 2/(1 + sqrt(1 - mu^2)). At the best,
 * f = omega - 1, and the halo on that test keeps omega from creeping past it. The relation can fail for other than
 * symmetric red-black systems, so an omega that does worse than the one before is lowered, and stays so unless
 * the lower one then proves slower still: the first sweeps are quick at any omega, and so may set too high a mark. */
static void adapt_omega(tuning *tune, double residual) {
    double omega = tune->omega, rate = pow(residual / tune->latest, 1 / (double)tune->sweeps);
    bool steady = rate < 1 && fabs(rate - tune->rate) < 0.2 * (1 - rate);
    bool lags =
        (double)tune->age > 12 / (2 - omega) && residual > tune->start * pow(tune->rate_to_beat, (double)tune->age);
    tune->rate = rate;
    tune->latest = residual;
    if (residual > 100 * tune->start || (lags && omega > 1)) {
        double lower = omega > 1 ? fmax(1, 2 - 2 * (2 - omega)) : omega * 0.7;
        *tune = (tuning){.omega = lower,
                         .ceiling = lower,
                         .start = residual,
                         .latest = residual,
                         .rate_to_beat = tune->rate_to_beat,
                         .rate_above = lags ? rate : 1};
    } else if (steady && (omega < tune->ceiling || rate > tune->rate_above) && rate > pow(omega - 1, 0.7)) {
        double mu = (rate + omega - 1) / (omega * sqrt(rate));
        double best = 2 / (1 + sqrt(fmax(1 - mu * mu, 0)));
        *tune = (tuning){.omega = fmin(best, 2 - (2 - omega) / 3),
                         .ceiling = 2,
                         .start = residual,
                         .latest = residual,
                         .rate_to_beat = rate};
    }
}

/* Each solve starts afresh, so that a resumed run has the bits of an unbroken one. */
static int64_t improve_sor(void *state, int64_t done, double residual, double target) {
    (void)target;
    sor *self = state;
    tuning *tune = &self->tune;
    if (done == 0)
        *tune = (tuning){.omega = 1, .ceiling = 2, .start = residual, .latest = residual};
    else
        adapt_omega(tune, residual);
    tune->sweeps = 4 + tw_min(60, (int64_t)(1 / (2 - tune->omega)));
    tune->age += tune->sweeps;
    tw_vector_op op = {.kind = TW_VEC_SOR_COLOUR, .alpha = tune->omega, .colouring = self->colouring};
    const tw_stencil *matrix = &self->problem->matrix;
    tw_stencil_exchange_halo(matrix, self->problem->b);
    for (int turn = 0; turn < tune->sweeps * op.colouring.count; turn++) {
        if (matrix->subdomain && turn > 0 && turn % matrix->subdomain->sweeps == 0)
            tw_stencil_exchange_halo(matrix, self->problem->x);
        op.colouring.chosen = turn % op.colouring.count;
        tw_vector_op_run(self->problem, op);
    }
    return tune->sweeps;
}

static const tw_iterative_method method = {
    .share = 0, .progress = 0.999, .patient = true, .prepare = prepare_sor, .improve = improve_sor};

static double bytes(const tw_footprint *footprint) {
    return tw_iterative_bytes(footprint, 0);
}

const tw_solver_type tw_solver_sor = {TW_ITERATIVE_SOLVER, .name = "sor", .iteration = &method, .bytes = bytes};
