/* Solves a batch of banded systems on the host. It cuts the lines into bundles, which the SIMD kernels factor and solve
 * with one line in each lane, and shares the bundles between threads. */
#include "solve/lines/lines.h"

#include <fenv.h>
#include <string.h>

#include "solve/core/audit.h"

static int64_t element_bytes(const tw_line_solver *lines) {
    return (int64_t)tw_type_size(lines->type);
}

static int64_t factor_count(const tw_line_solver *lines, int64_t width) {
    return lines->profile.length * tw_profile_slots(&lines->profile) * width;
}

static int64_t layer_count(const tw_line_solver *lines) {
    return lines->system->shape[lines->outer];
}

typedef struct position {
    int64_t index[TW_AXES], width;
} position;

static position locate(const tw_line_solver *lines, int64_t bundle) {
    position at = {{0}, 0};
    at.index[lines->outer] = bundle / lines->bundles;
    at.index[lines->across] = bundle % lines->bundles * lines->width;
    at.width = tw_min(lines->width, lines->system->shape[lines->across] - at.index[lines->across]);
    return at;
}

static tw_rows rows_of(const tw_line_solver *lines, const tw_array *array, const position *at) {
    return (tw_rows){tw_array_at(array, at->index), array->stride[lines->along], array->stride[lines->across]};
}

/* A thread's scratch is two bundles of doubles, and then room to factor one. */
static char *scratch_of(const tw_line_solver *lines, const tw_loop_thread *worker) {
    return lines->scratch + worker->thread * lines->scratch_bytes;
}

/* A zero pivot is reported as the number of points from it to the end of the box, so that the largest is the first. */
static void report_pivot(const tw_line_solver *lines, position at, int64_t place, tw_loop_thread *worker) {
    const int64_t *shape = lines->system->shape;
    at.index[lines->along] = tw_profile_point(&lines->profile, place / at.width);
    at.index[lines->across] += place % at.width;
    int64_t point = (at.index[0] * shape[1] + at.index[1]) * shape[2] + at.index[2];
    worker->totals.largest = fmax(worker->totals.largest, (double)(tw_system_points(lines->system) - point));
}

tw_status tw_lines_fail_at(const tw_band_system *system, const int64_t index[TW_AXES], tw_error *error) {
    return tw_fail(error, TW_DIVERGED,
                   "zero pivot at unknown %s: the equations are singular, not finite, or far from diagonally dominant",
                   tw_system_index_text(system, index).text);
}

static tw_status check_pivots(const tw_band_system *system, tw_totals totals, tw_error *error) {
    if (totals.largest == 0) return TW_OK;
    int64_t point = tw_system_points(system) - (int64_t)totals.largest, row = point / system->shape[2];
    const int64_t index[] = {row / system->shape[1], row % system->shape[1], point % system->shape[2]};
    return tw_lines_fail_at(system, index, error);
}

/* The lines of a rank's inner rows stop short of the whole. A given sum must lose the entry that leads out of them. */
static void drop_outer_entries(const tw_line_solver *lines, const tw_band *band, position at, const tw_bundle *bundle) {
    const tw_profile *profile = &lines->profile;
    int offset = band->offset[lines->along];
    int64_t row = offset < 0 ? 0 : profile->length - 1;
    if (profile->folded || !tw_system_has_column(lines->system, lines->along, row + offset)) return;
    double *sums = bundle->entries + (row * tw_profile_slots(profile) + profile->lower) * at.width;
    at.index[lines->along] = row;
    for (int64_t l = 0; l < at.width; l++) {
        sums[l] -= tw_array_get(&band->coefficient, at.index);
        at.index[lines->across]++;
    }
}

