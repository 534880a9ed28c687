/* The memory that a solver will touch on the host, without taking it. Only what grows with the grid is counted. */
#include <stdlib.h>
#include <string.h>

#include "solve/pass_kinds.h"
#include "solve/solver.h"

/* What depends on the matrix's values, or on the ranks. */
typedef struct traits {
    tw_solver_kind kind;
    double distinct; /* the share of lines that differ from the one before */
    bool has_pins, is_shared;
    int line_axis;
    double dense_entries; /* n^2 for each axis with dense eigenvectors */
} traits;

static int count_offsets(const tw_system *system) {
    int count = 0;
    for (const tw_band *band = system->bands; band < system->bands + system->band_count; band++) {
        const tw_band *first = system->bands;
        while (memcmp(first->offset, band->offset, sizeof band->offset) != 0) first++;
        count += first == band && !tw_is_diagonal(band->offset);
    }
    return count;
}

static double factor_slots(const tw_system *system, int axis) {
    tw_system along = *system;
    for (int other = 0; other < TW_AXES; other++) along.reach[other] *= other == axis;
    tw_profile profile = tw_lines_profile(&along, false);
    return (double)tw_profile_slots(&profile);
}

/* In doubles a point, as are the next two. Scratch, for a bundle of lines a thread, matters if lines are few. */
static double line_doubles(const tw_system *system, const tw_solver_options *options, const traits *t) {
    bool is_direct = t->kind == TW_SOLVER_DIRECT, are_alike = !is_direct && tw_lines_are_alike(system);
    double slots = factor_slots(system, t->line_axis);
    double size = is_direct || options->widens || options->type == TW_F64 ? 1 : 0.5;
    double lines = (double)tw_system_points(system) / (double)system->shape[t->line_axis];
    double in_scratch = fmin(lines, (double)tw_max(options->threads, 1) * TW_BUNDLE_BYTES / sizeof(double));
    double factored = are_alike ? 1 : options->matrix_changes ? 0 : lines;
    double doubles = (slots * size * factored + 2 * in_scratch + 2 * slots * (are_alike ? 1 : in_scratch)) / lines;
    if (is_direct && options->type != TW_F64) doubles += 1;
    if (!is_direct && options->widens && options->type != TW_F64) doubles += 2;
    if (!t->is_shared) return doubles;
    /* Pencils and the messages at both ends, or two weights; and a copy with halos, for the residual. */
    return doubles + (is_direct || system->reach[t->line_axis] > 1 ? 3 : are_alike ? 0 : 2) + is_direct;
}

/* One axis is halved at a time, so the coarse grids together have as many points as the finest. Each has five vectors,
 * and a stencil that fills out along the axes that have been halved. Its lines repeat less, as the walls are nearer.
 * The finest stencil has a scaled copy unless it is symmetric, which is not looked into. */
static double multigrid_doubles(const tw_system *system, const traits *t, double fine_slots) {
    enum { FINE_VECTORS = 12, COARSE_VECTORS = 5, SHARED_VECTORS = 2 };
    double box = 1;
    for (int axis = 0; axis < TW_AXES; axis++) box *= 2 * system->reach[axis] + 1;
    double coarse_slots = TW_SLOTS - 1 + (system->rank == 3 ? 0.8 : 1) * box;
    return FINE_VECTORS + COARSE_VECTORS + SHARED_VECTORS * t->is_shared +
           t->distinct * (2 + t->has_pins) * fine_slots + fmin(1, 4 * t->distinct) * coarse_slots;
}

static double iteration_doubles(const tw_system *system, const traits *t) {
    double slots = TW_SLOTS + count_offsets(system);
    if (t->kind == TW_SOLVER_MULTIGRID) return multigrid_doubles(system, t, slots);
    int vectors = t->kind == TW_SOLVER_SOR ? 5 : t->kind == TW_SOLVER_JACOBI ? 6 : 8;
    return vectors + t->distinct * (1 + t->has_pins) * slots;
}

static bool iterates(tw_solver_kind kind) {
    return kind != TW_SOLVER_TRIDIAGONAL && kind != TW_SOLVER_DIRECT;
}

