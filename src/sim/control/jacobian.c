/* Evaluates the Jacobian of the rate equations on the grid, with the interpreter. One scan finds the greatest size of
 * each coupling, and where it lies. Then every coefficient is read at those points, and at a few others spread over the
 * grid. */
#include "sim/control/jacobian.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/distributed/distributed.h"
#include "backend/reference/interpreter.h"
#include "exec/execute.h"

enum { SUMMED_POINTS = 128, POINTS_A_THREAD = 1 << 12 };

/* Where a coupling is strongest. Of equals it is the first in the order that one rank would scan them in. */
typedef struct peak {
    int64_t order, index[TW_AXES];
} peak;

typedef struct scan {
    tw_simulation *sim;
    tw_jacobian *jacobian;
    int64_t most_points;
    double *registers;
    bool *is_taken; /* by column, for the piece in hand */
    int64_t samples[TW_MOST_SAMPLES][TW_AXES];
    /* The part being scanned. */
    const tw_jacobian_row *row;
    int part;
    tw_box scanned; /* by all ranks */
    bool is_sliced;
    double *sizes;   /* by column: the greatest so far */
    peak *strongest; /* by column */
    double *values;
} scan;

static int column_of(const scan *a, const tw_jacobian_row *row, const tw_jacobian_entry *entry) {
    return tw_jacobian_column(a->jacobian, (int)(row - a->sim->scheme->jacobian_rows.items), entry);
}

/* Leapfrog centres its damping, which then limits nothing. */
static bool is_centred(const scan *a, int entry) {
    return a->row->parts[a->part].entries.items[entry].column < 0 &&
           a->sim->scheme->integrator->kind == TW_INTEGRATOR_TWO_LEVEL;
}

static const double *entry_values(const scan *a, const tw_row_piece *piece, int entry) {
    return piece->registers + a->row->parts[a->part].task->formulas[TW_INTERIOR].roots[entry] * piece->width;
}

/* A derivative that does not exist, as of sqrt at 0, is left out. */
static double finite_or_zero(double value) {
    return isfinite(value) ? value : 0;
}

/* The interpreter goes down each column of pieces in turn, in each slice or in the whole box. */
static int64_t order_of(const scan *a, const tw_row_piece *piece, int64_t point) {
    const tw_box *box = &a->scanned;
    int last = a->sim->pde->rank - 1;
    int64_t along = piece->index[last] + point - box->lo[last], order = a->is_sliced ? piece->index[0] - box->lo[0] : 0;
    order = order * ((box->hi[last] - box->lo[last]) / piece->width + 1) + along / piece->width;
    for (int axis = a->is_sliced; axis < last; axis++)
        order = order * (box->hi[axis] - box->lo[axis]) + piece->index[axis] - box->lo[axis];
    return order * piece->width + along % piece->width;
}

static double *sizes_in_hand(const scan *a) {
    return a->jacobian->sizes[a->part] +
           (ptrdiff_t)a->jacobian->equation[a->row - a->sim->scheme->jacobian_rows.items] * a->jacobian->n;
}

/* Sums the sizes of one column's entries, at up to SUMMED_POINTS points from `first`, and keeps the greatest sum. */
static void take_column(scan *a, const tw_row_piece *piece, int column, int64_t first) {
    const tw_jacobian_entry *entries = a->row->parts[a->part].entries.items;
    int64_t count = tw_min(SUMMED_POINTS, piece->count - first);
    double sums[SUMMED_POINTS] = {0};
    for (int i = 0; i < a->row->parts[a->part].entries.count; i++) {
        if (column_of(a, a->row, &entries[i]) != column || is_centred(a, i)) continue;
        const double *values = entry_values(a, piece, i) + first;
        for (int64_t k = 0; k < count; k++) sums[k] += fabs(finite_or_zero(values[k]));
    }
    int last = a->sim->pde->rank - 1;
    bool is_shuffled = tw_part_is_cut(&a->sim->exec->grid.part, last); /* its pieces are not those of one rank */
    double *size = &a->sizes[column];
    peak *best = &a->strongest[column];
    for (int64_t k = 0; k < count; k++) {
        if (sums[k] > *size ||
            (is_shuffled && sums[k] == *size && *size > 0 && order_of(a, piece, first + k) < best->order)) {
            *size = sums[k];
            *best = (peak){order_of(a, piece, first + k), {piece->index[0], piece->index[1], piece->index[2]}};
            best->index[last] += first + k;
        }
    }
}

static void take_sizes(void *context, const tw_row_piece *piece) {
    scan *a = context;
    memset(a->is_taken, 0, (size_t)a->jacobian->n * sizeof *a->is_taken);
    TW_EACH (entry, a->row->parts[a->part].entries) {
        int column = column_of(a, a->row, entry);
        if (a->is_taken[column]) continue;
        a->is_taken[column] = true;
        for (int64_t first = 0; first < piece->count; first += SUMMED_POINTS) take_column(a, piece, column, first);
    }
}

