/* Finds a solver's arrays on its device, and hands them to the device's form of the method. */
#include "solve/solver.h"

static tw_status locate(const tw_solver *solver, const tw_array *array, bool will_write, tw_operand *operand,
                        tw_error *error) {
    const tw_residence *home = &solver->options.residence;
    *operand = tw_operand_like(array, 0, 0);
    return home->locate(home->context, array, will_write, &operand->base, &operand->view.offset, error);
}

/* Brings the middle element to the host, and leaves the rest of the host's copy as it was. A band of zeros is then cut
 * down to that element. */
static tw_status glimpse(tw_solver *solver, tw_array *coefficient, tw_error *error) {
    const int64_t *shape = solver->system.shape, middle[] = {shape[0] / 2, shape[1] / 2, shape[2] / 2};
    tw_operand copy;
    TW_TRY(locate(solver, coefficient, false, &copy, error));
    size_t size = tw_type_size(coefficient->type);
    char *element = tw_array_at(coefficient, middle);
    tw_address place =
        copy.base + (tw_address)copy.view.offset * size + (tw_address)(element - (char *)coefficient->data);
    TW_TRY(tw_device_read(solver->options.residence.device, element, place, size, error));
    bool is_zero = tw_array_get(coefficient, middle) == 0;
    if (is_zero) TW_TRY(tw_workshop_is_zero(&solver->resident.shop, &solver->system, copy, &is_zero, error));
    if (is_zero) *coefficient = (tw_array){element, coefficient->type, TW_AXES, .shape = {1, 1, 1}};
    return TW_OK;
}

static bool iterates_there(const tw_solver *solver) {
    return solver->options.matrix_changes && tw_system_points(&solver->system) > TW_SMALL_STENCIL;
}

/* Only `direct`, and the set-up of iterations that is left to the host, need all the values. */
static bool may_stay(const tw_solver *solver) {
    if (solver->asked == TW_SOLVER_DIRECT) return false;
    bool are_lines = tw_system_coupled_axes(&solver->system) <= 1;
    if (solver->asked == TW_SOLVER_TRIDIAGONAL) return are_lines;
    return iterates_there(solver) || (solver->asked == TW_SOLVER_AUTO && are_lines);
}

tw_status tw_resident_read_system(tw_solver *solver, tw_band *bands, tw_error *error) {
    const tw_residence *home = &solver->options.residence;
    tw_system *system = &solver->system;
    bool changes = solver->options.matrix_changes;
    TW_TRY(tw_workshop_open(&solver->resident.shop, home, error));
    *system = tw_system_unread(solver->matrix, bands);
    for (int k = 0; k < system->band_count; k++)
        TW_TRY(changes && tw_band_is_whole(system, &bands[k])
                   ? glimpse(solver, &bands[k].coefficient, error)
                   : home->fetch(home->context, &bands[k].coefficient, error));
    tw_system_read(system, changes);
    solver->resident.is_unread = false;
    for (int k = 0; k < system->band_count && changes; k++) {
        if (!tw_band_is_whole(system, &bands[k])) continue;
        solver->resident.is_unread = may_stay(solver);
        if (!solver->resident.is_unread) TW_TRY(home->fetch(home->context, &bands[k].coefficient, error));
    }
    return TW_OK;
}

static tw_status locate_bands(tw_solver *solver, tw_error *error) {
    for (int k = 0; k < solver->system.band_count; k++)
        TW_TRY(locate(solver, &solver->system.bands[k].coefficient, false, &solver->resident.bands[k], error));
    return TW_OK;
}

tw_status tw_resident_prepare(tw_solver *solver, tw_error *error) {
    const tw_workshop *shop = &solver->resident.shop;
    solver->resident.bands = tw_pool_take(&solver->pool, solver->system.band_count, sizeof(tw_operand));
    if (solver->pool.failed) return tw_fail_memory(error);
    if (solver->options.kind >= TW_SOLVER_MULTIGRID) {
        solver->resident.mirror.shop = shop;
        solver->resident.mirror.bands = iterates_there(solver) ? solver->resident.bands : NULL;
        return iterates_there(solver) ? locate_bands(solver, error) : TW_OK;
    }
    if (solver->options.kind == TW_SOLVER_DIRECT) {
        TW_TRY(tw_direct_find_modes(&solver->direct, &solver->pool, error));
        return tw_device_direct_prepare(&solver->resident.direct, shop, &solver->direct, &solver->pool, error);
    }
    TW_TRY(locate_bands(solver, error));
    bool widens = tw_solver_widens(solver);
    for (int i = 0; i < 2 && widens; i++)
        TW_TRY(tw_room_reserve(shop, &solver->resident.wide[i],
                               tw_system_points(&solver->system) * (int64_t)sizeof(double), error));
    return tw_device_lines_prepare(&solver->resident.lines, shop, &solver->system, solver->resident.bands,
                                   widens ? TW_F64 : solver->options.type, true, error);
}