static double bytes_for(const tw_system *system, const tw_solver_options *options, const traits *t) {
    enum { PADDING = 8, DENSE_COPIES = 3 };
    double lines = (double)system->shape[0] * (double)system->shape[1], doubles = 0;
    if (lines == 0 || system->shape[2] == 0) return 0;
    if (iterates(t->kind))
        doubles = iteration_doubles(system, t) * lines * (double)tw_round_up(system->shape[2], PADDING);
    else
        doubles = line_doubles(system, options, t) * lines * (double)system->shape[2];
    return sizeof(double) * (doubles + DENSE_COPIES * t->dense_entries);
}

static bool repeats_line(const tw_system *system, int64_t line) {
    const int64_t across = system->shape[1], here[] = {line / across, line % across, 0},
                  before[] = {(line - 1) / across, (line - 1) % across, 0};
    for (const tw_band *band = system->bands; band < system->bands + system->band_count; band++) {
        const tw_array *values = &band->coefficient;
        const void *a = tw_array_at(values, here), *b = tw_array_at(values, before);
        if (a != b && memcmp(a, b, (size_t)values->shape[2] * tw_type_size(values->type)) != 0) return false;
    }
    return true;
}

static bool has_pin(const tw_system *system, int64_t line) {
    const tw_band *end = system->bands + system->band_count;
    for (int64_t at[] = {line / system->shape[1], line % system->shape[1], 0}; at[2] < system->shape[2]; at[2]++) {
        const tw_band *band = system->bands;
        while (band < end && (tw_is_diagonal(band->offset) || tw_array_get(&band->coefficient, at) == 0)) band++;
        if (band == end) return true;
    }
    return false;
}

static void survey_lines(const tw_system *system, traits *t) {
    int64_t lines = tw_system_points(system) ? system->shape[0] * system->shape[1] : 0, distinct = 0;
    for (int64_t line = 0; line < lines; line++) {
        if (line && repeats_line(system, line)) continue;
        distinct++;
        t->has_pins = t->has_pins || has_pin(system, line);
    }
    t->distinct = (double)distinct / (double)tw_max(lines, 1);
}

double tw_solver_bytes(const tw_solver *solver) {
    const tw_system *system = &solver->system;
    if (solver->options.residence.device) return 0;
    traits t = {solver->options.kind, .is_shared = system->part != NULL, .line_axis = tw_lines_axis(system)};
    if (iterates(t.kind)) survey_lines(system, &t);
    if (t.kind == TW_SOLVER_DIRECT) t.line_axis = solver->direct.line_axis;
    for (int axis = 0; axis < TW_AXES && t.kind == TW_SOLVER_DIRECT; axis++)
        if (axis != t.line_axis && solver->direct.bases[axis].kind == TW_BASIS_DENSE)
            t.dense_entries += (double)system->length[axis] * (double)system->length[axis];
    return bytes_for(system, &solver->options, &t);
}

double tw_solver_bytes_unseen(const tw_matrix *matrix, const tw_solver_options *options, bool least, tw_band *bands) {
    tw_matrix own = *matrix;
    own.part = NULL;
    tw_system system = tw_system_unread(&own, bands);
    bool is_medium = false; /* walls and stretched axes give tables along one axis */
    for (const tw_band *band = bands; band < bands + system.band_count; band++) {
        const int64_t *stride = band->coefficient.stride;
        is_medium |= !least && !!stride[0] + !!stride[1] + !!stride[2] > 1;
        for (int axis = 0; axis < TW_AXES; axis++)
            system.reach[axis] = (int)tw_max(system.reach[axis], abs(band->offset[axis]));
    }
    traits t = {options->kind, is_medium, .is_shared = matrix->part && !least, .line_axis = tw_lines_axis(&system)};
    if (t.kind == TW_SOLVER_AUTO)
        t.kind = tw_system_coupled_axes(&system) <= 1 ? TW_SOLVER_TRIDIAGONAL
                 : is_medium                          ? TW_SOLVER_MULTIGRID
                                                      : TW_SOLVER_DIRECT;
    for (int axis = 0; axis < TW_AXES && t.kind == TW_SOLVER_DIRECT; axis++)
        if (system.reach[axis] && factor_slots(&system, axis) < factor_slots(&system, t.line_axis)) t.line_axis = axis;
    return bytes_for(&system, options, &t);
}