static void take_values(void *context, const tw_row_piece *piece) {
    scan *a = context;
    for (int i = 0; i < a->row->parts[a->part].entries.count; i++)
        a->values[i] = is_centred(a, i) ? 0 : finite_or_zero(*entry_values(a, piece, i));
}

static void add_sample(scan *a, const int64_t index[TW_AXES]) {
    for (int i = 0; i < a->jacobian->sample_count; i++)
        if (!memcmp(a->samples[i], index, sizeof a->samples[i])) return;
    if (a->jacobian->sample_count < TW_MOST_SAMPLES)
        memcpy(a->samples[a->jacobian->sample_count++], index, sizeof a->samples[0]);
}

static void interpret_own(scan *a, const tw_call *call, const tw_box *box, void (*take)(void *, const tw_row_piece *)) {
    tw_box own = tw_grid_own(&a->sim->exec->grid, box);
    if (!tw_box_is_empty(&own)) tw_interpret(&a->sim->exec->grid, a->registers, call, TW_INTERIOR, &own, take, a);
}

static void share_strongest(scan *a) {
    for (int column = 0; a->sim->ranks && column < a->jacobian->n; column++) {
        peak *best = &a->strongest[column];
        int64_t key[] = {best->order, best->index[0], best->index[1], best->index[2]};
        tw_ranks_greatest(a->sim->ranks, &a->sizes[column], key, TW_COUNT(key));
        *best = (peak){key[0], {key[1], key[2], key[3]}};
    }
}

static tw_status bind_part(scan *a, tw_call *call, tw_error *error) {
    TW_TRY(tw_bind(a->sim->exec, a->row->parts[a->part].task, call, error));
    return tw_distributed_bind(&a->sim->exec->grid, call, TW_OK, error);
}

static bool take_room(scan *a) {
    a->registers = malloc((tw_interpreter_registers(&a->sim->scheme->program) + 1) * sizeof *a->registers);
    a->is_taken = calloc((size_t)a->jacobian->n, sizeof *a->is_taken);
    a->strongest = calloc((size_t)a->jacobian->n, sizeof *a->strongest);
    return a->registers && a->is_taken && a->strongest;
}

static void free_room(const scan *a) {
    free(a->registers);
    free(a->is_taken);
    free(a->strongest);
}

/* Scans one of several shares of the box, or of its slices. */
static void scan_share(scan *a, const tw_call *call, int64_t slices, int share, int shares) {
    tw_box part = tw_box_share(&a->scanned, 0, share, shares);
    int64_t length = a->scanned.hi[0] - a->scanned.lo[0];
    if (!a->is_sliced) interpret_own(a, call, &part, take_sizes);
    for (int64_t i = share; a->is_sliced && i < slices; i += shares) {
        part.lo[0] = a->scanned.lo[0] + i * (length - 1) / (slices - 1);
        part.hi[0] = part.lo[0] + 1;
        interpret_own(a, call, &part, take_sizes);
    }
}

static void keep_strongest(scan *a, const scan *share) {
    for (int column = 0; column < a->jacobian->n; column++) {
        double size = share->sizes[column];
        bool is_earlier = size == a->sizes[column] && share->strongest[column].order < a->strongest[column].order;
        if (size == 0 || (size <= a->sizes[column] && !is_earlier)) continue;
        a->sizes[column] = size;
        a->strongest[column] = share->strongest[column];
    }
}

/* False if there is no memory. */
static bool scan_on_threads(scan *a, const tw_call *call, int64_t slices) {
    int64_t points = tw_min(tw_box_count(&a->scanned), a->most_points);
    int shares = (int)tw_min(a->sim->compiled->options.threads, 1 + points / POINTS_A_THREAD);
    bool has_room = true;
#pragma omp parallel for num_threads(shares) if (shares > 1) reduction(&& : has_room)
    for (int share = 0; share < shares; share++) {
        scan own = *a;
        own.sizes = calloc((size_t)a->jacobian->n, sizeof *own.sizes);
        bool is_ready = take_room(&own) && own.sizes;
        if (is_ready) scan_share(&own, call, slices, share, shares);
#pragma omp critical(tw_jacobian_scan)
        if (is_ready) keep_strongest(a, &own);
        has_room = has_room && is_ready;
        free_room(&own);
        free(own.sizes);
    }
    return has_room;
}

