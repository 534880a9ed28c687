#include "solve/residual.h"

#include "solve/transfer.h"

/* Lines are taken a piece at a time. */
enum { PIECE = 512 };

typedef struct measuring {
    const tw_system *system;
    const tw_array *b, *x; /* x is three arrays, each with the halos along one axis */
    const bool *level;
    double unit; /* keeps the squares in range */
    double base; /* the residual in the very first row, if all axes are level */
} measuring;

/* Subtracts one band's terms at `count` points from `index` on, whose columns are consecutive or all missing. */
static void subtract_run(const measuring *job, const tw_band *band, const int64_t index[TW_AXES], int64_t count,
                         double *r) {
    int64_t column[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) {
        column[axis] = index[axis] + band->offset[axis];
        if (count < 1 || !tw_system_has_column(job->system, axis, column[axis])) return;
        if (job->system->shape[axis] == job->system->length[axis])
            column[axis] = tw_wrap(column[axis], job->system->shape[axis]);
    }
    double coefficients[PIECE], values[PIECE];
    tw_read_line(&band->coefficient, index, count, coefficients);
    tw_read_line(&job->x[band->offset[2] ? 2 : band->offset[1] != 0], column, count, values);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) r[i] -= coefficients[i] * values[i];
}

static void find_piece(const measuring *job, const int64_t index[TW_AXES], int64_t count, double *r) {
    tw_read_line(job->b, index, count, r);
    for (const tw_band *band = job->system->bands; band < job->system->bands + job->system->band_count; band++) {
        int64_t seam = band->offset[2] < 0 ? -band->offset[2] : job->system->length[2] - band->offset[2];
        int64_t before = tw_max(0, tw_min(count, seam - job->system->first[2] - index[2]));
        subtract_run(job, band, index, before, r);
        subtract_run(job, band, (const int64_t[]){index[0], index[1], index[2] + before}, count - before, r + before);
    }
}

static double sum_squares(const double *values, int64_t count, double unit) {
    double sum = 0;
#pragma omp simd simdlen(8) reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) sum += values[i] * unit * (values[i] * unit);
    return sum;
}

/* With no unit yet, it only finds the largest |b|. */
static void measure_line(const void *context, int64_t line, tw_worker *worker) {
    const measuring *job = context;
    const int64_t *shape = job->system->shape;
    const bool *level = job->level;
    for (int64_t at[] = {line / shape[1], line % shape[1], 0}; at[2] < shape[2]; at[2] += PIECE) {
        int64_t count = tw_min(PIECE, shape[2] - at[2]);
        double r[PIECE], base[PIECE], largest = worker->totals.largest;
        tw_read_line(job->b, at, count, r);
        if (job->unit == 0) {
#pragma omp simd simdlen(8) reduction(max : largest)
            for (int64_t i = 0; i < count; i++) largest = fabs(r[i]) > largest ? fabs(r[i]) : largest;
            worker->totals.largest = largest;
            continue;
        }
        worker->totals.sum[1] += sum_squares(r, count, job->unit);
        find_piece(job, at, count, r);
        if (level[0] && level[1] && level[2]) {
            for (int64_t i = 0; i < count; i++) r[i] -= job->base;
        } else if (level[0] || level[1] || level[2]) {
            find_piece(job, (const int64_t[]){level[0] ? 0 : at[0], level[1] ? 0 : at[1], level[2] ? 0 : at[2]},
                       level[2] ? 1 : count, base);
            for (int64_t i = 0; i < count; i++) r[i] -= base[level[2] ? 0 : i];
        }
        worker->totals.sum[0] += sum_squares(r, count, job->unit);
    }
}

static double find_base(const measuring *job) {
    const tw_system *system = job->system;
    double base = 0;
    if (tw_system_points(system) > 0 && !system->first[0] && !system->first[1] && !system->first[2])
        find_piece(job, system->first, 1, &base);
    tw_ranks_combine(tw_system_ranks(system), TW_REAL_SUM, &base, 1);
    return base;
}

