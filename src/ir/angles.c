/* The trigonometric functions and their inverses. */
#include <math.h>

#include "ir/fits.h"

/* sin x = (-1)^n sin(x - n pi), and cos x = (-1)^n sin(x - (n - 1/2) pi). */
static const tw_node *sine_or_cosine(expander e, const tw_node *x, bool cosine) {
    tw_graph *graph = e.graph;
    const tw_node *n = tw_unary(graph, TW_FLOOR, fused(e, x, number(e, M_1_PI), number(e, cosine ? 1 : 0.5)));
    const tw_node *r = reduce(e, x, tw_plus(graph, n, cosine ? -0.5 : 0), e.format->pi, 3);
    r = clamp(e, r, -2, 2); /* r is larger only where neighbouring values of x are a radian apart */
    const tw_node *square = tw_multiply(graph, r, r), *sum = NULL;
    for (int k = e.format->sine_terms; k >= 1; k--) {
        const tw_node *term = number(e, (k % 2 ? -1 : 1) * inverse_factorial(2 * k + 1));
        sum = sum ? fused(e, sum, square, term) : term;
    }
    const tw_node *result = clamp(e, fused(e, tw_multiply(graph, r, square), sum, r), -1, 1);
    return tw_where(graph, is_even(e, n), result, negative(e, result));
}

const tw_node *tw_expand_sin(expander e, const tw_node *x) {
    return sine_or_cosine(e, x, false);
}

const tw_node *tw_expand_cos(expander e, const tw_node *x) {
    return sine_or_cosine(e, x, true);
}

/* Lambert's continued fraction is tan r = r/(1 - z/(3 - z/(5 - ...))), with z = r^2. Cut short, it is r times a ratio
 * of polynomials in z. Both follow one recurrence, from different starts, and are scaled here to begin with 1. */
static fit convergent(int levels, bool is_numerator) {
    fit before = {.terms = {!is_numerator}}, now = {.terms = {1}};
    for (int level = 2; level <= levels; level++) {
        fit next = now;
        for (int k = 1; k <= level / 2; k++) next.terms[k] -= before.terms[k - 1] / ((2 * level - 1) * (2 * level - 3));
        before = now;
        now = next;
    }
    now.count = (levels - is_numerator) / 2 + 1;
    return now;
}

/* With r = x - n pi/2, tan x is tan r for even n and -1/tan r for odd n, so a pole is as accurate as a zero. */
const tw_node *tw_expand_tan(expander e, const tw_node *x) {
    tw_graph *graph = e.graph;
    const tw_node *turns =
        tw_scale(graph, 0.5, tw_unary(graph, TW_FLOOR, fused(e, x, number(e, M_2_PI), number(e, 0.5))));
    const tw_node *r = clamp(e, reduce(e, x, turns, e.format->pi, 3), -1.5, 1.5); /* as for the sine */
    fit over = convergent(e.format->tangent_levels, true), under = convergent(e.format->tangent_levels, false);
    const tw_node *z = tw_multiply(graph, r, r), *even = is_whole(e, turns);
    const tw_node *top = fused(e, tw_multiply(graph, r, z), polynomial(e, z, over.terms + 1, over.count - 1), r);
    const tw_node *bottom = polynomial(e, z, under.terms, under.count);
    return keeping_zero(
        e, x, tw_divide(graph, tw_where(graph, even, top, negative(e, bottom)), tw_where(graph, even, bottom, top)));
}

/* x + x z P(z), with z = x^2. */
static const tw_node *odd_fit(expander e, const tw_node *x, const tw_node *z, const fit *fits) {
    return fused(e, tw_multiply(e.graph, x, z), fitted(e, z, fits), x);
}

/* angle + multiple*pi. */
static const tw_node *plus_pi_times(expander e, const tw_node *multiple, const tw_node *angle) {
    return fused(e, multiple, number(e, e.format->pi[0]), fused(e, multiple, number(e, e.format->pi[1]), angle));
}

/* Past a half, acos|x| = 2 asin sqrt((1 - |x|)/2). Everywhere asin x + acos x = pi/2. */
static const tw_node *arcsine_or_arccosine(expander e, const tw_node *x, bool cosine) {
    tw_graph *graph = e.graph;
    const tw_node *size = tw_unary(graph, TW_ABS, x), *outer = above(e, size, 0.5), *half = number(e, 0.5);
    const tw_node *z = tw_where(graph, outer, fused(e, size, number(e, -0.5), half), tw_multiply(graph, x, x));
    const tw_node *angle = odd_fit(e, tw_where(graph, outer, tw_unary(graph, TW_SQRT, z), x), z, arcsine_fits);
    const tw_node *twice = tw_add(graph, angle, angle);
    if (!cosine) return tw_where(graph, outer, with_sign_of(e, x, plus_pi_times(e, half, negative(e, twice))), angle);
    return plus_pi_times(e, tw_where(graph, outer, below(e, x, 0), half),
                         tw_where(graph, outer, with_sign_of(e, x, twice), negative(e, angle)));
}

const tw_node *tw_expand_asin(expander e, const tw_node *x) {
    return arcsine_or_arccosine(e, x, false);
}

const tw_node *tw_expand_acos(expander e, const tw_node *x) {
    return arcsine_or_arccosine(e, x, true);
}

/* For 0 <= t <= 1. */
static const tw_node *arctangent(expander e, const tw_node *t) {
    return odd_fit(e, t, tw_multiply(e.graph, t, t), arctangent_fits);
}

/* Past 1, atan|x| = pi/2 - atan(1/|x|). */
const tw_node *tw_expand_atan(expander e, const tw_node *x) {
    tw_graph *graph = e.graph;
    const tw_node *size = tw_unary(graph, TW_ABS, x), *steep = above(e, size, 1);
    const tw_node *angle = arctangent(e, tw_where(graph, steep, tw_divide(graph, number(e, 1), size), size));
    angle = tw_where(graph, steep, plus_pi_times(e, number(e, 0.5), negative(e, angle)), angle);
    return keeping_zero(e, x, with_sign_of(e, x, angle));
}

/* The angle is measured from the nearest axis. The slope is 1 for two infinities and 0 for two zeros. */
const tw_node *tw_expand_atan2(expander e, const tw_node *y, const tw_node *x) {
    tw_graph *graph = e.graph;
    const tw_node *rise = tw_unary(graph, TW_ABS, y), *run = tw_unary(graph, TW_ABS, x);
    const tw_node *steep = tw_binary(graph, TW_LESS, run, rise), *left = has_minus_sign(e, x);
    const tw_node *slope = tw_divide(graph, tw_where(graph, steep, run, rise), tw_where(graph, steep, rise, run));
    slope = tw_where(graph, tw_binary(graph, TW_EQUAL, rise, run), above(e, tw_add(graph, rise, run), 0), slope);
    const tw_node *angle = negated_if(e, steep, negated_if(e, left, arctangent(e, slope)));
    return negated_if(e, has_minus_sign(e, y), plus_pi_times(e, tw_where(graph, steep, number(e, 0.5), left), angle));
}
