/* The TLR product on a device, for CUDA and OpenCL. product.h and layout.h explain the method.
 *
 * The host defines PARTS (floats in an entry), LANES (real right-hand sides in a batch), LENGTH (floats in the longest
 * vector) and CHUNK (the most vectors in a chunk). A block takes one chunk. Neighbouring threads read neighbouring
 * 16-byte quads, and each has several loads in flight. Every sum has a fixed order, so results repeat exactly. */
#define THREADS 256

#ifdef __OPENCL_VERSION__
typedef float4 quad;
#else
typedef struct __align__(16) quad {
    float x, y, z, w;
} quad;
#endif

typedef struct stack {
    i64 values, first, count, width, length, start, base, dense, dense_count;
} stack;

typedef struct chunk {
    i64 stack, first, count;
} chunk;

/* The caller's arrays have `pitch` floats for each index, and this batch starts at float `lane` of those. */
typedef struct lane_batch {
    i64 pitch, lane;
    float sign;
    int unused;
} lane_batch;

TW_FUNCTION float input(TW_GLOBAL const float *x, lane_batch p, i64 index, int lane) {
    return p.lane + lane < p.pitch ? x[index * p.pitch + p.lane + lane] : 0.0F;
}

/* A group of 8 threads takes every 32nd vector. */
#define GROUP 8
#define GROUPS (THREADS / GROUP)
#define EACH (CHUNK / GROUPS)

TW_KERNEL(THREADS)
dots(TW_GLOBAL const quad *TW_RESTRICT values, TW_GLOBAL const stack *stacks, TW_GLOBAL const chunk *chunks,
     TW_GLOBAL const int *order, TW_GLOBAL const float *x, TW_GLOBAL float *weights, lane_batch p) {
    TW_SHARED quad lines[LANES * LENGTH / 4];
    TW_SHARED float parts[CHUNK * LANES * GROUP];
    chunk mine = chunks[TW_BLOCK_X];
    stack s = stacks[mine.stack];
    int quads = (int)s.length / 4, count = (int)mine.count;
    int group = TW_THREAD_X / GROUP, member = TW_THREAD_X % GROUP;

    for (int i = TW_THREAD_X; i < LANES * quads; i += THREADS) {
        int lane = i / quads;
        float line[4];
#pragma unroll
        for (int c = 0; c < 4; c++) {
            int at = i % quads * 4 + c, e = at / PARTS, odd = at % PARTS;
            float sign = 1.0F;
            if (odd) sign = lane % 2 ? -p.sign : p.sign;
            line[c] = e < s.width ? sign * input(x, p, s.base + order[s.start + e], lane ^ odd) : 0.0F;
        }
        quad q;
        q.x = line[0];
        q.y = line[1];
        q.z = line[2];
        q.w = line[3];
        lines[i] = q;
    }
    tw_barrier();

    float sums[EACH * LANES];
#pragma unroll
    for (int i = 0; i < EACH * LANES; i++) sums[i] = 0.0F;
    TW_GLOBAL const quad *vectors = values + s.values / 4 + (mine.first - s.first) * quads;
    for (int at = member; at < quads && count > 0; at += GROUP) {
        quad v[EACH];
#pragma unroll
        for (int k = 0; k < EACH; k++) v[k] = vectors[min(group + k * GROUPS, count - 1) * quads + at];
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            quad q = lines[lane * quads + at];
#pragma unroll
            for (int k = 0; k < EACH; k++)
                sums[k * LANES + lane] =
                    fma(v[k].w, q.w, fma(v[k].z, q.z, fma(v[k].y, q.y, fma(v[k].x, q.x, sums[k * LANES + lane]))));
        }
    }
#pragma unroll
    for (int i = 0; i < EACH * LANES; i++)
        parts[((group + i / LANES * GROUPS) * LANES + i % LANES) * GROUP + member] = sums[i];
    tw_barrier();

    for (int i = TW_THREAD_X; i < count * LANES; i += THREADS) {
        float sum = 0.0F;
        for (int m = 0; m < GROUP; m++) sum += parts[i * GROUP + m];
        weights[mine.first * LANES + i] = sum;
    }
}

