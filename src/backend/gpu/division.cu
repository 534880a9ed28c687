/* Correctly rounded division and square roots with no branch. It follows gpu/prelude.cu.
 *
 * CUDA's own have a branch each, which keeps the cells of a thread from overlapping, and they call a slow routine for
 * a zero or a tiny operand, of which a field at rest is full. These scale their operands into a safe range, and then
 * take Newton's steps from the hardware's estimate. */
#ifdef __OPENCL_VERSION__
#define quotient(a, b) ((a) / (b))
#define square_root(a) sqrt(a)
#else

/* The top 32 bits of a number hold its sign and its exponent. */
#define LOW_BITS (REAL_BITS - 32)
#define EXPONENT_UNIT (1U << (MANTISSA_BITS - LOW_BITS))
#define EXPONENT_MASK ((2 * EXPONENT_BIAS + 1) * EXPONENT_UNIT)
#define TOP_OF_ONE (EXPONENT_BIAS * EXPONENT_UNIT)

TW_FUNCTION unsigned exponent_bits(real a) {
    return (unsigned)(as_word(a) >> LOW_BITS) & EXPONENT_MASK;
}

TW_FUNCTION real from_top(unsigned top) {
    return as_real((word)top << LOW_BITS);
}

TW_FUNCTION real with_exponent_bits(real a, unsigned bits) {
    return as_real((as_word(a) & ~((word)EXPONENT_MASK << LOW_BITS)) | (word)bits << LOW_BITS);
}

#if REAL_BITS == 32
TW_FUNCTION real reciprocal(real a) {
    real r;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a));
    return fma(r, fma(-a, r, 1.0F), r);
}

TW_FUNCTION real reciprocal_root(real a) {
    real r;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a));
    return r;
}
#else
/* The estimates have 20 bits, so the first step of each is of third order. The lowest bit is set so that a mantissa of
 * all ones does not end on a tie. */
TW_FUNCTION real reciprocal(real a) {
    real r;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(a));
    r = as_real(as_word(r) >> 32 << 32 | 1);
    const real error = fma(-a, r, 1.0);
    r = fma(r, fma(error, error, error), r);
    return fma(r, fma(-a, r, 1.0), r);
}

TW_FUNCTION real reciprocal_root(real a) {
    real r;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(a));
    r = as_real(as_word(r) >> 32 << 32 | (as_word(a) >> 32));
    const real error = fma(a, -(r * r), 1.0);
    return fma(fma(error, 0.375, 0.5), r * error, r);
}
#endif

/* The mantissas give a quotient between 1/4 and 1. The power of two that it then needs is applied in two parts, so that
 * nothing overflows or underflows unless the result does. Zeros and infinities come out of those parts by themselves.
 * A denormal numerator counts as zero, as on the CPU. A denormal double can pass a test such as `b > 0`, so as a
 * denominator it keeps its value. */
TW_FUNCTION real quotient(real a, real b) {
    if (REAL_BITS == 64 && !exponent_bits(b)) {
        a *= (real)0x1p64;
        b *= (real)0x1p64;
    }
    const real above = with_exponent_bits(a, TOP_OF_ONE), below = with_exponent_bits(b, TOP_OF_ONE + EXPONENT_UNIT);
    const real r = reciprocal(below), guess = above * r, rounded = fma(r, fma(-below, guess, above), guess);
    const real up = from_top(max(exponent_bits(a), TOP_OF_ONE)), down = from_top(min(exponent_bits(a), TOP_OF_ONE));
    const real scaled = rounded * up * (down * from_top(exponent_bits(b) ^ EXPONENT_MASK));
    return (a != a) | (b != b) ? from_top(EXPONENT_MASK | EXPONENT_UNIT / 2) : scaled;
}

TW_FUNCTION real square_root(real a) {
    const real lift = (real)(REAL_BITS == 32 ? 0x1p32 : 0x1p64);
    const bool is_small = a < 1;
    const real x = a * (is_small ? lift * lift : 1 / (lift * lift)), r = reciprocal_root(x), guess = x * r;
    const real root = (x == 0) | (x > LARGEST) ? x : fma(fma(-guess, guess, x), r * (real)0.5, guess);
    return root * (is_small ? 1 / lift : lift);
}
#endif
