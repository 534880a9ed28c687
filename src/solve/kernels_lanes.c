/* Moving bundles of lines in and out of SIMD lanes, and substituting into their factors. One element type a build. */
#include <math.h>

#include "base/vector.h"
#include "solve/kernels.h"

#define PAIRS_2(i) (i), (i) + LANES
#define PAIRS_4(i) PAIRS_2(i), PAIRS_2((i) + 1)
#define PAIRS_8(i) PAIRS_4(i), PAIRS_4((i) + 2)
#define PAIRS_16(i) PAIRS_8(i), PAIRS_8((i) + 4)
#if LANES == 16
#define PAIRS PAIRS_16
#elif LANES == 8
#define PAIRS PAIRS_8
#elif LANES == 4
#define PAIRS PAIRS_4
#else
#define PAIRS PAIRS_2
#endif

/* a[i], b[i], a[i+1], b[i+1], ... */
#if defined(__clang__)
#define INTERLEAVE(a, b, i) __builtin_shufflevector(a, b, PAIRS(i))
#else
typedef __typeof__(_Generic((real)0, float : (int32_t)0, double : (int64_t)0)) lane_number;
typedef lane_number lane_numbers __attribute__((vector_size(VECTOR_BYTES)));
#define INTERLEAVE(a, b, i) __builtin_shuffle(a, b, (lane_numbers){PAIRS(i)})
#endif

/* Interleaving the two halves of a tile rotates the bits of each element's index by one: log2(LANES) times transposes.
 */
SPECIALISED void transpose_tile(const real *from, int64_t from_pitch, real *to, int64_t to_pitch, bool add) {
    vector tile[LANES], next[LANES];
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++) tile[i] = *(const vector *)(from + i * from_pitch);
#pragma GCC unroll 4
    for (int round = 1; round < LANES; round *= 2) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < LANES / 2; i++) {
            next[2 * i] = INTERLEAVE(tile[i], tile[i + LANES / 2], 0);
            next[2 * i + 1] = INTERLEAVE(tile[i], tile[i + LANES / 2], LANES / 2);
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++) tile[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++) {
        vector *row = (vector *)(to + i * to_pitch);
        if (add) tile[i] += *row;
        *row = tile[i];
    }
}

/* Rows i0 <= i < i1 of lanes l0 <= l < l1, at any strides. */
static void copy_slowly(tw_rows from, tw_rows to, int64_t i0, int64_t i1, int64_t l0, int64_t l1, bool add) {
    for (int64_t l = l0; l < l1; l++)
        for (int64_t i = i0; i < i1; i++) {
            real value = ((const real *)from.data)[i * from.row_stride + l * from.lane_stride];
            real *target = (real *)to.data + i * to.row_stride + l * to.lane_stride;
            *target = add ? *target + value : value;
        }
}

/* The lines are contiguous on one side: in `from` if gathering. The next lines are fetched meanwhile. An overwriting
 * copy lets its last tiles overlap the others. */
SPECIALISED void transpose(tw_rows from, tw_rows to, int64_t length, int64_t width, bool gather, bool add) {
    int64_t tiled_length = add ? length / LANES * LANES : length, tiled_width = add ? width / LANES * LANES : width;
    int64_t from_pitch = gather ? from.lane_stride : from.row_stride,
            to_pitch = gather ? to.row_stride : to.lane_stride;
    for (int64_t lane = 0; lane < tiled_width; lane += LANES)
        for (int64_t row = 0; row < tiled_length; row += LANES) {
            int64_t l = tw_min(lane, width - LANES), i = tw_min(row, length - LANES);
            const real *source = (const real *)from.data + i * from.row_stride + l * from.lane_stride;
            real *target = (real *)to.data + i * to.row_stride + l * to.lane_stride;
            for (int64_t ahead = LANES; ahead < (int64_t)2 * LANES; ahead++)
                __builtin_prefetch(gather ? source + ahead * from_pitch : target + ahead * to_pitch);
            transpose_tile(source, from_pitch, target, to_pitch, add);
        }
    copy_slowly(from, to, tiled_length, length, 0, tiled_width, add);
    copy_slowly(from, to, 0, length, tiled_width, width, add);
}

