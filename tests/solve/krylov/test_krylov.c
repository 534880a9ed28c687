/* The Krylov methods on vectors and an operator of the test's own, with no grid and no stored matrix. */
#include <math.h>

#include "solve/krylov/krylov.h"
#include "unit.h"

enum { N = 40 };

struct tw_vector {
    double at[N];
};

static double dot(const tw_vector *a, const tw_vector *b) {
    double sum = 0;
    for (int i = 0; i < N; i++) sum += a->at[i] * b->at[i];
    return sum;
}

static double copy_dot(const void *context, const tw_vector *x, tw_vector *y) {
    (void)context;
    *y = *x;
    return dot(x, x);
}

static tw_dots axpy_dots(const void *context, double alpha, const tw_vector *step, const tw_vector *image, tw_vector *x,
                         tw_vector *r, const tw_vector *w) {
    (void)context;
    for (int i = 0; i < N; i++) {
        x->at[i] += alpha * step->at[i];
        r->at[i] -= alpha * image->at[i];
    }
    return (tw_dots){.with_w = dot(r, w), .with_itself = dot(r, r)};
}

static void axpbypcz(const void *context, double alpha, double beta, tw_vector *r, const tw_vector *v, tw_vector *p) {
    (void)context;
    for (int i = 0; i < N; i++) p->at[i] = r->at[i] + beta * (p->at[i] - alpha * v->at[i]);
}

static double diagonal(int i) {
    return 3 + i * i;
}

/* A tridiagonal matrix that is not symmetric. The context is the strength of its coupling. */
static tw_dots apply_matrix(const void *context, const tw_vector *x, tw_vector *y, const tw_vector *w) {
    double coupling = *(const double *)context;
    for (int i = 0; i < N; i++) {
        double before = i > 0 ? x->at[i - 1] : 0, after = i < N - 1 ? x->at[i + 1] : 0;
        y->at[i] = diagonal(i) * x->at[i] - coupling * (2 * before + after / 2);
    }
    return (tw_dots){.with_w = dot(y, w), .with_itself = dot(y, y)};
}

static const tw_vector *divide_by_diagonal(const void *context, tw_vector *r) {
    (void)context;
    static tw_vector answer;
    for (int i = 0; i < N; i++) answer.at[i] = r->at[i] / diagonal(i);
    return &answer;
}

/* Solves for x_i = sin(i) from zero, and gives the largest error. */
static tw_krylov_result solve(double coupling, int64_t most_iterations, double *error) {
    tw_krylov_system system = {.space = {.copy_dot = copy_dot, .axpy_dots = axpy_dots, .axpbypcz = axpbypcz},
                               .matrix = {.context = &coupling, .apply = apply_matrix},
                               .preconditioner = {.apply = divide_by_diagonal}};
    tw_vector exact, x = {0}, r, shadow, p, v, t;
    for (int i = 0; i < N; i++) exact.at[i] = sin(i);
    apply_matrix(&coupling, &exact, &r, &exact);
    tw_bicgstab_vectors work = {.shadow = &shadow, .p = &p, .v = &v, .t = &t};
    tw_krylov_limits limits = {.target = 1e-22, .progress = 1, .patience = 10, .most_iterations = most_iterations};
    tw_krylov_result result = tw_bicgstab(&system, &work, &limits, &x, &r);
    *error = 0;
    for (int i = 0; i < N; i++) *error = fmax(*error, fabs(x.at[i] - exact.at[i]));
    return result;
}

static void solves_a_nonsymmetric_system(void **state) {
    (void)state;
    double error = 0;
    tw_krylov_result result = solve(1, 100, &error);
    assert_true(result.has_converged);
    assert_in_range(result.iterations, 4, 20);
    assert_true(error < 1e-10);
}

static void needs_one_iteration_with_an_exact_preconditioner(void **state) {
    (void)state;
    double error = 0;
    tw_krylov_result result = solve(0, 100, &error);
    assert_true(result.has_converged);
    assert_int_equal(result.iterations, 1);
}

static void stops_at_its_limit_and_at_nan(void **state) {
    (void)state;
    double error = 0;
    tw_krylov_result result = solve(1, 3, &error);
    assert_false(result.has_converged);
    assert_int_equal(result.iterations, 3);
    result = solve(NAN, 100, &error);
    assert_false(result.has_converged);
    assert_int_equal(result.iterations, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(solves_a_nonsymmetric_system),
                                       cmocka_unit_test(needs_one_iteration_with_an_exact_preconditioner),
                                       cmocka_unit_test(stops_at_its_limit_and_at_nan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
