#include "solve/residual.h"

/* Lines are taken a piece at a time. */
enum { PIECE = 512 };

typedef struct measuring {
    const tw_system *system;
    const tw_array *b, *x;
    const bool *level;
    double unit; /* keeps the squares in range */
} measuring;

/* Subtracts one band's terms at `count` points from `index` on, whose columns are consecutive or all missing. */
static void subtract_run(const measuring *job, const tw_band *band, const int64_t index[TW_AXES], int64_t count,
                         double *r) {
    int64_t column[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) {
        column[axis] = index[axis] + band->offset[axis];
        if (count < 1 || !tw_system_has_column(job->system, axis, column[axis])) return;
        column[axis] = tw_wrap(column[axis], job->system->shape[axis]);
    }
    double coefficients[PIECE], values[PIECE];
    tw_read_line(&band->coefficient, index, count, coefficients);
    tw_read_line(job->x, column, count, values);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) r[i] -= coefficients[i] * values[i];
}

static void find_piece(const measuring *job, const int64_t index[TW_AXES], int64_t count, double *r) {
    tw_read_line(job->b, index, count, r);
    for (const tw_band *band = job->system->bands; band < job->system->bands + job->system->band_count; band++) {
        int64_t seam = band->offset[2] < 0 ? -band->offset[2] : job->system->shape[2] - band->offset[2];
        int64_t before = tw_max(0, tw_min(count, seam - index[2]));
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
        if (level[0] || level[1] || level[2]) {
            find_piece(job, (const int64_t[]){level[0] ? 0 : at[0], level[1] ? 0 : at[1], level[2] ? 0 : at[2]},
                       level[2] ? 1 : count, base);
            for (int64_t i = 0; i < count; i++) r[i] -= base[level[2] ? 0 : i];
        }
        worker->totals.sum[0] += sum_squares(r, count, job->unit);
    }
}

double tw_residual(const tw_system *system, const tw_array *b, const tw_array *x, const bool level[TW_AXES],
                   int threads) {
    measuring job = {system, b, x, level, 0};
    int64_t lines = system->shape[0] * system->shape[1];
    threads = tw_threads_for(threads, tw_system_points(system));
    double largest = tw_each(threads, lines, measure_line, &job).largest;
    if (largest < DBL_MIN) return 0;
    if (isinf(largest)) return NAN;
    job.unit = 1 / largest;
    tw_totals totals = tw_each(threads, lines, measure_line, &job);
    return sqrt(totals.sum[0] / totals.sum[1]);
}
