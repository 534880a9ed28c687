/* The host's form of each pass, for one line. device/passes.cu does the same arithmetic, point by point. */
#include <string.h>

#include "base/vector.h"
#include "solve/passes.h"

static inline double fold_lanes(double lanes[TW_DOT_LANES]) {
#pragma GCC unroll 5
    for (int half = TW_DOT_LANES / 2; half > 0; half /= 2) EACH_LANE(l, half) lanes[l] += lanes[l + half];
    return lanes[0];
}

/* In the order that pass_kinds.h lays down. */
static double dot(const double *a, const double *b, int64_t count) {
    double lanes[TW_DOT_LANES];
    vector sums[TW_DOT_LANES / LANES] = {0};
    for (; count >= TW_DOT_LANES; count -= TW_DOT_LANES, a += TW_DOT_LANES, b += TW_DOT_LANES)
#pragma GCC unroll 16
        for (int k = 0; k < TW_DOT_LANES / LANES; k++) sums[k] += ((const vector *)a)[k] * ((const vector *)b)[k];
    memcpy(lanes, sums, sizeof lanes);
    EACH_LANE(l, count) lanes[l] += a[l] * b[l];
    return fold_lanes(lanes);
}

/* This rank's own points in a line of each of the problem's vectors. The margin before them is `lead` long. */
typedef struct line_view {
    int64_t length, start, lead;
    double *x, *b, *r;
    const double *scale, *diagonal;
} line_view;

static line_view view_line(const tw_pass *pass, int64_t line) {
    const tw_problem *problem = pass->problem;
    int64_t lead = problem->whole.own.lo[2], start = line * problem->whole.pitch + lead;
    return (line_view){problem->whole.own.hi[2] - lead,
                       start,
                       lead,
                       problem->x + start,
                       problem->b + start,
                       problem->r + start,
                       problem->scale + start,
                       tw_stencil_entries(&problem->whole, line, TW_SLOT_DIAGONAL) + lead};
}

static void shift_free_points(const line_view *at, double constant, double *values) {
    if (constant != 0) EACH_LANE(i, at->length) values[i] -= at->scale[i] == 0 ? 0 : constant;
}

static void weigh(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    const double *weight = tw_stencil_entries(pass->matrix, line, TW_SLOT_WEIGHT);
    const double *in = pass->in + line * pass->matrix->pitch, factor = pass->alpha;
    double *out = pass->out + line * pass->matrix->pitch;
    EACH_LANE(i, pass->matrix->width) out[i] = factor * weight[i] * in[i];
    tw_stencil_wrap(pass->matrix, out);
}

static void fill(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    double *out = pass->out + line * pass->matrix->pitch, value = pass->alpha;
    EACH_LANE(i, pass->matrix->shape[2]) out[i] = value;
    tw_stencil_wrap(pass->matrix, out);
}

static void apply(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    tw_line_operation operation = pass->kind == TW_PASS_RELAX    ? TW_RELAX
                                  : pass->kind == TW_PASS_DEFECT ? TW_RESIDUAL
                                                                 : TW_PRODUCT;
    tw_stencil_apply(pass->matrix, line, operation, pass->alpha, pass->in, pass->other,
                     pass->out + line * pass->matrix->pitch);
}

/* Finds the whole line's residual, which SIMD makes cheaper than finding part of it, and uses one colour's. */
static void relax_colour(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    const tw_stencil *matrix = pass->matrix;
    const int64_t *shape = matrix->shape;
    const int *shades = pass->colouring.shades, *along = shades + shape[0] + shape[1];
    int taken = shades[line / shape[1]] + shades[shape[0] + line % shape[1]];
    int wanted = (int)tw_wrap(pass->colouring.chosen - taken, pass->colouring.count);
    double *r = pass->out + worker->thread * matrix->width, *x = pass->problem->x + line * matrix->pitch;
    tw_stencil_apply(matrix, line, TW_RESIDUAL, 0, pass->problem->x, pass->problem->b, r);
    const double *weight = tw_stencil_entries(matrix, line, TW_SLOT_WEIGHT), omega = pass->alpha;
    EACH_LANE(i, shape[2]) x[i] += (along[i] == wanted ? omega : 0) * weight[i] * r[i];
    tw_stencil_wrap(matrix, x);
}

