#include "solve/problem.h"

#include <string.h>

static tw_totals each_line(const tw_problem *problem, tw_task *task, const void *job) {
    return tw_each(problem->whole.threads, problem->whole.lines, task, job);
}

/* Sets the scale to 1 in rows with an off-diagonal entry. Counts the others, and the rows that are not finite. */
static void mark_pins(const void *job, int64_t line, tw_worker *worker) {
    const tw_problem *problem = job;
    const tw_stencil *whole = &problem->whole;
    double *scale = problem->scale + line * whole->pitch;
    for (int k = 0; k < whole->count; k++) {
        const double *entry = tw_stencil_entries(whole, line, TW_SLOTS + k);
#pragma omp simd
        for (int64_t i = 0; i < whole->shape[2]; i++) scale[i] = entry[i] != 0 ? 1 : scale[i];
    }
    tw_stencil_wrap(whole, scale);
    const double *diagonal = tw_stencil_entries(whole, line, TW_SLOT_DIAGONAL);
    int64_t pins = 0, broken = 0;
    for (int64_t i = 0; i < whole->shape[2]; i++) {
        pins += scale[i] == 0;
        broken += !isfinite(diagonal[i]);
    }
    worker->totals.sum[0] += (double)pins;
    worker->totals.sum[1] += (double)broken;
}

static void eliminate_pins(const void *source, int64_t line, double *entries) {
    const tw_problem *problem = source;
    const tw_stencil *whole = &problem->whole;
    const double *own = problem->scale + line * whole->pitch;
    for (int64_t i = 0; i < whole->shape[2]; i++) entries[i] = own[i] * whole->line[line][i];
    for (int k = 0; k < whole->count; k++) {
        const double *given = tw_stencil_entries(whole, line, TW_SLOTS + k);
        const double *unpinned =
            problem->scale + tw_stencil_neighbour(whole, line, whole->offset[k]) * whole->pitch + whole->offset[k][2];
        double *entry = entries + (TW_SLOTS + k) * whole->width;
        for (int64_t i = 0; i < whole->shape[2]; i++) {
            entry[i] = given[i] * unpinned[i];
            entries[i] -= given[i] - entry[i];
        }
    }
}

/* Sums the scales, and counts those that are not 0 or 1. */
static void survey(const void *job, int64_t line, tw_worker *worker) {
    const tw_problem *problem = job;
    const double *scale = problem->scale + line * problem->whole.pitch;
    double sum = 0;
    int64_t scaled = 0;
    for (int64_t i = 0; i < problem->whole.shape[2]; i++) {
        sum += scale[i];
        scaled += scale[i] != 0 && scale[i] != 1;
    }
    worker->totals.sum[0] += sum;
    worker->totals.sum[1] += (double)scaled;
}

/* Scaled totals of the row sums, of their sizes, and of the diagonal's size. */
static void weigh_row_sums(const void *job, int64_t line, tw_worker *worker) {
    const tw_problem *problem = job;
    const double *scale = problem->scale + line * problem->whole.pitch, *sums = problem->matrix.line[line];
    const double *diagonal = tw_stencil_entries(&problem->matrix, line, TW_SLOT_DIAGONAL);
    tw_totals totals = worker->totals;
    for (int64_t i = 0; i < problem->whole.shape[2]; i++) {
        totals.sum[0] += scale[i] * sums[i];
        totals.sum[1] += scale[i] * fabs(sums[i]);
        totals.sum[2] += scale[i] * fabs(diagonal[i]);
    }
    worker->totals = totals;
}

tw_status tw_problem_prepare(tw_problem *problem, const tw_system *system, const tw_kernels *kernels, int threads,
                             double share, tw_pool *pool, tw_error *error) {
    *problem = (tw_problem){.system = system};
    TW_TRY(tw_stencil_from_system(&problem->whole, system, kernels, threads, share, pool, error));
    double **vectors[] = {&problem->scale, &problem->x, &problem->b, &problem->r};
    for (int i = 0; i < TW_COUNT(vectors); i++) *vectors[i] = tw_stencil_vector(&problem->whole, pool);
    if (pool->failed) return tw_fail_memory(error);

    tw_totals marks = each_line(problem, mark_pins, problem);
    if (marks.sum[1] > 0) return tw_fail(error, TW_DIVERGED, "a coefficient of the equation is not finite");
    problem->has_pins = marks.sum[0] > 0;
    problem->matrix = problem->whole;
    if (problem->has_pins) TW_TRY(tw_stencil_fill(&problem->matrix, eliminate_pins, problem, share, pool, error));

    problem->symmetrisable = tw_problem_balance(problem);
    tw_totals totals = each_line(problem, survey, problem);
    problem->scale_sum = totals.sum[0];
    problem->unscaled = totals.sum[1] == 0;
    totals = each_line(problem, weigh_row_sums, problem);
    problem->singular = totals.sum[1] == 0 && problem->scale_sum > 0;
    if (totals.sum[1] < 1e-11 * totals.sum[2] && 2 * fabs(totals.sum[0]) > totals.sum[1])
        problem->anchor = totals.sum[0];
    return TW_OK;
}

