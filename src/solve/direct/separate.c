/* Tests whether a matrix is separable, and extracts its operators. Each is read off the line through the centre of the
 * grid, and every coefficient is then checked against what those three lines predict. */
#include "solve/direct/separate.h"

static int count_set(const bool flags[TW_AXES]) {
    return flags[0] + flags[1] + flags[2];
}

/* Each band's values on the three lines through the centre of the whole. Indices here are those of the whole. */
typedef struct cross {
    const tw_band_system *system;
    double *gathered; /* [band][axis][index] if the system is shared; else they are read in place */
} cross;

static double *gathered_line(const cross *lines, const tw_band *band, int axis) {
    const int64_t *length = lines->system->length, starts[] = {0, length[0], length[0] + length[1]};
    return lines->gathered + (band - lines->system->bands) * (starts[2] + length[2]) + starts[axis];
}

static double on_centre_line(const cross *lines, const tw_band *band, int axis, int64_t index) {
    if (lines->gathered) return gathered_line(lines, band, axis)[index];
    const int64_t *length = lines->system->length;
    int64_t at[] = {length[0] / 2, length[1] / 2, length[2] / 2};
    at[axis] = index;
    return tw_array_get(&band->coefficient, at);
}

static void give_own_values(const cross *lines, const tw_band *band, int axis) {
    const tw_band_system *system = lines->system;
    int64_t at[TW_AXES];
    for (int other = 0; other < TW_AXES; other++) {
        at[other] = system->length[other] / 2 - system->first[other];
        if (other != axis && (at[other] < 0 || at[other] >= system->shape[other])) return;
    }
    for (at[axis] = 0; at[axis] < system->shape[axis]; at[axis]++)
        gathered_line(lines, band, axis)[system->first[axis] + at[axis]] = tw_array_get(&band->coefficient, at);
}

static tw_status gather(cross *lines, tw_pool *pool, tw_error *error) {
    const tw_band_system *system = lines->system;
    int64_t count = system->band_count * (system->length[0] + system->length[1] + system->length[2]);
    lines->gathered = tw_pool_zeros(pool, count, sizeof(double));
    TW_TRY(
        tw_ranks_agree(system->part->ranks, "separating axes", 0, pool->failed ? tw_fail_memory(error) : TW_OK, error));
    for (int k = 0; k < system->band_count; k++)
        for (int axis = 0; axis < TW_AXES; axis++) give_own_values(lines, &system->bands[k], axis);
    tw_ranks_allreduce(system->part->ranks, TW_ALLREDUCE_SUM, lines->gathered, count);
    return TW_OK;
}

/* Whether a band is a sum of functions of one index each, for the `allowed` axes. */
static bool is_additive(const cross *lines, const tw_band *band, const bool allowed[TW_AXES]) {
    const tw_band_system *system = lines->system;
    const tw_array *array = &band->coefficient;
    if (tw_system_points(system) == 0) return true;
    const bool varies[] = {array->stride[0] != 0, array->stride[1] != 0, array->stride[2] != 0};
    const bool permitted[] = {varies[0] && allowed[0], varies[1] && allowed[1], varies[2] && allowed[2]};
    if (count_set(varies) <= 1 && count_set(permitted) == count_set(varies)) return true;
    double centre = on_centre_line(lines, band, 0, system->length[0] / 2);
    int64_t at[TW_AXES];
    for (at[0] = 0; at[0] < array->shape[0]; at[0]++)
        for (at[1] = 0; at[1] < array->shape[1]; at[1]++)
            for (at[2] = 0; at[2] < array->shape[2]; at[2]++) {
                double value = tw_array_get(array, at), rest = value - centre, size = fabs(value);
                for (int axis = 0; axis < TW_AXES; axis++) {
                    double part =
                        permitted[axis] ? on_centre_line(lines, band, axis, system->first[axis] + at[axis]) : centre;
                    rest -= part - centre;
                    size = fmax(size, fabs(part));
                }
                if (!(fabs(rest) <= tw_band_rounding(band) * size)) return false;
            }
    return true;
}

