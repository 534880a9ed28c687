#include "matrix/gemm_trial.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "unit.h"

/* Items one after another, with nothing after the last entry, so that the sanitizer sees any overrun. */
typedef struct operand {
    char *data, *items[MOST];
    int64_t stride, bytes;
} operand;

static uint64_t seed;
static tw_error error;

int64_t below(int64_t limit) {
    return (int64_t)((seed = tw_hash_word(seed, 1)) % (uint64_t)limit);
}

bool is_single(tw_dtype dtype) {
    return dtype == TW_FLOAT32 || dtype == TW_COMPLEX64;
}

static double complex get(tw_dtype dtype, const void *data, int64_t at) {
    switch (dtype) {
    case TW_FLOAT32: return ((const float *)data)[at];
    case TW_FLOAT64: return ((const double *)data)[at];
    case TW_COMPLEX64: return ((const float complex *)data)[at];
    default: return ((const double complex *)data)[at];
    }
}

static double complex entry(tw_dtype dtype, tw_gemm_op op, const void *data, int64_t ld, int64_t i, int64_t j) {
    double complex x = get(dtype, data, op == TW_GEMM_PLAIN ? i + j * ld : j + i * ld);
    return op == TW_GEMM_ADJOINT ? conj(x) : x;
}

/* Operand 0, 1 or 2 is A, B or C. Gaps are NaN, and so is all that must not be read. */
static operand make_operand(const trial *t, int which, bool unread) {
    int64_t size = (int64_t)tw_dtype_size(t->batch.dtype), parts = 1 + tw_dtype_is_complex(t->batch.dtype);
    int64_t count = (which == 0 && t->form == SHARED_A) || (which == 1 && t->form == SHARED_B) ? 1 : t->batch.count;
    bool turned = which < 2 && (which ? t->batch.op_b : t->batch.op_a) != TW_GEMM_PLAIN;
    int64_t rows[MOST], columns[MOST], ld[MOST], start[MOST + 1] = {0};
    for (int64_t item = 0; item < count; item++) {
        const tw_gemm_shape *s = &t->shapes[item];
        int64_t down = which == 1 ? s->k : s->m, across = which == 0 ? s->k : s->n;
        rows[item] = turned ? across : down, columns[item] = turned ? down : across;
        ld[item] = which == 0 ? s->lda : which == 1 ? s->ldb : s->ldc;
        start[item + 1] = start[item] + (columns[item] ? (columns[item] - 1) * ld[item] + rows[item] : 0);
    }
    operand o = {.stride = count > 1 ? start[1] : 0, .bytes = start[count] * size};
    o.data = malloc((size_t)tw_max(o.bytes, 1));
    memset(o.data, 0xff, (size_t)o.bytes);
    for (int64_t item = 0; item < t->batch.count; item++) o.items[item] = o.data + start[item % count] * size;
    for (int64_t item = 0; item < count && !unread; item++)
        for (int64_t j = 0; j < columns[item]; j++)
            for (int64_t i = 0; i < rows[item] * parts; i++) {
                double x = (double)below(1LL << 52) * 0x1p-51 - 1;
                tw_encode(is_single(t->batch.dtype) ? TW_F32 : TW_F64, &x,
                          o.items[item] + (j * ld[item] * parts + i) * size / parts, 1);
            }
    return o;
}

static tw_status call(const trial *t, const operand *a, const operand *b, operand *c) {
    const void *const *as = (const void *const *)a->items, *const *bs = (const void *const *)b->items;
    void *const *cs = (void *const *)c->items;
    if (t->kernels) {
        bool lists = t->form >= POINTERS;
        tw_gemm_job job = {.batch = &t->batch, .shapes = t->shapes, .varying = t->form == VARYING};
        job.a = lists ? (tw_gemm_operand){.items = as} : (tw_gemm_operand){NULL, a->data, a->stride};
        job.b = lists ? (tw_gemm_operand){.items = bs} : (tw_gemm_operand){NULL, b->data, b->stride};
        job.c =
            lists ? (tw_gemm_operand){.items = (const void *const *)cs} : (tw_gemm_operand){NULL, c->data, c->stride};
        return tw_gemm_on_cpu(&job, t->kernels, &error);
    }
    if (t->form == VARYING) return tw_gemm_varying(&t->batch, t->shapes, as, bs, cs, &error);
    if (t->form == POINTERS) return tw_gemm_pointers(&t->batch, t->shapes, as, bs, cs, &error);
    return tw_gemm_strided(&t->batch, t->shapes, a->data, a->stride, b->data, b->stride, c->data, c->stride, &error);
}

static double size_of(double complex x) {
    return sqrt(creal(x) * creal(x) + cimag(x) * cimag(x));
}

