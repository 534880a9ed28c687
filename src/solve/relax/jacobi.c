/* The solver `jacobi`: weighted Jacobi sweeps between two vectors, several in each trip to memory. */
#include "solve/relax/jacobi.h"

#include "solve/iterative/halo.h"
#include "solve/iterative/solver.h"

enum { MOST_SWEEPS = 64 };

/* The number is even, so that the answer ends in x. It is small at first, in case the first guess is good. */
int tw_jacobi_sweeps_after(int64_t done) {
    return (int)tw_min(MOST_SWEEPS, 4 + done / 16 * 2);
}

/* Undamped, Jacobi never loses the chequerboard mode of a singular Laplacian, or of a wide stencil. */
tw_status tw_jacobi_prepare(tw_jacobi *self, const tw_problem *problem, tw_pool *pool, tw_error *error) {
    tw_vector *other = tw_stencil_vector(&problem->matrix, pool);
    if (pool->failed) return tw_fail_memory(error);
    tw_device_arena_add_vector(problem->arena, &problem->matrix, other, false);
    const int *reach = problem->matrix.reach;
    bool wide = reach[0] > 1 || reach[1] > 1 || reach[2] > 1 || tw_stencil_has_cross_terms(&problem->matrix);
    bool is_damped = problem->singular || problem->anchor != 0 || wide;
    *self = (tw_jacobi){.problem = problem, .omega = is_damped ? 0.9 : 1, .x = {problem->x, other}};
    return TW_OK;
}

static tw_status prepare_jacobi(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    *state = tw_pool_take(pool, 1, sizeof(tw_jacobi));
    return *state ? tw_jacobi_prepare(*state, problem, pool, error) : tw_fail_memory(error);
}

void tw_jacobi_sweep(const tw_jacobi *self, int count) {
    tw_vector_op sweeps[MOST_SWEEPS];
    for (int i = 0; i < count; i++)
        sweeps[i] = (tw_vector_op){.kind = TW_VEC_JACOBI,
                                   .in = self->x[i % 2],
                                   .other = self->problem->b,
                                   .out = self->x[1 - i % 2],
                                   .alpha = self->omega};
    tw_vector_ops_run(self->problem, sweeps, count);
}

/* Finding the residual has left x with its halo, but may have changed b. */
static int64_t improve_jacobi(void *state, int64_t done, double residual, double target) {
    (void)residual;
    (void)target;
    const tw_jacobi *self = state;
    const tw_stencil *matrix = &self->problem->matrix;
    int count = tw_jacobi_sweeps_after(done), run = matrix->subdomain ? matrix->subdomain->sweeps : count;
    tw_stencil_exchange_halo(matrix, self->problem->b);
    for (int made = 0; made < count; made += run) {
        if (made > 0) tw_stencil_exchange_halo(matrix, self->x[0]);
        tw_jacobi_sweep(self, (int)tw_min(run, count - made));
    }
    return count;
}

const tw_iterative_method tw_iteration_jacobi = {
    .share = 0.5, .progress = 0.999, .patient = true, .prepare = prepare_jacobi, .improve = improve_jacobi};

static double bytes(const tw_footprint *footprint) {
    return tw_iterative_bytes(footprint, 1);
}

const tw_solver_type tw_solver_jacobi = {TW_ITERATIVE_SOLVER, .name = "jacobi", .iteration = &tw_iteration_jacobi,
                                         .bytes = bytes};
