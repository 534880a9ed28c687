/* BiCGStab (van der Vorst, 1992), with a preconditioner M on the right. A step has two halves. Each preconditions a
 * direction, applies A to the result, and moves x and r along the two:
 *
 *     v = A M p    alpha = rho / (shadow . v)    x += alpha M p    r -= alpha v
 *     t = A M r    omega = (t . r) / (t . t)     x += omega M r    r -= omega t
 *
 * Then rho becomes shadow . r, and p the next direction. Convergence is tested after each half. */
#include <math.h>

#include "solve/krylov/krylov.h"

typedef struct monitor {
    const tw_krylov_limits *limits;
    tw_krylov_result result;
    double least;     /* the last r . r that counted as better */
    int64_t least_at; /* and its iteration */
} monitor;

/* Takes note of a new r . r, which may be NaN. */
static bool must_stop(monitor *watch, double squares) {
    const tw_krylov_limits *limits = watch->limits;
    int64_t done = watch->result.iterations;
    if (squares < limits->progress * watch->least) {
        watch->least = squares;
        watch->least_at = done;
    }
    watch->result.has_converged = squares <= limits->target;
    return !(squares > limits->target) || done - watch->least_at > limits->patience || done == limits->most_iterations;
}

static bool breaks_down(double step_length) {
    return !isfinite(step_length) || step_length == 0;
}

tw_krylov_result tw_bicgstab(const tw_krylov_system *system, const tw_bicgstab_vectors *work,
                             const tw_krylov_limits *limits, tw_vector *x, tw_vector *r) {
    const tw_vector_space *space = &system->space;
    const tw_linear_operator *a = &system->matrix;
    const tw_preconditioner *m = &system->preconditioner;
    space->copy_dot(space->context, r, work->p);
    double rho = space->copy_dot(space->context, r, work->shadow);
    monitor watch = {.limits = limits, .least = rho};
    for (;;) {
        watch.result.iterations++;
        const tw_vector *step = m->apply(m->context, work->p);
        double alpha = rho / a->apply(a->context, step, work->v, work->shadow).with_w;
        if (breaks_down(alpha)) break;
        tw_dots of_r = space->axpy_dots(space->context, alpha, step, work->v, x, r, r);
        if (must_stop(&watch, of_r.with_itself)) break;

        watch.result.iterations++;
        step = m->apply(m->context, r);
        tw_dots of_t = a->apply(a->context, step, work->t, r);
        double omega = of_t.with_w / of_t.with_itself;
        if (breaks_down(omega)) break;
        of_r = space->axpy_dots(space->context, omega, step, work->t, x, r, work->shadow);
        if (must_stop(&watch, of_r.with_itself) || of_r.with_w == 0) break;

        double beta = of_r.with_w / rho * (alpha / omega);
        space->axpbypcz(space->context, omega, beta, r, work->v, work->p);
        rho = of_r.with_w;
    }
    return watch.result;
}