/* Where a fine point is missing its weight is 0, so any finite value will do for it. */
static void restrict_line(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    const tw_stencil *fine = pass->step->fine, *coarse = &pass->step->coarse;
    int axis = pass->step->axis;
    int64_t length = coarse->shape[2], index = tw_index_along(coarse, axis, line);
    const double *centre = pass->in + tw_start_in(fine, coarse, line, axis, 2 * index);
    const double *ahead = pass->step->weight[0] + line * coarse->pitch;
    const double *behind = pass->step->weight[1] + tw_start_in(coarse, coarse, line, axis, index - 1);
    double *out = pass->out + line * coarse->pitch;
    if (axis == 2) {
        out[0] = centre[0] + ahead[0] * centre[1] + behind[length - 1] * centre[fine->shape[2] - 1];
#pragma omp simd
        for (int64_t i = 1; i < length; i++)
            out[i] = centre[2 * i] + ahead[i] * centre[2 * i + 1] + behind[i - 1] * centre[2 * i - 1];
        return;
    }
    const double *next = pass->in + tw_start_in(fine, coarse, line, axis, 2 * index + 1);
    const double *previous = pass->in + tw_start_in(fine, coarse, line, axis, 2 * index - 1);
    EACH_LANE(i, length) out[i] = centre[i] + ahead[i] * next[i] + behind[i] * previous[i];
}

static void prolong_line(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    const tw_coarsening *step = pass->step;
    int64_t length = step->fine->shape[2], index = tw_index_along(step->fine, step->axis, line);
    int64_t start = tw_start_in(&step->coarse, step->fine, line, step->axis, index / 2);
    const double *e = pass->in + start, *low = step->weight[0] + start, *high = step->weight[1] + start;
    double *out = pass->out + line * step->fine->pitch;
    if (step->axis == 2) {
        int64_t last = (length - 1) / 2;
        EACH_LANE(i, last) {
            out[2 * i] += e[i];
            out[2 * i + 1] += low[i] * e[i] + high[i] * e[i + 1];
        }
        out[2 * last] += e[last];
        if (length % 2 == 0) out[length - 1] += low[last] * e[last] + high[last] * e[0];
    } else if (index % 2) {
        const double *next = pass->in + tw_start_in(&step->coarse, step->fine, line, step->axis, index / 2 + 1);
        EACH_LANE(i, length) out[i] += low[i] * e[i] + high[i] * next[i];
    } else {
        EACH_LANE(i, length) out[i] += e[i];
    }
    tw_stencil_wrap(step->fine, out);
}

/* The first line does the work of all, a column of the triangle at a time. */
static void apply_triangle(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    if (line > 0) return;
    const tw_pass *pass = job;
    const tw_stencil *matrix = pass->matrix;
    int64_t count = tw_stencil_points(matrix), length = matrix->shape[2];
    double sums[TW_SMALL_STENCIL];
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t j = 0; j < count; j++) {
        const double *column = pass->other + j * count, value = pass->in[j / length * matrix->pitch + j % length];
        int64_t first = pass->kind == TW_PASS_LOWER ? j + 1 : 0, rows = first ? count - first : j + 1;
        if (first) sums[j] += value;
        EACH_LANE(i, rows) sums[first + i] += column[first + i] * value;
    }
    for (int64_t l = 0; l < matrix->lines; l++)
        tw_stencil_wrap(matrix,
                        memcpy(pass->out + l * matrix->pitch, sums + l * length, (size_t)length * sizeof *sums));
}

static void scale(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    EACH_LANE(i, at.length) pass->out[at.start + i] = at.scale[i] * pass->in[at.start + i];
}

static void turn(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    const double *in = pass->in + at.start, alpha = pass->alpha, beta = pass->beta;
    double *out = pass->out + at.start;
    EACH_LANE(i, at.length) out[i] = at.r[i] + beta * (out[i] - alpha * in[i]);
}