/* Sums the bands and factors them. The factors go to `store`, or else stay in scratch. NULL after a zero pivot. */
static const void *factor(const tw_line_solver *lines, position at, void *store, tw_loop_thread *worker) {
    int64_t points = lines->profile.length * at.width, count = factor_count(lines, at.width);
    double *scratch = (double *)scratch_of(lines, worker);
    tw_bundle bundle = {&lines->profile, at.width, scratch + 2 * points, scratch + points, scratch};
    memset(bundle.noise, 0, (size_t)(points + count) * sizeof(double));
    for (int k = 0; k < lines->system->band_count; k++) {
        const tw_band *band = &lines->system->bands[k];
        lines->kernels->lanes[band->coefficient.type]->add_band(&bundle, rows_of(lines, &band->coefficient, &at),
                                                                band->offset[lines->along],
                                                                tw_sum_rounding(lines->system, band));
        if (!tw_band_is_summed(lines->system, band)) drop_outer_entries(lines, band, at, &bundle);
        if (tw_system_cleans_after(lines->system, k)) lines->kernels->clean_sums(&bundle);
    }
    int64_t zero_pivot = lines->kernels->factor(&bundle);
    if (zero_pivot >= 0) {
        report_pivot(lines, at, zero_pivot, worker);
        return NULL;
    }
    if (!store && lines->type == TW_F64) return bundle.entries;
    if (!store) store = bundle.entries + count;
    tw_encode(lines->type, bundle.entries, store, count);
    return store;
}

static void *stored_factors(const tw_line_solver *lines, const position *at) {
    if (lines->factoring == TW_FACTORS_SHARED) return lines->factors;
    int64_t earlier = at->index[lines->outer] * lines->system->shape[lines->across] + at->index[lines->across];
    return lines->factors + factor_count(lines, earlier) * element_bytes(lines);
}

static void store_factors(const void *job, int64_t bundle, tw_loop_thread *worker) {
    const tw_line_solver *lines = job;
    position at = locate(lines, bundle);
    if (lines->factoring == TW_FACTORS_SHARED) at.width = 1;
    factor(lines, at, stored_factors(lines, &at), worker);
}

int tw_lines_axis(const tw_band_system *system) {
    if (system->reach[1]) return 1;
    return system->reach[0] ? 0 : 2;
}

static void choose_axes(tw_line_solver *lines) {
    const tw_band_system *system = lines->system;
    lines->along = tw_lines_axis(system);
    lines->across = lines->along == 2 ? 1 : 2;
    int other = TW_AXES - lines->along - lines->across;
    if (system->shape[lines->across] < tw_min(4, system->shape[other])) lines->across = other;
    lines->outer = TW_AXES - lines->along - lines->across;
}

tw_profile tw_lines_profile(const tw_band_system *system, bool allow_singular) {
    int axis = tw_lines_axis(system);
    tw_profile profile = {.length = system->shape[axis],
                          .folded = system->periodic[axis] && system->reach[axis],
                          .half_ends = system->half_ends[axis],
                          .may_be_singular = allow_singular};
    profile.lower = (int)tw_max(1, (int64_t)system->reach[axis] * (profile.folded ? 2 : 1));
    profile.upper = profile.lower + (profile.lower > 1 && !profile.folded); /* room to exchange the first two rows */
    return profile;
}

bool tw_lines_are_alike(const tw_band_system *system) {
    for (int k = 0; k < system->band_count; k++)
        for (int axis = 0; axis < TW_AXES; axis++)
            if (axis != tw_lines_axis(system) && system->bands[k].coefficient.stride[axis]) return false;
    return true;
}

/* Lanes that are neighbours in memory stream best in long runs, as far as the bundle stays in the second-level cache.
 */
static int64_t choose_width(const tw_line_solver *lines) {
    enum { CACHED_BYTES = 256 << 10, MOST_RUNS = 8 };
    int64_t available = lines->system->shape[lines->across];
    if (lines->factoring != TW_FACTORS_SHARED) return tw_min(TW_BUNDLE_BYTES / sizeof(double), available);
    int64_t width = TW_BUNDLE_BYTES / element_bytes(lines), runs = 1;
    if (lines->across == 2) {
        runs = tw_min(MOST_RUNS, CACHED_BYTES / TW_BUNDLE_BYTES / lines->profile.length);
        runs = tw_max(1, tw_min(runs, available * layer_count(lines) / width / lines->threads));
    }
    return tw_min(runs * width, available);
}

