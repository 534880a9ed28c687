/* BiCGStab, preconditioned on the right by a multigrid cycle that halves one axis at a time, down to a single point. */
#include <string.h>

#include "solve/coarsen.h"
#include "solve/iterate.h"

enum { MOST_LEVELS = 64 };

typedef struct level {
    const tw_stencil *matrix;
    tw_coarsening down;
    double *b;
    double *x[2]; /* the answer, and scratch */
    int visits;   /* to the level below, in each cycle */
} level;

typedef struct multigrid {
    const tw_problem *problem;
    tw_stencil scaled; /* the cycle restricts by P^T, which needs the rows scaled to symmetry as far as they can be */
    level levels[MOST_LEVELS];
    double *shadow, *p, *v, *t;
    bool cautious; /* V-cycles only */
} multigrid;

/* Weighted by their 1-norms, the rows give eigenvalues up to 1. Two Jacobi sweeps with these factors damp those from
 * about 0.3 up, which the coarse grid misses, and are still stable for pure advection. */
static const double omega[] = {1.15, 2.3};

typedef struct visit {
    const level *at;
    const double *b;
    bool from_zero;
} visit;

static void relax(const visit *job, int sweep, int64_t line) {
    const level *at = job->at;
    tw_stencil_apply(at->matrix, line, TW_RELAX, omega[sweep], at->x[sweep], job->b,
                     at->x[1 - sweep] + line * at->matrix->pitch);
}

static void weigh(const tw_stencil *matrix, int64_t line, double factor, const double *b, double *x) {
    const double *weight = tw_stencil_entries(matrix, line, TW_SLOT_WEIGHT);
    int64_t start = line * matrix->pitch;
#pragma omp simd
    for (int64_t i = 0; i < matrix->width; i++) x[start + i] = factor * weight[i] * b[start + i];
    tw_stencil_wrap(matrix, x + start);
}

/* Two sweeps, and then the residual in x[1]. */
static void descend(const void *context, int stage, int64_t line) {
    const visit *job = context;
    const level *at = job->at;
    if (stage == 0 && job->from_zero)
        weigh(at->matrix, line, omega[0], job->b, at->x[1]);
    else if (stage < 2)
        relax(job, stage, line);
    else
        tw_stencil_apply(at->matrix, line, TW_RESIDUAL, 0, at->x[0], job->b, at->x[1] + line * at->matrix->pitch);
}

/* The coarse correction, and then two sweeps. */
static void ascend(const void *context, int stage, int64_t line) {
    const visit *job = context;
    if (stage == 0)
        tw_prolong_line(&job->at->down, line, job->at[1].x[0], job->at->x[0]);
    else
        relax(job, stage - 1, line);
}

static void cycle(const level *at, const double *b, bool from_zero, bool cautious) {
    if (!at->visits) {
        weigh(at->matrix, 0, 1, b, at->x[0]);
        return;
    }
    visit job = {at, b, from_zero};
    tw_stencil_pipeline(at->matrix, 3, descend, &job);
    tw_restrict(&at->down, at->x[1], at[1].b);
    for (int i = 0; i < (cautious ? 1 : at->visits); i++) cycle(at + 1, at[1].b, i == 0, cautious);
    tw_stencil_pipeline(at->matrix, 3, ascend, &job);
}

/* At a free wall the second difference is that of the next point in, so the diagonal has the wrong sign, which ruins
 * smoothing and the Galerkin product. The cycle sees a wall with no gradient there instead. */
static void tame_free_wall(const tw_stencil *matrix, int64_t line, int axis, int inward, double *entries) {
    int offset[TW_AXES] = {0};
    offset[axis] = 2 * inward;
    double *far = entries + tw_stencil_slot(matrix, offset) * matrix->width;
    offset[axis] = inward;
    double *near = entries + tw_stencil_slot(matrix, offset) * matrix->width;
    int64_t end = inward > 0 ? 0 : matrix->shape[axis] - 1;
    const int64_t index[] = {line / matrix->shape[1], line % matrix->shape[1], end};
    if (matrix->periodic[axis] || far == entries || near == entries || index[axis] != end) return;
    const double *inner =
        tw_stencil_entries(matrix, tw_stencil_neighbour(matrix, line, offset), TW_SLOT_DIAGONAL) + offset[2];
    for (int64_t i = axis == 2 ? end : 0; i < (axis == 2 ? end + 1 : matrix->shape[2]); i++) {
        if ((far[i] < 0) == (inner[i] < 0)) continue;
        near[i] += 3 * far[i];
        far[i] = 0;
    }
}

