/* The baseline for adi.pde: the Douglas scheme as plain OpenMP loops, in f32, with lambda = dt/dx^2 = 1.
 *
 *     d = lambda (Lx + Ly + Lz) u;   d = (1 - lambda L/2)^-1 d along each axis in turn;   u += d
 *
 * It is what a careful person writes without intrinsics. The Thomas factors are the same for every line, so they are
 * tabulated, and every inner loop has unit stride. d stays zero on the faces.
 *
 * Prints million cell updates a second, and writes the final u to FILE as raw floats.
 *     cc -O3 -march=native -fopenmp thomas.c -o thomas -lm && ./thomas 256 20 u.f32 */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static const float lambda = 1;

typedef struct cube {
    long n;
    float *u, *d;
    float *pivot; /* the reciprocal of each row's pivot */
} cube;

static void initialise(cube c) {
    long n = c.n;
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
            for (long k = 0; k < n; k++) {
                int face = i % (n - 1) == 0 || j % (n - 1) == 0 || k % (n - 1) == 0;
                c.u[(i * n + j) * n + k] = face ? 1 : 0.5 + 0.4 * sin(0.05 * i + 0.3) * cos(0.03 * j) * cos(0.04 * k);
                c.d[(i * n + j) * n + k] = 0;
            }
    c.pivot[0] = 0;
    for (long i = 1; i < n; i++) c.pivot[i] = 1 / (1 + lambda - lambda * lambda / 4 * c.pivot[i - 1]);
}

static void explicit_part(cube c) {
    long n = c.n;
    const float *u = c.u;
#pragma omp parallel for
    for (long i = 1; i < n - 1; i++)
        for (long j = 1; j < n - 1; j++) {
            long row = (i * n + j) * n;
#pragma omp simd
            for (long p = row + 1; p < row + n - 1; p++)
                c.d[p] = lambda * (u[p - 1] + u[p + 1] + u[p - n] + u[p + n] + u[p - n * n] + u[p + n * n] - 6 * u[p]);
        }
}

/* Solves `width` adjacent lines, whose points are `stride` apart. */
static inline void thomas(cube c, float *d, long stride, long width) {
    for (long i = 1; i < c.n - 1; i++) {
        float pivot = c.pivot[i], weight = lambda / 2 * pivot;
        for (long p = i * stride; p < i * stride + width; p++) d[p] = pivot * d[p] + weight * d[p - stride];
    }
    for (long i = c.n - 2; i > 0; i--) {
        float weight = lambda / 2 * c.pivot[i];
        for (long p = i * stride; p < i * stride + width; p++) d[p] += weight * d[p + stride];
    }
}

static void step(cube c) {
    long n = c.n;
    explicit_part(c);
#pragma omp parallel for
    for (long j = 1; j < n - 1; j++) thomas(c, c.d + j * n, n * n, n);
#pragma omp parallel for
    for (long i = 1; i < n - 1; i++) thomas(c, c.d + i * n * n, n, n);
#pragma omp parallel for
    for (long row = n; row < n * n - n; row++) {
        thomas(c, c.d + row * n, 1, 1);
        for (long p = row * n; p < row * n + n; p++) c.u[p] += c.d[p];
    }
}

static int save(cube c, const char *path) {
    size_t count = c.n * c.n * c.n;
    FILE *file = fopen(path, "wb");
    if (!file) return perror(path), 1;
    size_t written = fwrite(c.u, sizeof *c.u, count, file);
    if (fclose(file) != 0 || written != count) return perror(path), 1;
    return 0;
}

int main(int argc, char **argv) {
    long n = argc == 4 ? atol(argv[1]) : 0, steps = argc == 4 ? atol(argv[2]) : 0;
    if (n < 3 || steps < 1) return fputs("usage: thomas SIZE STEPS FILE\n", stderr), 2;
    long count = n * n * n;
    float *memory = malloc((2 * count + n) * sizeof *memory);
    if (!memory) return perror("thomas"), 1;
    cube c = {n, memory, memory + count, memory + 2 * count};
    initialise(c);

    double start = omp_get_wtime();
    for (long s = 0; s < steps; s++) step(c);
    printf("%.1f\n", (double)count * steps / (omp_get_wtime() - start) / 1e6);

    int status = save(c, argv[3]);
    free(memory);
    return status;
}
