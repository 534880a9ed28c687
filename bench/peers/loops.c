/* The loops of plain.c, and more in the same style for the other rows, as a library that with_plain.py times and
 * checks. Each model takes its arrays in the order of Scheme.arrays (schemes.py), and then its profiles. */
#include "../plain.c" // NOLINT(bugprone-suspicious-include): its loops are static, and are timed just as they stand

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#define RING(u, r) ((u)[c - (r)] + (u)[c + (r)] + (u)[c - (r)*w] + (u)[c + (r)*w])

static void heat2d_row(void **a) {
    heat2d(a[0], a[1], NULL);
}

static void heat3d_row(void **a) {
    heat3d(a[0], a[1], NULL);
}

static void aliev_row(void **a) {
    aliev(a[0], a[1], a[2]);
}

static void swe_row(void **a) {
    swe(a[0], a[1], a[2]);
}

static void wave3d_row(void **a) {
    wave3d(a[0], a[1], a[2]);
}

static void heat2d_f64(void **a) {
    double *u = a[0], *next = a[1];
    EACH_2D next[c] = .6 * u[c] + .1 * RING_2D(u);
}

static void torus3d(void **a) {
    float *u = a[1];
    heat3d(a[0], u, NULL);
    ROWS {
        float *plane = u + i * w * w;
        for (long j = 1; j <= n; j++) plane[j * w] = plane[j * w + n], plane[j * w + n + 1] = plane[j * w + 1];
        memcpy(plane, plane + n * w, w * sizeof *u);
        memcpy(plane + (n + 1) * w, plane + w, w * sizeof *u);
    }
    memcpy(u, u + n * w * w, w * w * sizeof *u);
    memcpy(u + (n + 1) * w * w, u + w * w, w * w * sizeof *u);
}

static void wrap_2d(double *u) {
    ROWS u[i * w] = u[i * w + n], u[i * w + n + 1] = u[i * w + 1];
    memcpy(u, u + n * w, w * sizeof *u);
    memcpy(u + (n + 1) * w, u + w, w * sizeof *u);
}

static void gray_scott(void **a) {
    double *u = a[0], *next_u = a[1], *v = a[2], *next_v = a[3];
    EACH_2D {
        double reaction = u[c] * v[c] * v[c];
        next_u[c] = u[c] + .16 * (RING_2D(u) - 4 * u[c]) - reaction + .037 * (1 - u[c]);
        next_v[c] = v[c] + .08 * (RING_2D(v) - 4 * v[c]) + reaction - .097 * v[c];
    }
    wrap_2d(next_u);
    wrap_2d(next_v);
}

static void spiral(void **a) {
    const float dt = .02f, alpha = dt * 2.56f * 2.56f;
    float *u = a[0], *next = a[1], *v = a[2];
    EACH_2D {
        float e = u[c], r = v[c];
        next[c] = e + alpha * (4.f / 3 * RING(u, 1) - 1.f / 12 * RING(u, 2) - 5 * e) +
                  dt * (8 * e * (1 - e) * (e - .1f) - e * r);
        v[c] = r - dt * (.01f + .2f * r / (e + .3f)) * (r + 8 * e * (e - 1.1f));
    }
}

static void wave(void **a) {
    double *u = a[0], *old = a[1];
    EACH_2D old[c] =
        2 * u[c] - old[c] +
        .25 * (-205. / 36 * u[c] + 1.6 * RING(u, 1) - .2 * RING(u, 2) + 8. / 315 * RING(u, 3) - 1. / 560 * RING(u, 4));
}

#define FLUXES(s) ((k[c] + k[c + (s)]) * (u[c + (s)] - u[c]) + (k[c] + k[c - (s)]) * (u[c - (s)] - u[c]))

static void variable2d(void **a) {
    float *u = a[0], *next = a[1], *k = a[2];
    EACH_2D next[c] = u[c] + .5f * (FLUXES(1) + FLUXES(w));
}

static void variable3d(void **a) {
    float *u = a[0], *next = a[1], *k = a[2];
    EACH_3D next[c] = u[c] + .5f * (FLUXES(1) + FLUXES(w) + FLUXES(w * w));
}

#define AHEAD(u, s) ((u)[c + (s)] - (u)[c])
#define BEHIND(u, s) ((u)[c] - (u)[c - (s)])