/* An empty row says 0 = b. */
static double pinned_value(double b, double diagonal) {
    return b == 0 ? 0 : b / diagonal;
}

static void read_line(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    int64_t index[TW_AXES];
    tw_stencil_own_index(pass->matrix, line, index);
    line_view at = view_line(pass, line);
    size_t bytes = (size_t)pass->matrix->width * sizeof *at.x;
    tw_read_line(pass->b, index, at.length, at.b);
    memset(at.x - at.lead, 0, bytes); /* a start that was not finite may have spoilt the padding */
    if (pass->x) tw_read_line(pass->x, index, at.length, at.x);
    if (!pass->problem->has_pins) return;
    memset(at.r - at.lead, 0, bytes);
    for (int64_t i = 0; i < at.length; i++) {
        at.r[i] = at.scale[i] == 0 ? pinned_value(at.b[i], at.diagonal[i]) : 0;
        if (at.scale[i] == 0) at.x[i] = 0;
        worker->totals.sum[0] += at.scale[i] == 0 && at.diagonal[i] == 0 && at.b[i] != 0;
    }
    tw_stencil_wrap(pass->matrix, at.r - at.lead);
}

static void unpin(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    const tw_problem *problem = pass->problem;
    line_view at = view_line(pass, line);
    if (problem->has_pins) tw_stencil_apply(pass->matrix, line, TW_RESIDUAL, 0, problem->r, problem->b, at.b - at.lead);
    double largest = worker->totals.largest;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < at.length; i++) {
        at.b[i] = at.scale[i] == 0 ? 0 : at.b[i];
        largest = fabs(at.b[i]) > largest ? fabs(at.b[i]) : largest;
    }
    worker->totals.largest = largest;
    worker->totals.sum[0] += dot(at.b, at.scale, at.length);
}

static void normalise(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    double unit = pass->beta;
    shift_free_points(&at, pass->alpha, at.b);
    EACH_LANE(i, at.length) {
        at.b[i] *= unit;
        at.x[i] *= unit;
    }
    tw_stencil_wrap(pass->matrix, at.x - at.lead);
    worker->totals.sum[0] += dot(at.b, at.b, at.length);
    worker->totals.sum[1] += dot(at.b, at.scale, at.length);
}

static void take_offset(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    const double *sums = tw_stencil_entries(pass->matrix, line, TW_SLOT_SUM) + at.lead, offset = pass->alpha;
    EACH_LANE(i, at.length) at.b[i] -= offset * sums[i];
}

static void find_residual(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    tw_stencil_apply(pass->matrix, line, TW_RESIDUAL, 0, pass->problem->x, pass->problem->b, at.r - at.lead);
    worker->totals.sum[0] += dot(at.r, pass->other + at.start, at.length);
}

static void shift_residual(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    shift_free_points(&at, pass->alpha, at.b);
    shift_free_points(&at, pass->alpha, at.r);
    worker->totals.sum[0] += dot(at.r, at.r, at.length);
}

static void measure_terms(const void *job, int64_t line, tw_worker *worker) {
    line_view at = view_line(job, line);
    double squares[TW_DOT_LANES] = {0};
    for (int64_t first = 0; first < at.length; first += TW_DOT_LANES) {
        int64_t count = tw_min(TW_DOT_LANES, at.length - first);
        EACH_LANE(l, count) {
            double term = at.diagonal[first + l] * at.x[first + l];
            squares[l] += at.scale[first + l] == 0 ? 0 : term * term;
        }
    }
    worker->totals.sum[0] += fold_lanes(squares);
}

static void measure_sizes(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    const double *start = pass->in + at.start, alpha = pass->alpha, beta = pass->beta;
    double lanes[3][TW_DOT_LANES] = {{0}};
    for (int64_t first = 0; first < at.length; first += TW_DOT_LANES) {
        int64_t count = tw_min(TW_DOT_LANES, at.length - first);
        EACH_LANE(l, count) {
            int64_t i = first + l;
            double factor = at.scale[i] == 0 ? 0 : beta;
            double change = factor * at.x[i], answer = factor * (start[i] + at.x[i] + alpha);
            lanes[0][l] += change * change;
            lanes[1][l] += answer;
            lanes[2][l] += answer * answer;
        }
    }
    for (int i = 0; i < 3; i++) worker->totals.sum[i] += fold_lanes(lanes[i]);
}

