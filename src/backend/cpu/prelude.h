/* The start of every generated file, after REAL_BITS is defined: vectors as wide as the host's, and the primitive
 * operations on them. It includes no headers, which would take longer to compile than the kernels do. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__) && defined(__FMA__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#if REAL_BITS == 32
typedef float real;
typedef int word;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define LIBM(name) __builtin_##name##f
#define X86(before, after) __builtin_ia32_##before##ps##after
#define ALIGN __builtin_ia32_alignd512_mask
#define PACKED "ps"
#define NEON ".4s"
#else
typedef double real;
typedef long long word;
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define LIBM(name) __builtin_##name
#define X86(before, after) __builtin_ia32_##before##pd##after
#define ALIGN __builtin_ia32_alignq512_mask
#define PACKED "pd"
#define NEON ".2d"
#endif

#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE _Pragma("GCC unroll 16") for (int lane = 0; lane < LANES; lane++)
/* No compiler can be trusted to turn a loop over lanes into one instruction. gcc's builtins for x86 are stable, but
 * clang's come and go, so it and NEON get the instructions by name. */
#if defined(__GNUC__) && !defined(__clang__) && VECTOR_BYTES > 16
#define BY_BUILTIN VECTOR_BYTES
#else
#define BY_BUILTIN 0
#endif

typedef long long whole;
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(1)));
typedef word mask __attribute__((vector_size(VECTOR_BYTES)));
typedef unsigned edge; /* a bit for each lane that is inside the box */
#define ALL_LANES ((1U << LANES) - 1)
#define SURELY_ALL(lanes) (__builtin_constant_p(lanes) && (lanes) == ALL_LANES)

INLINE vec splat(real value) {
    return value - (vec){0};
}

/* Conditions. gcc does not turn a selection by bits into a blend, nor keep a condition in AVX-512's mask registers. */
#if BY_BUILTIN == 64
typedef __typeof__(X86(cmp, 512_mask)((vec){0}, (vec){0}, 0, 0, 4)) truth;
#define COMPARISON(name, operator, predicate)                                                                          \
    INLINE truth name(vec a, vec b) {                                                                                  \
        return X86(cmp, 512_mask)(a, b, predicate, -1, 4);                                                             \
    }
#else
typedef mask truth;
#define COMPARISON(name, operator, predicate)                                                                          \
    INLINE truth name(vec a, vec b) {                                                                                  \
        return a operator b;                                                                                           \
    }
#endif
COMPARISON(is_less, <, 1)
COMPARISON(is_less_or_equal, <=, 2)
COMPARISON(is_equal, ==, 0)
COMPARISON(is_unequal, !=, 4)

INLINE vec where(truth condition, vec a, vec b) {
#if BY_BUILTIN == 64
    return X86(blendm, _512_mask)(b, a, condition);
#elif BY_BUILTIN == 32
    return X86(blendv, 256)(b, a, (vec)condition);
#else
    return (vec)((condition & (mask)a) | (~condition & (mask)b));
#endif
}

/* Each gives b if either is NaN, or if they are equal. */
#if BY_BUILTIN == 64
#define CHOICE(name, instruction, test)                                                                                \
    INLINE vec name(vec a, vec b) {                                                                                    \
        return X86(instruction, 512_mask)(a, b, a, -1, 4);                                                             \
    }
#elif BY_BUILTIN == 32
#define CHOICE(name, instruction, test)                                                                                \
    INLINE vec name(vec a, vec b) {                                                                                    \
        return X86(instruction, 256)(a, b);                                                                            \
    }
#else
#define CHOICE(name, instruction, test)                                                                                \
    INLINE vec name(vec a, vec b) {                                                                                    \
        return where(test, a, b);                                                                                      \
    }
#endif
CHOICE(first_if_less, min, is_less(a, b))
CHOICE(first_if_greater, max, is_less(b, a))

INLINE vec look_up(const double *list, vec index) {
    EACH_LANE index[lane] = (real)list[(int)index[lane]];
    return index;
}

