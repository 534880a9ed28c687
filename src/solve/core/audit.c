/* Computes r = b - A x band by band, in pieces that fit the cache, and adds up the norms that an audit reports. The
 * order of the sums does not depend on the threads. The file also finds the first unknown that is not finite. */
#include "solve/core/audit.h"

#include "solve/core/pencils.h"

/* Lines are taken a piece at a time, and dealt out in runs that do not depend on the threads. */
enum { PIECE = 512, RUNS = 64 };

/* After an audit's sums come the squares of r and b. */
enum { R_SQUARES = TW_AUDIT_SUMS, B_SQUARES, SUMS };

typedef struct measuring {
    const tw_band_system *system;
    const tw_array *b, *x; /* x is three arrays, each with the halos along one axis */
    const bool *level;
    double unit; /* keeps the squares in range */
    double base; /* the residual in the very first row, if all axes are level */
    int64_t runs;
    double (*sums)[SUMS]; /* for each run */
} measuring;

typedef struct piece {
    double r[PIECE], own[PIECE]; /* the residuals and unknowns of its rows */
    double terms, products;      /* see TW_AUDIT_TERMS */
} piece;

/* Subtracts one band's terms at `count` points of a piece from `first` on, whose columns are consecutive or all
 * missing. With given row sums, a neighbour counts by its difference from the row's own unknown. */
static void subtract_run(const measuring *job, const tw_band *band, const int64_t start[TW_AXES], int64_t first,
                         int64_t count, piece *rows) {
    const int64_t index[] = {start[0], start[1], start[2] + first};
    int64_t column[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) {
        column[axis] = index[axis] + band->offset[axis];
        if (count < 1 || !tw_system_has_column(job->system, axis, column[axis])) return;
        if (job->system->shape[axis] == job->system->length[axis])
            column[axis] = tw_wrap(column[axis], job->system->shape[axis]);
    }
    double coefficients[PIECE], values[PIECE], terms = 0, products = 0;
    double own_share = !tw_band_is_summed(job->system, band), *r = rows->r + first;
    const double *own = rows->own + first;
    tw_read_line(&band->coefficient, index, count, coefficients);
    tw_read_line(&job->x[band->offset[2] ? 2 : band->offset[1] != 0], column, count, values);
#pragma omp simd simdlen(8) reduction(+ : terms, products)
    for (int64_t i = 0; i < count; i++) {
        double term = coefficients[i] * (values[i] - own_share * own[i]);
        r[i] -= term;
        terms += fabs(term);
        products += fabs(coefficients[i] * values[i]);
    }
    rows->terms += terms;
    rows->products += products;
}

static void find_piece(const measuring *job, const int64_t index[TW_AXES], int64_t count, piece *rows) {
    tw_read_line(job->b, index, count, rows->r);
    tw_read_line(job->x, index, count, rows->own);
    rows->terms = rows->products = 0;
    for (const tw_band *band = job->system->bands; band < job->system->bands + job->system->band_count; band++) {
        int64_t seam = band->offset[2] < 0 ? -band->offset[2] : job->system->length[2] - band->offset[2];
        int64_t before = tw_max(0, tw_min(count, seam - job->system->first[2] - index[2]));
        subtract_run(job, band, index, 0, before, rows);
        subtract_run(job, band, index, before, count - before, rows);
    }
}

typedef struct norms {
    double sum, sizes, squares;
} norms;

static norms norms_of(const double *values, int64_t count, double unit) {
    double sum = 0, sizes = 0, squares = 0;
#pragma omp simd simdlen(8) reduction(+ : sum, sizes, squares)
    for (int64_t i = 0; i < count; i++) {
        sum += values[i];
        sizes += fabs(values[i]);
        squares += values[i] * unit * (values[i] * unit);
    }
    return (norms){sum, sizes, squares};
}

static void find_largest(const void *context, int64_t line, tw_loop_thread *worker) {
    const measuring *job = context;
    const int64_t *shape = job->system->shape;
    for (int64_t at[] = {line / shape[1], line % shape[1], 0}; at[2] < shape[2]; at[2] += PIECE) {
        int64_t count = tw_min(PIECE, shape[2] - at[2]);
        double b[PIECE], largest = worker->totals.largest;
        tw_read_line(job->b, at, count, b);
#pragma omp simd simdlen(8) reduction(max : largest)
        for (int64_t i = 0; i < count; i++) largest = fabs(b[i]) > largest ? fabs(b[i]) : largest;
        worker->totals.largest = largest;
    }
}

