/* Packs an operand for the micro-kernels: transposes or conjugates it, or expands a complex matrix into a real one.
 * Each loop is inlined for each type. */
#include "matrix/batch/pack.h"

#define INLINE static inline __attribute__((always_inline))

/* Calls an inline function with its type as a constant, so that each type gets a loop of its own. */
#define WITH_CONSTANT(dtype, function, ...)                                                                            \
    switch (dtype) {                                                                                                   \
    case TW_FLOAT32: function(TW_FLOAT32, __VA_ARGS__); break;                                                         \
    case TW_FLOAT64: function(TW_FLOAT64, __VA_ARGS__); break;                                                         \
    case TW_COMPLEX64: function(TW_COMPLEX64, __VA_ARGS__); break;                                                     \
    default: function(TW_COMPLEX128, __VA_ARGS__);                                                                     \
    }

typedef struct number {
    double re, im;
} number;

INLINE number get(tw_dtype dtype, const void *data, int64_t at) {
    const float *narrow = data;
    const double *wide = data;
    switch (dtype) {
    case TW_FLOAT32: return (number){narrow[at], 0};
    case TW_FLOAT64: return (number){wide[at], 0};
    case TW_COMPLEX64: return (number){narrow[2 * at], narrow[2 * at + 1]};
    default: return (number){wide[2 * at], wide[2 * at + 1]};
    }
}

INLINE void put(tw_dtype dtype, void *data, int64_t at, number x) {
    float *narrow = data;
    double *wide = data;
    switch (dtype) {
    case TW_FLOAT32: narrow[at] = (float)x.re; break;
    case TW_FLOAT64: wide[at] = x.re; break;
    case TW_COMPLEX64:
        narrow[2 * at] = (float)x.re;
        narrow[2 * at + 1] = (float)x.im;
        break;
    default: {
        wide[2 * at] = x.re;
        wide[2 * at + 1] = x.im;
    }
    }
}

INLINE number entry(tw_dtype dtype, tw_gemm_op op, const void *data, int64_t ld, int64_t row, int64_t column) {
    number x = get(dtype, data, op == TW_GEMM_PLAIN ? row + column * ld : column + row * ld);
    return (number){x.re, op == TW_GEMM_ADJOINT ? -x.im : x.im};
}

INLINE number times(const double factor[2], number x) {
    if (factor[1] == 0) return (number){factor[0] * x.re, factor[0] * x.im};
    return (number){factor[0] * x.re - factor[1] * x.im, factor[0] * x.im + factor[1] * x.re};
}

/* A few rows at a time, so that the lines which a transpose reads stay in L1 whatever their distance. */
INLINE void pack(tw_dtype dtype, tw_gemm_op op, int64_t rows, int64_t columns, const void *from, int64_t ld, void *to) {
    enum { ROWS_AT_ONCE = 8 };
    for (int64_t top = 0; top < rows; top += ROWS_AT_ONCE)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = top; i < (top + ROWS_AT_ONCE < rows ? top + ROWS_AT_ONCE : rows); i++)
                put(dtype, to, i + j * rows, entry(dtype, op, from, ld, i, j));
}

INLINE void pack_as_real(tw_dtype dtype, tw_gemm_op op, const double alpha[2], int64_t rows, int64_t columns,
                         const void *from, int64_t ld, void *to) {
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++) {
            number x = times(alpha, entry(dtype, op, from, ld, i, j));
            put(dtype, to, i + 2 * j * rows, x);
            put(dtype, to, i + (2 * j + 1) * rows, (number){-x.im, x.re});
        }
}

INLINE void scale(tw_dtype dtype, const double beta[2], int64_t rows, int64_t columns, void *c, int64_t ld) {
    bool zero = beta[0] == 0 && beta[1] == 0;
    for (int64_t j = 0; j < columns; j++)
        for (int64_t at = j * ld; at < j * ld + rows; at++)
            put(dtype, c, at, zero ? (number){0, 0} : times(beta, get(dtype, c, at)));
}

void tw_gemm_pack(tw_dtype dtype, tw_gemm_op op, int64_t rows, int64_t columns, const void *from, int64_t ld,
                  void *to) {
    WITH_CONSTANT(dtype, pack, op, rows, columns, from, ld, to);
}

void tw_gemm_pack_as_real(tw_dtype dtype, tw_gemm_op op, const double alpha[2], int64_t rows, int64_t columns,
                          const void *from, int64_t ld, void *to) {
    if (dtype == TW_COMPLEX64)
        pack_as_real(TW_COMPLEX64, op, alpha, rows, columns, from, ld, to);
    else
        pack_as_real(TW_COMPLEX128, op, alpha, rows, columns, from, ld, to);
}

void tw_gemm_scale(tw_dtype dtype, const double beta[2], int64_t rows, int64_t columns, void *c, int64_t ld) {
    WITH_CONSTANT(dtype, scale, beta, rows, columns, c, ld);
}
