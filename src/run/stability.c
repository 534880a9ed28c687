/* The stability bound of an explicit method, from the rate equations linearised at the initial state.
 *
 * Von Neumann's analysis freezes the coefficients at a point, and finds the longest step for which every eigenvalue of
 * the stencil's symbol lies in the method's region. That is done where each coupling is strongest, and at points spread
 * over the grid. What it cannot see (a Robin wall, a reduction, a lag, a contrast between neighbours) is bounded by the
 * sums of the Jacobian's sizes, which add to 1/dt. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/reference/interpreter.h"
#include "backend/shared/shared.h"
#include "run/eigen.h"
#include "run/simulation.h"

enum {
    SPREAD_SAMPLES = 5,
    MOST_SAMPLES = 21,
    LARGEST_SYMBOL = 24,    /* unknowns; beyond it only the sizes are used */
    QUICK_POINTS = 1 << 18, /* looked at when the bound is only for a warning */
    WAVE_NUMBERS = 24
};

/* Where a coupling is strongest. Of equals it is the first in the order that one rank would scan them in. */
typedef struct peak {
    int64_t order, index[TW_AXES];
} peak;

/* The unknowns are the rows, and after them the rates of those with second-order equations. */
typedef struct analysis {
    tw_simulation *sim;
    int rows, n, entries;
    int *equation; /* by row: the unknown whose derivative the row gives */
    double *registers, *work;
    double *sizes[TW_PROBE_PARTS +
                  1];     /* n by n: the greatest sum of |derivative| over a stencil; the last is at one sample */
    double *sums;         /* by unknown: one point's */
    double *coefficients; /* of every interior entry, at each sample */
    int64_t samples[MOST_SAMPLES][TW_AXES];
    int sample_count;
    /* The part being scanned. */
    const tw_probe_row *row;
    int part;
    tw_box scanned; /* by all ranks */
    bool is_sliced;
    peak *strongest; /* by column */
    double *values;
} analysis;

static int column_of(const analysis *a, const tw_probe_row *row, const tw_probe_entry *entry) {
    return entry->column >= 0 ? entry->column : a->equation[row - a->sim->scheme->probe_rows.items];
}

/* Leapfrog centres its damping, which then limits nothing. A derivative that does not exist, as of sqrt at 0, is left
 * out. */
static double entry_value(const analysis *a, const tw_piece *piece, int entry, int64_t point) {
    double value =
        piece->registers[a->row->parts[a->part].task->formulas[TW_PLAIN].roots[entry] * piece->width + point];
    bool is_centred = a->row->parts[a->part].entries.items[entry].column < 0 && a->sim->scheme->method == TW_LEAPFROG;
    return isfinite(value) && !is_centred ? value : 0;
}

/* The interpreter goes down each column of pieces in turn, in each slice or in the whole box. */
static int64_t order_of(const analysis *a, const tw_piece *piece, int64_t point) {
    const tw_box *box = &a->scanned;
    int last = a->sim->pde->rank - 1;
    int64_t along = piece->index[last] + point - box->lo[last], order = a->is_sliced ? piece->index[0] - box->lo[0] : 0;
    order = order * ((box->hi[last] - box->lo[last]) / piece->width + 1) + along / piece->width;
    for (int axis = a->is_sliced; axis < last; axis++)
        order = order * (box->hi[axis] - box->lo[axis]) + piece->index[axis] - box->lo[axis];
    return order * piece->width + along % piece->width;
}

static double *sizes_in_hand(const analysis *a) {
    return a->sizes[a->part] + (ptrdiff_t)a->equation[a->row - a->sim->scheme->probe_rows.items] * a->n;
}

static void take_sizes(void *context, const tw_piece *piece) {
    analysis *a = context;
    const tw_probe_entry *entries = a->row->parts[a->part].entries.items;
    int count = a->row->parts[a->part].entries.count, last = a->sim->pde->rank - 1;
    double *sizes = sizes_in_hand(a);
    bool is_shuffled = tw_part_is_cut(&a->sim->grid.part, last); /* its pieces are not those of one rank */
    for (int64_t point = 0; point < piece->count; point++) {
        for (int i = 0; i < count; i++)
            a->sums[column_of(a, a->row, &entries[i])] += fabs(entry_value(a, piece, i, point));
        for (int i = 0; i < count; i++) {
            int column = column_of(a, a->row, &entries[i]);
            peak *best = &a->strongest[column];
            if (a->sums[column] > sizes[column] || (is_shuffled && a->sums[column] == sizes[column] &&
                                                    sizes[column] > 0 && order_of(a, piece, point) < best->order)) {
                sizes[column] = a->sums[column];
                *best = (peak){order_of(a, piece, point), {piece->index[0], piece->index[1], piece->index[2]}};
                best->index[last] += point;
            }
            a->sums[column] = 0;
        }
    }
}

