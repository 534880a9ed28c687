/* Elementary functions as graphs of primitive operations, so that they vectorise and have the same bits everywhere.
 * Each reduces its argument to a short interval (Cody and Waite) and sums a Taylor series there, to a few ulps. */
#include <math.h>

#include "ir/arithmetic.h"

typedef struct format {
    int exp_degree, log_terms, sine_terms;
    double smallest, largest; /* normal numbers */
    double rounder;           /* adding and subtracting it rounds to a whole number */
    double ln2[2], pi[3];     /* each is the sum of its parts */
} format;

static const format formats[] = {
    [TW_F64] = {13,
                10,
                11,
                0x1p-1022,
                0x1.fffffffffffffp1023,
                0x1.8p52,
                {M_LN2, 2.3190468138462996e-17},
                {M_PI, 1.2246467991473532e-16, -2.9947698097183397e-33}},
    [TW_F32] = {7,
                4,
                6,
                0x1p-126,
                0x1.fffffep127,
                0x1.8p23,
                {0x1.62e43p-1, -1.904654299957768e-9},
                {0x1.921fb6p1, -0x1.777a5cp-24, -3.4302489988857658e-15}},
};

typedef struct expander {
    tw_graph *graph;
    const format *format;
} expander;

static const tw_node *number(expander e, double value) {
    return tw_constant(e.graph, value);
}

static const tw_node *fused(expander e, const tw_node *a, const tw_node *b, const tw_node *c) {
    return tw_apply(e.graph, TW_FMA, a, b, c);
}

static const tw_node *above(expander e, const tw_node *x, double limit) {
    return tw_binary(e.graph, TW_LESS, number(e, limit), x);
}

/* A NaN passes through. */
static const tw_node *clamp(expander e, const tw_node *x, double lo, double hi) {
    x = tw_where(e.graph, tw_compare(e.graph, TW_LESS, x, lo), number(e, lo), x);
    return tw_where(e.graph, above(e, x, hi), number(e, hi), x);
}

static const tw_node *with_sign_of(expander e, const tw_node *x, const tw_node *size) {
    return tw_where(e.graph, tw_compare(e.graph, TW_LESS, x, 0), tw_unary(e.graph, TW_NEGATE, size), size);
}

static const tw_node *nearest_whole(expander e, const tw_node *x, double factor) {
    const tw_node *rounder = number(e, e.format->rounder);
    return tw_subtract(e.graph, fused(e, x, number(e, factor), rounder), rounder);
}

/* x - n*(the sum of the parts). */
static const tw_node *reduce(expander e, const tw_node *x, const tw_node *n, const double *parts, int count) {
    for (int i = 0; i < count; i++) x = fused(e, n, number(e, -parts[i]), x);
    return x;
}

static double inverse_factorial(int n) {
    double factorial = 1;
    for (int k = 2; k <= n; k++) factorial *= k;
    return 1 / factorial;
}

/* e^r - 1, for |r| <= log(2)/2. */
static const tw_node *exp_series(expander e, const tw_node *r) {
    const tw_node *sum = number(e, inverse_factorial(e.format->exp_degree));
    for (int k = e.format->exp_degree - 1; k >= 2; k--) sum = fused(e, sum, r, number(e, inverse_factorial(k)));
    return fused(e, tw_multiply(e.graph, r, r), sum, r);
}

/* e^x = 2^n (1 + result). */
static const tw_node *exp_remainder(expander e, const tw_node *x, const tw_node **n) {
    *n = nearest_whole(e, x, M_LOG2E);
    return exp_series(e, reduce(e, x, *n, e.format->ln2, 2));
}

/* 2^n (1 + rest). The power comes in two normal halves, so that overflow and underflow happen by themselves. */
static const tw_node *scaled(expander e, const tw_node *rest, const tw_node *n) {
    const tw_node *half = nearest_whole(e, n, 0.5), *first = tw_unary(e.graph, TW_POWER_OF_TWO, half);
    const tw_node *second = tw_unary(e.graph, TW_POWER_OF_TWO, tw_subtract(e.graph, n, half));
    return tw_multiply(e.graph, fused(e, rest, first, first), second);
}

