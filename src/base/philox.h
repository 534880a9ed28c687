/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): a random number as a pure function of a counter and a key.
 * Generated kernels embed this file, so it includes nothing. It is C, CUDA and OpenCL, in all of which a long
 * has 64 bits. */
#ifndef TW_BASE_PHILOX_H
#define TW_BASE_PHILOX_H

#ifdef TW_KERNEL /* after device/prelude.h */
#define TW_PHILOX TW_FUNCTION
#else
#define TW_PHILOX static inline __attribute__((always_inline))
#endif

/* The first two words of the block. */
TW_PHILOX unsigned long tw_philox(unsigned a, unsigned b, unsigned c, unsigned d, unsigned key0, unsigned key1) {
#ifndef TW_KERNEL
#pragma GCC unroll 10
#endif
    for (int round = 0; round < 10; round++) {
        unsigned long first = 0xd2511f53UL * a, second = 0xcd9e8d57UL * c;
        a = (unsigned)(second >> 32) ^ b ^ key0;
        b = (unsigned)second;
        c = (unsigned)(first >> 32) ^ d ^ key1;
        d = (unsigned)first;
        key0 += 0x9e3779b9U;
        key1 += 0xbb67ae85U;
    }
    return (unsigned long)a << 32 | b;
}

/* The counter is the grid index and the step. The key is the seed and the stream, and takes what does not fit there. */
TW_PHILOX unsigned long tw_random_bits(long seed, long step, int stream, long i, long j, long k) {
    unsigned beyond = (unsigned)(seed >> 32) * 0x9e3779b1U + (unsigned)(step >> 32) * 0x85ebca6bU +
                      (unsigned)((i ^ j ^ k) >> 32) * 0xc2b2ae35U;
    return tw_philox((unsigned)i, (unsigned)j, (unsigned)k, (unsigned)step, (unsigned)seed, beyond + (unsigned)stream);
}

/* The middle of one of 2^52 or 2^23 equal parts of (0, 1). The two precisions draw nearly the same number. */
TW_PHILOX double tw_random_f64(unsigned long bits) {
    return ((double)(long)(bits >> 12) + 0.5) * 0x1p-52;
}

TW_PHILOX float tw_random_f32(unsigned long bits) {
    return ((float)(int)(bits >> 41) + 0.5F) * 0x1p-23F;
}

#endif
