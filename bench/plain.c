/* The baseline: the loops that a scientist writes by hand for the models in this folder.
 * One sweep a step, fixed halo, f32. Prints million cell updates a second (median of 3).
 *   cc -O3 -march=native -fopenmp plain.c -o plain -lm && ./plain heat2d 8000 20 */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long n, halo, w; /* updated cells a side, halo width, side with halo */
static int dims;

#define ROWS _Pragma("omp parallel for") for (long i = halo; i < n + halo; i++)
#define LINE(first) _Pragma("omp simd") for (long c = (first) + halo; c < (first) + halo + n; c++)
#define EACH_2D ROWS LINE((i * w))
#define EACH_3D ROWS for (long j = halo; j < n + halo; j++) LINE((i * w + j) * w)
#define RING_2D(u) ((u)[c - 1] + (u)[c + 1] + (u)[c - w] + (u)[c + w])
#define RING_3D(u, r)                                                                                                  \
    ((u)[c - (r)] + (u)[c + (r)] + (u)[c - (r)*w] + (u)[c + (r)*w] + (u)[c - (r)*w * w] + (u)[c + (r)*w * w])

static void heat2d(float *restrict u, float *restrict next, float *restrict unused) {
    (void)unused;
    EACH_2D next[c] = .6f * u[c] + .1f * RING_2D(u);
}

static void heat3d(float *restrict u, float *restrict next, float *restrict unused) {
    (void)unused;
    EACH_3D next[c] = .4f * u[c] + .1f * RING_3D(u, 1);
}

static void aliev(float *restrict u, float *restrict next, float *restrict recovery) {
    const float mu1 = .07f, mu2 = .3f, k = 8, eps = .01f, a = .1f, b = .1f, dt = 1e-4f, alpha = .245f;
    EACH_2D {
        float e = u[c], r = recovery[c];
        next[c] = e + alpha * (RING_2D(u) - 4 * e) - dt * (k * e * (e - a) * (e - 1) + e * r);
        recovery[c] = r - dt * (eps + mu1 * r / (mu2 + e)) * (r + k * e * (e - b - 1));
    }
}

static void wave3d(float *restrict u, float *restrict old, float *restrict speed2) {
    EACH_3D old[c] = 2 * u[c] - old[c] +
                     speed2[c] * (-205.f / 24 * u[c] + 1.6f * RING_3D(u, 1) - .2f * RING_3D(u, 2) +
                                  8.f / 315 * RING_3D(u, 3) - 1.f / 560 * RING_3D(u, 4));
}

static void swe(float *restrict eta, float *restrict u, float *restrict v) {
    EACH_2D {
        u[c] -= .3f * (eta[c + w] - eta[c]);
        v[c] -= .3f * (eta[c + 1] - eta[c]);
    }
    EACH_2D eta[c] -= .4f * (u[c] - u[c - w] + v[c] - v[c - 1]);
}

static const struct model {
    const char *name;
    void (*step)(float *, float *, float *);
    int dims, halo, swaps;
} models[] = {
    {"heat2d", heat2d, 2, 1, 1}, {"heat3d", heat3d, 3, 1, 1}, {"aliev", aliev, 2, 1, 1},
    {"wave3d", wave3d, 3, 4, 1}, {"swe", swe, 2, 1, 0},
};

static float *field(float mean) {
    long count = w * w * (dims == 3 ? w : 1);
    float *f = malloc(count * sizeof *f);
    if (!f) exit(1);
#pragma omp parallel for
    for (long c = 0; c < count; c++) f[c] = mean * (1 + (c % 61 - 30) / 200.f);
    return f;
}

int main(int argc, char **argv) {
    const struct model *m = models, *end = models + sizeof models / sizeof *models;
    while (argc == 4 && m < end && strcmp(argv[1], m->name) != 0) m++;
    if (argc != 4 || m == end) return fputs("usage: plain MODEL SIZE STEPS\n", stderr), 2;
    long steps = atol(argv[3]);
    n = atol(argv[2]), dims = m->dims, halo = m->halo, w = n + 2 * halo;
    float *u = field(.5f), *v = field(.5f), *extra = field(.08f);
    double rate[3];
    for (int run = 0; run < 3; run++) {
        double start = omp_get_wtime();
        for (long s = 0; s < steps; s++) {
            m->step(u, v, extra);
            if (m->swaps) {
                float *t = u;
                u = v, v = t;
            }
        }
        rate[run] = pow(n, dims) * steps / (omp_get_wtime() - start) / 1e6;
    }
    printf("%.0f\n", fmax(fmin(rate[0], rate[1]), fmin(fmax(rate[0], rate[1]), rate[2])));
    return !isfinite(u[(w * w + w) / 2]);
}