tw_status tw_resident_locate(tw_solver *solver, const tw_array *b, bool writes_b, const tw_array *x, tw_error *error) {
    TW_TRY(locate(solver, b, writes_b, &solver->resident.b, error));
    TW_TRY(locate(solver, x, true, &solver->resident.x, error));
    solver->resident.mirror.b = solver->resident.b;
    solver->resident.mirror.x = solver->resident.x;
    return TW_OK;
}

static tw_operand wide_operand(const tw_solver *solver, int which) {
    return tw_operand_packed(&solver->system, TW_F64, solver->resident.wide[which].address);
}

tw_status tw_resident_solve(tw_solver *solver, tw_error *error) {
    if (solver->options.kind == TW_SOLVER_DIRECT)
        return tw_device_direct_solve(&solver->resident.direct, solver->resident.b, solver->resident.x, error);
    if (!tw_solver_widens(solver)) return tw_resident_sweep(solver, false, NULL, error);
    const tw_workshop *shop = &solver->resident.shop;
    tw_workshop_convert(shop, &solver->system, solver->resident.b, wide_operand(solver, 0), false);
    TW_TRY(
        tw_device_lines_solve(&solver->resident.lines, wide_operand(solver, 0), wide_operand(solver, 1), false, error));
    tw_workshop_convert(shop, &solver->system, wide_operand(solver, 1), solver->resident.x, false);
    return TW_OK;
}

static tw_status find_audit(tw_solver *solver, tw_operand x, const bool level[TW_AXES], tw_solve_audit *audit,
                            tw_error *error) {
    const tw_device_lines *lines = &solver->resident.lines;
    bool levels[] = {level[0], level[1], level[2]};
    if (solver->options.kind == TW_SOLVER_TRIDIAGONAL) levels[lines->axes[2]] = lines->has_singular;
    TW_TRY(locate_bands(solver, error));
    return tw_workshop_audit(&solver->resident.shop, &solver->system, solver->resident.bands, solver->resident.b, x,
                             levels, audit, error);
}

tw_status tw_resident_audit(tw_solver *solver, const bool level[TW_AXES], tw_solve_audit *audit, tw_error *error) {
    return find_audit(solver, tw_solver_widens(solver) ? wide_operand(solver, 1) : solver->resident.x, level, audit,
                      error);
}

/* A sweep destroys its right-hand side, so its residual comes from a solve apart. */
static tw_status try_sweep(tw_solver *solver, tw_solve_audit *audit, tw_error *error) {
    tw_room room = {0};
    tw_type type = solver->options.type;
    TW_TRY(tw_room_reserve(&solver->resident.shop, &room,
                           tw_system_points(&solver->system) * (int64_t)tw_type_size(type), error));
    tw_operand x = tw_operand_packed(&solver->system, type, room.address);
    tw_status status = tw_device_lines_solve(&solver->resident.lines, solver->resident.b, x, false, error);
    if (status == TW_OK) status = find_audit(solver, x, (const bool[TW_AXES]){false}, audit, error);
    tw_room_free(&solver->resident.shop, &room);
    return status;
}

tw_status tw_resident_sweep(tw_solver *solver, bool add, tw_solve_audit *audit, tw_error *error) {
    if (audit) TW_TRY(try_sweep(solver, audit, error));
    return tw_device_lines_solve(&solver->resident.lines, solver->resident.b, solver->resident.x, add, error);
}

void tw_resident_destroy(tw_solver *solver) {
    tw_mirror_destroy(&solver->resident.mirror);
    tw_device_direct_destroy(&solver->resident.direct, solver->options.residence.device);
    tw_device_lines_destroy(&solver->resident.lines);
    for (int i = 0; i < 2; i++) tw_room_free(&solver->resident.shop, &solver->resident.wide[i]);
    tw_workshop_close(&solver->resident.shop);
}