/* Each entry is within (k + 2) u (|alpha| |A| |B| + |beta| |C|), or four times that if complex. */
static void check_item(const trial *t, const tw_gemm_shape *s, const void *a, const void *b, const void *before,
                       const void *after) {
    if (!a || !b || !after) abort();
    tw_dtype dtype = t->batch.dtype;
    double complex alpha = CMPLX(t->batch.alpha[0], t->batch.alpha[1]),
                   beta = CMPLX(t->batch.beta[0], t->batch.beta[1]);
    double unit = (is_single(dtype) ? 0x1p-24 : 0x1p-53) * (tw_dtype_is_complex(dtype) ? 4 : 1);
    for (int64_t j = 0; j < s->n; j++)
        for (int64_t i = 0; i < s->m; i++) {
            long double complex sum = 0;
            double size = 0;
            for (int64_t l = 0; alpha != 0 && l < s->k; l++) {
                double complex x = entry(dtype, t->batch.op_a, a, s->lda, i, l);
                double complex y = entry(dtype, t->batch.op_b, b, s->ldb, l, j);
                sum += (long double complex)x * y, size += size_of(x * y);
            }
            double complex old = beta == 0 ? 0 : get(dtype, before, i + j * s->ldc);
            double complex miss = get(dtype, after, i + j * s->ldc) - (alpha * sum + (long double complex)beta * old);
            if (!(size_of(miss) <= (s->k + 2) * unit * (size_of(alpha) * size + size_of(beta * old))))
                fail_msg("%s %s, form %d, ops %d %d, %ld x %ld x %ld: (%ld, %ld) is off by %g",
                         t->kernels ? t->kernels->name : "public", tw_dtype_name(dtype), t->form, t->batch.op_a,
                         t->batch.op_b, (long)s->m, (long)s->n, (long)s->k, (long)i, (long)j, size_of(miss));
        }
    int64_t bytes = (int64_t)tw_dtype_size(dtype);
    for (int64_t j = 0; j + 1 < s->n; j++)
        for (int64_t at = (j * s->ldc + s->m) * bytes; at < (j + 1) * s->ldc * bytes; at++)
            assert_int_equal(((const unsigned char *)after)[at], 0xff);
}

void check(const trial *t) {
    bool no_alpha = t->batch.alpha[0] == 0 && t->batch.alpha[1] == 0;
    operand a = make_operand(t, 0, no_alpha), b = make_operand(t, 1, no_alpha);
    operand c = make_operand(t, 2, t->batch.beta[0] == 0 && t->batch.beta[1] == 0);
    char *before = memcpy(malloc((size_t)c.bytes + 1), c.data, (size_t)c.bytes);
    if (call(t, &a, &b, &c) != TW_OK) fail_msg("%s", error.message);
    for (int64_t i = 0; i < t->batch.count; i++)
        check_item(t, &t->shapes[i], a.items[i], b.items[i], before + (c.items[i] - c.data), c.items[i]);
    free(a.data), free(b.data), free(c.data), free(before);
}

trial draw(tw_dtype dtype, int64_t m, int64_t n, int64_t k, int64_t count) {
    static const double factors[][2] = {{1, 0}, {0, 0}, {-1.5, 0}, {1, 0}, {0.75, -0.25}, {0.5, 2}};
    trial t = {{.dtype = dtype, .op_a = below(3), .op_b = below(3), .count = count}, .form = below(FORMS)};
    t.batch.threads = 1 + (int)below(3);
    memcpy(t.batch.alpha, factors[below(2) ? 0 : below(6)], sizeof t.batch.alpha);
    memcpy(t.batch.beta, factors[below(6)], sizeof t.batch.beta);
    if (!tw_dtype_is_complex(dtype)) t.batch.alpha[1] = t.batch.beta[1] = 0;
    int64_t gap = below(2) * 3;
    for (int64_t i = 0; i < count; i++) {
        tw_gemm_shape *s = &t.shapes[i];
        *s = (tw_gemm_shape){.m = m, .n = n, .k = k};
        if (t.form == VARYING && i) s->m = below(m + 1), s->n = below(n + 1), s->k = below(k + 1);
        s->lda = (t.batch.op_a ? s->k : s->m) + gap, s->ldb = (t.batch.op_b ? s->n : s->k) + gap, s->ldc = s->m + gap;
    }
    return t;
}

void check_random_shapes(int rounds, tw_gemm_gpu *gpu) {
    static const int64_t limits[] = {3, 9, 17, 41};
    for (int round = 0; round < rounds; round++) {
        int64_t limit = limits[round / 4 % 4];
        trial t = draw(round % 4, below(limit), below(limit), below(limit), 1 + below(limit > 9 ? 5 : MOST));
        t.batch.gpu = gpu;
        check(&t);
    }
}
