/* Turns a tw_matrix into a tw_band_system: pads it to three axes, drops its bands of zeros, and finds this rank's rows.
 * Ranks do this together, so that they all end with the same list of bands. */
#include "solve/core/system.h"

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

tw_index_text tw_system_index_text(const tw_band_system *system, const int64_t index[TW_AXES]) {
    tw_index_text place;
    for (int axis = TW_AXES - system->rank, used = 0; axis < TW_AXES; axis++)
        used += snprintf(place.text + used, sizeof place.text - (size_t)used, "%s%" PRId64 "%s", used ? ", " : "(",
                         system->first[axis] + index[axis], axis == TW_AXES - 1 ? ")" : "");
    return place;
}

void tw_read_line(const tw_array *array, const int64_t index[TW_AXES], int64_t count, double *to) {
    int64_t distinct = array->stride[2] ? count : 1;
    tw_decode(array->type, tw_array_at(array, index), to, distinct);
    for (int64_t i = distinct; i < count; i++) to[i] = to[0];
}

static void convert_line(const void *job, int64_t line, tw_loop_thread *worker) {
    (void)worker;
    const tw_array *from = job, *to = from + 1;
    const int64_t index[] = {line / from->shape[1], line % from->shape[1], 0};
    if (to->type == TW_F64)
        tw_decode(from->type, tw_array_at(from, index), tw_array_at(to, index), from->shape[2]);
    else
        tw_encode(to->type, tw_array_at(from, index), tw_array_at(to, index), from->shape[2]);
}

