/* What rule.h needs, for the widest vector of words that this file is compiled for. */
#ifndef TW_APPS_ISING_WORDS_H
#define TW_APPS_ISING_WORDS_H

#include <string.h>

#include "base/simd.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

enum { WIDTH = TW_VECTOR_BYTES / 4 };

typedef unsigned word __attribute__((vector_size(4 * WIDTH)));

#define TW_FUNCTION static inline __attribute__((always_inline))
#define TW_UNROLL _Pragma("GCC unroll 16")

TW_FUNCTION word splat(unsigned x) {
    return (word){0} + x;
}

TW_FUNCTION word load(const unsigned *from) {
    word x;
    memcpy(&x, from, sizeof x);
    return x;
}

#if defined(__AVX512F__)

TW_FUNCTION word if_shared(word a, word b, word yes, word no) {
    return (word)_mm512_mask_blend_epi32(_mm512_test_epi32_mask((__m512i)a, (__m512i)b), (__m512i)no, (__m512i)yes);
}

TW_FUNCTION word if_below(word a, word b, word yes) {
    return (word)_mm512_maskz_mov_epi32(_mm512_cmplt_epu32_mask((__m512i)a, (__m512i)b), (__m512i)yes);
}

TW_FUNCTION int is_any(word a) {
    return _mm512_test_epi32_mask((__m512i)a, (__m512i)a) != 0;
}

#else

TW_FUNCTION word if_shared(word a, word b, word yes, word no) {
    return yes ^ ((word)((a & b) == 0) & (yes ^ no));
}

TW_FUNCTION word if_below(word a, word b, word yes) {
    return (word)(a < b) & yes;
}

TW_FUNCTION int is_any(word a) {
    typedef long long pairs __attribute__((vector_size(sizeof a)));
#if defined(__AVX2__)
    return !__builtin_ia32_ptestz256((pairs)a, (pairs)a);
#else
    return (((pairs)a)[0] | ((pairs)a)[1]) != 0;
#endif
}

#endif

TW_FUNCTION word count_ones(word a) {
#if defined(__AVX512VPOPCNTDQ__)
    return (word)_mm512_popcnt_epi32((__m512i)a);
#else
    a -= a >> 1 & 0x55555555U;
    a = (a & 0x33333333U) + (a >> 2 & 0x33333333U);
    return ((a + (a >> 4)) & 0x0f0f0f0fU) * 0x01010101U >> 24;
#endif
}

#endif