static void copy_rows(tw_rows from, tw_rows to, int64_t length, int64_t width, bool add) {
    for (int64_t i = 0; i < length; i++) {
        const real *source = (const real *)from.data + i * from.row_stride;
        real *target = (real *)to.data + i * to.row_stride;
        EACH_LANE(l, width) target[l] = add ? target[l] + source[l] : source[l];
    }
}

static void copy(tw_rows from, tw_rows to, int64_t length, int64_t width, bool add) {
    bool tiles = length >= LANES && width >= LANES;
    if (from.lane_stride == 1 && to.lane_stride == 1) {
        copy_rows(from, to, length, width, add);
    } else if (tiles && from.row_stride == 1 && to.lane_stride == 1 && !add) {
        transpose(from, to, length, width, true, false);
    } else if (tiles && from.lane_stride == 1 && to.row_stride == 1) {
        transpose(from, to, length, width, false, add);
    } else {
        copy_slowly(from, to, 0, length, 0, width, add);
    }
}

/* `step` is 0 if the value is the same in all lanes, else 1. */
SPECIALISED void add_entry(const tw_bundle *bundle, int64_t turn, int64_t slot, const real *value, int64_t step,
                           double rounding) {
    int64_t width = bundle->width;
    double *sum = bundle->entries + (turn * tw_profile_slots(bundle->profile) + bundle->profile->lower) * width;
    double *entry = sum + slot * width, *noise = bundle->noise + turn * width;
    if (rounding > 0) {
        EACH_LANE(l, width) {
            sum[l] += value[l * step];
            noise[l] += rounding * fabs((double)value[l * step]);
        }
    }
    if (slot || rounding == 0) EACH_LANE(l, width) entry[l] += value[l * step];
}

static void add_band(const tw_bundle *bundle, tw_rows coefficient, int offset, double rounding) {
    const tw_profile *profile = bundle->profile;
    int64_t length = profile->length;
    if (coefficient.lane_stride != 0 && coefficient.lane_stride != 1) {
        tw_rows gathered = {bundle->scratch, coefficient.row_stride ? bundle->width : 0, 1};
        copy(coefficient, gathered, coefficient.row_stride ? length : 1, bundle->width, false);
        coefficient = gathered;
    }
    for (int64_t i = 0; i < length; i++) {
        int64_t column = i + offset, turn = tw_profile_turn(profile, i);
        if (column < 0 || column >= length) {
            if (!profile->folded) continue;
            column = tw_wrap(column, length);
        }
        int64_t slot = tw_profile_turn(profile, column) - turn;
        const real *value = (const real *)coefficient.data + i * coefficient.row_stride;
        if (coefficient.lane_stride) {
            add_entry(bundle, turn, slot, value, 1, rounding);
        } else if (*value != 0) {
            add_entry(bundle, turn, slot, value, 0, rounding);
        }
    }
}

/* In what follows `step` is 0 if the lanes share their factors, else 1. */
SPECIALISED const real *factors_at(const tw_sweep *sweep, int64_t turn, int64_t slot, int64_t step) {
    int64_t index = turn * tw_profile_slots(sweep->profile) + sweep->profile->lower + slot;
    return (const real *)sweep->factors + index * (step ? sweep->width : 1);
}

/* y_i = b_i - l_i y_(i-1), then x_i = y_i / pivot_i - u_i x_(i+1). The division is outside the recurrence, and gives a
 * Dirichlet row exactly b/diagonal. Other rows that share a pivot multiply by its reciprocal. */
