/* Reading and writing a simulation's fields, and searching them. After a write, all that was computed from the field is
 * computed again. */
#include "sim/fields.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "exec/borrow.h"
#include "exec/execute.h"
#include "lang/axes.h"
#include "sim/audit/audit.h"
#include "sim/audit/runaway.h"
#include "sim/complex_values.h"

tw_array tw_value_array(const tw_simulation *sim, int value) {
    return tw_grid_look(&sim->exec->grid, value,
                        (tw_box[]){tw_grid_held(&sim->exec->grid, value, tw_ranks_own(sim->ranks))});
}

static tw_box in_own_axes(const tw_simulation *sim, int variable, const tw_box *box) {
    tw_box compact = {.hi = {1, 1, 1}};
    for (int axis = 0, own = 0; axis < sim->pde->rank; axis++) {
        if (!(sim->pde->variables.items[variable].axes >> axis & 1)) continue;
        compact.lo[own] = box->lo[axis];
        compact.hi[own] = box->hi[axis];
        own++;
    }
    return compact;
}

static tw_box held_by(const tw_simulation *sim, int variable, int rank) {
    int value = sim->scheme->variables[variable].value;
    tw_box held = value < 0 ? (tw_box){.lo = {0}} : tw_grid_held(&sim->exec->grid, value, rank);
    return in_own_axes(sim, variable, &held);
}

tw_box tw_variable_box(const tw_simulation *sim, int variable, int rank) {
    int value = sim->scheme->variables[variable].value;
    bool is_first_holder = value < 0 ? rank == 0 : tw_grid_speaks_for(&sim->exec->grid, value, rank);
    return is_first_holder ? held_by(sim, variable, rank) : (tw_box){0};
}

tw_array tw_variable_array(const tw_simulation *sim, int variable) {
    const tw_carried *home = &sim->scheme->variables[variable];
    if (home->value < 0) return tw_array_packed(&sim->exec->slots[home->slot], TW_F64, 0, NULL);
    tw_array whole = tw_value_array(sim, home->value),
             array = {.data = whole.data, .type = whole.type, .shape = {1, 1, 1}};
    for (int axis = 0; axis < whole.rank; axis++) {
        if (!(sim->pde->variables.items[variable].axes >> axis & 1)) continue;
        array.shape[array.rank] = whole.shape[axis];
        array.stride[array.rank] = whole.stride[axis];
        array.rank++;
    }
    return array;
}

bool tw_find_worst(const tw_array *array, int64_t index[TW_AXES], bool only_faults) {
    enum { CHUNK = 512 };
    tw_box box = tw_array_box(array);
    int last = array->rank - 1;
    double greatest = only_faults ? DBL_MAX : -1, values[CHUNK];
    for (int64_t row = 0, rows = tw_box_rows(&box, array->rank), at[TW_AXES]; row < rows; row++)
        for (tw_box_row_start(&box, array->rank, row, at); at[last] < box.hi[last]; at[last] += CHUNK) {
            int64_t count = tw_min(CHUNK, box.hi[last] - at[last]);
            tw_decode(array->type, tw_array_at(array, at), values, count);
            for (int64_t i = 0; i < count; i++) {
                if (fabs(values[i]) <= greatest) continue;
                memcpy(index, at, sizeof at);
                index[last] += i;
                if (!isfinite(values[i])) return true;
                greatest = fabs(values[i]);
            }
        }
    return false;
}

bool tw_find_worst_of(const tw_simulation *sim, int value, int64_t index[TW_AXES], bool only_faults) {
    tw_box held = tw_grid_held(&sim->exec->grid, value, tw_ranks_own(sim->ranks));
    tw_array array = tw_value_array(sim, value);
    int64_t at[TW_AXES] = {0};
    bool has_points = !tw_box_is_empty(&held);
    bool is_sound = only_faults && isfinite(tw_survey_array(&array, false, sim->compiled->options.threads).mean);
    bool is_faulty = has_points && !is_sound && tw_find_worst(&array, at, only_faults);
    double size = has_points && !only_faults ? fabs(tw_array_get(&array, at)) : 0;
    if (is_faulty) size = INFINITY;
    for (int axis = 0; axis < TW_AXES; axis++) index[axis] = held.lo[axis] + at[axis];
    tw_ranks_greatest(sim->ranks, &size, index, TW_AXES);
    return isinf(size);
}

tw_interval tw_variable_range(const tw_simulation *sim, int variable) {
    const tw_carried *home = &sim->scheme->variables[variable];
    if (home->value < 0) return (tw_interval){sim->exec->slots[home->slot], sim->exec->slots[home->slot]};
    tw_array array = tw_value_array(sim, home->value);
    tw_survey own = tw_survey_array(&array, false, sim->compiled->options.threads);
    double greatest[] = {-own.low, own.high};
    tw_ranks_allreduce(sim->ranks, TW_ALLREDUCE_MAX, greatest, 2);
    return (tw_interval){-greatest[0], greatest[1]};
}

