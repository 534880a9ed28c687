/* Evaluates the Matern correlation from a table of piecewise polynomials. The table's argument is s = (straight
 * distance / range)^2, which needs no root and no trigonometry. The exponent and first four bits of s pick one of 16
 * pieces in each octave, and a polynomial of degree 7 gives the correlation to within rounding. Along great circles
 * the distance is not a smooth function of s near the antipode, so the far hemisphere has a second table, whose s is
 * measured from there. */
#include "apps/gp/matern.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "base/library.h"

enum { FIRST_OCTAVE = -48, LAST_OCTAVE = 20, PIECE_BITS = 4, TERMS = 8 };
enum { PIECES = (LAST_OCTAVE - FIRST_OCTAVE) << PIECE_BITS };

struct tw_matern {
    double pieces[2][PIECES][TERMS];
    double range, smoothness, log_scale;
    double radius; /* of the sphere in ranges, for great circles; else infinite */
    double (*log_bessel_k)(double order, double x);
};

static tw_status open_bessel(tw_matern *m, tw_error *error) {
#ifdef TW_GSL_SONAME
    static const char *const names[] = {"gsl_sf_bessel_lnKnu", NULL};
    return tw_library_open(TW_GSL_SONAME, "libgsl-dev", names, &m->log_bessel_k, error);
#else
    return tw_fail(error, TW_SYSTEM,
                   "a smoothness of %g, which is not 0.5, 1.5 or 2.5, needs libgsl-dev: install it "
                   "and build Tilewave again",
                   m->smoothness);
#endif
}

static double correlation(const tw_matern *m, double x) {
    if (x == 0) return 1;
    if (!(x < 1 << LAST_OCTAVE / 2)) return 0;
    if (m->log_bessel_k) return exp(m->log_scale + m->smoothness * log(x) + m->log_bessel_k(m->smoothness, x));
    if (m->smoothness == 0.5) return exp(-x);
    return exp(-x) * (m->smoothness == 1.5 ? 1 + x : 1 + x + x * x / 3);
}

static double correlation_at(const tw_matern *m, double s, bool far) {
    if (isinf(m->radius)) return correlation(m, sqrt(s));
    double angle = 2 * asin(fmin(1, sqrt(s) / (2 * m->radius)));
    return correlation(m, m->radius * (far ? M_PI - angle : angle));
}

/* Interpolates at Chebyshev's points in [-1/2, 1/2]: divided differences, and then Newton's form multiplied out. */
static void fit_piece(const tw_matern *m, int piece, bool far, const double *nodes, double *c) {
    double width = ldexp(1, FIRST_OCTAVE + (piece >> PIECE_BITS) - PIECE_BITS);
    double middle = width * ((1 << PIECE_BITS) + piece % (1 << PIECE_BITS) + 0.5);
    for (int i = 0; i < TERMS; i++) c[i] = correlation_at(m, middle + width * nodes[i], far);
    for (int order = 1; order < TERMS; order++)
        for (int i = TERMS - 1; i >= order; i--) c[i] = (c[i] - c[i - 1]) / (nodes[i] - nodes[i - order]);
    for (int order = TERMS - 2; order >= 0; order--)
        for (int i = order; i < TERMS - 1; i++) c[i] -= nodes[order] * c[i + 1];
}

tw_status tw_matern_create(const tw_gp_model *model, tw_matern **matern, tw_error *error) {
    tw_matern *m = *matern = aligned_alloc(64, (sizeof *m + 63) / 64 * 64);
    if (!m) return tw_fail_memory(error);
    double nu = model->smoothness, nodes[TERMS];
    m->smoothness = nu;
    m->range = model->range;
    m->log_scale = (1 - nu) * M_LN2 - log(tgamma(nu));
    m->log_bessel_k = NULL;
    m->radius = model->distance == TW_GP_GREAT_CIRCLE ? TW_EARTH_RADIUS / model->range : INFINITY;
    if (nu != 0.5 && nu != 1.5 && nu != 2.5) TW_TRY(open_bessel(m, error));
    for (int i = 0; i < TERMS; i++) nodes[i] = cos(M_PI * (i + 0.5) / TERMS) / 2;
    for (int far = 0; far <= !isinf(m->radius); far++)
        for (int piece = 0; piece < PIECES; piece++) fit_piece(m, piece, far, nodes, m->pieces[far][piece]);
    return TW_OK;
}

static inline __attribute__((always_inline)) double look_up(const tw_matern *m, double s, bool far) {
    uint64_t bits;
    memcpy(&bits, &s, sizeof bits);
    uint64_t piece = (bits >> (52 - PIECE_BITS)) - ((uint64_t)(1023 + FIRST_OCTAVE) << PIECE_BITS);
    if (__builtin_expect(piece >= PIECES, 0)) return correlation_at(m, s, far);
    bits = bits << (12 + PIECE_BITS) >> 12 | (uint64_t)1023 << 52;
    double u;
    memcpy(&u, &bits, sizeof u);
    u -= 1.5;
    const double *c = m->pieces[far][piece];
    return c[0] + u * (c[1] + u * (c[2] + u * (c[3] + u * (c[4] + u * (c[5] + u * (c[6] + u * c[7]))))));
}

TW_SIMD_CLONES void tw_matern_column(const tw_matern *matern, const tw_gp_point *points, int64_t count,
                                     tw_gp_point other, double *correlations) {
    const double scale = 1 / (matern->range * matern->range), equator = 2 * matern->radius * matern->radius;
    for (int64_t i = 0; i < count; i++) {
        const double *p = points[i].axis, *q = other.axis;
        double x = p[0] - q[0], y = p[1] - q[1], z = p[2] - q[2], s = (x * x + y * y + z * z) * scale;
        if (s > equator) {
            x = p[0] + q[0];
            y = p[1] + q[1];
            z = p[2] + q[2];
            correlations[i] = look_up(matern, (x * x + y * y + z * z) * scale, true);
        } else {
            correlations[i] = look_up(matern, s, false);
        }
    }
}