INLINE vec fused(vec a, vec b, vec c) {
#if __clang_major__ >= 17
    return __builtin_elementwise_fma(a, b, c);
#elif VECTOR_BYTES == 64
    return X86(vfmadd, 512_mask)(a, b, c, -1, 4);
#elif VECTOR_BYTES == 32
    return X86(vfmadd, 256)(a, b, c);
#elif defined(__aarch64__)
    __asm__("fmla %0" NEON ", %1" NEON ", %2" NEON : "+w"(c) : "w"(a), "w"(b));
    return c;
#else
    EACH_LANE c[lane] = LIBM(fma)(a[lane], b[lane], c[lane]);
    return c;
#endif
}

INLINE vec vec_sqrt(vec a) {
#if BY_BUILTIN == 64
    return X86(sqrt, 512_mask)(a, a, -1, 4);
#elif BY_BUILTIN == 32
    return X86(sqrt, 256)(a);
#elif VECTOR_BYTES > 16
    __asm__("vsqrt" PACKED " %1, %0" : "=v"(a) : "v"(a));
    return a;
#elif defined(__aarch64__)
    __asm__("fsqrt %0" NEON ", %1" NEON : "=w"(a) : "w"(a));
    return a;
#else
    EACH_LANE a[lane] = LIBM(sqrt)(a[lane]);
    return a;
#endif
}

INLINE vec vec_floor(vec a) {
#if BY_BUILTIN == 64
    return X86(rndscale, _mask)(a, 9, a, -1, 4);
#elif VECTOR_BYTES == 32
    return X86(round, 256)(a, 9);
#elif VECTOR_BYTES == 64
    __asm__("vrndscale" PACKED " $9, %1, %0" : "=v"(a) : "v"(a));
    return a;
#elif defined(__aarch64__)
    __asm__("frintm %0" NEON ", %1" NEON : "=w"(a) : "w"(a));
    return a;
#else
    EACH_LANE a[lane] = LIBM(floor)(a[lane]);
    return a;
#endif
}

INLINE vec vec_abs(vec a) {
    return (vec)((mask)a & ~(mask)splat((real)-0.0));
}

/* Adding 2^MANTISSA_BITS moves a small whole number into the lowest bits, and back. */
#define WHOLE_SHIFT ((real)((word)1 << MANTISSA_BITS))

INLINE vec vec_power_of_two(vec n) {
    return (vec)(((mask)(n + (WHOLE_SHIFT + EXPONENT_BIAS)) & (2 * EXPONENT_BIAS + 1)) << MANTISSA_BITS);
}

INLINE vec vec_exponent(vec a) {
    return (vec)(((mask)a >> MANTISSA_BITS & (2 * EXPONENT_BIAS + 1)) | (mask)splat(WHOLE_SHIFT)) -
           (WHOLE_SHIFT + EXPONENT_BIAS);
}

INLINE vec vec_mantissa(vec a) {
    return (vec)(((mask)a & (((word)1 << MANTISSA_BITS) - 1)) | (mask)splat(1));
}

INLINE whole wrap(whole index, whole period) {
    return index >= 0 && index < period ? index : (index % period + period) % period;
}

/* Random numbers: base/philox.h, with each of its words in the lower half of a wide lane. Upper halves are ignored. */
typedef unsigned long long wide __attribute__((vector_size(VECTOR_BYTES)));
#define WIDE_LANES (VECTOR_BYTES / 8)

INLINE wide times(wide a, unsigned factor) {
#if VECTOR_BYTES > 16
    __asm__("vpmuludq %2, %1, %0" : "=v"(a) : "v"(a), "v"((wide){0} + factor));
#elif defined(__aarch64__)
    __asm__("xtn %0.2s, %0.2d\n\tumull %0.2d, %0.2s, %1.2s" : "+&w"(a) : "w"((wide){0} + factor * 0x100000001ULL));
#else
    a = (a & 0xffffffff) * factor;
#endif
    return a;
}