static void elastic2d(void **a) {
    float *vx = a[0], *vy = a[1], *sxx = a[2], *syy = a[3], *sxy = a[4];
    EACH_2D {
        vx[c] += AHEAD(sxx, w) + BEHIND(sxy, 1);
        vy[c] += BEHIND(sxy, w) + AHEAD(syy, 1);
    }
    EACH_2D {
        float exx = BEHIND(vx, w), eyy = BEHIND(vy, 1), shear = AHEAD(vx, 1) + AHEAD(vy, w);
        sxx[c] += .4f * exx + .2f * eyy;
        syy[c] += .2f * exx + .4f * eyy;
        sxy[c] += .1f * shear;
    }
}

static void maxwell3d(void **a) {
    float *ex = a[0], *ey = a[1], *ez = a[2], *hx = a[3], *hy = a[4], *hz = a[5];
    EACH_3D {
        hx[c] -= .5f * (AHEAD(ez, w) - AHEAD(ey, 1));
        hy[c] -= .5f * (AHEAD(ex, 1) - AHEAD(ez, w * w));
        hz[c] -= .5f * (AHEAD(ey, w * w) - AHEAD(ex, w));
    }
    EACH_3D {
        ex[c] += .5f * (BEHIND(hz, w) - BEHIND(hy, 1));
        ey[c] += .5f * (BEHIND(hx, 1) - BEHIND(hz, w * w));
        ez[c] += .5f * (BEHIND(hy, w * w) - BEHIND(hx, w));
    }
}

/* Runge-Kutta as in schemes.py: u[0] is the field, u[1..3] are its stages, and a stage s makes u[(s + 1) % 4]. */
static const double stage_length[] = {.5, .5, 1, 1. / 6}, stage_delay[] = {0, .5, .5, 1};

#define RK4_LAST(u, type) (((u)[1][c] + 2 * (u)[2][c] + (u)[3][c] - (u)[0][c]) * (type)(1. / 3))
#define STAGES(a, field, fields)                                                                                       \
    { (a)[field], (a)[(field) + (fields)], (a)[(field) + 2 * (fields)], (a)[(field) + 3 * (fields)] }

static void heat2d_rk4(void **a) {
    float *u[] = STAGES(a, 0, 1);
    for (int s = 0; s < 3; s++) {
        float *start = u[0], *from = u[s], *to = u[s + 1], alpha = (float)(.1 * stage_length[s]);
        EACH_2D to[c] = start[c] + alpha * (RING_2D(from) - 4 * from[c]);
    }
    EACH_2D u[0][c] = RK4_LAST(u, float) + .1f / 6 * (RING_2D(u[3]) - 4 * u[3][c]);
}

static void cube(void **a) {
    const double alpha = 1e-3 * .08 * 48 * 48;
    double *u[] = STAGES(a, 0, 1);
    for (int s = 0; s < 3; s++) {
        double *start = u[0], *from = u[s], *to = u[s + 1], factor = alpha * stage_length[s];
        EACH_3D to[c] = start[c] + factor * (RING_3D(from, 1) - 6 * from[c]);
    }
    EACH_3D u[0][c] = RK4_LAST(u, double) + alpha / 6 * (RING_3D(u[3], 1) - 6 * u[3][c]);
}

static void basin(void **a) {
    const double depth = 10 * .1 * .256, g = 9.81 * .1 * .256; /* each times dt/dx */
    double *h[] = STAGES(a, 0, 3), *u[] = STAGES(a, 1, 3), *v[] = STAGES(a, 2, 3);
    for (int s = 0; s < 3; s++) {
        double length = stage_length[s];
        EACH_2D {
            h[s + 1][c] = h[0][c] - length * depth * (BEHIND(u[s], w) + BEHIND(v[s], 1));
            u[s + 1][c] = u[0][c] - length * g * AHEAD(h[s], w);
            v[s + 1][c] = v[0][c] - length * g * AHEAD(h[s], 1);
        }
    }
    EACH_2D {
        h[0][c] = RK4_LAST(h, double) - depth / 6 * (BEHIND(u[3], w) + BEHIND(v[3], 1));
        u[0][c] = RK4_LAST(u, double) - g / 6 * AHEAD(h[3], w);
        v[0][c] = RK4_LAST(v, double) - g / 6 * AHEAD(h[3], 1);
    }
}

static long step; /* how many are complete */