/* A line of each vector. */
typedef struct line_view {
    int64_t length, index[TW_AXES];
    double *x, *b, *r;
    const double *scale, *diagonal;
} line_view;

static line_view view_line(const tw_problem *problem, int64_t line) {
    const tw_stencil *whole = &problem->whole;
    int64_t start = line * whole->pitch;
    return (line_view){whole->shape[2],
                       {line / whole->shape[1], line % whole->shape[1], 0},
                       problem->x + start,
                       problem->b + start,
                       problem->r + start,
                       problem->scale + start,
                       tw_stencil_entries(whole, line, TW_SLOT_DIAGONAL)};
}

typedef struct transfer {
    const tw_problem *problem;
    const tw_array *b, *x;
    double constant;
} transfer;

/* An empty row says 0 = b. */
static double pinned_value(double b, double diagonal) {
    return b == 0 ? 0 : b / diagonal;
}

/* r takes the pinned values. Counts the empty rows that cannot hold. */
static void read_line(const void *context, int64_t line, tw_worker *worker) {
    const transfer *job = context;
    line_view at = view_line(job->problem, line);
    tw_read_line(job->b, at.index, at.length, at.b);
    memset(at.x, 0, (size_t)job->problem->whole.width * sizeof *at.x); /* a failed solve may have spoilt the padding */
    if (job->x) tw_read_line(job->x, at.index, at.length, at.x);
    if (!job->problem->has_pins) return;
    for (int64_t i = 0; i < at.length; i++) {
        at.r[i] = at.scale[i] == 0 ? pinned_value(at.b[i], at.diagonal[i]) : 0;
        if (at.scale[i] == 0) at.x[i] = 0;
        worker->totals.sum[0] += at.scale[i] == 0 && at.diagonal[i] == 0 && at.b[i] != 0;
    }
    tw_stencil_wrap(&job->problem->whole, at.r);
}

/* Moves the pinned values to the right-hand side. Finds its size, and a weighted sum that is finite if it is. */
static void complete_b(const void *job, int64_t line, tw_worker *worker) {
    const tw_problem *problem = job;
    line_view at = view_line(problem, line);
    if (problem->has_pins) tw_stencil_apply(&problem->whole, line, TW_RESIDUAL, 0, problem->r, problem->b, at.b);
    double largest = worker->totals.largest;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < at.length; i++) {
        at.b[i] = at.scale[i] == 0 ? 0 : at.b[i];
        largest = fabs(at.b[i]) > largest ? fabs(at.b[i]) : largest;
    }
    worker->totals.largest = largest;
    worker->totals.sum[0] += tw_dot(at.b, at.scale, at.length);
}

void tw_problem_shift_line(const tw_problem *problem, int64_t line, double constant, double *values) {
    if (constant == 0) return;
    const double *scale = problem->scale + line * problem->whole.pitch;
#pragma omp simd
    for (int64_t i = 0; i < problem->whole.shape[2]; i++) values[i] -= scale[i] == 0 ? 0 : constant;
}

static void normalise(const void *context, int64_t line, tw_worker *worker) {
    const transfer *job = context;
    line_view at = view_line(job->problem, line);
    double unit = job->problem->unit;
    tw_problem_shift_line(job->problem, line, job->constant, at.b);
#pragma omp simd
    for (int64_t i = 0; i < at.length; i++) {
        at.b[i] *= unit;
        at.x[i] *= unit;
    }
    tw_stencil_wrap(&job->problem->whole, at.x);
    worker->totals.sum[0] += tw_dot(at.b, at.b, at.length);
    worker->totals.sum[1] += tw_dot(at.b, at.scale, at.length);
}

tw_status tw_problem_load(tw_problem *problem, const tw_array *b, const tw_array *x, tw_error *error) {
    transfer job = {problem, b, x, 0};
    if (each_line(problem, read_line, &job).sum[0] > 0)
        return tw_fail(error, TW_DIVERGED, "zero pivot: at some points the equation reads 0 = something else");
    tw_totals size = each_line(problem, complete_b, problem);
    if (!isfinite(size.sum[0])) return tw_fail(error, TW_DIVERGED, "the right-hand side of the equation is not finite");
    problem->unit = size.largest >= DBL_MIN ? ldexp(1, -ilogb(size.largest)) : 1;
    if (problem->singular) job.constant = size.sum[0] / problem->scale_sum;
    tw_totals totals = each_line(problem, normalise, &job);
    problem->b_norm = sqrt(totals.sum[0]);
    problem->offset = 0;
    /* A constant b leaves only the rounding error of its mean, itself a constant. */
    double leftover = problem->singular ? fabs(totals.sum[1]) / problem->scale_sum : 0;
    if (problem->b_norm <= 2 * leftover * sqrt((double)tw_stencil_points(&problem->whole))) problem->b_norm = 0;
    return TW_OK;
}

