/* The kernel of test_division.c. */

/* A quarter of the exponents lie at an end of the range, and half of the mantissas are nearly all zeros or ones. */
TW_FUNCTION real any_number(u64 bits, unsigned choice) {
    const word mantissa_mask = ((word)1 << MANTISSA_BITS) - 1, last = 2 * EXPONENT_BIAS + 1;
    const word few = choice >> 8 & 3;
    word exponent = (word)(choice >> 12) & last, mantissa = (word)bits & mantissa_mask;
    if ((choice & 7) < 2) exponent = choice & 1 ? last - (choice >> 10 & 3) : choice >> 10 & 3;
    if (choice & 8) mantissa = choice & 16 ? mantissa_mask - few : few;
    return as_real((word)(bits >> 63) << (REAL_BITS - 1) | exponent << MANTISSA_BITS | mantissa);
}

TW_FUNCTION bool differs(real found, real wanted) {
    return wanted != wanted ? found == found : as_word(found) != as_word(wanted);
}

/* The hardware keeps denormal doubles and the CPU does not, so quotients that are that small may be either. */
TW_FUNCTION bool is_nearly_denormal(real a) {
    return a != 0 && fabs(a) <= from_top(EXPONENT_UNIT);
}

TW_KERNEL(256) compare(u64 *counts, int rounds) {
    const i64 thread = (i64)TW_BLOCK_X * 256 + TW_THREAD_X;
    u64 compared = 0;
    for (int round = 0; round < rounds; round++) {
        const u64 choices = tw_random_bits(1, round, 0, 0, 0, thread);
        const real a = any_number(tw_random_bits(1, round, 1, 0, 0, thread), (unsigned)choices);
        const real b = any_number(tw_random_bits(1, round, 2, 0, 0, thread), (unsigned)(choices >> 32));
        if (differs(square_root(a), sqrt(a))) atomicAdd(counts + 1, (u64)1);
        if (is_nearly_denormal(a) || is_nearly_denormal(a / b)) continue;
        if (differs(quotient(a, b), a / b)) atomicAdd(counts, (u64)1);
        compared++;
    }
    atomicAdd(counts + 2, compared);
}