SPECIALISED void thomas(const tw_sweep *sweep, tw_rows from, tw_rows to, int64_t width, int64_t step) {
    enum { AHEAD = 4, CACHE_LINE = 64 / sizeof(real) };
    int64_t length = sweep->profile->length;
    real *y = sweep->scratch;
    copy_rows(from, (tw_rows){y, width, 1}, 1, width, false);
    for (int64_t i = 1; i < length; i++) {
        const real *b = (const real *)from.data + i * from.row_stride, *lower = factors_at(sweep, i, -1, step);
        if (from.data != sweep->scratch)
            for (int64_t l = 0; l < width; l += CACHE_LINE) __builtin_prefetch(b + AHEAD * from.row_stride + l);
        y += width;
        EACH_LANE(l, width) y[l] = b[l] - lower[l * step] * y[l - width];
    }
    for (int64_t i = length - 1; i >= 0; i--) {
        const real *pivot = factors_at(sweep, i, 0, step), *upper = factors_at(sweep, i, 1, step);
        y = (real *)sweep->scratch + i * width;
        const real *next = i == length - 1 ? y : y + width; /* the last row's u is 0 */
        real *x = (real *)to.data + i * to.row_stride;
        if (to.data != sweep->scratch)
            for (int64_t l = 0; l < width; l += CACHE_LINE) __builtin_prefetch(x - AHEAD * to.row_stride + l);
        if (step || *upper == 0) {
            EACH_LANE(l, width) x[l] = y[l] = y[l] / pivot[l * step] - upper[l * step] * next[l];
        } else {
            real reciprocal = 1 / *pivot, u = *upper;
            EACH_LANE(l, width) x[l] = y[l] = y[l] * reciprocal - u * next[l];
        }
    }
}

/* The unused L entry of the first row says that it changed places with the second. */
SPECIALISED void forward(const tw_sweep *sweep, real *rows, int64_t step) {
    const tw_profile *profile = sweep->profile;
    int64_t width = sweep->width;
    for (int64_t l = 0; l < width; l++) {
        if (factors_at(sweep, 0, -1, step)[l * step] == 0) continue;
        real first = rows[l];
        rows[l] = rows[width + l];
        rows[width + l] = first;
    }
    for (int64_t k = 1; k < profile->length; k++) {
        real *y = rows + tw_profile_point(profile, k) * width;
        for (int64_t back = tw_min(k, profile->lower); back > 0; back--) {
            const real *lower = factors_at(sweep, k, -back, step);
            const real *earlier = rows + tw_profile_point(profile, k - back) * width;
            EACH_LANE(l, width) y[l] -= lower[l * step] * earlier[l];
        }
    }
}

SPECIALISED void backward(const tw_sweep *sweep, real *rows, int64_t step) {
    const tw_profile *profile = sweep->profile;
    int64_t width = sweep->width;
    for (int64_t k = profile->length - 1; k >= 0; k--) {
        real *x = rows + tw_profile_point(profile, k) * width;
        const real *pivot = factors_at(sweep, k, 0, step);
        EACH_LANE(l, width) x[l] /= pivot[l * step];
        for (int64_t on = tw_min(profile->length - 1 - k, profile->upper); on > 0; on--) {
            const real *upper = factors_at(sweep, k, on, step),
                       *later = rows + tw_profile_point(profile, k + on) * width;
            EACH_LANE(l, width) x[l] -= upper[l * step] * later[l];
        }
    }
}

/* The last pivot of a singular line is stored as infinity, which sets that unknown to 0. */
static bool is_singular(const tw_sweep *sweep, int64_t lane) {
    int64_t step = !sweep->shared;
    return isinf(factors_at(sweep, sweep->profile->length - 1, 0, step)[lane * step]);
}

/* The last equation of a singular line reads 0 = y. Taking c from b takes c L^-1 1 from y, which can make that true. */
static void make_solvable(const tw_sweep *sweep, real *rows) {
    int64_t width = sweep->width, count = sweep->profile->length * width;
    int64_t last = tw_profile_point(sweep->profile, sweep->profile->length - 1) * width;
    real *ones = rows + count;
    EACH_LANE(i, count) ones[i] = 1;
    forward(sweep, ones, !sweep->shared);
    for (int64_t l = 0; l < width; l++) {
        if (!is_singular(sweep, l)) continue;
        real constant = rows[last + l] / ones[last + l];
        for (int64_t i = l; i < count; i += width) rows[i] -= constant * ones[i];
    }
}

static void remove_means(const tw_sweep *sweep, real *rows) {
    int64_t width = sweep->width, length = sweep->profile->length, count = length * width;
    for (int64_t l = 0; l < width; l++) {
        if (!is_singular(sweep, l)) continue;
        double sum = sweep->profile->half_ends ? -0.5 * ((double)rows[l] + rows[count - width + l]) : 0;
        for (int64_t i = l; i < count; i += width) sum += rows[i];
        real mean = (real)(sum / (double)(length - sweep->profile->half_ends));
        for (int64_t i = l; i < count; i += width) rows[i] -= mean;
    }
}

