/* The kernels for vectors of BYTES bytes. products.c includes this once for each width. */
#define VECTOR WIDE(vector)
#if BYTES == TW_REAL_BYTES
typedef real VECTOR;
#else
typedef real VECTOR __attribute__((vector_size(BYTES), aligned(TW_REAL_BYTES)));
#endif

/* A column is read whole before any of it is written, because its last two vectors may overlap. */
INLINE void WIDE(store)(const run *r, VECTOR sum[][TALLEST], int height, int width, const int64_t *offset, real *c,
                        bool reads) {
    const real beta = r->beta;
    const int64_t ldc = r->ldc;
    UNROLLED for (int j = 0; j < width; j++, c += ldc) {
        __asm__("" : "+r"(c)); /* or the compiler keeps an address for every column, and runs out of registers */
        UNROLLED for (int i = 0; i < height; i++) {
            if (reads) sum[j][i] += beta * *(const VECTOR *)(c + offset[i]);
        }
        UNROLLED for (int i = 0; i < height; i++) * (VECTOR *)(c + offset[i]) = sum[j][i];
    }
}

/* In a tile one vector high, each multiplication reads its own entry of B, and on x86 an address of two registers would
 * cost it a second slot in the pipeline. So while B's columns are contiguous, each has a pointer of its own. */
INLINE void WIDE(sum_in_fours)(VECTOR sum[][TALLEST], int width, const run *r, const real **a, const real **b) {
    const real *columns[WIDEST], *column = *b, *end = *a + r->a_span_in_fours;
    const int64_t across = r->b_across, lda = r->lda;
    UNROLLED for (int j = 0; j < width; j++, column += across) columns[j] = column;
    do {
        UNROLLED for (int j = 0; j < width; j++) __asm__("" : "+r"(columns[j]));
        UNROLLED for (int l = 0; l < 4; l++, *a += lda) {
            __asm__("" : "+r"(*a));
            UNROLLED for (int j = 0; j < width; j++) sum[j][0] += *(const VECTOR *)*a * columns[j][l];
        }
        UNROLLED for (int j = 0; j < width; j++) columns[j] += 4;
    } while (*a != end);
    *b = columns[0];
}

/* `height` vectors by `width` columns of C, both constants, summed in registers. */
INLINE void WIDE(tile)(const run *r, int height, int width, int64_t across) {
    enum { LANES = BYTES / TW_REAL_BYTES };
    int64_t offset[TALLEST];
    UNROLLED for (int i = 0; i < height; i++) offset[i] = i && i == height - 1 ? r->rows - LANES : i * LANES;
    VECTOR sum[WIDEST][TALLEST];
    UNROLLED for (int j = 0; j < width; j++) {
        UNROLLED for (int i = 0; i < height; i++) sum[j][i] = (VECTOR){0};
    }

    const real *a = r->a, *b = r->b, *end = a + r->a_span;
    if (height == 1 && width == WIDEST && r->a_span_in_fours) WIDE(sum_in_fours)(sum, width, r, &a, &b);
    for (; a != end; a += r->lda, b += r->b_down) {
        VECTOR column[TALLEST];
        UNROLLED for (int i = 0; i < height; i++) column[i] = *(const VECTOR *)(a + offset[i]);
        UNROLLED for (int j = 0; j < width; j++) {
            UNROLLED for (int i = 0; i < height; i++) sum[j][i] += column[i] * b[j * across];
        }
    }

    if (r->scales) {
        UNROLLED for (int j = 0; j < width; j++) {
            UNROLLED for (int i = 0; i < height; i++) sum[j][i] *= r->alpha;
        }
    }
    if (r->reads)
        WIDE(store)(r, sum, height, width, offset, r->c, true);
    else
        WIDE(store)(r, sum, height, width, offset, r->c, false);
}

INLINE void WIDE(strip)(run *r, int height, int width) {
    const int64_t across = r->b_across;
    do {
        if (r->streaming) prefetch(r);
        WIDE(tile)(r, height, width, height == 1 ? r->b_across : across);
        r->a += r->step_a;
        r->b += r->step_b;
        r->c += r->step_c;
        __asm__("" : : "r"(r) : "memory"); /* reading the run again is cheaper than spilling a copy of it */
    } while (--r->tiles);
}

#define STRIP(height, width)                                                                                           \
    static void JOIN(WIDE(strip), _##height##x##width)(run * r) {                                                      \
        WIDE(strip)(r, height, width);                                                                                 \
    }
#define ENTRY(height, width) [height][width] = JOIN(WIDE(strip), _##height##x##width),

#if BYTES == VECTOR_BYTES
#define SHAPES(F) SHORT_SHAPES(F) TALL_SHAPES(F)
#else
#define SHAPES(F) SHORT_SHAPES(F)
#endif
SHAPES(STRIP)
static const strip_table WIDE(strips) = {SHAPES(ENTRY)};

#undef SHAPES
#undef ENTRY
#undef STRIP
#undef VECTOR
#undef BYTES