/* The weights are powers of 2, so their sum is exact in any order. */
static void integrate(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    const tw_system *system = pass->problem->system;
    line_view at = view_line(job, line);
    double volume = 0, across = tw_stencil_line_weight(pass->matrix, system, line);
    EACH_LANE(i, at.length) at.r[i] = at.scale[i] == 0 ? 0 : across;
    at.r[0] *= tw_system_weight(system, 2, 0);
    if (at.length > 1) at.r[at.length - 1] *= tw_system_weight(system, 2, at.length - 1);
#pragma omp simd reduction(+ : volume)
    for (int64_t i = 0; i < at.length; i++) volume += at.r[i];
    worker->totals.sum[0] += dot(at.r, at.x, at.length);
    worker->totals.sum[1] += volume;
}

/* Adding 0 gives every zero one sign, whatever it met beyond the ends of a line. */
static void write_line(const void *job, int64_t line, tw_worker *worker) {
    (void)worker;
    const tw_pass *pass = job;
    int64_t index[TW_AXES];
    tw_stencil_own_index(pass->matrix, line, index);
    line_view at = view_line(pass, line);
    double unit = pass->problem->unit, inverse = 1 / unit, constant = pass->alpha;
    if (pass->problem->has_pins) {
        tw_read_line(pass->b, index, at.length, at.r);
        for (int64_t i = 0; i < at.length; i++)
            if (at.scale[i] == 0) at.r[i] = pinned_value(at.r[i], at.diagonal[i]);
    }
    EACH_LANE(i, at.length) at.r[i] = at.scale[i] == 0 ? at.r[i] : (at.x[i] - constant) * inverse + 0;
    tw_encode(pass->x->type, at.r, tw_array_at(pass->x, index), at.length);
}

static void copy(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    const double *in = pass->in + at.start;
    memcpy(pass->out + at.start, in, (size_t)at.length * sizeof *in);
    worker->totals.sum[0] += dot(in, in, at.length);
}

static void multiply(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    double *out = pass->out + at.start;
    tw_stencil_apply(pass->matrix, line, TW_PRODUCT, 0, pass->in, NULL, out - at.lead);
    shift_free_points(&at, pass->alpha, out);
    worker->totals.sum[0] += dot(out, pass->other + at.start, at.length);
    worker->totals.sum[1] += dot(out, out, at.length);
}

static void advance(const void *job, int64_t line, tw_worker *worker) {
    const tw_pass *pass = job;
    line_view at = view_line(pass, line);
    const double *step = pass->in + at.start, *image = pass->other + at.start, alpha = pass->alpha;
    EACH_LANE(i, at.length) {
        at.x[i] += alpha * step[i];
        at.r[i] -= alpha * image[i];
    }
    tw_stencil_wrap(pass->matrix, at.x - at.lead);
    if (pass->out) worker->totals.sum[0] += dot(at.r, pass->out + at.start, at.length);
    worker->totals.sum[1] += dot(at.r, at.r, at.length);
}

static void sum_scales(const void *job, int64_t line, tw_worker *worker) {
    line_view at = view_line(job, line);
    int64_t scaled = 0;
    EACH_LANE(i, at.length) at.r[i] = 1;
    for (int64_t i = 0; i < at.length; i++) scaled += at.scale[i] != 0 && at.scale[i] != 1;
    worker->totals.sum[0] += dot(at.scale, at.r, at.length);
    worker->totals.sum[1] += (double)scaled;
}