static const tw_node *exponential(expander e, const tw_node *x) {
    double limit = ceil(log(e.format->largest)) + 20;
    const tw_node *n = NULL, *rest = exp_remainder(e, clamp(e, x, -limit, limit), &n);
    return scaled(e, rest, n);
}

/* tanh|x| = m/(m + 2), with m = e^(2|x|) - 1 formed without cancellation. It is exactly 1 from |x| = 20 on. */
static const tw_node *hyperbolic_tangent(expander e, const tw_node *x) {
    tw_graph *graph = e.graph;
    const tw_node *twice = tw_scale(graph, 2, tw_unary(graph, TW_ABS, x)), *n = NULL;
    const tw_node *rest = exp_remainder(e, tw_where(graph, above(e, twice, 40), number(e, 40), twice), &n);
    const tw_node *scale = tw_unary(graph, TW_POWER_OF_TWO, n), *m = fused(e, rest, scale, tw_plus(graph, scale, -1));
    return with_sign_of(e, x, tw_divide(graph, m, tw_plus(graph, m, 2)));
}

/* x = 2^n (1 + f), and this gives log(1 + f) = 2 atanh s = f - s (f - s^2 (2/3 + 2 s^2/5 + ...)), with s = f/(2 + f).
 */
static const tw_node *log_remainder(expander e, const tw_node *x, const tw_node **n) {
    tw_graph *graph = e.graph;
    const tw_node *m = tw_unary(graph, TW_MANTISSA, x), *high = above(e, m, M_SQRT2);
    *n = tw_add(graph, tw_unary(graph, TW_EXPONENT, x), high);
    const tw_node *f = tw_plus(graph, tw_where(graph, high, tw_scale(graph, 0.5, m), m), -1);
    const tw_node *s = tw_divide(graph, f, tw_plus(graph, f, 2)), *square = tw_multiply(graph, s, s);
    const tw_node *sum = number(e, 2.0 / (2 * e.format->log_terms + 1));
    for (int k = e.format->log_terms - 1; k >= 1; k--) sum = fused(e, sum, square, number(e, 2.0 / (2 * k + 1)));
    return fused(e, s, fused(e, square, sum, tw_unary(graph, TW_NEGATE, f)), f);
}

static const tw_node *logarithm(expander e, const tw_node *x) {
    tw_graph *graph = e.graph;
    const tw_node *n = NULL, *result = log_remainder(e, x, &n);
    result = fused(e, n, number(e, e.format->ln2[0]), fused(e, n, number(e, e.format->ln2[1]), result));
    result = tw_where(graph, tw_compare(graph, TW_LESS_EQUAL, x, e.format->largest), result, x);
    result = tw_where(graph, tw_compare(graph, TW_LESS, x, e.format->smallest), number(e, -INFINITY), result);
    return tw_where(graph, tw_compare(graph, TW_LESS, x, 0), number(e, NAN), result);
}

/* The rounding of a logarithm grows with the exponent. Small whole and half exponents are already products. */
static bool is_modest_power(const tw_node *node) {
    return node->op == TW_POW && node->args[1]->op == TW_CONSTANT && fabs(node->args[1]->value) <= 8 &&
           node->args[1]->value != floor(node->args[1]->value);
}

/* x^y = 2^k e^r, with r = (n y - k) log 2 + y log(1 + f). The bracket is rounded only after it has cancelled, so a
 * large or small x costs no accuracy. */
