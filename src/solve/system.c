#include "solve/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

tw_array tw_system_view(const tw_array *array) {
    tw_array view = {.data = array->data, .type = array->type, .rank = TW_AXES, .shape = {1, 1, 1}};
    for (int axis = 0; axis < array->rank; axis++) {
        view.shape[axis + TW_AXES - array->rank] = array->shape[axis];
        view.stride[axis + TW_AXES - array->rank] = array->stride[axis];
    }
    return view;
}

int tw_shortest_offset(int offset, int64_t length, bool periodic) {
    if (!periodic) return offset;
    int64_t ahead = tw_wrap(offset, length);
    return (int)(2 * ahead > length ? ahead - length : ahead);
}

tw_place tw_system_place(const tw_system *system, const int64_t index[TW_AXES]) {
    tw_place place;
    for (int axis = TW_AXES - system->rank, used = 0; axis < TW_AXES; axis++)
        used += snprintf(place.text + used, sizeof place.text - (size_t)used, "%s%" PRId64 "%s", used ? ", " : "(",
                         index[axis], axis == TW_AXES - 1 ? ")" : "");
    return place;
}

void tw_read_line(const tw_array *array, const int64_t index[TW_AXES], int64_t count, double *to) {
    int64_t distinct = array->stride[2] ? count : 1;
    tw_decode(array->type, tw_array_at(array, index), to, distinct);
    for (int64_t i = distinct; i < count; i++) to[i] = to[0];
}

static bool is_zero(const tw_array *array) {
    enum { PIECE = 64 };
    double values[PIECE];
    int64_t at[TW_AXES];
    for (at[0] = 0; at[0] < array->shape[0]; at[0]++)
        for (at[1] = 0; at[1] < array->shape[1]; at[1]++)
            for (at[2] = 0; at[2] < array->shape[2]; at[2] += PIECE) {
                int64_t count = tw_min(PIECE, array->shape[2] - at[2]);
                tw_read_line(array, at, count, values);
                for (int64_t i = 0; i < count; i++)
                    if (values[i] != 0) return false;
            }
    return true;
}

/* The coefficient's shape becomes that of its distinct values. */
static void add_band(tw_system *system, const tw_band *given) {
    tw_band band = {.coefficient = given->coefficient};
    band.coefficient.rank = system->rank;
    band.coefficient = tw_system_view(&band.coefficient);
    for (int axis = TW_AXES - system->rank; axis < TW_AXES; axis++) {
        int64_t length = system->shape[axis];
        int offset = given->offset[axis - (TW_AXES - system->rank)];
        band.offset[axis] = tw_shortest_offset(offset, length, system->periodic[axis]);
        if (abs(band.offset[axis]) >= length) return;
        if (length == 1) band.coefficient.stride[axis] = 0;
        band.coefficient.shape[axis] = band.coefficient.stride[axis] ? length : 1;
    }
    system->bands[system->band_count++] = band;
}

/* Judges by the middle row. A wrong guess only cleans the sums once more than they need. */
static void put_mass_last(tw_system *system) {
    const int64_t centre[] = {system->shape[0] / 2, system->shape[1] / 2, system->shape[2] / 2};
    double least = INFINITY, weakest = INFINITY;
    tw_band *mass = NULL, *last = system->bands + system->band_count - 1;
    for (tw_band *band = system->bands; band <= last; band++) {
        double size = fabs(tw_array_get(&band->coefficient, centre));
        if (size == 0) continue;
        if (!tw_is_diagonal(band->offset)) {
            weakest = fmin(weakest, size);
        } else if (size < least) {
            least = size;
            mass = band;
        }
    }
    system->has_mass = mass && least < weakest / 2;
    if (!system->has_mass) return;
    tw_band moved = *mass;
    *mass = *last;
    *last = moved;
}

tw_system tw_system_unread(const tw_matrix *matrix, tw_band *bands) {
    tw_system system = {.rank = matrix->rank, .shape = {1, 1, 1}, .bands = bands};
    for (int axis = 0; axis < matrix->rank; axis++) {
        int to = axis + TW_AXES - matrix->rank;
        system.shape[to] = matrix->shape[axis];
        system.periodic[to] = matrix->periodic[axis];
        system.half_ends[to] = matrix->half_ends[axis];
    }
    if (tw_system_points(&system) == 0) return system;
    for (int k = 0; k < matrix->band_count; k++) add_band(&system, &matrix->bands[k]);
    return system;
}

void tw_system_read(tw_system *system, bool trusts) {
    tw_band *end = system->bands + system->band_count;
    system->band_count = 0;
    for (const tw_band *band = system->bands; band < end; band++) {
        if (!(trusts && tw_band_is_whole(system, band)) && is_zero(&band->coefficient)) continue;
        for (int axis = 0; axis < TW_AXES; axis++)
            system->reach[axis] = (int)tw_max(system->reach[axis], abs(band->offset[axis]));
        system->bands[system->band_count++] = *band;
    }
    if (system->band_count) put_mass_last(system);
}

tw_system tw_system_from(const tw_matrix *matrix, tw_band *bands) {
    tw_system system = tw_system_unread(matrix, bands);
    tw_system_read(&system, false);
    return system;
}