static inline float ahead8(const float *u, long s) {
    return 1225.f / 1024 * (u[s] - u[0]) - 245.f / 3072 * (u[2 * s] - u[-s]) + 49.f / 5120 * (u[3 * s] - u[-2 * s]) -
           5.f / 7168 * (u[4 * s] - u[-3 * s]);
}

/* One row of one axis's pressure and velocity. `along` is 1 if the damping changes along the row, and otherwise 0. */
__attribute__((always_inline)) static inline void rtm_line(void **a, int s, int axis, long first, long stride,
                                                           long place, long along) {
    const float dt = (float)(.002 * stage_length[s]), stiffness = 4e8f, lightness = 1e-4f; /* each over dx */
    float *p[] = STAGES(a, axis, 7), *v[] = STAGES(a, 3 + axis, 7), *total = a[6 + 7 * s];
    const float *sigma_p = a[28 + axis], *sigma_v = a[31 + axis];
#define RATE_P (-stiffness * ahead8(v[s] + c - stride, stride) - sigma_p[place + along * (c - first - halo)] * p[s][c])
#define RATE_V (-lightness * ahead8(total + c, stride) - sigma_v[place + along * (c - first - halo)] * v[s][c])
    if (s < 3) {
        LINE(first) p[s + 1][c] = p[0][c] + dt * RATE_P, v[s + 1][c] = v[0][c] + dt * RATE_V;
    } else {
        LINE(first) p[0][c] = RK4_LAST(p, float) + dt * RATE_P, v[0][c] = RK4_LAST(v, float) + dt * RATE_V;
    }
}

static void rtm(void **a) {
    for (int s = 0; s < 4; s++) {
        void **to = a + 7L * ((s + 1) % 4);
        float *px = to[0], *py = to[1], *pz = to[2], *total = to[6];
        ROWS for (long j = halo; j < n + halo; j++) {
            long first = (i * w + j) * w;
            rtm_line(a, s, 0, first, w * w, i - halo, 0);
            rtm_line(a, s, 1, first, w, j - halo, 0);
            rtm_line(a, s, 2, first, 1, 0, 1);
            LINE(first) total[c] = px[c] + py[c] + pz[c];
        }
        double square = pow(acos(-1) * 12 * (.09 + ((double)step + stage_delay[s]) * .002 - .1), 2);
        float kick = (float)(.002 * stage_length[s] * (1 - 2 * square) * exp(-square) / 1000);
        long centre = (halo + n / 2) * (w * w + w + 1);
        px[centre] += kick / 3, py[centre] += kick / 3, pz[centre] += kick / 3, total[centre] += kick;
    }
}

static const struct row {
    const char *name;
    void (*step)(void **);
} rows[] = {
    {"heat2d", heat2d_row},
    {"heat3d", heat3d_row},
    {"aliev", aliev_row},
    {"swe", swe_row},
    {"wave3d", wave3d_row},
    {"small", heat2d_row},
    {"f64", heat2d_f64},
    {"rk4", heat2d_rk4},
    {"rtm", rtm},
    {"gray_scott", gray_scott},
    {"spiral", spiral},
    {"wave", wave},
    {"basin", basin},
    {"cube", cube},
    {"torus3d", torus3d},
    {"variable2d", variable2d},
    {"variable3d", variable3d},
    {"elastic2d", elastic2d},
    {"maxwell3d", maxwell3d},
};

int advance(const char *name, long side, long reach, long pairs, long first, long steps, void **arrays);
void flush_denormals(void);

/* The first `pairs` pairs of arrays trade places after each step. Gives 1 if no row has the name. */
int advance(const char *name, long side, long reach, long pairs, long first, long steps, void **arrays) {
    const struct row *row = rows, *end = rows + sizeof rows / sizeof *rows;
    while (row < end && strcmp(name, row->name) != 0) row++;
    if (row == end) return 1;
    n = side, halo = reach, w = n + 2 * halo;
    for (step = first; step < first + steps; step++) {
        row->step(arrays);
        for (void **pair = arrays; pair < arrays + 2 * pairs; pair += 2) {
            void *old = pair[0];
            pair[0] = pair[1], pair[1] = old;
        }
    }
    return 0;
}

/* Tilewave flushes denormals, so every peer does. They are slow only on x86. */
void flush_denormals(void) {
#ifdef __x86_64__
    enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
    _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
#endif
}
