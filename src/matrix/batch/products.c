/* Real products, for one type and one instruction set. The build defines TW_REAL, TW_REAL_BYTES and TW_PRODUCTS.
 *
 * C is cut into panels of a few vectors' height, and a panel into tiles that fit in registers:
 *
 *     vector 0   | | | | | | | | |   | | | | |   | |      each step of k loads a column of the panel of A,
 *     vector 1   | | | | | | | | |   | | | | |   | |      and multiplies it by one broadcast entry of B a column
 *                    8 columns           4        1
 *
 * There are no masks. The last vector of a panel ends at its last row, and so may overlap the one before; a matrix
 * shorter than one vector uses narrower vectors. */
#include <string.h>

#include "base/array.h"
#include "base/simd.h"
#include "matrix/batch/kernels.h"

typedef TW_REAL real;

#define VECTOR_BYTES TW_VECTOR_BYTES

/* The tiles, as (vectors, columns). Each needs a register for every sum, for every vector of A, and for B. */
#if defined(__AVX512F__) || defined(__aarch64__)
enum { TALLEST = 4, WIDEST = 8 };
#define SHORT_SHAPES(F) F(1, 8) F(1, 4) F(1, 2) F(1, 1) F(2, 8) F(2, 4) F(2, 2) F(2, 1)
#define TALL_SHAPES(F) F(3, 8) F(3, 4) F(3, 2) F(3, 1) F(4, 6) F(4, 4) F(4, 2) F(4, 1)
#else
enum { TALLEST = 3, WIDEST = 8 };
#define SHORT_SHAPES(F) F(1, 8) F(1, 4) F(1, 1) F(2, 6) F(2, 4) F(2, 1)
#define TALL_SHAPES(F) F(3, 4) F(3, 1)
#endif

enum {
    LINE_BYTES = 64,
    PREFETCH_BYTES = 2048, /* how far ahead, at least */
    GROUP_BYTES = 24576,
    PACKED_DEPTH = 128, /* columns of a packed panel of A, which then fits in L1 */
    PACKED_FROM = 64    /* columns of C that repay the packing */
};

#define INLINE static inline __attribute__((always_inline))
#ifdef __SANITIZE_ADDRESS__
#define UNROLLED /* instrumenting every copy would take minutes */
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define WIDE(name) JOIN(name, BYTES)

/* The next bytes of an operand to prefetch, and how many of them fall to each tile. */
typedef struct cursor {
    uintptr_t next, end, share;
} cursor;

/* Tiles of one shape, a fixed step apart: along the columns of one item, or from item to item. */
typedef struct run {
    const real *a, *b;
    real *c;
    int64_t tiles, step_a, step_b, step_c;
    int64_t rows, a_span, a_span_in_fours, lda, b_down, b_across, ldc;
    real alpha, beta;
    bool scales, reads, streaming;
    cursor ahead[3];
} run;

typedef void strip_kernel(run *r);
typedef strip_kernel *strip_table[TALLEST + 1][WIDEST + 1];

/* Each tile fetches its share of later items, so that the traffic is spread over the arithmetic. */
static __attribute__((noinline)) void prefetch(run *r) {
    for (cursor *c = r->ahead; c < r->ahead + 3; c++)
        for (c->end += c->share; c->next < c->end; c->next += LINE_BYTES)
            __builtin_prefetch((const void *)c->next, 0, 2);
}

static cursor cursor_ahead(const void *item, int64_t stride, int64_t tiles) {
    int64_t bytes = stride * TW_REAL_BYTES;
    uintptr_t next = (uintptr_t)item + (uintptr_t)tw_max(bytes, PREFETCH_BYTES);
    return (cursor){next, next, (uintptr_t)(bytes / tiles)};
}

#if VECTOR_BYTES >= 64
#define BYTES 64
#include "matrix/batch/panel.inc"
#endif
#if VECTOR_BYTES >= 32
#define BYTES 32
#include "matrix/batch/panel.inc"
#endif
#define BYTES 16
#include "matrix/batch/panel.inc"
#define BYTES 8
#include "matrix/batch/panel.inc"
#if TW_REAL_BYTES == 4
#define BYTES 4
#include "matrix/batch/panel.inc"
#endif

enum { FULL_LANES = VECTOR_BYTES / TW_REAL_BYTES, PANEL_ROWS = TALLEST * FULL_LANES };

/* By the base-2 logarithm of the lanes in a vector. */
static const strip_table *const tables[] = {
#if TW_REAL_BYTES == 4
    &strips4,
#endif
    &strips8,  &strips16,
#if VECTOR_BYTES >= 32
    &strips32,
#endif
#if VECTOR_BYTES >= 64
    &strips64,
#endif
};