static void take_values(void *context, const tw_piece *piece) {
    analysis *a = context;
    for (int i = 0; i < a->row->parts[a->part].entries.count; i++) a->values[i] = entry_value(a, piece, i, 0);
}

static void add_sample(analysis *a, const int64_t index[TW_AXES]) {
    for (int i = 0; i < a->sample_count; i++)
        if (!memcmp(a->samples[i], index, sizeof a->samples[i])) return;
    if (a->sample_count < MOST_SAMPLES) memcpy(a->samples[a->sample_count++], index, sizeof a->samples[0]);
}

static void interpret_own(analysis *a, const tw_call *call, const tw_box *box, void (*take)(void *, const tw_piece *)) {
    tw_box own = tw_grid_own(&a->sim->grid, box);
    if (!tw_box_is_empty(&own)) tw_interpret(&a->sim->grid, a->registers, call, TW_PLAIN, &own, take, a);
}

static void share_strongest(analysis *a) {
    double *sizes = sizes_in_hand(a);
    for (int column = 0; a->sim->grid.part.ranks && column < a->n; column++) {
        peak *best = &a->strongest[column];
        int64_t key[] = {best->order, best->index[0], best->index[1], best->index[2]};
        tw_ranks_greatest(a->sim->grid.part.ranks, &sizes[column], key, TW_COUNT(key));
        *best = (peak){key[0], {key[1], key[2], key[3]}};
    }
}

static tw_status bind_part(analysis *a, tw_call *call, tw_error *error) {
    TW_TRY(tw_bind(a->sim, a->row->parts[a->part].task, call, error));
    return tw_shared_bind(&a->sim->grid, call, TW_OK, error);
}

static tw_status scan_part(analysis *a, bool thorough, tw_error *error) {
    const tw_task *task = a->row->parts[a->part].task;
    tw_call call;
    TW_TRY(bind_part(a, &call, error));
    tw_box box = task->box;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (!(task->formulas[TW_PLAIN].traits >> axis & 1)) box.hi[axis] = box.lo[axis] + 1;
    int64_t length = box.hi[0] - box.lo[0],
            slices = thorough || a->sim->pde->rank == 1 ? 0 : tw_max(2, length * QUICK_POINTS / tw_box_count(&box));
    a->scanned = box;
    a->is_sliced = slices && slices < length;
    if (!a->is_sliced) interpret_own(a, &call, &box, take_sizes);
    for (int64_t i = 0; a->is_sliced && i < slices; i++) {
        tw_box slice = box;
        slice.hi[0] = (slice.lo[0] = box.lo[0] + i * (length - 1) / (slices - 1)) + 1;
        interpret_own(a, &call, &slice, take_sizes);
    }
    share_strongest(a);
    TW_EACH (entry, a->row->parts[a->part].entries)
        if (a->part == TW_PROBE_INTERIOR) add_sample(a, a->strongest[column_of(a, a->row, entry)].index);
    return TW_OK;
}

static tw_status read_samples(analysis *a, double *values, tw_error *error) {
    const tw_task *task = a->row->parts[a->part = TW_PROBE_INTERIOR].task;
    tw_call call;
    TW_TRY(bind_part(a, &call, error));
    for (int sample = 0; sample < a->sample_count; sample++) {
        tw_box point;
        for (int axis = 0; axis < TW_AXES; axis++)
            point.hi[axis] = (point.lo[axis] = tw_max(task->box.lo[axis],
                                                      tw_min(a->samples[sample][axis], task->box.hi[axis] - 1))) +
                             1;
        a->values = values + (ptrdiff_t)sample * a->entries;
        interpret_own(a, &call, &point, take_values);
    }
    return TW_OK;
}

static tw_status read_jacobian(analysis *a, bool thorough, tw_error *error) {
    const tw_scheme *scheme = a->sim->scheme;
    static const double golden[TW_AXES] = {0.8191725134, 0.6710436067,
                                           0.5497004779}; /* a sequence of low discrepancy */
    for (int i = 0; i < SPREAD_SAMPLES; i++) {
        int64_t index[TW_AXES];
        for (int axis = 0; axis < TW_AXES; axis++)
            index[axis] = (int64_t)(fmod(0.5 + i * golden[axis], 1) * (double)scheme->program.domain.intervals[axis]);
        add_sample(a, index);
    }
    TW_EACH (row, scheme->probe_rows)
        for (a->row = row, a->part = 0; a->part < TW_PROBE_PARTS; a->part++)
            if (row->parts[a->part].task) TW_TRY(scan_part(a, thorough, error));
    double *values = a->coefficients;
    TW_EACH (row, scheme->probe_rows) {
        a->row = row;
        if (row->parts[TW_PROBE_INTERIOR].task) TW_TRY(read_samples(a, values, error));
        values += row->parts[TW_PROBE_INTERIOR].entries.count;
    }
    TW_TRY(tw_ranks_agree(a->sim->grid.part.ranks, "the stable step", 0, TW_OK, error));
    tw_ranks_combine(a->sim->grid.part.ranks, TW_BITS_OR, a->coefficients, (int64_t)a->entries * a->sample_count);
    return TW_OK;
}

