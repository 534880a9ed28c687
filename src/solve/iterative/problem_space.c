/* Each callback of the Krylov interface is one vector operation, and so runs on the host, a device or several ranks. */
#include "solve/iterative/problem_space.h"

#include "solve/iterative/operations.h"

static tw_dots run_for_dots(const tw_problem *problem, tw_vector_op op) {
    tw_totals totals = tw_vector_op_run(problem, op);
    return (tw_dots){.with_w = totals.sum[0], .with_itself = totals.sum[1]};
}

static double copy_dot(const void *problem, const tw_vector *x, tw_vector *y) {
    return tw_vector_op_run(problem, (tw_vector_op){.kind = TW_VEC_COPY_DOT, .in = x, .out = y}).sum[0];
}

static tw_dots axpy_dots(const void *problem, double alpha, const tw_vector *step, const tw_vector *image, tw_vector *x,
                         tw_vector *r, const tw_vector *w) {
    tw_vector_op op = {.kind = TW_VEC_AXPY_DOTS, .in = step, .other = image, .out = w, .x = x, .r = r, .alpha = alpha};
    return run_for_dots(problem, op);
}

static void axpbypcz(const void *problem, double alpha, double beta, tw_vector *r, const tw_vector *v, tw_vector *p) {
    tw_vector_op op = {.kind = TW_VEC_AXPBYPCZ, .in = v, .out = p, .r = r, .alpha = alpha, .beta = beta};
    tw_vector_op_run(problem, op);
}

tw_vector_space tw_problem_space(const tw_problem *problem) {
    return (tw_vector_space){.context = problem, .copy_dot = copy_dot, .axpy_dots = axpy_dots, .axpbypcz = axpbypcz};
}

/* For a singular matrix, a first product finds the mean that the second subtracts. */
static tw_dots apply_matrix(const void *context, const tw_vector *x, tw_vector *y, const tw_vector *w) {
    const tw_problem *problem = context;
    tw_vector_op product = {.kind = TW_VEC_MATVEC_DOTS, .in = x, .other = problem->scale, .out = y};
    if (problem->singular) product.alpha = run_for_dots(problem, product).with_w / problem->scale_sum;
    product.other = w;
    return run_for_dots(problem, product);
}

tw_linear_operator tw_problem_operator(const tw_problem *problem) {
    return (tw_linear_operator){.context = problem, .apply = apply_matrix};
}
