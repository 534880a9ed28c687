/* Each map is a path through Björn Ottosson's Oklab space, in which equal distances look about equally large.
 * Lightness is linear in the value, and chroma and hue follow a Catmull-Rom spline through a few points. */
#include "plot/colours.h"

#include <math.h>

enum { POINTS = 7 };

typedef struct ramp {
    double first_lightness, last_lightness, chroma[POINTS], hue_degrees[POINTS];
} ramp;

static const ramp sequential = {
    0.24, 0.95, {0.10, 0.125, 0.10, 0.095, 0.13, 0.17, 0.16}, {305, 280, 245, 205, 168, 135, 103}};

/* The two arms of the diverging map, outwards from zero. */
static const ramp negative = {
    0.975, 0.34, {0, 0.05, 0.09, 0.12, 0.14, 0.14, 0.12}, {225, 230, 237, 244, 251, 257, 262}};
static const ramp positive = {0.975, 0.34, {0, 0.06, 0.115, 0.155, 0.175, 0.165, 0.13}, {65, 58, 48, 38, 28, 21, 15}};

static double spline(const double *points, double fraction) {
    int i = (int)fmin(fraction * (POINTS - 1), POINTS - 2);
    double s = fraction * (POINTS - 1) - i, b = points[i], c = points[i + 1];
    double a = i > 0 ? points[i - 1] : 2 * b - c, d = i + 2 < POINTS ? points[i + 2] : 2 * c - b;
    return b + s / 2 * (c - a + s * (2 * a - 5 * b + 4 * c - d + s * (3 * (b - c) + d - a)));
}

static uint32_t srgb_byte(double linear) {
    double clipped = fmin(fmax(linear, 0), 1);
    return (uint32_t)lround(255 * (clipped <= 0.0031308 ? 12.92 * clipped : 1.055 * pow(clipped, 1 / 2.4) - 0.055));
}

static uint32_t colour_along(const ramp *path, double fraction) {
    double lightness = path->first_lightness + fraction * (path->last_lightness - path->first_lightness);
    double chroma = spline(path->chroma, fraction), hue = spline(path->hue_degrees, fraction) * M_PI / 180;
    double a = chroma * cos(hue), b = chroma * sin(hue);
    double l = pow(lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
    double m = pow(lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
    double s = pow(lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
    return srgb_byte(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s) << 16 |
           srgb_byte(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s) << 8 |
           srgb_byte(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s);
}

tw_colour_map tw_colour_map_make(bool diverging) {
    tw_colour_map map;
    for (int i = 0; i < TW_SHADES; i++) {
        double fraction = i / (TW_SHADES - 1.0), outwards = 2 * fraction - 1;
        if (diverging)
            map.shades[i] = colour_along(outwards < 0 ? &negative : &positive, fabs(outwards));
        else
            map.shades[i] = colour_along(&sequential, fraction);
    }
    return map;
}