tw_status tw_lines_prepare(tw_line_solver *lines, const tw_band_system *system, const tw_solver_options *options,
                           const tw_kernels *kernels, bool allow_singular, tw_pool *pool, tw_error *error) {
    int64_t points = tw_system_points(system);
    *lines = (tw_line_solver){.system = system,
                              .kernels = kernels,
                              .type = options->type,
                              .threads = tw_threads_for(options->threads, points)};
    choose_axes(lines);
    if (points == 0) return TW_OK;
    lines->profile = tw_lines_profile(system, allow_singular);
    lines->factoring = options->matrix_changes ? TW_FACTORS_FRESH : TW_FACTORS_STORED;
    if (tw_lines_are_alike(system)) lines->factoring = TW_FACTORS_SHARED;
    lines->width = choose_width(lines);
    lines->bundles = (system->shape[lines->across] + lines->width - 1) / lines->width;

    bool shared = lines->factoring == TW_FACTORS_SHARED, stored = lines->factoring == TW_FACTORS_STORED;
    int64_t doubles = 2 * lines->profile.length * lines->width + 2 * factor_count(lines, shared ? 1 : lines->width);
    lines->scratch_bytes = tw_round_up(doubles * (int64_t)sizeof(double), TW_BUNDLE_BYTES);
    lines->scratch = tw_pool_take(pool, lines->threads, (size_t)lines->scratch_bytes);
    lines->factors =
        tw_pool_take(pool, factor_count(lines, stored ? points / lines->profile.length : 1), tw_type_size(lines->type));
    if (pool->failed) return tw_fail_memory(error);
    int64_t ahead = stored ? layer_count(lines) * lines->bundles : shared;
    return check_pivots(system, tw_parallel_for(lines->threads, ahead, store_factors, lines), error);
}

/* Systems chain[first] to chain[count - 1], in one pass over memory. */
typedef struct chain_job {
    tw_line_solver *const *chain;
    int first, count;
    const tw_array *b, *x;
    bool add;
} chain_job;

static void solve_bundle(const chain_job *job, int link, int64_t bundle, tw_loop_thread *worker) {
    enum { FAULTS = FE_OVERFLOW | FE_DIVBYZERO };
    tw_line_solver *lines = job->chain[link];
    bool last = link == job->count - 1;
    position at = locate(lines, bundle);
    tw_sweep sweep = {.profile = &lines->profile,
                      .width = at.width,
                      .factors = lines->factoring == TW_FACTORS_FRESH ? factor(lines, at, NULL, worker)
                                                                      : stored_factors(lines, &at),
                      .shared = lines->factoring == TW_FACTORS_SHARED,
                      .from = rows_of(lines, job->b, &at),
                      .to = rows_of(lines, last ? job->x : job->b, &at),
                      .add = last && job->add,
                      .scratch = scratch_of(lines, worker)};
    if (lines->is_watched && fetestexcept(FAULTS)) feclearexcept(FAULTS);
    if (sweep.factors) worker->totals.sum[link] += lines->kernels->lanes[lines->type]->substitute(&sweep);
    if (lines->is_watched && fetestexcept(FAULTS)) {
#pragma omp atomic write
        lines->has_overflowed = true;
    }
}

static void solve_one_bundle(const void *job, int64_t bundle, tw_loop_thread *worker) {
    solve_bundle(job, ((const chain_job *)job)->first, bundle, worker);
}

static void solve_plane(const void *context, int64_t plane, tw_loop_thread *worker) {
    const chain_job *job = context;
    for (int link = job->first; link < job->count; link++)
        for (int64_t bundle = 0; bundle < job->chain[link]->bundles; bundle++)
            solve_bundle(job, link, plane * job->chain[link]->bundles + bundle, worker);
}

/* Whether all the remaining systems lie within planes of the first axis, and there are enough planes to share out. */
static bool fuses(const chain_job *job) {
    int threads = job->chain[job->first]->threads;
    for (int link = job->first; link < job->count; link++)
        if (job->chain[link]->outer != 0 || job->chain[link]->threads != threads) return false;
    return job->count - job->first > 1 && layer_count(job->chain[job->first]) >= 4 * (int64_t)threads;
}

