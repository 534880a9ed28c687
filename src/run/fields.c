/* Looking at and changing a simulation's fields. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "run/simulation.h"

int64_t tw_grid_points(const tw_simulation *sim) {
    return tw_box_count((tw_box[]){tw_pde_extent(sim->pde, tw_pde_axes(sim->pde), tw_pde_parity(sim->pde))});
}

tw_array tw_value_array(const tw_simulation *sim, int value) {
    return tw_grid_look(&sim->grid, value, &sim->grid.program->values.items[value].extent);
}

tw_array tw_variable_array(const tw_simulation *sim, int variable) {
    const tw_carried *home = &sim->scheme->variables[variable];
    if (home->value < 0) return tw_array_packed(&sim->slots[home->slot], TW_F64, 0, NULL);
    tw_array whole = tw_value_array(sim, home->value),
             array = {.data = whole.data, .type = whole.type, .shape = {1, 1, 1}};
    for (int axis = 0; axis < whole.rank; axis++)
        if (sim->pde->variables.items[variable].axes >> axis & 1)
            array.shape[array.rank] = whole.shape[axis], array.stride[array.rank++] = whole.stride[axis];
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

tw_phrase tw_describe_place(const tw_simulation *sim, int variable, const int64_t index[TW_AXES]) {
    const tw_variable *field = &sim->pde->variables.items[variable];
    tw_phrase phrase = {{0}};
    char indices[80] = "";
    for (int axis = 0; axis < sim->pde->rank; axis++) {
        const tw_axis *along = &sim->pde->axes[axis];
        if (!(field->axes >> axis & 1)) continue;
        size_t length = strlen(phrase.text), digits = strlen(indices);
        snprintf(phrase.text + length, sizeof phrase.text - length, "%s%s = %.6g", length ? ", " : " at ", along->name,
                 along->start + along->spacing * ((double)index[axis] + (field->parity >> axis & 1 ? 0.5 : 0)));
        snprintf(indices + digits, sizeof indices - digits, "%s%lld", digits ? ", " : "", (long long)index[axis]);
    }
    size_t length = strlen(phrase.text);
    if (length) snprintf(phrase.text + length, sizeof phrase.text - length, " (index %s)", indices);
    return phrase;
}

const char *tw_simulation_field_name(const tw_simulation *sim, int index) {
    TW_EACH (variable, sim->pde->variables)
        if (!variable->file && index-- == 0) return variable->name;
    return NULL;
}

tw_status tw_find_field(const tw_simulation *sim, const char *name, int *index, tw_array *array, tw_error *error) {
    tw_suggestion suggestion = {.word = name};
    TW_EACH (variable, sim->pde->variables) {
        if (variable->file) continue;
        tw_suggest(&suggestion, variable->name);
        if (strcmp(variable->name, name) != 0) continue;
        *array = tw_variable_array(sim, *index = variable->term->id);
        return TW_OK;
    }
    return tw_fail(error, TW_INPUT, "the model has no field '%s'%s", name, suggestion.hint);
}

tw_status tw_simulation_shape(const tw_simulation *sim, const char *field, int *rank, int64_t shape[3],
                              tw_error *error) {
    int variable = 0;
    tw_array array;
    TW_TRY(tw_find_field(sim, field, &variable, &array, error));
    *rank = array.rank;
    memcpy(shape, array.shape, sizeof array.shape);
    return TW_OK;
}

/* The field, and the caller's values in its shape. */
static tw_status match(const tw_simulation *sim, const char *field, const double *values, int64_t count, int *variable,
                       tw_array views[2], tw_error *error) {
    TW_TRY(tw_find_field(sim, field, variable, &views[0], error));
    if (count != tw_array_count(&views[0]))
        return tw_fail(error, TW_INPUT, "'%s' has %lld points, not %lld", field, (long long)tw_array_count(&views[0]),
                       (long long)count);
    views[1] = tw_array_packed((double *)values, TW_F64, views[0].rank ? views[0].rank : 1, views[0].shape);
    return TW_OK;
}

tw_status tw_simulation_read(const tw_simulation *sim, const char *field, double *values, int64_t count,
                             tw_error *error) {
    int variable = 0;
    tw_array views[2];
    TW_TRY(match(sim, field, values, count, &variable, views, error));
    TW_TRY(tw_grid_check(&sim->grid, error));
    tw_array_copy(&views[0], &views[1]);
    return TW_OK;
}

tw_status tw_simulation_write(tw_simulation *sim, const char *field, const double *values, int64_t count,
                              tw_error *error) {
    int variable = 0;
    tw_array views[2];
    int64_t index[TW_AXES] = {0};
    TW_TRY(match(sim, field, values, count, &variable, views, error));
    if (tw_find_worst(&views[1], index, true))
        return tw_fail(error, TW_INPUT, "the values for '%s' are not all finite", field);
    tw_array_copy(&views[1], &views[0]);
    sim->is_prepared = false;
    TW_TRY(tw_simulation_ready(sim, error));
    TW_TRY(tw_execute(sim, sim->scheme->pins, error));
    TW_TRY(tw_flush(sim, error));
    tw_grid_spread(&sim->grid, sim->options.threads);
    return TW_OK;
}