/* For the points k, k + stride, ... of a row. A period of 0 means that it does not wrap. */
INLINE wide random_bits(const whole *clock, int stream, whole i, whole j, whole k, int stride, whole period) {
    wide c = {0};
#pragma GCC unroll 8
    for (int lane = 0; lane < WIDE_LANES; lane++) c[lane] = lane * stride;
    c += k;
    if (__builtin_expect(period && (k < 0 || k + LANES > period), 0)) {
        whole wrapped[WIDE_LANES];
        for (int lane = 0; lane < WIDE_LANES; lane++) wrapped[lane] = wrap(k + lane * stride, period);
        __builtin_memcpy(&c, wrapped, sizeof c);
    }
    wide a = (wide){0} + i, b = (wide){0} + j, d = (wide){0} + clock[1], key0 = (wide){0} + clock[0];
    wide key1 = times((a ^ b ^ c) >> 32, 0xc2b2ae35) +
                ((unsigned)(clock[0] >> 32) * 0x9e3779b1 + (unsigned)(clock[1] >> 32) * 0x85ebca6b + stream);
#pragma GCC unroll 10
    for (int round = 0; round < 10; round++) {
        wide first = times(a, 0xd2511f53), second = times(c, 0xcd9e8d57);
        a = second >> 32 ^ (b ^ key0);
        b = second;
        c = first >> 32 ^ (d ^ key1);
        d = first;
        key0 += 0x9e3779b9;
        key1 += 0xbb67ae85;
    }
    return a << 32 | (b & 0xffffffff);
}

/* The leading bits become the mantissa of a number from 1 to 2, and the subtraction is exact. */
static __attribute__((noinline, unused)) vec vec_random(const whole *clock, int stream, whole i, whole j, whole k,
                                                        whole period) {
#if REAL_BITS == 32
    wide mantissas = random_bits(clock, stream, i, j, k, 2, period) >> 41 |
                     random_bits(clock, stream, i, j, k + 1, 2, period) >> 41 << 32;
#else
    wide mantissas = random_bits(clock, stream, i, j, k, 1, period) >> 12;
#endif
    return (vec)((mask)mantissas | (mask)splat(1)) - (1 - 1 / (2 * WHOLE_SHIFT));
}

INLINE edge edge_of(whole k, whole lo, whole hi) {
    edge lanes = hi - k < LANES ? (1U << (hi - k)) - 1 : ALL_LANES;
    return k < lo ? lanes >> (lo - k) << (lo - k) : lanes;
}

/* The same for any k, not just one whose vector meets the range. */
INLINE edge lanes_within(whole k, whole lo, whole hi) {
    return k + LANES <= lo || k >= hi ? 0 : edge_of(k, lo, hi);
}

INLINE truth in_box(edge lanes) {
#if BY_BUILTIN == 64
    return (truth)lanes;
#else
    mask bits = {0};
    EACH_LANE bits[lane] = (word)1 << lane;
    return (bits & (word)lanes) != 0;
#endif
}

/* Stays 0 while every value is finite, and is NaN from then on. */
INLINE vec watch(vec so_far, vec value, edge lanes) {
#if BY_BUILTIN == 64
    return X86(vfmadd, 512_mask3)(value, splat(0), so_far, lanes, 4);
#else
    return fused(SURELY_ALL(lanes) ? value : (vec)((mask)value & in_box(lanes)), splat(0), so_far);
#endif
}

/* Each lane's greatest value so far, and 0 in each lane until it meets a NaN. */
typedef struct extreme {
    vec value;
    vec unordered __attribute__((aligned(64)));
} extreme;

INLINE void keep_greatest(extreme *greatest, vec value, edge lanes) {
    if (!SURELY_ALL(lanes)) value = where(in_box(lanes), value, greatest->value);
    greatest->value = first_if_greater(value, greatest->value);
    greatest->unordered = where(is_unequal(value, value), value, greatest->unordered);
}

INLINE void save_extreme(extreme *to, extreme from) {
    to->value = from.value;
    to->unordered = from.unordered; /* the host reads the padding too */
}

INLINE int all_finite(vec watched) {
#if BY_BUILTIN == 64
    return !X86(cmp, 512_mask)(watched, watched, 3 /* unordered */, -1, 4);
#elif BY_BUILTIN == 32
    return !X86(movmsk, 256)((vec)(watched != watched));
#else
    union {
        vec lanes;
        unsigned long long words[VECTOR_BYTES / 8];
    } bits = {watched};
    unsigned long long any = 0;
#pragma GCC unroll 8
    for (int i = 0; i < VECTOR_BYTES / 8; i++) any |= bits.words[i];
    return !any;
#endif
}

static __attribute__((noinline, unused)) vec fmod_by_lane(vec a, vec b) {
    for (int lane = 0; lane < LANES; lane++) a[lane] = (real)__builtin_fmod(a[lane], b[lane]);
    return a;
}

