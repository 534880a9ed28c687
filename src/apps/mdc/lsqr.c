/* Deconvolution by LSQR (Paige and Saunders, 1982), in their symbols. Its vectors are doubles. */
#include <math.h>
#include <string.h>

#include "apps/mdc/operator.h"
#include "base/watch.h"

enum { U, A_V, V, W, X, AT_U, VECTORS }; /* the first two are data, and the rest models */

typedef struct solver {
    tw_mdc *mdc;
    const tw_mdc_inversion *options;
    tw_ndarray vectors[VECTORS];
    double alpha, beta;
} solver;

/* to = keep * to + add * from. Returns its norm, summed in an order that does not depend on the threads. */
static double combine(const solver *s, double keep, int to, double add, int from) {
    enum { CHUNKS = 64 };
    double *a = s->vectors[to].data, squares[CHUNKS], sum = 0;
    const double *b = s->vectors[from].data;
    int64_t count = tw_ndarray_count(&s->vectors[to]);
#pragma omp parallel for num_threads(s->mdc->transform.threads) schedule(static)
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        double square = 0;
        for (int64_t i = count * chunk / CHUNKS; i < count * (chunk + 1) / CHUNKS; i++) {
            a[i] = keep * a[i] + add * b[i];
            square += a[i] * a[i];
        }
        squares[chunk] = square;
    }
    for (int chunk = 0; chunk < CHUNKS; chunk++) sum += squares[chunk];
    return sqrt(sum);
}

/* to = (from - previous * to) / norm. Returns that norm. */
static double next_direction(const solver *s, int to, int from, double previous) {
    double norm = combine(s, -previous, to, 1, from);
    if (norm > 0) combine(s, 1 / norm, to, 0, to);
    return norm;
}

/* alpha v = A^T u - beta v. If every v is causal then so is x, and A needs no mask. */
static tw_status update_v(solver *s, tw_error *error) {
    const tw_ndarray *image = &s->vectors[AT_U];
    TW_TRY(tw_mdc_multiply(s->mdc, TW_MDC_DATA, s->vectors[U].data, image->data, error));
    if (s->options->causal) memset(image->data, 0, (size_t)(image->shape[0] / 2 * image->stride[0]) * sizeof(double));
    s->alpha = next_direction(s, V, AT_U, s->beta);
    return isfinite(s->alpha) ? TW_OK : tw_fail(error, TW_DIVERGED, "the kernel holds values that are not finite");
}

static tw_status iterate(solver *s, tw_error *error) {
    const tw_mdc_inversion *o = s->options;
    tw_watch watch;
    tw_watch_begin(&watch, o->watcher, "inverting", o->iterations);
    double damp = ldexp(o->damp, -s->mdc->exponent);
    s->beta = next_direction(s, U, A_V, -1);
    double data_norm = s->beta;
    TW_TRY(update_v(s, error));
    combine(s, 0, W, 1, V);
    double phibar = s->beta, rhobar = s->alpha, damped = 0, residual = data_norm > 0;
    if (o->residuals) o->residuals[0] = residual;
    for (int done = 0; done < o->iterations && !watch.is_stopped; done++, tw_watch_advance(&watch, 1)) {
        if (s->alpha > 0 && s->beta > 0 && rhobar != 0) {
            TW_TRY(tw_mdc_multiply(s->mdc, TW_MDC_MODEL, s->vectors[V].data, s->vectors[A_V].data, error));
            s->beta = next_direction(s, U, A_V, s->alpha);
            TW_TRY(update_v(s, error));
            double r1 = hypot(rhobar, damp), rho = hypot(r1, s->beta), cosine = r1 / rho, sine = s->beta / rho;
            damped = hypot(damped, phibar * damp / r1);
            phibar *= rhobar / r1;
            double model_norm = combine(s, 1, X, cosine * phibar / rho, W);
            combine(s, -sine * s->alpha / rho, W, 1, V);
            rhobar = -cosine * s->alpha;
            phibar *= sine;
            residual = sqrt(fmax(0, pow(hypot(phibar, damped), 2) - pow(damp * model_norm, 2))) / data_norm;
        }
        if (o->residuals) o->residuals[done + 1] = residual;
    }
    return tw_watch_end(&watch, error);
}

static tw_status solve(solver *s, const tw_ndarray *data, tw_ndarray *model, tw_error *error) {
    if (s->options->iterations < 1) return tw_fail(error, TW_INPUT, "an inversion needs at least one iteration");
    if (!(s->options->damp >= 0 && isfinite(s->options->damp)))
        return tw_fail(error, TW_INPUT, "the damping must be a number, 0 or more");
    if (s->options->causal && !s->mdc->options.two_sided)
        return tw_fail(error, TW_INPUT, "only a two-sided model can be kept causal");
    int unit = 0;
    TW_TRY(tw_mdc_take(s->mdc, TW_MDC_DATA, data, &s->vectors[U], &unit, error));
    for (int i = A_V; i < VECTORS; i++)
        TW_TRY(tw_mdc_zeros(s->mdc, i == A_V ? TW_MDC_DATA : TW_MDC_MODEL, data, &s->vectors[i], error));
    TW_TRY(iterate(s, error));
    return tw_mdc_give(&s->vectors[X], unit - s->mdc->exponent, data, model, error);
}

tw_status tw_mdc_invert(tw_mdc *mdc, const tw_ndarray *data, const tw_mdc_inversion *inversion, tw_ndarray *model,
                        tw_error *error) {
    solver s = {.mdc = mdc, .options = inversion};
    *model = (tw_ndarray){0};
    tw_status status = solve(&s, data, model, error);
    for (int i = 0; i < VECTORS; i++) tw_ndarray_release(&s.vectors[i]);
    return status;
}
