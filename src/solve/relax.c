/* Jacobi, in step and not, and successive over-relaxation. */
#include "solve/relax.h"

#include <omp.h>
#include <stdatomic.h>
#include <string.h>

#include "base/host.h"
#include "solve/device/mirror.h"
#include "solve/route.h"

enum { MOST_SWEEPS = 64 };

/* Sweeps between looks at the residual: even, so that Jacobi ends in x. Few at first, for a good starting value. */
static int sweeps_after(int64_t done) {
    return (int)tw_min(MOST_SWEEPS, 4 + done / 16 * 2);
}

static bool has_cross_terms(const tw_stencil *matrix) {
    for (int k = 0; k < matrix->count; k++)
        if (!!matrix->offset[k][0] + !!matrix->offset[k][1] + !!matrix->offset[k][2] > 1) return true;
    return false;
}

/* Undamped, Jacobi never loses the chequerboard mode of a singular Laplacian, or of a wide stencil. */
tw_status tw_jacobi_prepare(tw_jacobi *self, const tw_problem *problem, tw_pool *pool, tw_error *error) {
    double *other = tw_stencil_vector(&problem->matrix, pool);
    if (pool->failed) return tw_fail_memory(error);
    tw_mirror_add_vector(problem->mirror, &problem->matrix, other, false);
    const int *reach = problem->matrix.reach;
    bool wide = reach[0] > 1 || reach[1] > 1 || reach[2] > 1 || has_cross_terms(&problem->matrix);
    *self = (tw_jacobi){problem, problem->singular || problem->anchor != 0 || wide ? 0.9 : 1, .x = {problem->x, other}};
    return TW_OK;
}

static tw_status prepare_jacobi(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    *state = tw_pool_take(pool, 1, sizeof(tw_jacobi));
    return *state ? tw_jacobi_prepare(*state, problem, pool, error) : tw_fail_memory(error);
}

void tw_jacobi_sweep(const tw_jacobi *self, int count) {
    tw_pass sweeps[MOST_SWEEPS];
    for (int i = 0; i < count; i++)
        sweeps[i] =
            (tw_pass){TW_PASS_RELAX, self->x[i % 2], self->problem->b, self->x[1 - i % 2], .alpha = self->omega};
    tw_passes_run(self->problem, sweeps, count);
}

/* Finding the residual has left x with its margin, but may have changed b. */
static int64_t improve_jacobi(void *state, int64_t done, double residual, double target) {
    (void)residual, (void)target;
    const tw_jacobi *self = state;
    const tw_stencil *matrix = &self->problem->matrix;
    int count = sweeps_after(done), run = matrix->window ? matrix->window->sweeps : count;
    tw_stencil_refresh(matrix, self->problem->b);
    for (int made = 0; made < count; made += run) {
        if (made > 0) tw_stencil_refresh(matrix, self->x[0]);
        tw_jacobi_sweep(self, (int)tw_min(run, count - made));
    }
    return count;
}

const tw_method tw_method_jacobi = {0.5, 0.999, true, prepare_jacobi, .improve = improve_jacobi};

/* An asynchronous worker relaxes a slab in two vectors of its own, of which it touches only that slab and its halos. */
typedef struct slab {
    double *x[2];
    omp_lock_t edges; /* guards the slab's outermost slices in the problem's x */
} slab;

typedef struct team {
    tw_jacobi jacobi;
    int slab_count;
    slab *slabs;
} team;

static tw_status prepare_async(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    team *self = *state = tw_pool_take(pool, 1, sizeof *self);
    if (!self) return tw_fail_memory(error);
    TW_TRY(tw_jacobi_prepare(&self->jacobi, problem, pool, error));
    tw_slices slices = tw_stencil_slices(&problem->matrix);
    self->slab_count = (int)tw_max(1, tw_min(problem->matrix.threads, slices.count / (2 * slices.reach + 1)));
    self->slabs = tw_pool_take(pool, self->slab_count, sizeof *self->slabs);
    for (int i = 0; i < 2 * self->slab_count && !pool->failed; i++)
        self->slabs[i / 2].x[i % 2] = tw_stencil_vector(&problem->matrix, pool);
    return pool->failed ? tw_fail_memory(error) : TW_OK;
}

static void jacobi_line(const tw_jacobi *self, int sweep, int64_t line) {
    const tw_stencil *matrix = &self->problem->matrix;
    tw_stencil_apply(matrix, line, TW_RELAX, self->omega, self->x[sweep % 2], self->problem->b,
                     self->x[1 - sweep % 2] + line * matrix->pitch);
}

/* Copies slices lo to hi, which lie in the slab of `owner`, up to a turn round the axis. */
static void copy_slices(const team *self, int owner, int64_t lo, int64_t hi, const double *from, double *to) {
    const tw_stencil *matrix = &self->jacobi.problem->matrix;
    int64_t lines = tw_stencil_slices(matrix).lines;
    omp_set_lock(&self->slabs[owner].edges);
    for (int64_t line = lo * lines; line < hi * lines; line++) {
        int64_t start = tw_wrap(line, matrix->lines) * matrix->pitch;
        memcpy(to + start, from + start, (size_t)matrix->shape[2] * sizeof *to);
        tw_stencil_wrap(matrix, to + start);
    }
    omp_unset_lock(&self->slabs[owner].edges);
}

