/* Borrowing puts the lender's storage in the borrower's grid, and sets the borrower's own aside. Calls take their
 * addresses from the grid as they are queued, so no back end needs to know. */
#include "exec/borrow.h"

#include "exec/execute.h"

static const tw_value *home_of(const tw_executor *exec, int variable) {
    return &exec->grid.program->values.items[exec->compiled->scheme->variables[variable].value];
}

static bool is_whole_on_host(const tw_executor *exec) {
    return !exec->backend->has_device && !tw_grid_is_cut(&exec->grid);
}

static bool is_in_routine(const tw_routine *routine, const tw_task *task) {
    TW_EACH (own, routine->tasks)
        if (*own == task) return true;
    return false;
}

/* A wrap fills periodic ghost points with the values that the lender would give them, so it does no harm. */
static bool is_written_after_start(const tw_scheme *scheme, int buffer) {
    TW_EACH (task, scheme->program.tasks) {
        if ((*task)->kind == TW_TASK_WRAP || is_in_routine(scheme->start, *task)) continue;
        TW_EACH (access, (*task)->accesses)
            if (access->buffer == buffer && access->writes) return true;
    }
    return false;
}

static bool has_same_layout(const tw_grid *grid, const tw_value *value, const tw_grid *other_grid,
                            const tw_value *other_value) {
    tw_array own = tw_grid_layout(grid, &value->form), other = tw_grid_layout(other_grid, &other_value->form);
    bool same = own.type == other.type && own.rank == other.rank;
    for (int axis = 0; axis < TW_AXES; axis++) {
        same &= own.stride[axis] == other.stride[axis] && grid->halo[axis] == other_grid->halo[axis];
        same &= value->extent.lo[axis] == other_value->extent.lo[axis] &&
                value->extent.hi[axis] == other_value->extent.hi[axis];
        same &= grid->program->domain.periodic[axis] == other_grid->program->domain.periodic[axis];
    }
    return same;
}

static tw_status require_borrowable(const tw_executor *exec, int variable, const tw_executor *lender, int lent,
                                    tw_error *error) {
    const tw_variable *field = &exec->compiled->pde->variables.items[variable];
    const tw_variable *source = &lender->compiled->pde->variables.items[lent];
    if (!field->axes || !source->axes)
        return tw_fail(error, TW_INPUT, "a scalar cannot be borrowed: write its value instead");
    if (!is_whole_on_host(exec) || !is_whole_on_host(lender))
        return tw_fail(error, TW_INPUT,
                       "a field on a device or on several ranks cannot be borrowed: write its values instead");
    if (field->updated || is_written_after_start(exec->compiled->scheme, home_of(exec, variable)->buffer))
        return tw_fail(error, TW_INPUT,
                       "'%s' cannot be borrowed, since its model changes it or gives it boundary conditions",
                       field->name);
    if (field->parity != source->parity ||
        !has_same_layout(&exec->grid, home_of(exec, variable), &lender->grid, home_of(lender, lent)))
        return tw_fail(error, TW_INPUT, "'%s' and '%s' differ in their points, precision or halos", field->name,
                       source->name);
    return TW_OK;
}

tw_status tw_executor_borrow(tw_executor *exec, int variable, tw_executor *lender, int lent, tw_error *error) {
    TW_TRY(require_borrowable(exec, variable, lender, lent, error));
    TW_TRY(tw_flush(lender, error));
    TW_TRY(tw_flush(exec, error));
    int own = exec->grid.binding[home_of(exec, variable)->buffer];
    if (!exec->set_aside[own].block) exec->set_aside[own] = exec->grid.storage[own];
    exec->grid.storage[own] = lender->grid.storage[lender->grid.binding[home_of(lender, lent)->buffer]];
    return TW_OK;
}

void tw_executor_give_back(tw_executor *exec) {
    for (int storage = 0; storage < exec->grid.program->buffers.count; storage++) {
        if (!exec->set_aside[storage].block) continue;
        exec->grid.storage[storage] = exec->set_aside[storage];
        exec->set_aside[storage] = (tw_storage){0};
    }
}