tw_status tw_lines_solve(tw_line_solver *const *chain, int count, const tw_array *b, const tw_array *x, bool add,
                         tw_error *error) {
    for (int link = 0; link < count; link++) chain[link]->has_overflowed = false;
    for (chain_job job = {.chain = chain, .count = count, .b = b, .x = x, .add = add}; job.first < count; job.first++) {
        const tw_line_solver *lines = chain[job.first];
        bool fused = fuses(&job);
        tw_totals totals = tw_parallel_for(lines->threads, layer_count(lines) * (fused ? 1 : lines->bundles),
                                           fused ? solve_plane : solve_one_bundle, &job);
        for (int link = job.first; link < count; link++) chain[link]->has_singular = totals.sum[link] > 0;
        TW_TRY(check_pivots(lines->system, totals, error));
        if (fused) break;
    }
    return TW_OK;
}

tw_solve_audit tw_lines_audit(const tw_line_solver *lines, const tw_array *b, const tw_array *x) {
    bool level[TW_AXES] = {false};
    level[lines->along] = lines->has_singular;
    return tw_audit_rows(lines->system, b, x, level, lines->threads);
}

tw_solve_audit tw_lines_try(const tw_line_solver *lines, const tw_array *b) {
    enum { MOST_LINES = 64 };
    int64_t shape[] = {1, 1, 1};
    shape[lines->along] = lines->system->shape[lines->along];
    shape[lines->across] = tw_min(MOST_LINES, lines->system->shape[lines->across]);
    tw_band_system part = tw_system_apart(lines->system, shape);
    int64_t corner[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) corner[axis] = (lines->system->shape[axis] - part.shape[axis]) / 2;
    tw_pool pool = {0};
    part.bands = tw_pool_take(&pool, part.band_count, sizeof *part.bands);
    void *values = tw_pool_take(&pool, tw_system_points(&part), tw_type_size(lines->type));
    for (int k = 0; k < part.band_count && !pool.failed; k++) {
        part.bands[k] = lines->system->bands[k];
        part.bands[k].coefficient.data = tw_array_at(&part.bands[k].coefficient, corner);
    }
    tw_array right = *b, x = tw_array_packed(values, lines->type, TW_AXES, part.shape);
    right.data = tw_array_at(b, corner);
    tw_solver_options options = {.type = lines->type, .matrix_changes = true, .threads = 1};
    tw_line_solver trial;
    tw_error ignored; /* the whole solve will meet the same fault */
    bool solved = !pool.failed &&
                  tw_lines_prepare(&trial, &part, &options, lines->kernels, true, &pool, &ignored) == TW_OK &&
                  tw_lines_solve(&(tw_line_solver *){&trial}, 1, &right, &x, false, &ignored) == TW_OK;
    tw_solve_audit audit = solved ? tw_lines_audit(&trial, &right, &x) : (tw_solve_audit){.residual = NAN};
    tw_pool_free(&pool);
    return audit;
}

double tw_lines_factor_slots(const tw_band_system *system, int axis) {
    tw_band_system along = *system;
    for (int other = 0; other < TW_AXES; other++)
        if (other != axis) along.reach[other] = 0;
    tw_profile profile = tw_lines_profile(&along, false);
    return (double)tw_profile_slots(&profile);
}

/* The scratch, which has a bundle for each thread, matters if the lines are few. */
double tw_lines_doubles_a_point(const tw_band_system *system, const tw_solver_options *options, int axis, tw_type type,
                                bool are_alike) {
    double slots = tw_lines_factor_slots(system, axis), size = type == TW_F64 ? 1 : 0.5;
    double lines = (double)tw_system_points(system) / (double)system->shape[axis];
    double in_scratch = fmin(lines, (double)tw_max(options->threads, 1) * TW_BUNDLE_BYTES / sizeof(double));
    double stored = options->matrix_changes ? 0 : lines, being_factored = in_scratch;
    if (are_alike) stored = being_factored = 1;
    return (slots * size * stored + 2 * in_scratch + 2 * slots * being_factored) / lines;
}