SPECIALISED bool substitute_by_step(const tw_sweep *sweep, int64_t step) {
    enum { USUAL = TW_BUNDLE_BYTES / sizeof(real) };
    const tw_profile *profile = sweep->profile;
    int64_t width = sweep->width;
    bool singular = false;
    for (int64_t l = 0; l < (step ? width : 1); l++) singular |= is_singular(sweep, l);
    bool plain = !singular && profile->upper == 1 && !profile->folded;

    tw_rows scratch = {sweep->scratch, width, 1};
    tw_rows from = plain && sweep->from.lane_stride == 1 ? sweep->from : scratch;
    tw_rows to = plain && sweep->to.lane_stride == 1 && !sweep->add ? sweep->to : scratch;
    if (from.data == scratch.data) copy(sweep->from, scratch, profile->length, width, false);
    if (plain && width == USUAL) {
        thomas(sweep, from, to, USUAL, step);
    } else if (plain && width == 1) {
        thomas(sweep, from, to, 1, step);
    } else if (plain) {
        thomas(sweep, from, to, width, step);
    } else {
        forward(sweep, sweep->scratch, step);
        if (singular) make_solvable(sweep, sweep->scratch);
        backward(sweep, sweep->scratch, step);
        if (singular) remove_means(sweep, sweep->scratch);
    }
    if (to.data == scratch.data) copy(scratch, sweep->to, profile->length, width, sweep->add);
    return singular;
}

static bool substitute(const tw_sweep *sweep) {
    return sweep->shared ? substitute_by_step(sweep, 0) : substitute_by_step(sweep, 1);
}

SPECIALISED void weigh_lanes(tw_rows lines, const tw_rows weights[2], int64_t length, int64_t width, double *first,
                             double *second, int64_t step) {
    EACH_LANE(l, width) first[l] = second[l] = 0;
    for (int64_t i = 0; i < length; i++) {
        const real *b = (const real *)lines.data + i * lines.row_stride;
        const double *p = (const double *)weights[0].data + i * weights[0].row_stride,
                     *q = (const double *)weights[1].data + i * weights[1].row_stride, shared[] = {*p, *q};
        EACH_LANE(l, width) {
            first[l] += (step ? p[l] : shared[0]) * b[l];
            second[l] += (step ? q[l] : shared[1]) * b[l];
        }
    }
}

/* The number of partial sums is fixed, so that the bits do not depend on the instruction set. */
static void weigh_line(const real *b, const double *p, const double *q, int64_t length, double *first, double *second) {
    enum { PARTS = 16 };
    double parts[2][PARTS] = {{0}};
    int64_t i = 0;
    for (; i + PARTS <= length; i += PARTS) EACH_LANE(l, PARTS) {
            parts[0][l] += p[i + l] * b[i + l];
            parts[1][l] += q[i + l] * b[i + l];
        }
    double sums[] = {0, 0};
    for (; i < length; i++) {
        sums[0] += p[i] * b[i];
        sums[1] += q[i] * b[i];
    }
    for (int l = 0; l < PARTS; l++) {
        sums[0] += parts[0][l];
        sums[1] += parts[1][l];
    }
    *first = sums[0];
    *second = sums[1];
}

static void weigh(tw_rows lines, const tw_rows weights[2], int64_t length, int64_t width, double *first,
                  double *second) {
    if (lines.row_stride == 1 && weights[0].row_stride == 1) {
        for (int64_t l = 0; l < width; l++)
            weigh_line((const real *)lines.data + l * lines.lane_stride,
                       (const double *)weights[0].data + l * weights[0].lane_stride,
                       (const double *)weights[1].data + l * weights[1].lane_stride, length, first + l, second + l);
    } else if (weights[0].lane_stride) {
        weigh_lanes(lines, weights, length, width, first, second, 1);
    } else {
        weigh_lanes(lines, weights, length, width, first, second, 0);
    }
}

const tw_lane_kernels TW_LANES = {.copy = copy, .add_band = add_band, .substitute = substitute, .weigh = weigh};