/* The symbol at wave number k, or with no k the sums of its sizes. */
static void make_symbol(const analysis *a, const double *values, const double *k, double complex *symbol,
                        double *sizes) {
    for (int i = 0; i < a->n * a->n; i++) k ? (void)(symbol[i] = 0) : (void)(sizes[i] = 0);
    TW_EACH (row, a->sim->scheme->probe_rows) {
        int own = (int)(row - a->sim->scheme->probe_rows.items), equation = a->equation[own];
        if (k && equation != own) symbol[own * a->n + equation] = 1;
        TW_EACH (entry, row->parts[TW_PROBE_INTERIOR].entries) {
            int place = equation * a->n + column_of(a, row, entry);
            if (k)
                symbol[place] +=
                    *values++ * cexp(I * (k[0] * (double)entry->offset[0] + k[1] * (double)entry->offset[1] +
                                          k[2] * (double)entry->offset[2]));
            else
                sizes[place] += fabs(*values++);
        }
    }
}

static double radius_of(const analysis *a, double *sizes) {
    for (int row = 0; row < a->rows; row++)
        if (a->equation[row] != row) sizes[row * a->n + a->equation[row]] = 1;
    return tw_perron_root(sizes, a->n, a->work);
}

/* |R(z)| <= 1, where R is the exponential's series cut off at the method's order. */
static bool is_stable(int order, double complex z) {
    double complex sum = 1;
    for (int k = order; k >= 1; k--) sum = 1 + sum * z / k;
    return creal(sum) * creal(sum) + cimag(sum) * cimag(sum) <= 1 + 1e-14;
}

/* Growth is the model's own, so it limits the step as decay at that rate would. An oscillation may likewise grow as
 * fast as the reactions act: that is the 1 + O(dt) of von Neumann's condition. */
static double longest_step(tw_method method, double complex lambda, double reaction, double so_far) {
    if (method == TW_LEAPFROG) return fmin(so_far, 2 / cabs(lambda));
    int order = (int)tw_min(4, tw_method_tableau(method)->stages);
    double decay = fabs(creal(lambda)), frequency = fabs(cimag(lambda));
    if (order <= 2) decay = fmax(decay, fmin(reaction, frequency) / 2);
    if (order <= 2 && decay < 1e-9 * frequency) return 0;
    lambda = -decay + I * frequency;
    double stable = 0, unstable = fmin(so_far, 3 / cabs(lambda));
    if (is_stable(order, unstable * lambda)) return unstable;
    for (int halving = 0; halving < 48; halving++) {
        double middle = (stable + unstable) / 2;
        *(is_stable(order, middle * lambda) ? &stable : &unstable) = middle;
    }
    return stable;
}

typedef struct spectrum {
    double growth, radius;
} spectrum;

static spectrum analyse_wave(const analysis *a, const double *values, const double *k, double scale, double reaction,
                             double *bound) {
    double complex symbol[LARGEST_SYMBOL * LARGEST_SYMBOL];
    make_symbol(a, values, k, symbol, NULL);
    tw_eigenvalues(symbol, a->n);
    spectrum found = {0, 0};
    for (int i = 0; i < a->n; i++) {
        double complex lambda = symbol[i * a->n + i];
        if (cabs(lambda) <= 1e-5 * scale) continue; /* a repeated 0 is found only roughly */
        found = (spectrum){fmax(found.growth, creal(lambda)), fmax(found.radius, cabs(lambda))};
        *bound = longest_step(a->sim->scheme->method, lambda, reaction, *bound);
    }
    return found;
}

/* Goes along the axes and the diagonals. If the shortest waves grow fastest, as in backward diffusion, gives their
 * rate.
 */