static tw_status scan_part(scan *a, tw_error *error) {
    const tw_task *task = a->row->parts[a->part].task;
    tw_call call;
    TW_TRY(bind_part(a, &call, error));
    tw_box box = task->box;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (!(task->formulas[TW_INTERIOR].traits >> axis & 1)) box.hi[axis] = box.lo[axis] + 1;
    int64_t length = box.hi[0] - box.lo[0];
    bool is_whole = a->sim->pde->rank == 1 || tw_box_count(&box) <= a->most_points;
    int64_t slices = is_whole ? 0 : tw_max(2, length * a->most_points / tw_box_count(&box));
    a->scanned = box;
    a->is_sliced = slices && slices < length;
    a->sizes = sizes_in_hand(a);
    if (!scan_on_threads(a, &call, slices)) return tw_fail_memory(error);
    share_strongest(a);
    TW_EACH (entry, a->row->parts[a->part].entries)
        if (a->part == TW_JACOBIAN_INTERIOR) add_sample(a, a->strongest[column_of(a, a->row, entry)].index);
    return TW_OK;
}

static tw_status read_samples(scan *a, double *values, tw_error *error) {
    a->part = TW_JACOBIAN_INTERIOR;
    const tw_task *task = a->row->parts[a->part].task;
    tw_call call;
    TW_TRY(bind_part(a, &call, error));
    for (int sample = 0; sample < a->jacobian->sample_count; sample++) {
        tw_box point;
        for (int axis = 0; axis < TW_AXES; axis++) {
            point.lo[axis] = tw_max(task->box.lo[axis], tw_min(a->samples[sample][axis], task->box.hi[axis] - 1));
            point.hi[axis] = point.lo[axis] + 1;
        }
        a->values = values + (ptrdiff_t)sample * a->jacobian->entries;
        interpret_own(a, &call, &point, take_values);
    }
    return TW_OK;
}

static tw_status read_jacobian(scan *a, tw_error *error) {
    const tw_scheme *scheme = a->sim->scheme;
    static const double golden[TW_AXES] = {0.8191725134, 0.6710436067,
                                           0.5497004779}; /* a sequence of low discrepancy */
    for (int i = 0; i < TW_SPREAD_SAMPLES; i++) {
        int64_t index[TW_AXES];
        for (int axis = 0; axis < TW_AXES; axis++)
            index[axis] = (int64_t)(fmod(0.5 + i * golden[axis], 1) * (double)scheme->program.domain.intervals[axis]);
        add_sample(a, index);
    }
    a->jacobian->spread_count = a->jacobian->sample_count;
    TW_EACH (row, scheme->jacobian_rows) {
        a->row = row;
        for (a->part = 0; a->part < TW_JACOBIAN_PARTS; a->part++)
            if (row->parts[a->part].task) TW_TRY(scan_part(a, error));
    }
    double *values = a->jacobian->coefficients;
    TW_EACH (row, scheme->jacobian_rows) {
        a->row = row;
        if (row->parts[TW_JACOBIAN_INTERIOR].task) TW_TRY(read_samples(a, values, error));
        values += row->parts[TW_JACOBIAN_INTERIOR].entries.count;
    }
    TW_TRY(tw_ranks_agree(a->sim->ranks, "the stable step", 0, TW_OK, error));
    tw_ranks_allreduce(a->sim->ranks, TW_ALLREDUCE_OR, a->jacobian->coefficients,
                       (int64_t)a->jacobian->entries * a->jacobian->sample_count);
    return TW_OK;
}

static tw_status lay_out(const tw_scheme *scheme, tw_jacobian *jacobian, tw_error *error) {
    jacobian->n = jacobian->rows = scheme->jacobian_rows.count;
    jacobian->equation = calloc((size_t)jacobian->rows, sizeof *jacobian->equation);
    if (!jacobian->equation) return tw_fail_memory(error);
    for (int i = 0; i < jacobian->rows; i++) {
        const tw_jacobian_row *row = &scheme->jacobian_rows.items[i];
        jacobian->equation[i] = row->variable->degree == 2 ? jacobian->n++ : i;
        jacobian->entries += row->parts[TW_JACOBIAN_INTERIOR].entries.count;
    }
    size_t matrix = (size_t)jacobian->n * (size_t)jacobian->n, samples = (size_t)jacobian->entries * TW_MOST_SAMPLES;
    jacobian->coefficients = calloc(samples + TW_JACOBIAN_PARTS * matrix, sizeof(double));
    if (!jacobian->coefficients) return tw_fail_memory(error);
    for (size_t part = 0; part < TW_JACOBIAN_PARTS; part++)
        jacobian->sizes[part] = jacobian->coefficients + samples + part * matrix;
    return TW_OK;
}

tw_status tw_jacobian_read(tw_simulation *sim, int64_t most_points, tw_jacobian *jacobian, tw_error *error) {
    *jacobian = (tw_jacobian){0};
    TW_TRY(lay_out(sim->scheme, jacobian, error));
    TW_TRY(tw_execute(sim->exec, sim->scheme->jacobian, error));
    scan a = {.sim = sim, .jacobian = jacobian, .most_points = most_points};
    tw_status status = take_room(&a) ? read_jacobian(&a, error) : tw_fail_memory(error);
    free_room(&a);
    return status;
}

void tw_jacobian_release(tw_jacobian *jacobian) {
    free(jacobian->equation);
    free(jacobian->coefficients);
}