/* A quotient below 2^MANTISSA_BITS has the right floor or one more, and either remainder is exact unless it is
 * denormal. Any other vector goes to the C library. */
INLINE vec vec_fmod(vec a, vec b) {
    vec size = vec_abs(a), divisor = vec_abs(b), times = vec_floor(size / divisor);
    vec rest = fused(-times, divisor, size);
    rest = where(is_less(rest, splat(0)), rest + divisor, rest);
    truth is_exact = is_less(times, splat(WHOLE_SHIFT)) &
                     is_less(vec_power_of_two(splat(MANTISSA_BITS + 1 - EXPONENT_BIAS)), divisor);
    if (__builtin_expect(!all_finite(where(is_exact, rest * 0, splat(__builtin_nanf("")))), 0))
        return fmod_by_lane(a, b);
    return where(is_equal(times, splat(0)), a, (vec)((mask)rest | ((mask)a ^ (mask)size)));
}

INLINE vec load_real(const real *from) {
    return *(const unaligned_vec *)from;
}

/* The vector that starts `skipped` lanes into `first`, and goes on into `second`. */
#if LANES == 2
#define LANES_FROM(n) n, n + 1
#elif LANES == 4
#define LANES_FROM(n) n, n + 1, n + 2, n + 3
#else
#define EIGHT_FROM(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
#if LANES == 8
#define LANES_FROM(n) EIGHT_FROM(n)
#else
#define LANES_FROM(n) EIGHT_FROM(n), EIGHT_FROM(n + 8)
#endif
#endif
#if BY_BUILTIN == 64
#define SPLICE(first, second, skipped) ((vec)ALIGN((mask)(second), (mask)(first), skipped, (mask){0}, -1))
#elif defined(__clang__)
#define SPLICE(first, second, skipped) __builtin_shufflevector(first, second, LANES_FROM((skipped)))
#else
#define SPLICE(first, second, skipped) __builtin_shuffle(first, second, (mask){LANES_FROM((skipped))})
#endif

/* A load of 64 bytes that is not aligned straddles two cache lines, and costs more than picking its lanes out of two
 * aligned ones, which its neighbours share. */
#if VECTOR_BYTES == 64
#define LOAD_SHIFTED(load, from, shift)                                                                                \
    SPLICE(load(from + (shift & -LANES)), load(from + (shift & -LANES) + LANES), shift &(LANES - 1))
#else
#define LOAD_SHIFTED(load, from, shift) load(from + shift)
#endif

/* gcc loads a value again for each of its uses, unless it cannot tell where the value came from. */
#if BY_BUILTIN == 32
#define HOLD(value) __asm__("" : "+x"(value))
#else
#define HOLD(value)
#endif

/* The lanes are adjacent. Up to Zen 3 a masked store runs from microcode, and two overlapping moves are faster. */
INLINE void store_lanes(real *to, vec value, edge lanes) {
#if VECTOR_BYTES == 64
    X86(storeu, 512_mask)(to, value, lanes);
#elif VECTOR_BYTES == 32 && (defined(__tune_znver1__) || defined(__tune_znver2__) || defined(__tune_znver3__))
#define MOVE_ENDS(size)                                                                                                \
    __builtin_memcpy(target, source, size), __builtin_memcpy(target + bytes - size, source + bytes - size, size)
    if (!lanes) return;
    int first = __builtin_ctz(lanes), bytes = __builtin_popcount(lanes) * sizeof(real);
    char *target = (char *)(to + first), *source = (char *)&value + first * sizeof(real);
    if (bytes >= 16)
        MOVE_ENDS(16);
    else if (bytes >= 8)
        MOVE_ENDS(8);
    else
        __builtin_memcpy(target, source, 4);
#elif VECTOR_BYTES == 32
    X86(maskstore, 256)((vec *)to, in_box(lanes), value);
#else
    EACH_LANE if (lanes >> lane & 1) to[lane] = value[lane];
#endif
}

INLINE void store_real(real *to, vec value, edge lanes) {
    if (VECTOR_BYTES == 64 ? SURELY_ALL(lanes) : lanes == ALL_LANES)
        *(vec *)to = value;
    else
        store_lanes(to, value, lanes);
}