/* Lowers each point's value in r to the pull of its neighbours on one side, unless it has none there. */
static void find_weaker_side(const tw_stencil *matrix, int64_t line, const line_view *at, int axis, int side) {
    double length = (double)tw_stencil_length(matrix, axis), factor = TW_PI_SQUARED / (length * length);
    for (int64_t first = 0; first < at->length; first += TW_DOT_LANES) {
        int64_t count = tw_min(TW_DOT_LANES, at->length - first);
        double links[TW_DOT_LANES] = {0}, *weakest = at->r + first;
        for (int k = 0; k < matrix->count; k++) {
            const double *entry = tw_stencil_entries(matrix, line, TW_SLOTS + k) + at->lead + first;
            if (matrix->offset[k][axis] * side > 0) EACH_LANE(l, count) links[l] += fabs(entry[l]);
        }
        EACH_LANE(l, count) {
            double pull = factor * links[l];
            weakest[l] = pull > 0 && (weakest[l] == 0 || pull < weakest[l]) ? pull : weakest[l];
        }
    }
}

static double greatest_compliance(const tw_stencil *matrix, int64_t line, const line_view *at) {
    const double *sums = tw_stencil_entries(matrix, line, TW_SLOT_SUM) + at->lead;
    EACH_LANE(i, at->length) at->r[i] = 0;
    for (int wall = 0; wall < 2 * TW_AXES; wall++)
        if (matrix->reach[wall / 2]) find_weaker_side(matrix, line, at, wall / 2, wall % 2 ? 1 : -1);
    double least = INFINITY;
#pragma omp simd reduction(min : least)
    for (int64_t i = 0; i < at->length; i++) {
        double stiffness = at->r[i] + ((sums[i] > 0) == (at->diagonal[i] > 0) ? fabs(sums[i]) : 0);
        least = stiffness > 0 && stiffness < least ? stiffness : least;
    }
    return 1 / least;
}

static void sum_rows(const void *job, int64_t line, tw_worker *worker) {
    const tw_stencil *matrix = ((const tw_pass *)job)->matrix;
    line_view at = view_line(job, line);
    const double *sums = tw_stencil_entries(matrix, line, TW_SLOT_SUM) + at.lead;
    worker->totals.largest = fmax(worker->totals.largest, greatest_compliance(matrix, line, &at));
    EACH_LANE(i, at.length) at.r[i] = fabs(sums[i]);
    worker->totals.sum[0] += dot(at.scale, sums, at.length);
    worker->totals.sum[1] += dot(at.scale, at.r, at.length);
    worker->totals.sum[2] += dot(at.scale, tw_stencil_entries(matrix, line, TW_SLOT_DIAGONAL) + at.lead, at.length);
}

tw_task *const TW_PASSES[TW_PASS_KINDS] = {[TW_PASS_WEIGH] = weigh,
                                           [TW_PASS_RELAX] = apply,
                                           [TW_PASS_FILL] = fill,
                                           [TW_PASS_PRODUCT] = apply,
                                           [TW_PASS_DEFECT] = apply,
                                           [TW_PASS_COLOUR] = relax_colour,
                                           [TW_PASS_RESTRICT] = restrict_line,
                                           [TW_PASS_PROLONG] = prolong_line,
                                           [TW_PASS_LOWER] = apply_triangle,
                                           [TW_PASS_UPPER] = apply_triangle,
                                           [TW_PASS_SCALE] = scale,
                                           [TW_PASS_TURN] = turn,
                                           [TW_PASS_READ] = read_line,
                                           [TW_PASS_UNPIN] = unpin,
                                           [TW_PASS_NORMALISE] = normalise,
                                           [TW_PASS_OFFSET] = take_offset,
                                           [TW_PASS_RESIDUAL] = find_residual,
                                           [TW_PASS_SHIFT] = shift_residual,
                                           [TW_PASS_TERMS] = measure_terms,
                                           [TW_PASS_SIZES] = measure_sizes,
                                           [TW_PASS_INTEGRATE] = integrate,
                                           [TW_PASS_WRITE] = write_line,
                                           [TW_PASS_COPY] = copy,
                                           [TW_PASS_MULTIPLY] = multiply,
                                           [TW_PASS_ADVANCE] = advance,
                                           [TW_PASS_SUM_SCALES] = sum_scales,
                                           [TW_PASS_SUM_ROWS] = sum_rows};