/* A worker goes on until all have made `sweeps` sweeps, but does not run far ahead of one that has lost its core. */
static void relax_slab(const team *self, int me, int workers, int sweeps, atomic_int *finished) {
    tw_slices slices = tw_stencil_slices(&self->jacobi.problem->matrix);
    int64_t lo = slices.count * me / workers, hi = slices.count * (me + 1) / workers, reach = slices.reach;
    double *shared = self->jacobi.problem->x;
    tw_jacobi own = {self->jacobi.problem, self->jacobi.omega, .x = {self->slabs[me].x[0], self->slabs[me].x[1]}};
    copy_slices(self, me, lo, hi, shared, own.x[0]);
    int sweep = 0;
    for (; sweep < 2 * sweeps && atomic_load(finished) < workers; sweep++) {
        copy_slices(self, (me + workers - 1) % workers, lo - reach, lo, shared, own.x[sweep % 2]);
        copy_slices(self, (me + 1) % workers, hi, hi + reach, shared, own.x[sweep % 2]);
        for (int64_t line = lo * slices.lines; line < hi * slices.lines; line++) jacobi_line(&own, sweep, line);
        copy_slices(self, me, lo, lo + reach, own.x[1 - sweep % 2], shared);
        copy_slices(self, me, hi - reach, hi, own.x[1 - sweep % 2], shared);
        if (sweep + 1 == sweeps) atomic_fetch_add(finished, 1);
    }
    copy_slices(self, me, lo, hi, own.x[sweep % 2], shared);
}

static int64_t improve_async(void *state, int64_t done, double residual, double target) {
    team *self = state;
    if (self->slab_count == 1) return improve_jacobi(&self->jacobi, done, residual, target);
    atomic_int finished = 0;
    for (int i = 0; i < self->slab_count; i++) omp_init_lock(&self->slabs[i].edges);
#pragma omp parallel num_threads(self->slab_count)
    {
        uint64_t mode = tw_denormals_flush();
        relax_slab(self, omp_get_thread_num(), omp_get_num_threads(), sweeps_after(done), &finished);
        tw_denormals_restore(mode);
    }
    for (int i = 0; i < self->slab_count; i++) omp_destroy_lock(&self->slabs[i].edges);
    return sweeps_after(done);
}

const tw_method tw_method_async = {0.5, 0.999, true, prepare_async, .improve = improve_async};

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
    double *lines; /* one for each thread */
    tuning tune;
} sor;

static tw_status prepare_sor(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    const tw_stencil *matrix = &problem->matrix;
    sor *self = *state = tw_pool_take(pool, 1, sizeof *self);
    int64_t shade_count = matrix->shape[0] + matrix->shape[1] + matrix->shape[2];
    int *shade = tw_pool_take(pool, shade_count, sizeof *shade);
    double *lines = tw_pool_take(pool, matrix->threads * matrix->width, sizeof *lines);
    if (pool->failed) return tw_fail_memory(error);
    *self = (sor){problem, {shade, .count = 1}, .lines = lines};
    tw_mirror_add_table(problem->mirror, shade, shade_count * (int64_t)sizeof *shade);
    bool crossed = has_cross_terms(matrix);
    for (int axis = 0, *colours = &self->colouring.count; axis < TW_AXES; shade += matrix->shape[axis++]) {
        int64_t length = problem->system->length[axis];
        int cycle = matrix->reach[axis] + 1, spare = problem->system->periodic[axis] ? (int)(length % cycle) : 0;
        for (int64_t local = 0; local < matrix->shape[axis]; local++) {
            int64_t i = matrix->window ? tw_division_global(&matrix->window->axes[axis], local) : local;
            shade[local] = (int)(i % cycle + (i < length - spare ? 0 : cycle)) * (crossed ? *colours : 1);
        }
        *colours = crossed ? *colours * (cycle + spare) : (int)tw_max(*colours, cycle + spare);
    }
    return TW_OK;
}

/* Below the best omega, the residual settles to falling by a steady factor f a sweep. Young's relation then gives
 * Jacobi's factor, mu = (f + omega - 1)/(omega sqrt f), and so the best omega, 2/(1 + sqrt(1 - mu^2)). At the best,
 * f = omega - 1, and the margin on that test keeps omega from creeping past it. The relation can fail for other than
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
        *tune = (tuning){
            lower, lower, residual, residual, .rate_to_beat = tune->rate_to_beat, .rate_above = lags ? rate : 1};
    } else if (steady && (omega < tune->ceiling || rate > tune->rate_above) && rate > pow(omega - 1, 0.7)) {
        double mu = (rate + omega - 1) / (omega * sqrt(rate));
        double best = 2 / (1 + sqrt(fmax(1 - mu * mu, 0)));
        *tune = (tuning){fmin(best, 2 - (2 - omega) / 3), 2, residual, residual, .rate_to_beat = rate};
    }
}

/* Each solve starts afresh, so that a resumed run has the bits of an unbroken one. */
static int64_t improve_sor(void *state, int64_t done, double residual, double target) {
    (void)target;
    sor *self = state;
    tuning *tune = &self->tune;
    if (done == 0)
        *tune = (tuning){1, 2, residual, .latest = residual};
    else
        adapt_omega(tune, residual);
    tune->sweeps = 4 + tw_min(60, (int64_t)(1 / (2 - tune->omega)));
    tune->age += tune->sweeps;
    tw_pass pass = {TW_PASS_COLOUR, .out = self->lines, .alpha = tune->omega, .colouring = self->colouring};
    const tw_stencil *matrix = &self->problem->matrix;
    tw_stencil_refresh(matrix, self->problem->b);
    for (int turn = 0; turn < tune->sweeps * pass.colouring.count; turn++) {
        if (matrix->window && turn > 0 && turn % matrix->window->sweeps == 0)
            tw_stencil_refresh(matrix, self->problem->x);
        pass.colouring.chosen = turn % pass.colouring.count;
        tw_pass_run(self->problem, pass);
    }
    return tune->sweeps;
}

const tw_method tw_method_sor = {0, 0.999, true, prepare_sor, .improve = improve_sor};
