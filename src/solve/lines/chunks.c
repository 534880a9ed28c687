/* The local steps of the reduced-system method, which chunks.h describes: reducing the matrix at set-up, and for each
 * solve reducing the right-hand side and then finishing the inner rows. shared_lines.c solves the reduced system
 * between. */
#include "solve/lines/chunks.h"

#include <string.h>

#include "solve/core/pencils.h"

/* The reduced system's bands. It has each row's sum in place of the diagonal. */
enum { LOWER, UPPER, SUM, BANDS };

/* A bundle has NARROW lines in set-up, and up to WIDE in a solve. In set-up each of its rows needs ROW_DOUBLES: three
 * entries, the rounding in their sum, scratch and a weight. */
enum { NARROW = TW_BUNDLE_BYTES / sizeof(double), WIDE = 512, ROW_DOUBLES = 6 };

typedef struct bundle {
    int64_t index[TW_AXES], width;
} bundle;

static int64_t count_bundles(const tw_chunks *chunks, const int64_t shape[TW_AXES], int64_t most) {
    return shape[chunks->along] ? shape[chunks->outer] * ((shape[chunks->across] + most - 1) / most) : 0;
}

static bundle find_bundle(const tw_chunks *chunks, const int64_t shape[TW_AXES], int64_t most, int64_t number) {
    int64_t in_layer = (shape[chunks->across] + most - 1) / most;
    bundle at = {{0}, 0};
    at.index[chunks->outer] = number / in_layer;
    at.index[chunks->across] = number % in_layer * most;
    at.width = tw_min(most, shape[chunks->across] - at.index[chunks->across]);
    return at;
}

static tw_rows rows_from(const tw_chunks *chunks, const tw_array *array, bundle at, int64_t row) {
    at.index[chunks->along] = row;
    return (tw_rows){tw_array_at(array, at.index), array->stride[chunks->along], array->stride[chunks->across]};
}

static int64_t chunk_length(const tw_chunks *chunks) {
    return chunks->system->shape[chunks->along];
}

static int64_t scratch_count(const tw_chunks *chunks) {
    return tw_round_up(ROW_DOUBLES * chunk_length(chunks) * tw_min(NARROW, chunks->distinct[chunks->across]), NARROW);
}

/* Fills the bundle with each row's lower entry, sum and upper entry, including those that reach other chunks. */
static void sum_bands(const tw_chunks *chunks, bundle at, const tw_bundle *rows) {
    const tw_band_system *system = chunks->system;
    int64_t length = chunk_length(chunks), width = at.width;
    for (int k = 0; k < system->band_count; k++) {
        const tw_band *band = &system->bands[k];
        int offset = band->offset[chunks->along];
        int64_t lo = !tw_system_has_column(system, chunks->along, offset),
                hi = length - !tw_system_has_column(system, chunks->along, length - 1 + offset);
        tw_profile profile = {hi - lo, .lower = 1, .upper = 1};
        tw_bundle some = {&profile, width, rows->entries + 3 * lo * width, rows->noise + lo * width, rows->scratch};
        const tw_lane_kernels *lanes = chunks->kernels->lanes[band->coefficient.type];
        tw_rows coefficient = rows_from(chunks, &band->coefficient, at, lo);
        if (lo < hi && tw_band_is_summed(system, band)) lanes->add_band(&some, coefficient, 0, tw_band_rounding(band));
        some.entries += offset * width; /* so that what would go to the sum goes to the entry */
        if (lo < hi && offset) lanes->add_band(&some, coefficient, 0, 0);
        if (tw_system_cleans_after(system, k)) chunks->kernels->clean_sums(rows);
    }
}

static bool is_dominant(const tw_bundle *rows) {
    int64_t width = rows->width;
    double weak = 0;
    for (int64_t i = 0; i < rows->profile->length; i++) {
        const double *lower = rows->entries + 3 * i * width, *sum = lower + width, *upper = sum + width;
#pragma omp simd reduction(+ : weak)
        for (int64_t l = 0; l < width; l++)
            weak +=
                fabs(lower[l]) + fabs(upper[l]) < (1 + 8 * DBL_EPSILON) * fabs(sum[l] - lower[l] - upper[l]) ? 0 : 1;
    }
    return weak == 0;
}