/* A store that goes round the caches. Other threads see it after the next barrier. */
INLINE void stream_real(real *to, vec value, edge lanes) {
#if VECTOR_BYTES >= 32
    if (lanes == ALL_LANES) {
        __asm__("vmovntps %1, %0" : "=m"(*(vec *)to) : "v"(value));
        return;
    }
#endif
    store_real(to, value, lanes);
}

#if REAL_BITS == 32
typedef unsigned short half;
typedef short halves __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1)));

#if BY_BUILTIN == 64 && defined(__AVX512BW__) && defined(__AVX512VL__)
#define PERMUTES_HALVES 1
#else
#define PERMUTES_HALVES 0
#endif

INLINE void store_halves(half *to, halves value, edge lanes) {
    if (lanes == ALL_LANES)
        *(halves *)to = value;
    else
#if PERMUTES_HALVES
        __builtin_ia32_storedquhi256_mask((void *)to, value, lanes);
#else
        for (int lane = 0; lane < LANES; lane++)
            if (lanes >> lane & 1) to[lane] = (half)value[lane];
#endif
}

typedef unsigned singles __attribute__((vector_size(VECTOR_BYTES)));

INLINE vec load_bf16(const half *from) {
    vec value;
#if PERMUTES_HALVES
    __asm__("vpermw %g1, %2, %0%{%3%}%{z%}"
            : "=v"(value)
            : "v"(*(const halves *)from), "v"((singles){LANES_FROM(0)} << 16), "Yk"(0xaaaaaaaa));
#elif VECTOR_BYTES > 16
    __asm__("vpmovzxwd %1, %0" : "=v"(value) : "vm"(*(const halves *)from));
    value = (vec)((singles)value << 16);
#elif defined(__aarch64__)
    __asm__("shll %0.4s, %1.4h, #16" : "=w"(value) : "w"(*(const halves *)from));
#else
    value = (vec)(__builtin_convertvector(*(const halves *)from, singles) << 16);
#endif
    return value;
}

INLINE void store_bf16(half *to, vec value, edge lanes) {
    singles rounded = (singles)value + 0x7fff + ((singles)value >> 16 & 1);
    rounded = (singles)where(is_equal(value, value), (vec)rounded, splat(__builtin_nanf("")));
    halves upper;
#if VECTOR_BYTES == 64
    __asm__("vpmovdw %1, %0" : "=v"(upper) : "v"(rounded >> 16));
#elif defined(__aarch64__)
    __asm__("shrn %0.4h, %1.4s, #16" : "=w"(upper) : "w"(rounded));
#else
    upper = __builtin_convertvector(rounded >> 16, halves);
#endif
    store_halves(to, upper, lanes);
}

INLINE vec load_f16(const half *from) {
    vec value = {0};
#if BY_BUILTIN == 64
    value = __builtin_ia32_vcvtph2ps512_mask(*(const halves *)from, splat(0), -1, 4);
#elif BY_BUILTIN == 32 && defined(__F16C__)
    value = __builtin_ia32_vcvtph2ps256(*(const halves *)from);
#elif VECTOR_BYTES > 16 && defined(__F16C__)
    __asm__("vcvtph2ps %1, %0" : "=v"(value) : "v"(*(const halves *)from));
#elif defined(__aarch64__)
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(value) : "w"(*(const halves *)from));
#else
    for (int lane = 0; lane < LANES; lane++) value[lane] = tw_f16_decode(from[lane]);
#endif
    return value;
}

INLINE void store_f16(half *to, vec value, edge lanes) {
    halves rounded = {0};
#if BY_BUILTIN == 64
    rounded = __builtin_ia32_vcvtps2ph512_mask(value, 0, (halves){0}, -1);
#elif BY_BUILTIN == 32 && defined(__F16C__)
    rounded = __builtin_ia32_vcvtps2ph256(value, 0);
#elif VECTOR_BYTES > 16 && defined(__F16C__)
    __asm__("vcvtps2ph $0, %1, %0" : "=v"(rounded) : "v"(value));
#elif defined(__aarch64__)
    __asm__("fcvtn %0.4h, %1.4s" : "=w"(rounded) : "w"(value));
#else
    for (int lane = 0; lane < LANES; lane++) rounded[lane] = (short)tw_f16_encode(value[lane]);
#endif
    store_halves(to, rounded, lanes);
}
#endif
