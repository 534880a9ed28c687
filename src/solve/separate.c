#include "solve/separate.h"

static int count_set(const bool flags[TW_AXES]) {
    return flags[0] + flags[1] + flags[2];
}

/* The value on the line along `axis` through the centre, level with `index`. */
static double on_centre_line(const tw_system *system, const tw_band *band, int axis, int64_t index) {
    int64_t at[] = {system->shape[0] / 2, system->shape[1] / 2, system->shape[2] / 2};
    at[axis] = index;
    return tw_array_get(&band->coefficient, at);
}

/* Whether a band is a sum of functions of one index each, for the `allowed` axes. */
static bool is_additive(const tw_system *system, const tw_band *band, const bool allowed[TW_AXES]) {
    const tw_array *array = &band->coefficient;
    const bool varies[] = {array->stride[0] != 0, array->stride[1] != 0, array->stride[2] != 0};
    const bool permitted[] = {varies[0] && allowed[0], varies[1] && allowed[1], varies[2] && allowed[2]};
    if (count_set(varies) <= 1 && count_set(permitted) == count_set(varies)) return true;
    double centre = on_centre_line(system, band, 0, system->shape[0] / 2);
    int64_t at[TW_AXES];
    for (at[0] = 0; at[0] < array->shape[0]; at[0]++)
        for (at[1] = 0; at[1] < array->shape[1]; at[1]++)
            for (at[2] = 0; at[2] < array->shape[2]; at[2]++) {
                double value = tw_array_get(array, at), rest = value - centre, size = fabs(value);
                for (int axis = 0; axis < TW_AXES; axis++) {
                    double part = permitted[axis] ? on_centre_line(system, band, axis, at[axis]) : centre;
                    rest -= part - centre;
                    size = fmax(size, fabs(part));
                }
                if (!(fabs(rest) <= tw_band_rounding(band) * size)) return false;
            }
    return true;
}

const char *tw_separation_obstacle(const tw_system *system) {
    for (int k = 0; k < system->band_count; k++) {
        const int *offset = system->bands[k].offset;
        bool diagonal = tw_is_diagonal(offset);
        const bool allowed[] = {diagonal || offset[0], diagonal || offset[1], diagonal || offset[2]};
        if (!diagonal && count_set(allowed) > 1) return "the equation has mixed derivatives";
        if (!is_additive(system, &system->bands[k], allowed))
            return "coefficients, walls or pinned points keep the axes from separating";
    }
    return NULL;
}

/* The sum of the whole row at `index` on the centre line along `axis`, and the rounding in it. */
static double row_sum(const tw_system *system, int axis, int64_t index, double *noise) {
    double sum = *noise = 0;
    for (int k = 0; k < system->band_count; k++) {
        const tw_band *band = &system->bands[k];
        bool inside = true;
        for (int a = 0; a < TW_AXES; a++)
            inside &= tw_system_has_column(system, a, (a == axis ? index : system->shape[a] / 2) + band->offset[a]);
        double value = inside ? on_centre_line(system, band, axis, index) : 0;
        sum += value;
        *noise += tw_band_rounding(band) * fabs(value);
        if (tw_system_cleans_after(system, k)) tw_clean_sum(&sum, noise);
    }
    return sum;
}

static void fill_axis(const tw_system *system, int axis, double constant, tw_axis_operator *line) {
    double *diagonal = tw_axis_band(line, 0), noise = 0;
    for (int64_t i = 0; i < line->length; i++) {
        line->sum[i] = row_sum(system, axis, i, &noise) - constant;
        tw_clean_sum(line->sum + i, &noise);
        diagonal[i] = line->sum[i];
    }
    for (int k = 0; k < system->band_count; k++) {
        const tw_band *band = &system->bands[k];
        line->rounding = fmax(line->rounding, tw_band_rounding(band));
        for (int64_t i = 0; i < line->length && band->offset[axis]; i++) {
            if (!tw_system_has_column(system, axis, i + band->offset[axis])) continue;
            double value = on_centre_line(system, band, axis, i);
            tw_axis_band(line, band->offset[axis])[i] += value;
            diagonal[i] -= value;
        }
    }
}

bool tw_separate(const tw_system *system, tw_separation *separation, tw_pool *pool) {
    double noise = 0;
    separation->constant = row_sum(system, 0, system->shape[0] / 2, &noise);
    for (int axis = 0; axis < TW_AXES; axis++) {
        tw_axis_operator *line = &separation->axes[axis];
        *line = (tw_axis_operator){system->shape[axis], system->reach[axis], .periodic = system->periodic[axis]};
        line->sum = tw_pool_take(pool, line->length, sizeof(double));
        line->entries = tw_pool_zeros(pool, (2 * line->reach + 1) * line->length, sizeof(double));
        if (pool->failed) return false;
        fill_axis(system, axis, separation->constant, line);
    }
    return true;
}

bool tw_axis_sums_to_zero(const tw_axis_operator *line) {
    for (int64_t i = 0; i < line->length; i++)
        if (line->sum[i] != 0) return false;
    return true;
}