static void put_end(const tw_chunks *chunks, const tw_array *array, bundle at, int end, const double *values) {
    tw_rows to = rows_from(chunks, array, at, end);
    for (int64_t l = 0; l < at.width; l++) ((double *)to.data)[l * to.lane_stride] = values[l];
}

/* Eliminates towards one end, from the row next to the other, whose column stays in every row as a `spike`. Row sums
 * are carried along in place of the diagonal, as in the ordinary factors. `weight` has room for a bundle. */
static void reduce_end(const tw_chunks *chunks, bundle at, const tw_bundle *rows, int end, double *weight) {
    int64_t length = chunk_length(chunks), width = at.width, step = end ? 1 : -1;
    int64_t last = end ? length - 1 : 0, first = end ? 1 : tw_max(length - 2, 0), pitch = 3 * width;
    const double *sums = rows->entries + width, *behind = sums - step * width, *ahead = sums + step * width;
    double spike[NARROW], sum[NARROW];
    memcpy(spike, behind + first * pitch, (size_t)width * sizeof *spike);
    memcpy(sum, sums + first * pitch, (size_t)width * sizeof *sum);
    if (length > 1) put_end(chunks, &chunks->links, at, !end, spike);
    for (int64_t i = first; i != last; i += step) {
#pragma omp simd
        for (int64_t l = 0; l < width; l++) {
            double factor = -behind[(i + step) * pitch + l] / (sum[l] - spike[l] - ahead[i * pitch + l]);
            weight[i * width + l] = factor;
            spike[l] *= factor;
            sum[l] = sums[(i + step) * pitch + l] + factor * sum[l];
        }
    }
    for (int64_t l = 0; l < width; l++) {
        weight[(length - 1 - last) * width + l] = 0;
        weight[last * width + l] = 1;
    }
    for (int64_t i = last; i != first; i -= step) {
#pragma omp simd
        for (int64_t l = 0; l < width; l++) weight[(i - step) * width + l] *= weight[i * width + l];
    }
    chunks->kernels->lanes[TW_F64]->copy((tw_rows){weight, width, 1}, rows_from(chunks, &chunks->weights[end], at, 0),
                                         length, width, false);
    const tw_band *bands = chunks->reduced.bands;
    put_end(chunks, &bands[end ? LOWER : UPPER].coefficient, at, end, spike);
    put_end(chunks, &bands[end ? UPPER : LOWER].coefficient, at, end, ahead + last * pitch);
    put_end(chunks, &bands[SUM].coefficient, at, end, sum);
}

static void reduce_matrix(const void *job, int64_t number, tw_loop_thread *worker) {
    const tw_chunks *chunks = job;
    bundle at = find_bundle(chunks, chunks->distinct, NARROW, number);
    tw_profile profile = {chunk_length(chunks), .lower = 1, .upper = 1};
    int64_t points = profile.length * at.width;
    double *scratch = chunks->scratch + worker->thread * scratch_count(chunks);
    tw_bundle rows = {&profile, at.width, scratch + 3 * points, scratch + 2 * points, scratch + points};
    memset(rows.noise, 0, (size_t)(4 * points) * sizeof(double));
    sum_bands(chunks, at, &rows);
    worker->totals.sum[0] += !is_dominant(&rows);
    for (int end = 0; end < chunks->reduced.shape[chunks->along]; end++) reduce_end(chunks, at, &rows, end, scratch);
}