static double measure(measuring *job, int threads) {
    const tw_system *system = job->system;
    int64_t lines = system->shape[0] * system->shape[1];
    threads = tw_threads_for(threads, tw_system_points(system));
    double largest = tw_each(threads, lines, measure_line, job).largest;
    tw_ranks_combine(tw_system_ranks(system), TW_REAL_MAX, &largest, 1);
    if (largest < DBL_MIN) return 0;
    if (isinf(largest)) return NAN;
    job->unit = 1 / largest;
    if (job->level[0] && job->level[1] && job->level[2]) job->base = find_base(job);
    tw_totals totals = tw_each(threads, lines, measure_line, job);
    tw_ranks_combine(tw_system_ranks(system), TW_REAL_SUM, totals.sum, 2);
    return sqrt(totals.sum[0] / totals.sum[1]);
}

double tw_residual(const tw_system *system, const tw_array *b, const tw_array *x, const bool level[TW_AXES],
                   int threads) {
    return measure(&(measuring){system, b, (const tw_array[]){*x, *x, *x}, .level = level}, threads);
}

tw_status tw_residual_with_halos(const tw_system *system, const tw_array *b, const tw_array *x,
                                 const bool level[TW_AXES], int threads, double *residual, tw_error *error) {
    tw_pool pool = {0};
    tw_transfer transfers[TW_AXES] = {0};
    tw_array padded[] = {*x, *x, *x};
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (!system->reach[axis] || !tw_system_is_split(system, axis)) continue;
        tw_team team = tw_team_along(system, axis, &pool);
        transfers[axis] = tw_transfer_to_halo(&team, system, threads, &pool);
        padded[axis] = tw_array_everywhere(x->type, transfers[axis].shape, &pool);
    }
    tw_status status =
        tw_ranks_agree(tw_system_ranks(system), "a residual", 0, pool.failed ? tw_fail_memory(error) : TW_OK, error);
    for (int axis = 0; axis < TW_AXES && status == TW_OK; axis++) {
        if (!transfers[axis].count) continue;
        tw_transfer_forth(&transfers[axis], x, &padded[axis]);
        int64_t origin[TW_AXES] = {0};
        origin[axis] = system->reach[axis];
        padded[axis].data = tw_array_at(&padded[axis], origin);
    }
    if (status == TW_OK) *residual = measure(&(measuring){system, b, padded, .level = level}, threads);
    tw_pool_free(&pool);
    return status;
}

/* A fault is reported as the number of points from it to the end of the box, so that the largest is the first. */
static void inspect_line(const void *context, int64_t line, tw_worker *worker) {
    const measuring *job = context;
    const int64_t *shape = job->system->shape;
    for (int64_t at[] = {line / shape[1], line % shape[1], 0}; at[2] < shape[2]; at[2] += PIECE) {
        int64_t count = tw_min(PIECE, shape[2] - at[2]), i = 0;
        double values[PIECE];
        tw_read_line(job->x, at, count, values);
        if (sum_squares(values, count, 0) == 0) continue; /* 0 times infinity is NaN */
        while (isfinite(values[i])) i++;
        int64_t rest = tw_system_points(job->system) - (line * shape[2] + at[2] + i);
        worker->totals.largest = fmax(worker->totals.largest, (double)rest);
    }
}

tw_status tw_require_finite(const tw_system *system, const tw_array *x, int threads, tw_error *error) {
    const int64_t *shape = system->shape, points = tw_system_points(system);
    tw_totals totals =
        tw_each(tw_threads_for(threads, points), shape[0] * shape[1], inspect_line, &(measuring){system, .x = x});
    if (totals.largest == 0) return TW_OK;
    int64_t point = points - (int64_t)totals.largest, row = point / shape[2];
    return tw_fail(error, TW_DIVERGED, "the solution stopped being finite at unknown %s",
                   tw_system_place(system, (const int64_t[]){row / shape[1], row % shape[1], point % shape[2]}).text);
}