static double analyse_sample(const analysis *a, const double *values, double scale, double *bound) {
    const tw_domain *domain = &a->sim->grid.program->domain;
    double complex uniform[LARGEST_SYMBOL * LARGEST_SYMBOL];
    double reaction = 0, zero[TW_AXES] = {0};
    make_symbol(a, values, zero, uniform, NULL);
    for (int i = 0; i < a->n; i++) reaction = fmax(reaction, cabs(uniform[i * a->n + i]));
    spectrum longest = analyse_wave(a, values, zero, scale, reaction, bound);
    double backward = 0;
    for (int code = 14; code < 27; code++) { /* one of each pair of opposite directions */
        int direction[TW_AXES] = {code / 9 - 1, code / 3 % 3 - 1, code % 3 - 1};
        if ((direction[1] && domain->rank < 2) || (direction[2] && domain->rank < 3)) continue;
        for (int i = 1; i <= WAVE_NUMBERS + 3; i++) {
            double size = i <= WAVE_NUMBERS ? M_PI * i / WAVE_NUMBERS : M_PI / WAVE_NUMBERS / (1 << (i - WAVE_NUMBERS));
            if (i > WAVE_NUMBERS &&
                size * (double)tw_max(domain->intervals[0], tw_max(domain->intervals[1], domain->intervals[2])) < M_PI)
                break;
            spectrum found =
                analyse_wave(a, values, (double[]){size * direction[0], size * direction[1], size * direction[2]},
                             scale, reaction, bound);
            if (i == WAVE_NUMBERS && found.growth > 2 * longest.growth + found.radius / 4)
                backward = fmax(backward, found.growth);
        }
    }
    return backward;
}

static void conclude(analysis *a) {
    double *interior = a->sizes[TW_PROBE_INTERIOR], *everything = a->sizes[TW_PROBE_WALLS], bound = INFINITY,
           sampled = 0;
    for (int i = 0; i < a->n * a->n; i++)
        everything[i] = fmax(everything[i], interior[i]) + a->sizes[TW_PROBE_DISTANT][i];
    double radius = radius_of(a, interior), unseen = fmax(0, radius_of(a, everything) - radius);
    int backward = 0;
    double growth[MOST_SAMPLES] = {0};
    for (int sample = 0; sample < a->sample_count && a->n <= LARGEST_SYMBOL; sample++) {
        const double *values = a->coefficients + (ptrdiff_t)sample * a->entries;
        int twin = 0;
        while (memcmp(a->coefficients + (ptrdiff_t)twin * a->entries, values, (size_t)a->entries * sizeof *values) != 0)
            twin++;
        make_symbol(a, values, NULL, NULL, a->sizes[TW_PROBE_PARTS]);
        double scale = radius_of(a, a->sizes[TW_PROBE_PARTS]);
        sampled = fmax(sampled, scale);
        growth[sample] = twin < sample ? growth[twin] : analyse_sample(a, values, scale, &bound);
        /* Coefficients that vary across a stencil feign a slow growth. Those that recur are taken to be constant. */
        backward += growth[sample] > (twin < sample ? 0 : scale / 4);
    }
    tw_stability *result = &a->sim->stability;
    result->bound = 1 / (1 / bound + unseen / 2);
    result->safe = 1 / (1 / result->bound + fmax(0, radius - sampled) / 2);
    if (a->n > LARGEST_SYMBOL) result->bound = result->safe;
    if (2 * backward > a->sample_count)
        *result = (tw_stability){0, 0, "the shortest waves grow fastest, as in backward diffusion: check the signs"};
    else if (bound * radius < 1e-6)
        *result = (tw_stability){0, 0, "euler and rk2 amplify undamped waves at any step, which rk4 does not"};
}

tw_status tw_probe_stability(tw_simulation *sim, bool thorough, tw_error *error) {
    const tw_scheme *scheme = sim->scheme;
    TW_TRY(tw_execute(sim, scheme->probe, error));
    analysis a = {.sim = sim, .rows = scheme->probe_rows.count, .n = scheme->probe_rows.count};
    a.equation = calloc((size_t)a.rows, sizeof *a.equation);
    TW_EACH (row, scheme->probe_rows) {
        int own = (int)(row - scheme->probe_rows.items), equation = row->variable->degree == 2 ? a.n++ : own;
        if (a.equation) a.equation[own] = equation;
        a.entries += row->parts[TW_PROBE_INTERIOR].entries.count;
    }
    size_t n = (size_t)a.n, registers = tw_interpreter_registers(&scheme->program);
    double *numbers =
        calloc(registers + 3 * n + (TW_PROBE_PARTS + 1) * n * n + (size_t)a.entries * MOST_SAMPLES, sizeof *numbers);
    a.strongest = calloc(n, sizeof *a.strongest);
    tw_status status = a.equation && numbers && a.strongest ? TW_OK : tw_fail_memory(error);
    if (status == TW_OK) {
        a.registers = numbers, a.work = numbers + registers, a.sums = a.work + 2 * n;
        for (size_t part = 0; part <= TW_PROBE_PARTS; part++) a.sizes[part] = a.sums + n + part * n * n;
        a.coefficients = a.sizes[TW_PROBE_PARTS] + n * n;
        status = read_jacobian(&a, thorough, error);
    }
    if (status == TW_OK) conclude(&a);
    free(a.equation);
    free(a.strongest);
    free(numbers);
    return status;
}
