/* Kernels that try each part of the prelude, and of the mock of a GPU. */
typedef struct affine {
    double factor;
    float offset;
    int count;
} affine;

TW_KERNEL(64) apply(TW_GLOBAL double *x, affine map) {
    int i = TW_BLOCK_X * TW_THREADS_X + TW_THREAD_X;
    if (i < map.count) x[i] = x[i] * map.factor + map.offset;
}

/* Reverses each block's values through both kinds of shared memory, and adds them all up. */
TW_KERNEL(128) reverse(TW_GLOBAL unsigned *x, TW_GLOBAL u64 *total, int last_word TW_DYNAMIC_SHARED_PARAMETER) {
    TW_SHARED unsigned first[128];
    TW_DYNAMIC_SHARED(unsigned, second);
    int thread = TW_THREAD_Y * TW_THREADS_X + TW_THREAD_X, i = TW_BLOCK_Y * 128 + thread;
    first[thread] = x[i];
    tw_barrier();
    second[last_word - thread] = first[thread ^ 64];
    tw_barrier();
    x[i] = second[last_word - ((127 - thread) ^ 64)];
    tw_atomic_add_64(total, (u64)x[i]);
}

#ifndef __OPENCL_VERSION__
TW_KERNEL(64) shuffle(int *out) {
    int x = TW_THREAD_X, sum = x;
    for (int flip = 16; flip; flip /= 2) sum += __shfl_xor_sync(~0U, sum, flip);
    out[4 * x] = sum;
    out[4 * x + 1] = __shfl_up_sync(~0U, x, 1);
    out[4 * x + 2] = __shfl_down_sync(~0U, x, 2, 8);
    out[4 * x + 3] = __ballot_sync(~0U, x % 32 < 3);
}

TW_FUNCTION unsigned pack(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

/* The product of a 16 x 16 and a 16 x 8 matrix, all in C order. */
TW_KERNEL(32) multiply(const float *a, const float *b, float *product) {
    int g = TW_THREAD_X / 4, t = 2 * (TW_THREAD_X % 4);
    const float *row = a + 16 * g + t, *column = b + 8 * t + g;
    float d[4] = {0, 0, 0, 0};
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(pack(row[0], row[1])), "r"(pack(row[128], row[129])), "r"(pack(row[8], row[9])),
                   "r"(pack(row[136], row[137])), "r"(pack(column[0], column[8])), "r"(pack(column[64], column[72])));
    for (int i = 0; i < 4; i++) product[8 * (g + i / 2 * 8) + t + i % 2] = d[i];
}
#endif