static void remove_shift(const measuring *job, const int64_t at[TW_AXES], int64_t count, double *r) {
    const bool *level = job->level;
    if (level[0] && level[1] && level[2]) {
        for (int64_t i = 0; i < count; i++) r[i] -= job->base;
        return;
    }
    piece base;
    find_piece(job, (const int64_t[]){level[0] ? 0 : at[0], level[1] ? 0 : at[1], level[2] ? 0 : at[2]},
               level[2] ? 1 : count, &base);
    for (int64_t i = 0; i < count; i++) r[i] -= base.r[level[2] ? 0 : i];
}

static void measure_piece(const measuring *job, const int64_t at[TW_AXES], int64_t count, double sums[SUMS]) {
    piece rows;
    tw_read_line(job->b, at, count, rows.r);
    norms b = norms_of(rows.r, count, job->unit);
    find_piece(job, at, count, &rows);
    if (job->level[0] || job->level[1] || job->level[2]) {
        norms shift = norms_of(rows.r, count, 0);
        sums[TW_AUDIT_SHIFT] += shift.sum;
        sums[TW_AUDIT_SHIFT_SIZE] += shift.sizes;
        remove_shift(job, at, count, rows.r);
    }
    norms r = norms_of(rows.r, count, job->unit);
    sums[TW_AUDIT_RIGHT_SIDE] += b.sizes;
    sums[TW_AUDIT_DEFECT] += r.sizes;
    sums[TW_AUDIT_TERMS] += rows.terms;
    sums[TW_AUDIT_PRODUCTS] += rows.products;
    sums[R_SQUARES] += r.squares;
    sums[B_SQUARES] += b.squares;
}

static void measure_run(const void *context, int64_t run, tw_loop_thread *worker) {
    (void)worker;
    const measuring *job = context;
    const int64_t *shape = job->system->shape, lines = shape[0] * shape[1];
    for (int64_t line = lines * run / job->runs; line < lines * (run + 1) / job->runs; line++)
        for (int64_t at[] = {line / shape[1], line % shape[1], 0}; at[2] < shape[2]; at[2] += PIECE)
            measure_piece(job, at, tw_min(PIECE, shape[2] - at[2]), job->sums[run]);
}

static double find_base(const measuring *job) {
    const tw_band_system *system = job->system;
    piece first = {0};
    if (tw_system_points(system) > 0 && !system->first[0] && !system->first[1] && !system->first[2])
        find_piece(job, system->first, 1, &first);
    tw_ranks_allreduce(tw_system_ranks(system), TW_ALLREDUCE_SUM, first.r, 1);
    return first.r[0];
}

/* Rounding the solution adds noise to each row's residual. That drops out of their sum, but not of their sizes. */
tw_solve_audit tw_audit_from(const tw_band_system *system, tw_type type, double residual,
                             const double sums[TW_AUDIT_SUMS]) {
    double rows = (double)tw_system_unknowns(system), right_side = sums[TW_AUDIT_RIGHT_SIDE];
    if (right_side == 0) return (tw_solve_audit){0};
    double noise = (type == TW_F64 ? 4 * DBL_EPSILON : FLT_EPSILON) * sums[TW_AUDIT_PRODUCTS];
    double shift_size = fmax(fabs(sums[TW_AUDIT_SHIFT]), sums[TW_AUDIT_SHIFT_SIZE] - noise);
    return (tw_solve_audit){.residual = residual,
                            .backward_error = sums[TW_AUDIT_DEFECT] / (sums[TW_AUDIT_PRODUCTS] + right_side),
                            .amplification = sums[TW_AUDIT_TERMS] / right_side,
                            .imbalance = {sums[TW_AUDIT_SHIFT] / rows, shift_size / rows, right_side / rows}};
}