tw_dataset_field tw_describe_field(const tw_simulation *sim, const tw_variable *variable) {
    const tw_pde *pde = sim->pde;
    tw_dataset_field field = {.name = variable->name, .type = sim->scheme->precision, .fixed = !variable->updated};
    tw_box extent = tw_pde_extent(pde, variable->axes, variable->parity);
    for (int axis = 0; axis < pde->rank; axis++) {
        const tw_axis *along = &pde->axes[axis];
        bool odd = variable->parity >> axis & 1;
        if (variable->axes >> axis & 1)
            field.dimensions[field.rank++] =
                (tw_dimension){.axis = along->name,
                               .staggered = odd != along->cells,
                               .count = extent.hi[axis],
                               .first = tw_axis_position(along, odd),
                               .spacing = along->spacing,
                               .kind = along->kind,
                               .positions = along->positions ? along->positions + odd : NULL};
    }
    return field;
}

const char *tw_simulation_field_name(const tw_simulation *sim, int index) {
    TW_EACH (variable, sim->pde->variables)
        if (!variable->file && variable->part != TW_IMAGINARY_PART && index-- == 0)
            return variable->part ? variable->whole_name : variable->name;
    return NULL;
}

tw_status tw_find_field(const tw_simulation *sim, const char *name, int *index, tw_array *array, tw_error *error) {
    tw_suggestion suggestion = {.word = name};
    TW_EACH (variable, sim->pde->variables) {
        if (variable->file) continue;
        tw_suggest(&suggestion, variable->name);
        if (strcmp(variable->name, name) != 0 && !(variable->part && !strcmp(variable->whole_name, name))) continue;
        *index = variable->term->id;
        *array = tw_variable_array(sim, *index);
        return TW_OK;
    }
    return tw_fail(error, TW_INPUT, "the model has no field '%s'%s", name, suggestion.hint);
}

static tw_box whole_of(const tw_simulation *sim, int variable) {
    const tw_variable *field = &sim->pde->variables.items[variable];
    return in_own_axes(sim, variable, (tw_box[]){tw_pde_extent(sim->pde, field->axes, field->parity)});
}

tw_status tw_simulation_shape(const tw_simulation *sim, const char *field, int *rank, int64_t shape[3],
                              tw_error *error) {
    int variable = 0;
    tw_array array;
    TW_TRY(tw_find_field(sim, field, &variable, &array, error));
    *rank = array.rank;
    memcpy(shape, whole_of(sim, variable).hi, sizeof array.shape);
    return TW_OK;
}

tw_status tw_simulation_block(const tw_simulation *sim, const char *field, int64_t first[3], int64_t shape[3],
                              tw_error *error) {
    int variable = 0;
    tw_array array;
    TW_TRY(tw_find_field(sim, field, &variable, &array, error));
    memcpy(first, held_by(sim, variable, tw_ranks_own(sim->ranks)).lo, sizeof array.shape);
    memcpy(shape, array.shape, sizeof array.shape);
    return TW_OK;
}

/* This rank's points of the field, and the same points among the caller's values, which are its block or the whole. */
static tw_status match(const tw_simulation *sim, const char *field, const double *values, int64_t count, bool whole,
                       tw_array views[2], tw_error *error) {
    int variable = 0;
    TW_TRY(tw_find_field(sim, field, &variable, &views[0], error));
    tw_box all = whole ? whole_of(sim, variable) : tw_array_box(&views[0]);
    if (count != tw_box_count(&all))
        return tw_fail(error, TW_INPUT, "'%s' has %lld points%s, not %lld", field, (long long)tw_box_count(&all),
                       whole ? "" : " in this block", (long long)count);
    views[1] = tw_array_packed((double *)values, TW_F64, views[0].rank ? views[0].rank : 1, all.hi);
    if (whole) views[1].data = tw_array_at(&views[1], held_by(sim, variable, tw_ranks_own(sim->ranks)).lo);
    memcpy(views[1].shape, views[0].shape, sizeof views[0].shape);
    return TW_OK;
}

static tw_status read_points(const tw_simulation *sim, const char *field, double *values, int64_t count, bool whole,
                             tw_error *error) {
    tw_ranks *ranks = whole ? sim->ranks : NULL;
    tw_array views[2];
    TW_TRY(match(sim, field, values, count, whole, views, error));
    TW_TRY(tw_grid_check(&sim->exec->grid, error));
    TW_TRY(tw_ranks_agree(ranks, field, 0, TW_OK, error));
    if (ranks) memset(values, 0, (size_t)count * sizeof *values);
    tw_array_copy(&views[0], &views[1]);
    tw_ranks_allreduce(ranks, TW_ALLREDUCE_OR, values, count);
    return TW_OK;
}

