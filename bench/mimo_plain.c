/* The baseline for `tilewave mimo detect`: sorted MMSE Gram-Schmidt, then for each window of four 16-QAM symbols the
 * whole product R[W,W] S by sgemm, and a search of its 65536 columns. Threads share the vectors, and the product is
 * made in panels that stay in cache.
 *
 *     cc -O3 -march=native -fcx-limited-range -fopenmp mimo_plain.c -o mimo_plain -lopenblas -lm
 *     ./mimo_plain N VECTORS N0 INPUT
 *
 * The input is 16 points, then each vector's N x N channel and N signals, all complex64; N is a multiple of 4. The
 * output is JSON: the rate, and the symbols. */
#include <cblas.h>
#include <complex.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 16, LEVELS = 4, PARTS = 2 * LEVELS, COLUMNS = 65536, PANEL = 512, MOST = 64 };

static float complex points[POINTS];
static float combinations[COLUMNS / PANEL][PARTS][PANEL];

/* Columns of the extended channel, and then the signal, with real parts before imaginary ones. */
typedef struct factors {
    float q[MOST + 1][2][2 * MOST];
    float complex r[MOST][MOST + 1]; /* by sender, and the last column is Q^H y */
    int order[MOST + 1];
} factors;

static int symbol_of(int column, int level) {
    return column >> 4 * (LEVELS - 1 - level) & 15;
}

static float complex inner(const factors *f, int j, int k, int rows) {
    float re = 0, im = 0;
#pragma omp simd reduction(+ : re, im)
    for (int i = 0; i < rows; i++) {
        re += f->q[j][0][i] * f->q[k][0][i] + f->q[j][1][i] * f->q[k][1][i];
        im += f->q[j][0][i] * f->q[k][1][i] - f->q[j][1][i] * f->q[k][0][i];
    }
    return re + im * I;
}

static void factor(const float complex *h, int n, float noise, factors *f) {
    float norms[MOST + 1];
    for (int j = 0; j <= n; j++) {
        for (int i = 0; i < 2 * n; i++) {
            float complex entry = i >= n ? (float)(i - n == j) * sqrtf(noise) : h[j < n ? i * n + j : n * n + i];
            f->q[j][0][i] = crealf(entry), f->q[j][1][i] = cimagf(entry);
        }
        f->order[j] = j, norms[j] = crealf(inner(f, j, j, 2 * n));
    }
    for (int k = 0; k < n; k++) {
        int weakest = k;
        for (int j = k; j < n; j++) weakest = norms[f->order[j]] < norms[f->order[weakest]] ? j : weakest;
        int p = f->order[weakest];
        f->order[weakest] = f->order[k], f->order[k] = p;
        float norm = sqrtf(crealf(inner(f, p, p, 2 * n)));
        f->r[k][p] = norm;
        for (int i = 0; i < 2 * n; i++) f->q[p][0][i] /= norm, f->q[p][1][i] /= norm;
        for (int place = k + 1; place <= n; place++) {
            int j = f->order[place];
            float complex share = f->r[k][j] = inner(f, p, j, 2 * n);
            norms[j] -= crealf(share * conjf(share));
#pragma omp simd
            for (int i = 0; i < 2 * n; i++) {
                f->q[j][0][i] -= crealf(share) * f->q[p][0][i] - cimagf(share) * f->q[p][1][i];
                f->q[j][1][i] -= crealf(share) * f->q[p][1][i] + cimagf(share) * f->q[p][0][i];
            }
        }
    }
}

static int search(const float *matrix, const float *target) {
    float product[PARTS][PANEL], costs[PANEL], least = INFINITY;
    int best = 0;
    for (int panel = 0; panel < COLUMNS / PANEL; panel++) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, PARTS, PANEL, PARTS, 1, matrix, PARTS,
                    combinations[panel][0], PANEL, 0, product[0], PANEL);
        int better = 0;
        for (int c = 0; c < PANEL; c++) {
            float cost = 0;
            for (int i = 0; i < PARTS; i++) cost += (target[i] - product[i][c]) * (target[i] - product[i][c]);
            costs[c] = cost, better |= cost < least;
        }
        for (int c = 0; better && c < PANEL; c++)
            if (costs[c] < least) least = costs[c], best = panel * PANEL + c;
    }
    return best;
}

static void detect(const float complex *h, int n, float noise, int *symbols) {
    factors f;
    factor(h, n, noise, &f);
    for (int lo = n - LEVELS; lo >= 0; lo -= LEVELS) {
        float matrix[PARTS][PARTS], target[PARTS];
        for (int i = 0; i < LEVELS; i++) {
            float complex residual = f.r[lo + i][n];
            for (int j = lo + LEVELS; j < n; j++) residual -= f.r[lo + i][f.order[j]] * points[symbols[f.order[j]]];
            target[i] = crealf(residual), target[LEVELS + i] = cimagf(residual);
            for (int j = 0; j < LEVELS; j++) {
                float complex entry = j >= i ? f.r[lo + i][f.order[lo + j]] : 0;
                matrix[i][j] = matrix[LEVELS + i][LEVELS + j] = crealf(entry);
                matrix[LEVELS + i][j] = cimagf(entry), matrix[i][LEVELS + j] = -cimagf(entry);
            }
        }
        int best = search(matrix[0], target);
        for (int i = 0; i < LEVELS; i++) symbols[f.order[lo + i]] = symbol_of(best, i);
    }
}

static int run(FILE *file, int n, long vectors, float noise, float complex *input, int *symbols) {
    size_t entries = (size_t)vectors * n * (n + 1);
    if (fread(points, sizeof *points, POINTS, file) != POINTS || fread(input, sizeof *input, entries, file) != entries)
        return fputs("the input is too short\n", stderr), 2;
    for (int c = 0; c < COLUMNS; c++)
        for (int i = 0; i < LEVELS; i++) {
            combinations[c / PANEL][i][c % PANEL] = crealf(points[symbol_of(c, i)]);
            combinations[c / PANEL][LEVELS + i][c % PANEL] = cimagf(points[symbol_of(c, i)]);
        }
    int threads = omp_get_max_threads();
    openblas_set_num_threads(1);
    omp_set_num_threads(threads); /* which an OpenMP build of OpenBLAS has just changed */
    double start = omp_get_wtime();
#pragma omp parallel for schedule(dynamic)
    for (long v = 0; v < vectors; v++) detect(input + v * n * (n + 1), n, noise, symbols + v * n);
    printf("{\"vectors_per_second\": %g, \"symbols\": [", vectors / (omp_get_wtime() - start));
    for (long i = 0; i < vectors * n; i++) printf("%s%d", i ? ", " : "", symbols[i]);
    puts("]}");
    return 0;
}

int main(int count, char **words) {
    long n = count == 5 ? strtol(words[1], NULL, 10) : 0, vectors = n ? strtol(words[2], NULL, 10) : 0;
    FILE *file = n > 0 && n <= MOST && n % LEVELS == 0 && vectors > 0 ? fopen(words[4], "rb") : NULL;
    if (!file) return fputs("usage: mimo_plain N VECTORS N0 INPUT\n", stderr), 2;
    float complex *input = calloc((size_t)vectors * n * (n + 1), sizeof *input);
    int *symbols = calloc((size_t)vectors * n, sizeof *symbols);
    int status = input && symbols ? run(file, (int)n, vectors, strtof(words[3], NULL), input, symbols) : 1;
    free(input), free(symbols), fclose(file);
    return status;
}