void tw_system_convert(const tw_band_system *system, const tw_array *from, const tw_array *to, int threads) {
    int64_t points = tw_system_points(system), lines = points ? points / system->shape[2] : 0;
    tw_parallel_for(tw_threads_for(threads, points), lines, convert_line, (const tw_array[]){*from, *to});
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
static void add_band(tw_band_system *system, const tw_band *given) {
    tw_band band = {.coefficient = given->coefficient};
    band.coefficient.rank = system->rank;
    band.coefficient = tw_system_view(&band.coefficient);
    for (int axis = TW_AXES - system->rank; axis < TW_AXES; axis++) {
        int64_t length = system->length[axis];
        int offset = given->offset[axis - (TW_AXES - system->rank)];
        band.offset[axis] = tw_shortest_offset(offset, length, system->periodic[axis]);
        if (abs(band.offset[axis]) >= length) return;
        if (length == 1) band.coefficient.stride[axis] = 0;
        band.coefficient.shape[axis] = band.coefficient.stride[axis] ? system->shape[axis] : 1;
    }
    bool returns_to_row = tw_is_diagonal(band.offset) && !tw_is_diagonal(given->offset);
    if (!returns_to_row || !system->has_row_sums) system->bands[system->band_count++] = band;
}

/* A band's coefficient in the middle row of the whole; 0 if that is another rank's. */
static double middle_value(const tw_band_system *system, const tw_band *band) {
    int64_t centre[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) {
        centre[axis] = system->length[axis] / 2 - system->first[axis];
        if (centre[axis] < 0 || centre[axis] >= system->shape[axis]) return 0;
    }
    return tw_array_get(&band->coefficient, centre);
}

/* Looks for a mass (see has_mass) in the middle row, whose `values` may be given, and makes it the last band. A wrong
 * guess only cleans the sums once more than they need. */
static void put_mass_last(tw_band_system *system, const double *values) {
    double least = INFINITY, weakest = INFINITY;
    tw_band *mass = NULL, *last = system->bands + system->band_count - 1;
    for (tw_band *band = system->bands; band <= last; band++) {
        double size = fabs(values ? values[band - system->bands] : middle_value(system, band));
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

static void read_middle_row(tw_band_system *system, const double *values) {
    if (!system->has_row_sums) {
        put_mass_last(system, values);
        return;
    }
    double sum = 0, others = 0;
    for (int k = 0; k < system->band_count; k++) {
        double value = values ? values[k] : middle_value(system, &system->bands[k]);
        if (tw_is_diagonal(system->bands[k].offset))
            sum += value;
        else
            others += value;
    }
    system->is_indefinite = sum != 0 && others != 0 && (sum > 0) == (others > 0);
}

tw_box tw_system_rows_of(const tw_band_system *system, int rank) {
    tw_box rows = {.hi = {system->length[0], system->length[1], system->length[2]}};
    if (!system->part) return rows;
    tw_box owned = tw_partition_owned(&system->part->partition, rank);
    for (int axis = 0; axis < TW_AXES; axis++) {
        rows.lo[axis] = tw_min(tw_max(owned.lo[axis] - system->whole.lo[axis], 0), system->length[axis]);
        rows.hi[axis] = tw_min(tw_max(owned.hi[axis] - system->whole.lo[axis], 0), system->length[axis]);
    }
    return rows;
}

bool tw_system_is_split(const tw_band_system *system, int axis) {
    for (int place[TW_AXES] = {0}; system->part && place[axis] < system->part->partition.parts[axis]; place[axis]++) {
        int64_t end = tw_system_rows_of(system, tw_partition_number(&system->part->partition, place)).hi[axis];
        if (end > 0) return end < system->length[axis];
    }
    return false;
}

tw_band_system tw_system_apart(const tw_band_system *system, const int64_t shape[TW_AXES]) {
    tw_band_system apart = *system;
    apart.part = NULL;
    for (int axis = 0; axis < TW_AXES; axis++) {
        apart.shape[axis] = apart.length[axis] = shape[axis];
        apart.first[axis] = 0;
    }
    return apart;
}

/* Moves the matrix's part to the system's axes, in `part`, and finds this rank's rows. */
static void share(tw_band_system *system, const tw_matrix *matrix, tw_part *part) {
    *part = (tw_part){matrix->part->ranks, .partition = {.points = {1, 1, 1}, .parts = {1, 1, 1}}};
    system->part = part;
    system->whole = (tw_box){.hi = {1, 1, 1}};
    for (int axis = 0, to = TW_AXES - matrix->rank; axis < matrix->rank; axis++, to++) {
        part->partition.points[to] = matrix->part->partition.points[axis];
        part->partition.periodic[to] = matrix->part->partition.periodic[axis];
        part->partition.parts[to] = matrix->part->partition.parts[axis];
        system->whole.lo[to] = matrix->whole.lo[axis];
        system->whole.hi[to] = tw_max(matrix->whole.lo[axis], matrix->whole.hi[axis]);
        system->length[to] = system->whole.hi[to] - system->whole.lo[to];
    }
    part->owned = tw_partition_owned(&part->partition, tw_ranks_own(part->ranks));
    tw_box rows = tw_system_rows_of(system, tw_ranks_own(part->ranks));
    for (int axis = 0; axis < TW_AXES; axis++) {
        system->first[axis] = rows.lo[axis];
        system->shape[axis] = rows.hi[axis] - rows.lo[axis];
    }
}

static tw_band_system unread(const tw_matrix *matrix, tw_band *bands, tw_part *part) {
    tw_band_system system = {.rank = matrix->rank, .shape = {1, 1, 1}, .length = {1, 1, 1}, .bands = bands};
    system.has_row_sums = matrix->has_row_sums;
    for (int axis = 0; axis < matrix->rank; axis++) {
        int to = axis + TW_AXES - matrix->rank;
        system.shape[to] = system.length[to] = matrix->shape[axis];
        system.periodic[to] = matrix->periodic[axis];
        system.half_ends[to] = matrix->half_ends[axis];
    }
    if (part) share(&system, matrix, part);
    if (tw_system_unknowns(&system) == 0) return system;
    for (int k = 0; k < matrix->band_count; k++) add_band(&system, &matrix->bands[k]);
    return system;
}

tw_band_system tw_system_unread(const tw_matrix *matrix, tw_band *bands) {
    return unread(matrix, bands, NULL);
}

static void keep_band(tw_band_system *system, const tw_band *band) {
    for (int axis = 0; axis < TW_AXES; axis++)
        system->reach[axis] = (int)tw_max(system->reach[axis], abs(band->offset[axis]));
    system->bands[system->band_count++] = *band;
}

void tw_system_read(tw_band_system *system, bool trusts) {
    tw_band *end = system->bands + system->band_count;
    system->band_count = 0;
    for (const tw_band *band = system->bands; band < end; band++)
        if ((trusts && tw_band_is_whole(system, band)) || !is_zero(&band->coefficient)) keep_band(system, band);
    if (system->band_count) read_middle_row(system, NULL);
}

tw_band_system tw_system_from(const tw_matrix *matrix, tw_band *bands) {
    tw_band_system system = tw_system_unread(matrix, bands);
    tw_system_read(&system, false);
    return system;
}

/* tw_system_read, on all ranks together. `values` has room for two numbers a band. */
static void read_together(tw_band_system *system, double *values) {
    int count = system->band_count;
    double *users = values + count;
    for (int k = 0; k < count; k++) {
        values[k] = middle_value(system, &system->bands[k]);
        users[k] = tw_system_points(system) > 0 && !is_zero(&system->bands[k].coefficient);
    }
    tw_ranks_allreduce(system->part->ranks, TW_ALLREDUCE_SUM, values, 2 * (int64_t)count);
    system->band_count = 0;
    for (int k = 0; k < count; k++) {
        if (users[k] == 0) continue;
        values[system->band_count] = values[k];
        keep_band(system, &system->bands[k]);
    }
    if (system->band_count) read_middle_row(system, values);
}

tw_status tw_system_agree(const tw_matrix *matrix, tw_pool *pool, tw_band_system *system, tw_error *error) {
    tw_band *bands = tw_pool_take(pool, matrix->band_count, sizeof *bands);
    if (!matrix->part || tw_ranks_count(matrix->part->ranks) == 1) {
        if (!bands) return tw_fail_memory(error);
        *system = tw_system_from(matrix, bands);
        return TW_OK;
    }
    tw_part *part = tw_pool_take(pool, 1, sizeof *part);
    double *values = tw_pool_take(pool, 2 * (int64_t)matrix->band_count, sizeof *values);
    TW_TRY(tw_ranks_agree(matrix->part->ranks, "reading a matrix", (uint64_t)matrix->band_count,
                          pool->failed ? tw_fail_memory(error) : TW_OK, error));
    *system = unread(matrix, bands, part);
    read_together(system, values);
    return TW_OK;
}
