/* A linear stencil as matrix products, on tensor cores. A warp makes a tile of 16 rows by 8 points:
 *
 *     tile = whole * centre + sum over bands of  window(band) * weights(band)
 *
 * A band is the part of the stencil in one row. Its window is the 16 x 16 points that are that far from the tile, with
 * 4 more on each side: those bring in the neighbouring tiles' share. Its weights are a banded 16 x 8 matrix. The
 * windows are rounded to bf16, and the sums are in f32. The weights are the sum of two bf16 matrices, so that they still
 * add up as they should, and the whole part of the centre's weight is applied in f32, so that small changes are kept. */
enum { MOST_BANDS = 25, REACH = 4 };

typedef struct banded {
    i64 origin, plane_stride, row_stride, band_count, reach, offsets[MOST_BANDS];
    float whole, weights[MOST_BANDS][2 * REACH + 1];
    int variable; /* to blame, or -1 */
} banded;

TW_FUNCTION unsigned pack(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

TW_FUNCTION void multiply(float *sum, const unsigned *window, const float *weights) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(window[0]), "r"(window[1]), "r"(window[2]), "r"(window[3]), "r"(pack(weights[0], weights[1])),
                   "r"(pack(weights[2], weights[3])));
}

/* A block is 8 tiles side by side. Lane 4g + t holds rows g and g + 8, and columns 2t and 2t + 1 of each 8. */
TW_KERNEL(THREADS) by_matrices(const ELEMENT *from, ELEMENT *to, u64 *results, int number, const __grid_constant__ banded form, region box) {
    const int g = TW_THREAD_X % 32 / 4, t = TW_THREAD_X % 4;
    const i64 i = box.lo[0] + TW_BLOCK_Z, row = box.lo[1] + 16 * TW_BLOCK_Y + g;
    const i64 first = box.lo[2] + 64 * (i64)TW_BLOCK_X + 8 * (TW_THREAD_X / 32), plane = form.origin + i * form.plane_stride;
    float sum[4] = {0, 0, 0, 0};
    for (int band = 0; band < form.band_count; band++) {
        unsigned window[4];
        float weights[4], rest[4];
#pragma unroll
        for (int part = 0; part < 4; part++) {
            i64 j = row + part % 2 * 8, k = first - REACH + 2 * t + part / 2 * 8;
            float pair[2];
#pragma unroll
            for (int next = 0; next < 2; next++) {
                bool is_read = j < box.hi[1] && k + next >= box.lo[2] - form.reach && k + next < box.hi[2] + form.reach;
                pair[next] = is_read ? LOAD(from[plane + j * form.row_stride + k + next + form.offsets[band]]) : 0;
            }
            window[part] = pack(pair[0], pair[1]);
            int distance = 2 * t + part % 2 + part / 2 * 8 - g;
            weights[part] = distance >= 0 && distance <= 2 * REACH ? form.weights[band][distance] : 0;
            rest[part] = weights[part] - from_bf16(to_bf16(weights[part]));
        }
        multiply(sum, window, weights);
        multiply(sum, window, rest);
    }
#pragma unroll
    for (int part = 0; part < 4; part++) {
        i64 j = row + part / 2 * 8, k = first + 2 * t + part % 2, at = plane + j * form.row_stride + k;
        if (j >= box.hi[1] || k >= box.hi[2]) continue;
        ELEMENT stored = to[at] = STORE(fma(form.whole, LOAD(from[at]), sum[part]));
        if (form.variable >= 0) watch(results, LOAD(stored), number, form.variable, PLACE);
    }
}