static void take_arrays(tw_chunks *chunks, tw_pool *pool) {
    const tw_band_system *system = chunks->system;
    tw_array varying = {.type = TW_F64};
    varying.stride[chunks->along] = 1;
    for (int axis = 0; axis < TW_AXES; axis++) {
        for (int k = 0; k < system->band_count; k++) varying.stride[axis] |= system->bands[k].coefficient.stride[axis];
        chunks->distinct[axis] = varying.stride[axis] ? system->shape[axis] : tw_min(1, system->shape[axis]);
    }
    for (int end = 0; end < 2; end++) chunks->weights[end] = tw_array_like(&varying, system->shape, pool);
    chunks->scratch = tw_pool_take(pool, chunks->threads * scratch_count(chunks), sizeof(double));

    tw_band_system *reduced = &chunks->reduced;
    *reduced = *system;
    reduced->shape[chunks->along] = tw_min(2, chunk_length(chunks));
    reduced->has_mass = false;
    reduced->has_row_sums = true;
    reduced->band_count = BANDS;
    reduced->bands = tw_pool_zeros(pool, BANDS, sizeof *reduced->bands);
    int64_t room[TW_AXES]; /* an empty array would lose its strides */
    for (int axis = 0; axis < TW_AXES; axis++) room[axis] = tw_max(1, reduced->shape[axis]);
    for (int k = 0; k < BANDS && !pool->failed; k++) {
        reduced->bands[k].offset[chunks->along] = (k == UPPER) - (k == LOWER);
        reduced->bands[k].coefficient = tw_array_like(&varying, room, pool);
    }
    chunks->links = tw_array_like(&varying, room, pool);
    chunks->values = tw_array_everywhere(TW_F64, room, pool);
    chunks->saved = tw_array_everywhere(TW_F64, room, pool);
}

static tw_array inner_rows(const tw_chunks *chunks, const tw_array *array) {
    tw_array inner = *array;
    inner.data = rows_from(chunks, array, (bundle){{0}, 0}, 1).data;
    return inner;
}

tw_status tw_chunks_prepare(tw_chunks *chunks, const tw_band_system *system, const tw_solver_options *options,
                            const tw_kernels *kernels, tw_pool *pool, tw_error *error) {
    int along = tw_lines_axis(system), across = along == 2 ? 1 : 2;
    *chunks = (tw_chunks){.system = system,
                          .kernels = kernels,
                          .threads = tw_threads_for(options->threads, tw_system_points(system)),
                          .along = along,
                          .across = across,
                          .outer = TW_AXES - along - across,
                          .inner = *system};
    take_arrays(chunks, pool);
    tw_band_system *inner = &chunks->inner;
    inner->bands = tw_pool_take(pool, system->band_count, sizeof *inner->bands);
    if (pool->failed) return tw_fail_memory(error);
    if (tw_parallel_for(chunks->threads, count_bundles(chunks, chunks->distinct, NARROW), reduce_matrix, chunks)
            .sum[0] > 0)
        return tw_fail(error, TW_DIVERGED, "a row is not diagonally dominant");

    inner->shape[along] = tw_max(0, chunk_length(chunks) - 2);
    inner->first[along]++;
    inner->periodic[along] = false;
    for (int k = 0; k < system->band_count; k++) {
        inner->bands[k] = system->bands[k];
        inner->bands[k].coefficient = inner_rows(chunks, &system->bands[k].coefficient);
    }
    return tw_lines_prepare(&chunks->lines, inner, options, kernels, false, pool, error);
}

typedef struct solve_job {
    const tw_chunks *chunks;
    const tw_array *b, *x;
    bool add;
} solve_job;

static int64_t solving_width(const tw_chunks *chunks) {
    return chunks->along == 2 ? NARROW : WIDE;
}

static tw_totals each_bundle(tw_loop_body *task, const solve_job *job) {
    const tw_chunks *chunks = job->chunks;
    return tw_parallel_for(chunks->threads, count_bundles(chunks, chunks->system->shape, solving_width(chunks)), task,
                           job);
}

static bundle solving_bundle(const tw_chunks *chunks, int64_t number) {
    return find_bundle(chunks, chunks->system->shape, solving_width(chunks), number);
}

