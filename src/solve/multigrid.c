/* BiCGStab, preconditioned on the right by a multigrid cycle that halves one axis at a time, down to a grid small
 * enough to solve exactly. Ranks share the levels until one is small, and then each has the rest to itself. */
#include "solve/bottom.h"
#include "solve/device/mirror.h"
#include "solve/iterate.h"
#include "solve/route.h"

enum { MOST_LEVELS = 64 };

typedef struct level {
    const tw_stencil *matrix;
    tw_coarsening down;
    double *b;
    double *x[2];        /* the answer, and scratch */
    int visits;          /* to the level below, in each cycle */
    const double *table; /* of the bottom level only; see bottom.h */
    /* Below a shared level, whose halved margins are too thin to work in: the same matrix in a window of full depth,
     * and the ways there and back. */
    tw_stencil widened;
    const tw_route *there, *back;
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

static tw_pass sweep(const level *at, int number, const double *b) {
    return (tw_pass){TW_PASS_RELAX, at->x[number], b, at->x[1 - number], omega[number], .matrix = at->matrix};
}

static void restrict_defect(const tw_problem *problem, const level *at) {
    const tw_coarsening *down = &at->down;
    double *halved = at[1].there ? down->spare[0] : at[1].b;
    tw_pass_run(problem, (tw_pass){TW_PASS_RESTRICT, at->x[1], NULL, halved, .matrix = &down->coarse, .step = down});
    if (at[1].there) tw_route_move(at[1].there, &down->coarse, halved, at[1].matrix, at[1].b);
}

/* The answer of the level below, as prolongation wants it. */
static const double *fetch_correction(const level *at) {
    if (!at[1].back) return at[1].x[0];
    tw_route_move(at[1].back, at[1].matrix, at[1].x[0], &at->down.coarse, at->down.spare[0]);
    return at->down.spare[0];
}

/* If the level is shared, b has its margin. From zero, the way down leaves the defect good for one stencil beyond the
 * block, which restriction needs, and x for two, which the way up needs. */
static void cycle(const multigrid *self, const level *at, const double *b, bool from_zero) {
    const tw_problem *problem = self->problem;
    if (at->table) {
        tw_pass_run(problem, (tw_pass){TW_PASS_LOWER, b, at->table, at->x[1], .matrix = at->matrix});
        tw_pass_run(problem, (tw_pass){TW_PASS_UPPER, at->x[1], at->table, at->x[0], .matrix = at->matrix});
        return;
    }
    tw_pass down[] = {sweep(at, 0, b), sweep(at, 1, b), {TW_PASS_DEFECT, at->x[0], b, at->x[1], .matrix = at->matrix}};
    if (from_zero) down[0] = (tw_pass){TW_PASS_WEIGH, b, NULL, at->x[1], omega[0], .matrix = at->matrix};
    if (from_zero || !at->matrix->window) {
        tw_passes_run(problem, down, TW_COUNT(down));
    } else {
        tw_stencil_refresh(at->matrix, at->x[0]);
        tw_passes_run(problem, down, 2);
        tw_stencil_refresh(at->matrix, at->x[0]);
        tw_pass_run(problem, down[2]);
    }
    restrict_defect(problem, at);
    for (int i = 0; i < (self->cautious || at[1].table ? 1 : at->visits); i++) cycle(self, at + 1, at[1].b, i == 0);
    tw_pass up[] = {{TW_PASS_PROLONG, fetch_correction(at), NULL, at->x[0], .matrix = at->matrix, .step = &at->down},
                    sweep(at, 0, b),
                    sweep(at, 1, b)};
    tw_passes_run(problem, up, TW_COUNT(up));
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
static int count_visits(int depth, int rank) {
    int period = rank < 2 ? 2 : rank;
    return depth % period == period - 1 ? 2 : 1;
}

/* A coarser grid than this could not carry the waves of an indefinite equation, and would only mislead. */
static bool is_bottom(const tw_stencil *matrix) {
    enum { USUAL_BOTTOM = 256 };
    int64_t points = tw_stencil_unknowns(matrix);
    return points <= USUAL_BOTTOM || (points <= TW_SMALL_STENCIL && tw_stencil_waviness(matrix) > 0.01);
}

static void mirror_levels(const multigrid *self) {
    tw_mirror *mirror = self->problem->mirror;
    const double *vectors[] = {self->shadow, self->p, self->v, self->t};
    for (int i = 0; i < TW_COUNT(vectors); i++) tw_mirror_add_vector(mirror, &self->scaled, vectors[i], false);
    for (const level *at = self->levels; at->matrix; at++) {
        int64_t points = tw_stencil_points(at->matrix);
        tw_mirror_add_stencil(mirror, at->matrix);
        tw_mirror_add_vector(mirror, at->matrix, at->b, false);
        for (int i = 0; i < 2; i++) {
            tw_mirror_add_vector(mirror, at->matrix, at->x[i], false);
            if (!at->table) tw_mirror_add_vector(mirror, &at->down.coarse, at->down.weight[i], true);
        }
        if (at->table) tw_mirror_add_table(mirror, at->table, points * points * (int64_t)sizeof *at->table);
    }
}

static tw_status share_level(level *at, const tw_stencil *halved, tw_pool *pool, tw_error *error) {
    bool is_small = tw_stencil_unknowns(halved) <= TW_SMALL_STENCIL;
    tw_window *window =
        is_small ? tw_window_alone(halved->window, pool)
                 : tw_route_halo(tw_window_widen(halved->window, TW_CYCLE_SWEEPS, halved->reach, pool), pool);
    TW_TRY(tw_stencil_like(&at->widened, halved, window, pool, error));
    at->matrix = &at->widened;
    at->there = tw_route_plan(halved->window, window, pool);
    at->back = tw_route_plan(window, halved->window, pool);
    at->x[0] = tw_stencil_vector(at->matrix, pool);
    at->x[1] = tw_stencil_vector(at->matrix, pool);
    if (pool->failed) return tw_fail_memory(error);
    if (is_small) at->widened.window = NULL;
    return tw_route_spread(at->there, halved, &at->widened, pool, error);
}

static tw_status prepare(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    multigrid *self = *state = tw_pool_zeros(pool, 1, sizeof *self);
    if (!self) return tw_fail_memory(error);
    self->problem = problem;
    self->scaled = problem->matrix;
    if (!problem->unscaled || !problem->symmetrisable)
        TW_TRY(tw_stencil_fill(&self->scaled, scale_rows, problem,
                               &(tw_pass){TW_PASS_SCALE_ROWS, .source = &problem->matrix}, 1, pool, error));
    level *at = self->levels;
    at->matrix = &self->scaled;
    double **vectors[] = {&self->shadow, &self->p, &self->v, &self->t, &at->b, &at->x[0], &at->x[1]};
    for (int i = 0; i < TW_COUNT(vectors); i++) *vectors[i] = tw_stencil_vector(at->matrix, pool);
    for (int depth = 0; !pool->failed && !is_bottom(at->matrix); depth++, at++) {
        TW_TRY(tw_coarsen(&at->down, at->matrix, at->b, at->x, pool, error));
        at->visits = count_visits(depth, problem->system->rank);
        at[1] = (level){&at->down.coarse, .x = {at->down.spare[0], at->down.spare[1]}};
        if (at->matrix->window) TW_TRY(share_level(at + 1, &at->down.coarse, pool, error));
        at[1].b = tw_stencil_vector(at[1].matrix, pool);
    }
    if (pool->failed || !(at->table = tw_bottom_table(at->matrix, pool))) return tw_fail_memory(error);
    mirror_levels(self);
    return TW_OK;
}

/* A device records each kind of cycle once, and replays it. */
static void precondition(const multigrid *self, double *direction) {
    const tw_problem *problem = self->problem;
    int key = 2 * self->cautious + (direction == self->p);
    if (tw_mirror_replay(problem->mirror, key)) return;
    if (!problem->unscaled) tw_pass_run(problem, (tw_pass){TW_PASS_SCALE, direction, .out = self->levels[0].b});
    double *b = problem->unscaled ? direction : self->levels[0].b;
    tw_stencil_refresh(&self->scaled, b);
    cycle(self, self->levels, b, true);
    tw_stencil_refresh(&self->scaled, self->levels[0].x[0]);
    tw_mirror_end_recording(problem->mirror, key);
}

/* image = A M direction, less its mean if A is singular. Gives image . other and image . image. */
static tw_totals apply_cycle(const multigrid *self, double *direction, double *image, const double *other) {
    const tw_problem *problem = self->problem;
    precondition(self, direction);
    tw_pass product = {TW_PASS_MULTIPLY, self->levels[0].x[0], problem->scale, .out = image};
    if (problem->singular) product.alpha = tw_pass_run(problem, product).sum[0] / problem->scale_sum;
    product.other = other;
    return tw_pass_run(problem, product);
}

/* Runs until its own estimate of r . r is small enough, stops falling, or breaks down, and says whether it got there.
 * It counts cycles, of which a step of BiCGStab has two. */
static bool bicgstab(const multigrid *self, double enough, int patience, int64_t *count) {
    enum { MOST_CYCLES = 2000 };
    const tw_problem *problem = self->problem;
    tw_pass_run(problem, (tw_pass){TW_PASS_COPY, problem->r, .out = self->p});
    double rho = tw_pass_run(problem, (tw_pass){TW_PASS_COPY, problem->r, .out = self->shadow}).sum[0];
    double least = rho, alpha = 0;
    for (int64_t cycles = 1, best = 0;; cycles++) {
        ++*count;
        bool first_half = cycles % 2;
        tw_totals dots = first_half ? apply_cycle(self, self->p, self->v, self->shadow)
                                    : apply_cycle(self, problem->r, self->t, problem->r);
        double length = first_half ? rho / dots.sum[0] : dots.sum[0] / dots.sum[1];
        if (!isfinite(length) || length == 0) return false;
        dots = tw_pass_run(problem, (tw_pass){TW_PASS_ADVANCE, self->levels[0].x[0], first_half ? self->v : self->t,
                                              first_half ? NULL : self->shadow, .alpha = length});
        if (dots.sum[1] < (problem->indefinite ? 0.1 : 1) * least) {
            best = cycles;
            least = dots.sum[1];
        }
        if (!(dots.sum[1] > enough) || cycles - best > patience || cycles == MOST_CYCLES) return dots.sum[1] <= enough;
        if (first_half) {
            alpha = length;
            continue;
        }
        if (dots.sum[0] == 0) return false;
        tw_pass_run(problem, (tw_pass){TW_PASS_TURN, self->v, NULL, self->p, length,
                                       .beta = dots.sum[0] / rho * (alpha / length)});
        rho = dots.sum[0];
    }
}

/* On an indefinite or lopsided matrix a coarse level may amplify some errors, and a W-cycle compounds that. So if it
 * fails, V-cycles get a longer try. An indefinite matrix can creep on for thousands of cycles, and so must make real
 * progress. The caller finds the true residual, and calls again if need be. */
static int64_t improve(void *state, int64_t done, double residual, double target) {
    multigrid *self = state;
    double enough = pow(fmax(0.9 * target, 1e-12 * residual) * self->problem->b_norm, 2);
    int64_t cycles = 0;
    self->cautious &= done > 0;
    if (!self->cautious && bicgstab(self, enough, 30, &cycles)) return cycles;
    self->cautious = true;
    bicgstab(self, enough, self->problem->indefinite ? 60 : 400, &cycles);
    return cycles;
}

const tw_method tw_method_multigrid = {1, 0.5, false, prepare, improve, .coarsens = true};