/* A slice of 32 threads takes every 8th vector, 32 quads of it at a time. */
#define SLICE 32
#define SLICES (THREADS / SLICE)

TW_KERNEL(THREADS)
sums(TW_GLOBAL const quad *TW_RESTRICT values, TW_GLOBAL const stack *stacks, TW_GLOBAL const chunk *chunks,
     TW_GLOBAL const i64 *partner, TW_GLOBAL const float *x, TW_GLOBAL const float *weights, TW_GLOBAL quad *partial,
     lane_batch p) {
    TW_SHARED float gathered[CHUNK * LANES];
    TW_SHARED quad parts[LANES * THREADS];
    chunk mine = chunks[TW_BLOCK_X];
    stack s = stacks[mine.stack];
    int quads = (int)s.length / 4, count = (int)mine.count;
    int slice = TW_THREAD_X / SLICE, member = TW_THREAD_X % SLICE;

    for (int i = TW_THREAD_X; i < count * LANES; i += THREADS) {
        i64 other = partner[mine.first + i / LANES];
        gathered[i] = other >= 0 ? weights[other * LANES + i % LANES] : input(x, p, -1 - other, i % LANES);
    }
    TW_GLOBAL const quad *vectors = values + s.values / 4 + (mine.first - s.first) * quads;
    for (int start = 0; start < quads; start += SLICE) {
        tw_barrier();
        int at = start + member;
        quad sum[LANES];
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) sum[lane].x = sum[lane].y = sum[lane].z = sum[lane].w = 0.0F;
        if (at < quads) {
#pragma unroll 4
            for (int k = slice; k < count; k += SLICES) {
                quad v = vectors[k * quads + at];
#pragma unroll
                for (int lane = 0; lane < LANES; lane++) {
                    float w = gathered[k * LANES + lane];
                    sum[lane].x = fma(w, v.x, sum[lane].x);
                    sum[lane].y = fma(w, v.y, sum[lane].y);
                    sum[lane].z = fma(w, v.z, sum[lane].z);
                    sum[lane].w = fma(w, v.w, sum[lane].w);
                }
            }
        }
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) parts[lane * THREADS + TW_THREAD_X] = sum[lane];
        tw_barrier();
        if (slice < LANES && at < quads) { /* slice number `lane` adds up that lane */
            quad total = parts[slice * THREADS + member];
            for (int other = 1; other < SLICES; other++) {
                quad q = parts[slice * THREADS + other * SLICE + member];
                total.x += q.x;
                total.y += q.y;
                total.z += q.z;
                total.w += q.w;
            }
            partial[((i64)TW_BLOCK_X * LANES + slice) * (LENGTH / 4) + at] = total;
        }
    }
}

/* A block takes one stack, and a thread one float of the result. */
TW_KERNEL(THREADS)
finish(TW_GLOBAL const stack *stacks, TW_GLOBAL const i64 *starts, TW_GLOBAL const int *order,
       TW_GLOBAL const i64 *dense_rows, TW_GLOBAL const float *weights, TW_GLOBAL const float *partial,
       TW_GLOBAL float *y, lane_batch p) {
    stack s = stacks[TW_BLOCK_X];
    for (int i = TW_THREAD_X; i < s.width * LANES; i += THREADS) {
        int e = i / LANES, lane = i % LANES, odd = lane % PARTS;
        float sum = 0.0F;
        for (i64 k = starts[TW_BLOCK_X]; k < starts[TW_BLOCK_X + 1]; k++) {
            TW_GLOBAL const float *entry = partial + k * LANES * LENGTH + e * PARTS;
            sum += entry[lane * LENGTH];
            if (PARTS == 2) sum += (odd ? -p.sign : p.sign) * entry[(lane ^ 1) * LENGTH + 1];
        }
        for (i64 d = s.dense; d < s.dense + s.dense_count; d++) sum += weights[dense_rows[d] * LANES + i];
        if (p.lane + lane < p.pitch) y[(s.base + order[s.start + e]) * p.pitch + p.lane + lane] = sum;
    }
}
