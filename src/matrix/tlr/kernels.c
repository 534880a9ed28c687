/* The two inner loops of a tile low-rank product: dot products and weighted sums (axpy). With one right-hand side
 * they wait only for memory, and what one core can draw is set by how many cache lines it has in flight. So the
 * vectors are cut into several equal runs, which are read side by side. The hardware prefetches each run, and a
 * software prefetch carries it over the page boundaries, where the hardware stops. */
#include "matrix/tlr/kernels.h"

#define TW_REAL float
#define TW_REAL_BYTES 4
#include "base/vector.h"

enum {
    LINE = 16,
    MOST_RUNS = 8,
    AHEAD = 2048, /* floats, over all the runs */
    /* As many sums, or weights, as fit in half of the registers. */
    MOST_LANES = VECTOR_BYTES == 64 ? 4 : 2,
    RUNS_OF_PAIR = 2 * MOST_LANES,
    RUNS_OF_MANY = 4
};

#define UNROLLED(i, count) _Pragma("GCC unroll 8") for (int64_t i = 0; (i) < (count); (i)++)

typedef float quad __attribute__((vector_size(16)));

SPECIALISED float total(vector sum) {
#if VECTOR_BYTES == 16
    quad four = sum;
#else
    typedef float octet __attribute__((vector_size(32)));
    union {
        vector whole;
        octet halves[VECTOR_BYTES / 32];
    } wide = {sum};
    union {
        octet whole;
        quad halves[2];
    } eight = {VECTOR_BYTES == 64 ? wide.halves[0] + wide.halves[VECTOR_BYTES / 32 - 1] : wide.halves[0]};
    quad four = eight.halves[0] + eight.halves[1];
#endif
    four += (quad){four[2], four[3], four[2], four[3]};
    return four[0] + four[1];
}

/* One vector from each run, and some of the lanes. Runs are `gap` vectors apart. */
typedef struct block {
    const float *vectors;
    int64_t gap, length, lanes;
    float *weights, *lines; /* `lines` is x or y; whichever of the two is the input is only read */
} block;

SPECIALISED void prefetch(const block *b, int64_t at, int runs) {
    UNROLLED(r, runs) __builtin_prefetch(b->vectors + r * b->gap * b->length + at + AHEAD / runs, 0, 2);
}

SPECIALISED vector load(const block *b, int run, int64_t at) {
    return *(const vector *)(b->vectors + run * b->gap * b->length + at);
}

SPECIALISED void dot_block(block b, int runs, int lanes) {
    vector sums[MOST_RUNS][MOST_LANES];
    UNROLLED(r, runs) UNROLLED(l, lanes) sums[r][l] = (vector){0};
    for (int64_t line = 0; line < b.length; line += LINE) {
        prefetch(&b, line, runs);
        UNROLLED(part, LINE / LANES) UNROLLED(r, runs) {
            vector v = load(&b, r, line + part * LANES);
            UNROLLED(l, lanes) sums[r][l] += v * *(const vector *)(b.lines + l * b.length + line + part * LANES);
        }
    }
    UNROLLED(r, runs) UNROLLED(l, lanes) b.weights[r * b.gap * b.lanes + l] = total(sums[r][l]);
}

SPECIALISED void sum_block(block b, int runs, int lanes) {
    float weights[MOST_RUNS][MOST_LANES];
    UNROLLED(r, runs) UNROLLED(l, lanes) weights[r][l] = b.weights[r * b.gap * b.lanes + l];
    for (int64_t line = 0; line < b.length; line += LINE) {
        prefetch(&b, line, runs);
        UNROLLED(part, LINE / LANES) {
            float *y = b.lines + line + part * LANES;
            vector sums[MOST_LANES];
            UNROLLED(l, lanes) sums[l] = *(vector *)(y + l * b.length);
            UNROLLED(r, runs) {
                vector v = load(&b, r, line + part * LANES);
                UNROLLED(l, lanes) sums[l] += weights[r][l] * v;
            }
            UNROLLED(l, lanes) * (vector *)(y + l * b.length) = sums[l];
        }
    }
}

/* Does the next `lanes` lanes, and moves past them. */
SPECIALISED void step(block *b, int runs, int lanes, int summing) {
    if (summing)
        sum_block(*b, runs, lanes);
    else
        dot_block(*b, runs, lanes);
    b->weights += lanes;
    b->lines += lanes * b->length;
}

/* The lanes are the inner loop, so that all but the first find the vectors in the nearest cache. */
SPECIALISED void sweep(block all, int64_t first, int64_t last, int runs, int64_t lanes, int summing) {
    for (int64_t k = first; k < last; k++) {
        block b = all;
        b.vectors += k * b.length;
        b.weights += k * lanes;
        b.lanes = lanes;
        int64_t left = lanes;
        for (; left >= MOST_LANES; left -= MOST_LANES) step(&b, runs, MOST_LANES, summing);
        if (MOST_LANES > 2 && left & 2) step(&b, runs, 2, summing);
        if (left & 1) step(&b, runs, 1, summing);
    }
}

SPECIALISED void run(block all, int64_t count, int summing) {
    int runs = RUNS_OF_MANY;
    if (all.lanes == 1) runs = MOST_RUNS;
    if (all.lanes == 2) runs = RUNS_OF_PAIR;
    all.gap = count / runs;
    if (all.lanes == 1)
        sweep(all, 0, all.gap, MOST_RUNS, 1, summing);
    else if (all.lanes == 2)
        sweep(all, 0, all.gap, RUNS_OF_PAIR, 2, summing);
    else
        sweep(all, 0, all.gap, RUNS_OF_MANY, all.lanes, summing);
    sweep(all, all.gap * runs, count, 1, all.lanes, summing);
}

static void dots(const float *vectors, int64_t count, int64_t length, int64_t lanes, const float *x, float *weights) {
    run((block){vectors, 0, length, lanes, weights, (float *)x}, count, 0);
}

static void sums(const float *vectors, int64_t count, int64_t length, int64_t lanes, const float *weights, float *y) {
    run((block){vectors, 0, length, lanes, (float *)weights, y}, count, 1);
}

const tw_tlr_kernels TW_KERNELS = {dots, sums};