/* A wave keeps its rate through a write, so the rate is found first. */
tw_status tw_prepare_for_write(tw_simulation *sim, tw_error *error) {
    if (!sim->scheme->to_rates) return TW_OK;
    TW_TRY(tw_simulation_ready(sim, error));
    TW_TRY(tw_hold_rates(sim, error));
    return tw_flush(sim->exec, error);
}

tw_status tw_follow_writes(tw_simulation *sim, bool are_coefficients, tw_error *error) {
    const tw_scheme *scheme = sim->scheme;
    sim->stale.tables = true;
    TW_TRY(tw_simulation_ready(sim, error));
    TW_TRY(tw_execute(sim->exec, scheme->impose_dirichlet, error));
    TW_TRY(tw_flush(sim->exec, error));
    TW_TRY(tw_grid_refresh_ghosts(&sim->exec->grid, sim->compiled->options.threads, error));
    if (!sim->steps) TW_TRY(tw_note_initial_ranges(sim, error));
    sim->stale.diagnostics = scheme->diagnose;
    sim->stale.bound |= scheme->jacobian && (!scheme->jacobian_is_steady || are_coefficients);
    sim->stale.projection = scheme->project;
    sim->stale.pressures = scheme->pressures;
    if (scheme->trial || scheme->rosenbrock || sim->stale.bound) tw_restart_control(sim);
    return tw_simulation_ready(sim, error);
}

static tw_status follow_write(tw_simulation *sim, int variable, tw_error *error) {
    sim->written[variable].value = true;
    return tw_follow_writes(sim, !sim->pde->variables.items[variable].updated, error);
}

static tw_status write_points(tw_simulation *sim, const char *field, const double *values, int64_t count, bool whole,
                              tw_error *error) {
    tw_array views[2];
    int64_t index[TW_AXES] = {0};
    int variable = 0;
    TW_TRY(match(sim, field, values, count, whole, views, error));
    if (tw_find_worst(&views[1], index, true))
        return tw_fail(error, TW_INPUT, "the values for '%s' are not all finite", field);
    TW_TRY(tw_ranks_agree(sim->ranks, field, 1, TW_OK, error));
    TW_TRY(tw_prepare_for_write(sim, error));
    TW_TRY(tw_find_field(sim, field, &variable, &views[0], error));
    tw_array_copy(&views[1], &views[0]);
    tw_audit_note_write(sim, field);
    return follow_write(sim, variable, error);
}

tw_status tw_simulation_borrow(tw_simulation *sim, const char *field, tw_simulation *lender, const char *lent_field,
                               tw_error *error) {
    int variable = 0, lent = 0;
    tw_array unused;
    TW_TRY(tw_find_field(sim, field, &variable, &unused, error));
    TW_TRY(tw_find_field(lender, lent_field, &lent, &unused, error));
    TW_TRY(tw_prepare_for_write(sim, error));
    TW_TRY(tw_executor_borrow(sim->exec, variable, lender->exec, lent, error));
    tw_audit_note_write(sim, field);
    return follow_write(sim, variable, error);
}

tw_status tw_simulation_read(const tw_simulation *sim, const char *field, double *values, int64_t count,
                             tw_error *error) {
    if (tw_is_complex_field(sim, field)) return tw_read_complex(sim, field, values, count, true, error);
    return tw_ranks_conclude(sim->ranks, read_points(sim, field, values, count, true, error), error);
}

tw_status tw_simulation_read_block(const tw_simulation *sim, const char *field, double *values, int64_t count,
                                   tw_error *error) {
    if (tw_is_complex_field(sim, field)) return tw_read_complex(sim, field, values, count, false, error);
    return read_points(sim, field, values, count, false, error);
}

tw_status tw_simulation_write(tw_simulation *sim, const char *field, const double *values, int64_t count,
                              tw_error *error) {
    if (tw_is_complex_field(sim, field)) return tw_write_complex(sim, field, values, count, true, error);
    return tw_ranks_conclude(sim->ranks, write_points(sim, field, values, count, true, error), error);
}

tw_status tw_simulation_write_block(tw_simulation *sim, const char *field, const double *values, int64_t count,
                                    tw_error *error) {
    if (tw_is_complex_field(sim, field)) return tw_write_complex(sim, field, values, count, false, error);
    return tw_ranks_conclude(sim->ranks, write_points(sim, field, values, count, false, error), error);
}
