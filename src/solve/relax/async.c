/* The solver `async` on one rank: asynchronous (chaotic) Jacobi relaxation. Each thread sweeps its own slab of the
 * grid with the latest values that its neighbours have published, and waits for none of them. */
#include <omp.h>
#include <stdatomic.h>
#include <string.h>

#include "base/host.h"
#include "solve/iterative/solver.h"
#include "solve/relax/jacobi.h"

/* An asynchronous worker relaxes a slab in two vectors of its own, of which it touches only that slab and its halos. */
typedef struct slab {
    tw_vector *x[2];
    omp_lock_t edges; /* guards the slab's outermost slices in the problem's x */
} slab;

typedef struct async {
    tw_jacobi jacobi;
    int slab_count;
    slab *slabs;
} async;

static tw_status prepare_async(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    async *self = tw_pool_take(pool, 1, sizeof *self);
    if (!self) return tw_fail_memory(error);
    *state = self;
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
    tw_stencil_apply(matrix, line, TW_RELAX, self->omega, self->x[sweep % 2]->values, self->problem->b->values,
                     self->x[1 - sweep % 2]->values + line * matrix->pitch);
}

/* Copies slices lo to hi, which lie in the slab of `owner`, and may wrap round the axis. */
static void copy_slices(const async *self, int owner, int64_t lo, int64_t hi, const tw_vector *from, tw_vector *to) {
    const tw_stencil *matrix = &self->jacobi.problem->matrix;
    int64_t lines = tw_stencil_slices(matrix).lines;
    omp_set_lock(&self->slabs[owner].edges);
    for (int64_t line = lo * lines; line < hi * lines; line++) {
        int64_t start = tw_wrap(line, matrix->lines) * matrix->pitch;
        memcpy(to->values + start, from->values + start, (size_t)matrix->shape[2] * sizeof(double));
        tw_stencil_wrap(matrix, to->values + start);
    }
    omp_unset_lock(&self->slabs[owner].edges);
}

/* A worker goes on until all have made `sweeps` sweeps, but does not run far ahead of one that has lost its core. */
static void relax_slab(const async *self, int me, int workers, int sweeps, atomic_int *finished) {
    tw_slices slices = tw_stencil_slices(&self->jacobi.problem->matrix);
    int64_t lo = slices.count * me / workers, hi = slices.count * (me + 1) / workers, reach = slices.reach;
    tw_vector *shared = self->jacobi.problem->x;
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
    async *self = state;
    if (self->slab_count == 1) return tw_iteration_jacobi.improve(&self->jacobi, done, residual, target);
    atomic_int finished = 0;
    for (int i = 0; i < self->slab_count; i++) omp_init_lock(&self->slabs[i].edges);
#pragma omp parallel num_threads(self->slab_count)
    {
        uint64_t mode = tw_denormals_flush();
        relax_slab(self, omp_get_thread_num(), omp_get_num_threads(), tw_jacobi_sweeps_after(done), &finished);
        tw_denormals_restore(mode);
    }
    for (int i = 0; i < self->slab_count; i++) omp_destroy_lock(&self->slabs[i].edges);
    return tw_jacobi_sweeps_after(done);
}

static const tw_iterative_method method = {.share = 0.5,
                                           .progress = 0.999,
                                           .patient = true,
                                           .prepare = prepare_async,
                                           .improve = improve_async,
                                           .on_ranks = &tw_iteration_async_ranks};

static double bytes(const tw_footprint *footprint) {
    return tw_iterative_bytes(footprint, 3);
}

const tw_solver_type tw_solver_async = {TW_ITERATIVE_SOLVER, .name = "async", .iteration = &method, .bytes = bytes};