static const tw_node *modest_power(expander e, const tw_node *x, const tw_node *y) {
    tw_graph *graph = e.graph;
    const tw_node *n = NULL, *near_one = log_remainder(e, x, &n);
    const tw_node *k = nearest_whole(e, fused(e, near_one, number(e, M_LOG2E), n), y->value);
    const tw_node *minus_bracket = fused(e, n, number(e, -y->value), k);
    const tw_node *rest = exp_series(e, reduce(e, tw_multiply(graph, y, near_one), minus_bracket, e.format->ln2, 2));
    double limit = ceil(log2(e.format->largest)) + 30;
    const tw_node *result = scaled(e, rest, clamp(e, k, -limit, limit));
    const tw_node *beyond = y->value > 0 ? x : tw_where(graph, above(e, x, 1), number(e, 0), x); /* infinity or NaN */
    result = tw_where(graph, tw_compare(graph, TW_LESS_EQUAL, x, e.format->largest), result, beyond);
    result = tw_where(graph, tw_compare(graph, TW_LESS, x, e.format->smallest), number(e, pow(0, y->value)), result);
    return tw_where(graph, tw_compare(graph, TW_LESS, x, 0), number(e, NAN), result);
}

/* sin x = (-1)^n sin(x - n pi), and cos x = (-1)^n sin(x - (n - 1/2) pi). */
static const tw_node *sine(expander e, const tw_node *x, bool cosine) {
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
    const tw_node *half = tw_scale(graph, 0.5, n);
    const tw_node *even = tw_binary(graph, TW_EQUAL, half, tw_unary(graph, TW_FLOOR, half));
    return tw_where(graph, even, result, tw_unary(graph, TW_NEGATE, result));
}

static const tw_node *rounded(expander e, const tw_node *x) {
    tw_graph *graph = e.graph;
    const tw_node *size = tw_unary(graph, TW_ABS, x), *whole = tw_unary(graph, TW_FLOOR, size);
    const tw_node *up = tw_binary(graph, TW_LESS_EQUAL, number(e, 0.5), tw_subtract(graph, size, whole));
    return with_sign_of(e, x, tw_add(graph, whole, up));
}

static const tw_node *expand(tw_rewriter *rewriter, const tw_node *node) {
    tw_graph *graph = rewriter->graph;
    expander e = *(const expander *)rewriter->context;
    if (tw_is_uniform(node)) return node;
    if (is_modest_power(node)) return modest_power(e, tw_rewrite(rewriter, node->args[0]), node->args[1]);
    if (node->op < TW_MIN || node->op > TW_COS) return NULL;
    const tw_node *x = tw_rewrite(rewriter, node->args[0]);
    switch (node->op) {
    case TW_MIN:
    case TW_MAX: {
        const tw_node *y = tw_rewrite(rewriter, node->args[1]);
        if (x->op == TW_CONSTANT && !isnan(x->value))
            return tw_where(graph, node->op == TW_MIN ? above(e, y, x->value) : tw_binary(graph, TW_LESS, y, x), x, y);
        const tw_node *first = node->op == TW_MIN ? tw_binary(graph, TW_LESS, x, y) : tw_binary(graph, TW_LESS, y, x);
        return tw_where(graph, tw_binary(graph, TW_OR, first, tw_binary(graph, TW_NOT_EQUAL, x, x)), x, y);
    }
    case TW_SIGN:
        return tw_where(graph, above(e, x, 0), number(e, 1),
                        tw_where(graph, tw_compare(graph, TW_LESS, x, 0), number(e, -1), x));
    case TW_CEIL: return tw_unary(graph, TW_NEGATE, tw_unary(graph, TW_FLOOR, tw_unary(graph, TW_NEGATE, x)));
    case TW_ROUND: return rounded(e, x);
    case TW_EXP: return exponential(e, x);
    case TW_LOG: return logarithm(e, x);
    case TW_TANH: return hyperbolic_tangent(e, x);
    default: return sine(e, x, node->op == TW_COS);
    }
}

void tw_expand_functions(tw_graph *graph, tw_type type, tw_nodes *roots) {
    expander e = {graph, &formats[type]};
    tw_rewriter rewriter = {.graph = graph, .rule = expand, .context = &e};
    TW_EACH (root, *roots) *root = tw_rewrite(&rewriter, *root);
}