/* `tiles` tiles of `width` columns in every item, starting at column `first`. */
static void multiply_strip(const tw_products *p, strip_kernel *kernel, int64_t first, int64_t width, int64_t tiles) {
    run r; /* the cursors are set only when they are used */
    r.rows = p->m;
    r.a_span = p->k * p->lda;
    r.a_span_in_fours = p->b_down == 1 ? p->k / 4 * 4 * p->lda : 0;
    r.lda = p->lda;
    r.ldc = p->ldc;
    r.b_down = p->b_down;
    r.b_across = p->b_across;
    r.alpha = (real)p->alpha;
    r.beta = (real)p->beta;
    r.scales = p->alpha != 1;
    r.reads = p->beta != 0;
    r.streaming = p->streaming && first == 0;
    if (r.streaming) {
        r.ahead[0] = cursor_ahead(p->a, p->stride_a, tiles);
        r.ahead[1] = cursor_ahead(p->b, p->stride_b, tiles);
        r.ahead[2] = cursor_ahead(p->c, p->stride_c, tiles);
    }
    bool across_items = tiles == 1;
    r.step_a = across_items ? p->stride_a : 0;
    r.step_b = across_items ? p->stride_b : width * p->b_across;
    r.step_c = across_items ? p->stride_c : width * p->ldc;
    for (int64_t item = 0; item < (across_items ? 1 : p->count); item++) {
        r.a = (const real *)p->a + item * p->stride_a;
        r.b = (const real *)p->b + item * p->stride_b + first * p->b_across;
        r.c = (real *)p->c + item * p->stride_c + first * p->ldc;
        r.tiles = across_items ? p->count : tiles;
        kernel(&r);
    }
}

/* Covers the columns of one panel, with the widest tiles first. */
static void multiply_panel(const tw_products *p) {
    int level = 63 - __builtin_clzll((unsigned long long)tw_min(p->m, FULL_LANES));
    strip_kernel *const *by_width = (*tables[level])[(p->m + (1 << level) - 1) >> level];
    for (int64_t width = WIDEST, first = 0; width > 0 && first < p->n; width--) {
        if (!by_width[width] || p->n - first < width) continue;
        int64_t tiles = p->n - first < 2 * width ? 1 : (p->n - first) / width;
        multiply_strip(p, by_width[width], first, width, tiles);
        first += tiles * width;
    }
}

/* Columns of A that lie far apart would fall in the same few sets of the cache. */
static __attribute__((noinline)) void multiply_packed_panel(tw_products p) {
    _Alignas(LINE_BYTES) real packed[PACKED_DEPTH * PANEL_ROWS];
    const real *a = p.a;
    int64_t lda = p.lda, left = p.k;
    p.a = packed;
    p.lda = PANEL_ROWS;
    p.streaming = false;
    for (int64_t parts = (left + PACKED_DEPTH - 1) / PACKED_DEPTH; parts > 0; parts--) {
        p.k = left / parts;
        for (int64_t l = 0; l < p.k; l++) memcpy(packed + l * PANEL_ROWS, a + l * lda, sizeof(real) * PANEL_ROWS);
        multiply_panel(&p);
        a += p.k * lda;
        p.b = (const real *)p.b + p.k * p.b_down;
        p.beta = 1;
        left -= p.k;
    }
}

static void multiply_panels(tw_products *p) {
    for (int64_t left = p->m; left > 0; left -= p->m) {
        p->m = tw_min(left, PANEL_ROWS);
        if (left > p->m && left - p->m <= FULL_LANES) p->m -= FULL_LANES; /* leave the last panel two vectors */
        if (p->m == PANEL_ROWS && p->n >= PACKED_FROM)
            multiply_packed_panel(*p);
        else
            multiply_panel(p);
        p->a = (const real *)p->a + p->m;
        p->c = (real *)p->c + p->m;
        p->streaming = false;
    }
}

/* An item with tiles of several shapes is visited once for each, so items go in groups that stay in L1. */
void TW_PRODUCTS(const tw_products *products) {
    if (products->count == 1 && products->m < PANEL_ROWS) {
        multiply_panel(products);
        return;
    }
    int64_t elements = (products->m + products->n) * products->k + products->m * products->n;
    int64_t group = products->n >= PACKED_FROM ? 1 : tw_max(1, GROUP_BYTES / TW_REAL_BYTES / elements);
    tw_products p = *products;
    for (int64_t done = 0; done < products->count; done += group) {
        p.m = products->m;
        p.streaming = products->streaming;
        p.count = tw_min(group, products->count - done);
        p.a = (const real *)products->a + done * p.stride_a;
        p.b = (const real *)products->b + done * p.stride_b;
        p.c = (real *)products->c + done * p.stride_c;
        multiply_panels(&p);
    }
}