static void take_offset(const void *job, int64_t line, tw_worker *worker) {
    const tw_problem *problem = job;
    line_view at = view_line(problem, line);
    for (int64_t i = 0; i < at.length; i++) {
        at.b[i] -= problem->offset * problem->matrix.line[line][i];
        at.x[i] = 0;
    }
    tw_stencil_wrap(&problem->whole, at.x);
    worker->totals.sum[0] += tw_dot(at.b, at.scale, at.length);
}

/* The first pass, with no offset, finds the total of b. */
void tw_problem_start_from_constant(tw_problem *problem) {
    if (problem->anchor == 0) return;
    problem->offset = each_line(problem, take_offset, problem).sum[0] / problem->anchor;
    each_line(problem, take_offset, problem);
}

static void residual_line(const void *job, int64_t line, tw_worker *worker) {
    const tw_problem *problem = job;
    line_view at = view_line(problem, line);
    tw_stencil_apply(&problem->matrix, line, TW_RESIDUAL, 0, problem->x, problem->b, at.r);
    worker->totals.sum[0] += tw_dot(at.r, problem->singular ? at.scale : at.r, at.length);
}

static void shift_residual(const void *context, int64_t line, tw_worker *worker) {
    const transfer *job = context;
    line_view at = view_line(job->problem, line);
    tw_problem_shift_line(job->problem, line, job->constant, at.b);
    tw_problem_shift_line(job->problem, line, job->constant, at.r);
    worker->totals.sum[0] += tw_dot(at.r, at.r, at.length);
}

double tw_problem_residual(const tw_problem *problem) {
    double sum = each_line(problem, residual_line, problem).sum[0];
    if (problem->singular)
        sum = each_line(problem, shift_residual, &(transfer){problem, .constant = sum / problem->scale_sum}).sum[0];
    return sqrt(sum) / problem->b_norm;
}

static void measure_terms(const void *job, int64_t line, tw_worker *worker) {
    line_view at = view_line(job, line);
    for (int64_t i = 0; i < at.length; i++) {
        double term = at.scale[i] == 0 ? 0 : at.diagonal[i] * at.x[i];
        worker->totals.sum[0] += term * term;
    }
}

double tw_problem_rounding_level(const tw_problem *problem) {
    return DBL_EPSILON * (1 + sqrt(each_line(problem, measure_terms, problem).sum[0]) / problem->b_norm);
}

static void integrate(const void *job, int64_t line, tw_worker *worker) {
    const tw_problem *problem = job;
    line_view at = view_line(problem, line);
    double sum = 0, volume = 0, across = tw_system_line_weight(problem->system, line);
    for (int64_t i = 0; i < at.length; i++) {
        double weight = at.scale[i] == 0 ? 0 : tw_system_weight(problem->system, 2, i);
        sum += weight * at.x[i];
        volume += weight;
    }
    worker->totals.sum[0] += across * sum;
    worker->totals.sum[1] += across * volume;
}

static void write_line(const void *context, int64_t line, tw_worker *worker) {
    (void)worker;
    const transfer *job = context;
    line_view at = view_line(job->problem, line);
    double unit = job->problem->unit, inverse = 1 / unit;
    if (job->problem->has_pins) tw_read_line(job->b, at.index, at.length, at.r);
    for (int64_t i = 0; i < at.length; i++)
        at.r[i] = at.scale[i] == 0 ? pinned_value(at.r[i], at.diagonal[i]) : (at.x[i] - job->constant) * inverse;
    tw_encode(job->x->type, at.r, tw_array_at(job->x, at.index), at.length);
    if (job->x->type == TW_F64 && job->problem->offset == 0) return;
    tw_read_line(job->x, at.index, at.length, at.r);
    for (int64_t i = 0; i < at.length; i++) at.x[i] = at.scale[i] == 0 ? 0 : at.r[i] * unit - job->problem->offset;
    tw_stencil_wrap(&job->problem->whole, at.x);
}

void tw_problem_store(const tw_problem *problem, const tw_array *b, const tw_array *x) {
    transfer job = {problem, b, x, -problem->offset};
    if (problem->singular) {
        tw_totals totals = each_line(problem, integrate, problem);
        job.constant = totals.sum[0] / totals.sum[1];
    }
    each_line(problem, write_line, &job);
}
