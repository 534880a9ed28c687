/* gemm SIDE COUNT PASSES: C += A B on COUNT float32 items, by Tilewave and by LIBXSMM, in turns. Prints the GFLOP/s of
 * each. LIBXSMM's figure is the better of its plain kernel and the one that prefetches the next item. */
#include <libxsmm.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tilewave_gemm.h"

enum { TILEWAVE, PLAIN, PREFETCHING, WAYS, TURNS = 5 };

static int side;
static long count, each;
static float *a, *b, *c;
static libxsmm_smmfunction kernels[WAYS];

static void multiply(int way) {
    if (way == TILEWAVE) {
        tw_error error;
        tw_gemm_batch batch = {.dtype = TW_FLOAT32, .alpha = {1}, .beta = {1}, .count = count};
        tw_gemm_shape shape = {side, side, side, side, side, side};
        if (tw_gemm_strided(&batch, &shape, a, each, b, each, c, each, &error) == TW_OK) return;
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    libxsmm_smmfunction kernel = kernels[way];
#pragma omp parallel for schedule(static)
    for (long at = 0; at < count * each; at += each)
        kernel(a + at, b + at, c + at, a + at + each, b + at + each, c + at + each);
}

/* Small whole numbers multiply exactly, so every way must give the same bits. */
static int agree(void) {
    size_t bytes = (size_t)(count * each) * sizeof *c;
    float *first = malloc(bytes);
    int same = first != NULL;
    for (int way = 0; way < WAYS && same; way++) {
#pragma omp parallel for schedule(static)
        for (long i = 0; i < count * each; i++)
            a[i] = (float)(i % 7 - 3), b[i] = (float)(i % 11 - 5), c[i] = (float)(i % 3);
        multiply(way);
        if (way == TILEWAVE) memcpy(first, c, bytes);
        same = memcmp(first, c, bytes) == 0;
    }
    free(first);
    return same;
}

int main(int words, char **word) {
    if (words != 4) return fputs("usage: gemm SIDE COUNT PASSES\n", stderr), 2;
    side = atoi(word[1]), count = atol(word[2]), each = (long)side * side;
    long passes = atol(word[3]),
         span = ((count + 1) * each / 1024 + 1) * 1024 + 320; /* the three differ in their sets */
    a = aligned_alloc(64, 3 * (size_t)span * sizeof *a);
    if (!a) return fputs("out of memory\n", stderr), 1;
    b = a + span, c = b + span;
    const float one = 1;
    const int prefetches[WAYS] = {[PLAIN] = LIBXSMM_GEMM_PREFETCH_NONE, [PREFETCHING] = LIBXSMM_PREFETCH_AUTO};
    for (int way = PLAIN; way < WAYS; way++)
        if (!(kernels[way] =
                  libxsmm_smmdispatch(side, side, side, NULL, NULL, NULL, &one, &one, NULL, &prefetches[way])))
            return fputs("LIBXSMM has no kernel for this processor\n", stderr), 1;
    if (!agree()) return fputs("the results differ\n", stderr), 1;

    double rate[WAYS] = {0};
    for (int turn = 0; turn < TURNS * WAYS; turn++) {
        double start = omp_get_wtime();
        for (long pass = 0; pass < passes; pass++) multiply(turn % WAYS);
        double now = 2e-9 * (double)(passes * count * each * side) / (omp_get_wtime() - start);
        if (now > rate[turn % WAYS]) rate[turn % WAYS] = now;
    }
    printf("%g %g\n", rate[TILEWAVE], rate[PLAIN] > rate[PREFETCHING] ? rate[PLAIN] : rate[PREFETCHING]);
    free(a);
}
