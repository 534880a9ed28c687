/* Launches the kernels that assemble and factor lines (factor.cu) and solve them: Thomas's algorithm with a thread for
 * each line (substitute.cu), or for a few long lines its hybrid with parallel cyclic reduction (hybrid.cu). */
#include "solve/lines/device_lines.h"

#include "solve/lines/lines.h"

static tw_status reserve(tw_device_lines *lines, tw_solver_buffer *buffer, int64_t count, tw_type type,
                         tw_error *error) {
    return tw_solver_buffer_reserve(lines->gpu, buffer, count * (int64_t)tw_type_size(type), error);
}

static tw_status read_verdict(const tw_device_lines *lines, tw_line_verdict *verdict, tw_error *error) {
    return tw_device_read(lines->gpu->device, verdict, lines->verdict.address, sizeof *verdict, error);
}

static tw_status report_pivot(const tw_device_lines *lines, int64_t line, tw_error *error) {
    double turn = 0;
    TW_TRY(tw_device_read(lines->gpu->device, &turn, lines->noises.address + (tw_address)line * sizeof turn,
                          sizeof turn, error));
    int64_t index[TW_AXES];
    index[lines->axes[0]] = line / lines->set.across;
    index[lines->axes[1]] = line % lines->set.across;
    index[lines->axes[2]] =
        tw_profile_point(&(tw_profile){lines->set.length, .folded = lines->set.folded}, (int64_t)turn);
    return tw_lines_fail_at(lines->system, index, error);
}

/* Along the contiguous axis, neighbouring threads are far apart in the caller's arrays. So the forward sweep then goes
 * to an array of its own, in which they are side by side. */
static bool needs_own_sweep(const tw_device_lines *lines) {
    return lines->axes[2] == 2;
}

static tw_status factor(tw_device_lines *lines, tw_error *error) {
    int64_t points = tw_system_points(lines->system);
    tw_launch launch = tw_launch_for(lines->set.matrices, TW_LINE_THREADS);
    TW_LAUNCH(lines->gpu->factor, &launch, TW_VALUE(lines->set), TW_ADDRESS(lines->entries.address),
              TW_ADDRESS(lines->noises.address), TW_ADDRESS(lines->verdict.address));
    tw_line_verdict verdict = {0};
    TW_TRY(read_verdict(lines, &verdict, error));
    if (verdict.failure) return report_pivot(lines, ~verdict.failure, error);
    lines->method = TW_THOMAS;
    lines->has_singular = verdict.has_singular;
    if (needs_own_sweep(lines)) TW_TRY(reserve(lines, &lines->between, points, lines->type, error));
    return lines->has_singular ? reserve(lines, &lines->spare, points, lines->type, error) : TW_OK;
}

/* Thomas has one thread a line, and each waits on memory at every few rows. The hybrid has a thread for each chunk, but
 * moves several times the bytes. */
static bool suits_hybrid(const tw_line_set *set) {
    enum { SHORTEST = 1024, MOST_LINES = 2048, LEAST_ASPECT = 8 };
    return set->upper == 1 && !set->folded && set->length >= SHORTEST &&
           set->lines <= tw_min(MOST_LINES, set->length / LEAST_ASPECT);
}

static int64_t end_rows(const tw_line_set *set) {
    return set->length / TW_CHUNK_ROWS * 2;
}

/* See item_of_line in factor.cu. */
static tw_launch launch_for_items(int64_t lines, int64_t items) {
    return tw_launch_for(tw_round_up(lines, tw_min(lines, 32)) * items, TW_POINT_THREADS);
}

static tw_status describe(tw_device_lines *lines, bool allow_singular, tw_error *error) {
    const tw_band_system *system = lines->system;
    int along = tw_lines_axis(system), *axes = lines->axes;
    axes[0] = along == 0;
    axes[1] = along == 2 ? 1 : 2;
    axes[2] = along;
    tw_profile profile = tw_lines_profile(system, allow_singular);
    int64_t count = tw_system_points(system) / profile.length;
    if (count >= UINT32_MAX) return tw_fail(error, TW_SYSTEM, "a device cannot solve so many lines at once");
    lines->set = (tw_line_set){.length = profile.length,
                               .across = system->shape[axes[1]],
                               .lines = count,
                               .matrices = tw_lines_are_alike(system) ? 1 : count,
                               .lower = profile.lower,
                               .upper = profile.upper,
                               .folded = profile.folded,
                               .half_ends = profile.half_ends,
                               .may_be_singular = allow_singular};
    return TW_OK;
}