static void scale_rows(const void *source, int64_t line, double *entries) {
    const tw_problem *problem = source;
    const tw_stencil *matrix = &problem->matrix;
    const double *scale = problem->scale + line * matrix->pitch;
    for (int slot = 0; slot < TW_SLOTS + matrix->count; slot++)
        for (int64_t i = 0; i < matrix->shape[2]; i++)
            entries[slot * matrix->width + i] = scale[i] * tw_stencil_entries(matrix, line, slot)[i];
    for (int wall = 0; wall < 2 * TW_AXES; wall++) tame_free_wall(matrix, line, wall / 2, wall % 2 ? -1 : 1, entries);
}

/* Going down twice each time that every axis has been halved once makes a W-cycle. That keeps the iterations from
 * growing with the grid where interpolation is imperfect: fourth-order operators, advection, rough coefficients. */
static int count_visits(const level *at, int depth, int rank) {
    enum { FEWEST_POINTS = 16 };
    int period = rank < 2 ? 2 : rank;
    return depth % period == period - 1 && tw_stencil_points(&at->down.coarse) >= FEWEST_POINTS ? 2 : 1;
}

static tw_status prepare(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    multigrid *self = *state = tw_pool_zeros(pool, 1, sizeof *self);
    if (!self) return tw_fail_memory(error);
    self->problem = problem;
    self->scaled = problem->matrix;
    if (!problem->unscaled || !problem->symmetrisable)
        TW_TRY(tw_stencil_fill(&self->scaled, scale_rows, problem, 1, pool, error));
    level *at = self->levels;
    at->matrix = &self->scaled;
    double **vectors[] = {&self->shadow, &self->p, &self->v, &self->t, &at->b, &at->x[0], &at->x[1]};
    for (int i = 0; i < TW_COUNT(vectors); i++) *vectors[i] = tw_stencil_vector(at->matrix, pool);
    for (int depth = 0; !pool->failed && tw_stencil_points(at->matrix) > 1; depth++, at++) {
        TW_TRY(tw_coarsen(&at->down, at->matrix, at->b, at->x, pool, error));
        at->visits = count_visits(at, depth, problem->system->rank);
        at[1] = (level){&at->down.coarse, .b = tw_stencil_vector(&at->down.coarse, pool),
                        .x = {at->down.spare[0], at->down.spare[1]}};
    }
    return pool->failed ? tw_fail_memory(error) : TW_OK;
}

/* A pass over the finest grid. Each task says what it does with the vectors and numbers. */
typedef struct pass {
    const multigrid *self;
    const double *in;
    double *out;
    double alpha, beta;
} pass;

static tw_totals run(tw_task *task, pass job) {
    const tw_stencil *matrix = &job.self->problem->matrix;
    return tw_each(matrix->threads, matrix->lines, task, &job);
}

/* out = scale * in */
static void scale_line(const void *context, int64_t line, tw_worker *worker) {
    (void)worker;
    const pass *job = context;
    const tw_problem *problem = job->self->problem;
    int64_t start = line * problem->matrix.pitch;
#pragma omp simd
    for (int64_t i = start; i < start + problem->matrix.shape[2]; i++) job->out[i] = problem->scale[i] * job->in[i];
}

/* out = A (the cycle's answer) - alpha. Gives out . in and out . out. */
static void multiply_line(const void *context, int64_t line, tw_worker *worker) {
    const pass *job = context;
    const tw_problem *problem = job->self->problem;
    int64_t start = line * problem->matrix.pitch, length = problem->matrix.shape[2];
    double *out = job->out + start;
    tw_stencil_apply(&problem->matrix, line, TW_PRODUCT, 0, job->self->levels[0].x[0], NULL, out);
    tw_problem_shift_line(problem, line, job->alpha, out);
    worker->totals.sum[0] += tw_dot(out, job->in + start, length);
    worker->totals.sum[1] += tw_dot(out, out, length);
}