static tw_solve_audit measure(measuring job, int threads) {
    const tw_band_system *system = job.system;
    int64_t lines = system->shape[0] * system->shape[1];
    threads = tw_threads_for(threads, tw_system_points(system));
    double largest = tw_parallel_for(threads, lines, find_largest, &job).largest;
    tw_ranks_allreduce(tw_system_ranks(system), TW_ALLREDUCE_MAX, &largest, 1);
    if (largest < DBL_MIN) return (tw_solve_audit){0};
    if (isinf(largest)) return (tw_solve_audit){.residual = NAN};
    double parts[RUNS][SUMS] = {{0}}, sums[SUMS] = {0};
    job.unit = 1 / largest;
    job.runs = tw_min(RUNS, lines);
    job.sums = parts;
    if (job.level[0] && job.level[1] && job.level[2]) job.base = find_base(&job);
    tw_parallel_for(threads, job.runs, measure_run, &job);
    for (int64_t run = 0; run < job.runs; run++)
        for (int i = 0; i < SUMS; i++) sums[i] += parts[run][i];
    tw_ranks_allreduce(tw_system_ranks(system), TW_ALLREDUCE_SUM, sums, SUMS);
    return tw_audit_from(system, job.x->type, sqrt(sums[R_SQUARES] / sums[B_SQUARES]), sums);
}

tw_solve_audit tw_audit_rows(const tw_band_system *system, const tw_array *b, const tw_array *x,
                             const bool level[TW_AXES], int threads) {
    return measure((measuring){system, b, (const tw_array[]){*x, *x, *x}, .level = level}, threads);
}

tw_status tw_audit_with_halos(const tw_band_system *system, const tw_array *b, const tw_array *x,
                              const bool level[TW_AXES], int threads, tw_solve_audit *audit, tw_error *error) {
    tw_pool pool = {0};
    tw_transfer transfers[TW_AXES] = {0};
    tw_array padded[] = {*x, *x, *x};
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (!system->reach[axis] || !tw_system_is_split(system, axis)) continue;
        tw_rank_row rank_row = tw_rank_row_along(system, axis, &pool);
        transfers[axis] = tw_transfer_to_halo(&rank_row, system, threads, &pool);
        padded[axis] = tw_array_everywhere(x->type, transfers[axis].shape, &pool);
    }
    tw_status status =
        tw_ranks_agree(tw_system_ranks(system), "a residual", 0, pool.failed ? tw_fail_memory(error) : TW_OK, error);
    for (int axis = 0; axis < TW_AXES && status == TW_OK; axis++) {
        if (!tw_transfer_is_planned(&transfers[axis])) continue;
        tw_transfer_forth(&transfers[axis], x, &padded[axis]);
        int64_t origin[TW_AXES] = {0};
        origin[axis] = system->reach[axis];
        padded[axis].data = tw_array_at(&padded[axis], origin);
    }
    if (status == TW_OK) *audit = measure((measuring){system, b, padded, .level = level}, threads);
    tw_pool_free(&pool);
    return status;
}

/* A fault is reported as the number of points from it to the end of the box, so that the largest is the first. */
static void inspect_line(const void *context, int64_t line, tw_loop_thread *worker) {
    const measuring *job = context;
    const int64_t *shape = job->system->shape;
    for (int64_t at[] = {line / shape[1], line % shape[1], 0}; at[2] < shape[2]; at[2] += PIECE) {
        int64_t count = tw_min(PIECE, shape[2] - at[2]), i = 0;
        double values[PIECE];
        tw_read_line(job->x, at, count, values);
        if (norms_of(values, count, 0).squares == 0) continue; /* 0 times infinity is NaN */
        while (isfinite(values[i])) i++;
        int64_t rest = tw_system_points(job->system) - (line * shape[2] + at[2] + i);
        worker->totals.largest = fmax(worker->totals.largest, (double)rest);
    }
}

tw_status tw_require_finite(const tw_band_system *system, const tw_array *x, int threads, tw_error *error) {
    const int64_t *shape = system->shape, points = tw_system_points(system);
    tw_totals totals = tw_parallel_for(tw_threads_for(threads, points), shape[0] * shape[1], inspect_line,
                                       &(measuring){system, .x = x});
    if (totals.largest == 0) return TW_OK;
    int64_t point = points - (int64_t)totals.largest, row = point / shape[2];
    return tw_fail(
        error, TW_DIVERGED, "the solution stopped being finite at unknown %s",
        tw_system_index_text(system, (const int64_t[]){row / shape[1], row % shape[1], point % shape[2]}).text);
}