tw_status tw_device_lines_prepare(tw_device_lines *lines, const tw_solver_device *gpu, const tw_band_system *system,
                                  const tw_operand *bands, tw_type type, bool allow_singular, tw_error *error) {
    lines->gpu = gpu;
    lines->system = system;
    lines->type = type;
    lines->has_singular = false;
    TW_TRY(describe(lines, allow_singular, error));
    const tw_line_set *set = &lines->set;
    int64_t rows = set->length * set->matrices;
    TW_TRY(reserve(lines, &lines->entries, rows * (set->lower + 1 + set->upper), TW_F64, error));
    TW_TRY(reserve(lines, &lines->noises, rows, TW_F64, error));
    TW_TRY(tw_solver_buffer_reserve(gpu, &lines->verdict, sizeof(tw_line_verdict), error));
    tw_device_zero(gpu->device, lines->verdict.address, sizeof(tw_line_verdict));
    tw_launch launch = launch_for_items(set->matrices, set->length);
    for (int first = 0; first == 0 || first < system->band_count; first += TW_BATCH_BANDS) {
        tw_batch batch = tw_batch_from(system, bands, first, lines->axes);
        TW_LAUNCH(gpu->assemble, &launch, TW_VALUE(*set), TW_BATCH(batch), TW_ADDRESS(lines->entries.address),
                  TW_ADDRESS(lines->noises.address));
    }
    if (!suits_hybrid(set)) return factor(lines, error);
    lines->method = TW_HYBRID_ON_TRIAL;
    TW_TRY(reserve(lines, &lines->between, TW_ROW_NUMBERS * tw_system_points(system), TW_F64, error));
    TW_TRY(reserve(lines, &lines->spare, TW_ROW_NUMBERS * end_rows(set) * set->lines, TW_F64, error));
    return reserve(lines, &lines->reduced, TW_ROW_NUMBERS * end_rows(set) * set->lines, TW_F64, error);
}

/* Solves for the ends of the chunks, and returns where they are. */
static tw_address reduce(const tw_device_lines *lines, tw_operand b) {
    const tw_line_set *set = &lines->set;
    tw_address from = lines->spare.address, to = lines->reduced.address;
    tw_launch launch = launch_for_items(set->lines, end_rows(set) / 2);
    TW_LAUNCH(lines->gpu->reduce_chunks, &launch, TW_VALUE(*set), TW_ADDRESS(lines->entries.address), TW_OPERAND(b),
              TW_ADDRESS(lines->between.address), TW_ADDRESS(from), TW_ADDRESS(lines->verdict.address));
    launch = launch_for_items(set->lines, end_rows(set));
    for (int64_t distance = 1; distance < end_rows(set); distance *= 2) {
        TW_LAUNCH(lines->gpu->reduce_cyclically, &launch, TW_VALUE(*set), TW_VALUE(distance), TW_ADDRESS(from),
                  TW_ADDRESS(to), TW_ADDRESS(lines->verdict.address));
        tw_address latest = to;
        to = from;
        from = latest;
    }
    return from;
}

/* Whether a matrix suits the hybrid shows in its first reduction, which changes neither b nor x. */
static tw_status conclude_trial(tw_device_lines *lines, tw_error *error) {
    tw_line_verdict verdict = {0};
    TW_TRY(read_verdict(lines, &verdict, error));
    if (verdict.needs_thomas) return factor(lines, error);
    lines->method = TW_HYBRID;
    return TW_OK;
}

static void substitute(const tw_device_lines *lines, tw_operand b, tw_operand x) {
    const tw_line_set *set = &lines->set;
    tw_operand between = set->adds ? b : x;
    if (needs_own_sweep(lines))
        between = (tw_operand){lines->between.address, {.stride = {set->across, 1, set->lines}}};
    tw_launch launch = tw_launch_for(set->lines, TW_LINE_THREADS);
    const tw_argument arguments[] = {TW_VALUE(*set), TW_ADDRESS(lines->entries.address),
                                     TW_OPERAND(b),  TW_OPERAND(between),
                                     TW_OPERAND(x),  TW_ADDRESS(lines->spare.address)};
    const tw_solver_device *gpu = lines->gpu;
    bool single = lines->type == TW_F32;
    if (set->upper == 1 && !set->folded && !lines->has_singular)
        tw_device_launch(single ? gpu->thomas_f32 : gpu->thomas_f64, &launch, arguments, TW_COUNT(arguments) - 1);
    else
        tw_device_launch(single ? gpu->substitute_f32 : gpu->substitute_f64, &launch, arguments, TW_COUNT(arguments));
}

tw_status tw_device_lines_solve(tw_device_lines *lines, tw_operand b, tw_operand x, bool add, tw_error *error) {
    b = tw_operand_permuted(b, lines->axes);
    x = tw_operand_permuted(x, lines->axes);
    lines->set.adds = add;
    tw_address ends = lines->method == TW_THOMAS ? 0 : reduce(lines, b);
    if (lines->method == TW_HYBRID_ON_TRIAL) TW_TRY(conclude_trial(lines, error));
    if (lines->method == TW_THOMAS) {
        substitute(lines, b, x);
        return TW_OK;
    }
    tw_launch launch = launch_for_items(lines->set.lines, lines->set.length);
    TW_LAUNCH(lines->gpu->expand_chunks, &launch, TW_VALUE(lines->set), TW_ADDRESS(lines->between.address),
              TW_ADDRESS(ends), TW_OPERAND(x));
    return TW_OK;
}

void tw_device_lines_destroy(tw_device_lines *lines) {
    tw_solver_buffer_free(lines->gpu, &lines->entries);
    tw_solver_buffer_free(lines->gpu, &lines->noises);
    tw_solver_buffer_free(lines->gpu, &lines->verdict);
    tw_solver_buffer_free(lines->gpu, &lines->between);
    tw_solver_buffer_free(lines->gpu, &lines->spare);
    tw_solver_buffer_free(lines->gpu, &lines->reduced);
}