static void reduce_bundle(const void *context, int64_t number, tw_loop_thread *worker) {
    (void)worker;
    const solve_job *job = context;
    const tw_chunks *chunks = job->chunks;
    bundle at = solving_bundle(chunks, number);
    int ends = (int)chunks->reduced.shape[chunks->along];
    double sums[2][WIDE];
    const tw_rows weights[] = {rows_from(chunks, &chunks->weights[0], at, 0),
                               rows_from(chunks, &chunks->weights[ends - 1], at, 0)};
    chunks->kernels->lanes[job->b->type]->weigh(rows_from(chunks, job->b, at, 0), weights, chunk_length(chunks),
                                                at.width, sums[0], sums[1]);
    for (int end = 0; end < ends; end++) put_end(chunks, &chunks->values, at, end, sums[end]);
}

void tw_chunks_reduce(const tw_chunks *chunks, const tw_array *b) {
    each_bundle(reduce_bundle, &(solve_job){chunks, .b = b});
}

static double get(tw_type type, tw_rows row, int64_t lane) {
    int64_t at = lane * row.lane_stride;
    return type == TW_F64 ? ((const double *)row.data)[at] : ((const float *)row.data)[at];
}

/* Says whether what it stored is finite. */
static bool set(tw_type type, tw_rows row, int64_t lane, double value) {
    int64_t at = lane * row.lane_stride;
    if (type == TW_F32) {
        ((float *)row.data)[at] = (float)value;
        return isfinite((float)value);
    }
    ((double *)row.data)[at] = value;
    return isfinite(value);
}

static tw_rows row_next_to(const solve_job *job, bundle at, int end) {
    return rows_from(job->chunks, job->b, at, end ? chunk_length(job->chunks) - 2 : 1);
}

/* Stores the ends, and moves their terms to the right-hand sides of the inner rows. Counts what is not finite. */
static void place_ends(const void *context, int64_t number, tw_loop_thread *worker) {
    const solve_job *job = context;
    const tw_chunks *chunks = job->chunks;
    bundle at = solving_bundle(chunks, number);
    tw_type type = job->x->type;
    for (int end = 0; end < chunks->reduced.shape[chunks->along]; end++) {
        tw_rows value = rows_from(chunks, &chunks->values, at, end), link = rows_from(chunks, &chunks->links, at, end),
                saved = rows_from(chunks, &chunks->saved, at, end),
                x = rows_from(chunks, job->x, at, end * (chunk_length(chunks) - 1));
        for (int64_t l = 0; l < at.width; l++)
            worker->totals.sum[0] +=
                !set(type, x, l, job->add ? get(type, x, l) + get(TW_F64, value, l) : get(TW_F64, value, l));
        if (chunk_length(chunks) <= 2) continue;
        tw_rows b = row_next_to(job, at, end);
        for (int64_t l = 0; l < at.width; l++) {
            set(TW_F64, saved, l, get(type, b, l));
            worker->totals.sum[0] += !set(type, b, l, get(type, b, l) - get(TW_F64, link, l) * get(TW_F64, value, l));
        }
    }
}

/* In the opposite order, since one row may be next to both ends. */
static void restore_rows(const void *context, int64_t number, tw_loop_thread *worker) {
    (void)worker;
    const solve_job *job = context;
    bundle at = solving_bundle(job->chunks, number);
    for (int end = 1; end >= 0; end--) {
        tw_rows saved = rows_from(job->chunks, &job->chunks->saved, at, end), b = row_next_to(job, at, end);
        for (int64_t l = 0; l < at.width; l++) set(job->b->type, b, l, get(TW_F64, saved, l));
    }
}

tw_status tw_chunks_finish(tw_chunks *chunks, const tw_array *b, const tw_array *x, bool add, tw_error *error) {
    solve_job job = {chunks, b, x, add};
    chunks->has_overflowed = each_bundle(place_ends, &job).sum[0] > 0;
    if (chunk_length(chunks) <= 2) return TW_OK;
    tw_array right = inner_rows(chunks, b), unknowns = inner_rows(chunks, x);
    chunks->lines.is_watched = true;
    tw_status status = tw_lines_solve(&(tw_line_solver *){&chunks->lines}, 1, &right, &unknowns, add, error);
    chunks->has_overflowed |= chunks->lines.has_overflowed;
    if (b->data != x->data) each_bundle(restore_rows, &job);
    return status;
}