/* x += alpha (the cycle's answer), and r -= alpha in. Gives r . shadow, after a whole step, and r . r. */
static void advance_line(const void *context, int64_t line, tw_worker *worker) {
    const pass *job = context;
    const tw_problem *problem = job->self->problem;
    int64_t start = line * problem->matrix.pitch, length = problem->matrix.shape[2];
    double *x = problem->x + start, *r = problem->r + start, alpha = job->alpha;
    const double *step = job->self->levels[0].x[0] + start, *image = job->in + start;
#pragma omp simd
    for (int64_t i = 0; i < length; i++) {
        x[i] += alpha * step[i];
        r[i] -= alpha * image[i];
    }
    tw_stencil_wrap(&problem->matrix, x);
    if (job->in == job->self->t) worker->totals.sum[0] += tw_dot(r, job->self->shadow + start, length);
    worker->totals.sum[1] += tw_dot(r, r, length);
}

/* p = r + beta (p - alpha v); or, if beta is 0, the start: p = shadow = r, giving r . r. */
static void turn_line(const void *context, int64_t line, tw_worker *worker) {
    const pass *job = context;
    const tw_problem *problem = job->self->problem;
    int64_t start = line * problem->matrix.pitch, length = problem->matrix.shape[2];
    double *p = job->self->p + start, alpha = job->alpha, beta = job->beta;
    const double *r = problem->r + start, *v = job->self->v + start;
    if (beta == 0) {
        memcpy(p, r, (size_t)length * sizeof *r);
        memcpy(job->self->shadow + start, r, (size_t)length * sizeof *r);
        worker->totals.sum[0] += tw_dot(r, r, length);
        return;
    }
#pragma omp simd
    for (int64_t i = 0; i < length; i++) p[i] = r[i] + beta * (p[i] - alpha * v[i]);
}

/* image = A M direction, less its mean if A is singular. Gives image . other and image . image. */
static tw_totals apply_cycle(const multigrid *self, const double *direction, double *image, const double *other) {
    const tw_problem *problem = self->problem;
    if (!problem->unscaled) run(scale_line, (pass){self, direction, .out = self->levels[0].b});
    cycle(self->levels, problem->unscaled ? direction : self->levels[0].b, true, self->cautious);
    double mean = 0;
    if (problem->singular)
        mean = run(multiply_line, (pass){self, problem->scale, .out = image}).sum[0] / problem->scale_sum;
    return run(multiply_line, (pass){self, other, image, .alpha = mean});
}

/* Runs until its own estimate of r . r is small enough, stops falling, or breaks down, and says whether it got there.
 * It counts cycles, of which a step of BiCGStab has two. */
static bool bicgstab(const multigrid *self, double enough, int patience, int64_t *count) {
    enum { MOST_CYCLES = 2000 };
    double rho = run(turn_line, (pass){.self = self}).sum[0], least = rho, alpha = 0;
    for (int64_t cycles = 1, best = 0;; cycles++) {
        ++*count;
        bool first_half = cycles % 2;
        tw_totals dots = first_half ? apply_cycle(self, self->p, self->v, self->shadow)
                                    : apply_cycle(self, self->problem->r, self->t, self->problem->r);
        double length = first_half ? rho / dots.sum[0] : dots.sum[0] / dots.sum[1];
        if (!isfinite(length) || length == 0) return false;
        dots = run(advance_line, (pass){self, first_half ? self->v : self->t, .alpha = length});
        if (dots.sum[1] < least) best = cycles;
        least = fmin(least, dots.sum[1]);
        if (!(dots.sum[1] > enough) || cycles - best > patience || cycles == MOST_CYCLES) return dots.sum[1] <= enough;
        if (first_half) {
            alpha = length;
            continue;
        }
        if (dots.sum[0] == 0) return false;
        run(turn_line, (pass){self, .alpha = length, .beta = dots.sum[0] / rho * (alpha / length)});
        rho = dots.sum[0];
    }
}

/* On an indefinite or lopsided matrix a coarse level may amplify some errors, and a W-cycle compounds that. So if it
 * fails, V-cycles get a longer try. The caller finds the true residual, and calls again if need be. */
static int64_t improve(void *state, int64_t done, double residual, double target) {
    multigrid *self = state;
    double enough = pow(fmax(0.9 * target, 1e-12 * residual) * self->problem->b_norm, 2);
    int64_t cycles = 0;
    self->cautious &= done > 0;
    if (!self->cautious && bicgstab(self, enough, 30, &cycles)) return cycles;
    self->cautious = true;
    bicgstab(self, enough, 400, &cycles);
    return cycles;
}

const tw_method tw_method_multigrid = {1, 0.5, false, prepare, improve};