static bool is_mixed(const tw_band *band) {
    return count_set((const bool[]){band->offset[0], band->offset[1], band->offset[2]}) > 1;
}

/* Why the system is not separable, or NULL if it is. The first band that stands in the way, on any rank, says why. */
static const char *find_obstacle(const cross *lines) {
    const tw_band_system *system = lines->system;
    int64_t left = system->band_count;
    for (const tw_band *band = system->bands; left > 0; band++, left--) {
        const int *offset = band->offset;
        bool diagonal = tw_is_diagonal(offset);
        const bool allowed[] = {diagonal || offset[0], diagonal || offset[1], diagonal || offset[2]};
        if (is_mixed(band) || !is_additive(lines, band, allowed)) break;
    }
    tw_ranks_allreduce(tw_system_ranks(system), TW_ALLREDUCE_INT_MAX, &left, 1);
    if (left == 0) return NULL;
    return is_mixed(&system->bands[system->band_count - left])
               ? "the equation has mixed derivatives"
               : "coefficients, walls or pinned points keep the axes from separating";
}

/* The sum of the whole row at `index` on the centre line along `axis`, and the rounding in it. */
static double row_sum(const cross *lines, int axis, int64_t index, double *noise) {
    const tw_band_system *system = lines->system;
    double sum = *noise = 0;
    for (int k = 0; k < system->band_count; k++) {
        const tw_band *band = &system->bands[k];
        bool inside = tw_band_is_summed(system, band);
        for (int a = 0; a < TW_AXES; a++)
            inside &= tw_system_has_column(
                system, a, (a == axis ? index : system->length[a] / 2) - system->first[a] + band->offset[a]);
        double value = inside ? on_centre_line(lines, band, axis, index) : 0;
        sum += value;
        *noise += tw_band_rounding(band) * fabs(value);
        if (tw_system_cleans_after(system, k)) tw_clean_sum(&sum, noise);
    }
    return sum;
}

static void fill_axis(const cross *lines, int axis, double constant, tw_axis_operator *line) {
    const tw_band_system *system = lines->system;
    double *diagonal = tw_axis_band(line, 0), noise = 0;
    for (int64_t i = 0; i < line->length; i++) {
        line->sum[i] = row_sum(lines, axis, i, &noise) - constant;
        tw_clean_sum(line->sum + i, &noise);
        diagonal[i] = line->sum[i];
    }
    for (int k = 0; k < system->band_count; k++) {
        const tw_band *band = &system->bands[k];
        line->rounding = fmax(line->rounding, tw_band_rounding(band));
        for (int64_t i = 0; i < line->length && band->offset[axis]; i++) {
            if (!tw_system_has_column(system, axis, i - system->first[axis] + band->offset[axis])) continue;
            double value = on_centre_line(lines, band, axis, i);
            tw_axis_band(line, band->offset[axis])[i] += value;
            diagonal[i] -= value;
        }
    }
}

tw_status tw_separate(const tw_band_system *system, tw_separation *separation, tw_pool *pool, tw_error *error) {
    cross lines = {system, NULL};
    if (system->part) TW_TRY(gather(&lines, pool, error));
    const char *obstacle = find_obstacle(&lines);
    if (obstacle) return tw_fail(error, TW_INPUT, "%s", obstacle);
    double noise = 0;
    separation->constant = row_sum(&lines, 0, system->length[0] / 2, &noise);
    for (int axis = 0; axis < TW_AXES; axis++) {
        tw_axis_operator *line = &separation->axes[axis];
        *line = (tw_axis_operator){system->length[axis], system->reach[axis], .periodic = system->periodic[axis]};
        line->sum = tw_pool_take(pool, line->length, sizeof(double));
        line->entries = tw_pool_zeros(pool, (2 * line->reach + 1) * line->length, sizeof(double));
        if (pool->failed) return tw_fail_memory(error);
        fill_axis(&lines, axis, separation->constant, line);
    }
    return TW_OK;
}

bool tw_axis_sums_to_zero(const tw_axis_operator *line) {
    for (int64_t i = 0; i < line->length; i++)
        if (line->sum[i] != 0) return false;
    return true;
}
