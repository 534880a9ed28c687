/* Carries out the host's plan for `direct` on a device. It puts each axis's transform there as a dense matrix, and a
 * solve is then a product for each axis, the banded solves, and the inverse products. */
#include "solve/direct/device_direct.h"

#include "solve/direct/waves.h"

tw_status tw_device_direct_open(tw_device_direct *direct, tw_device *device, const tw_direct *plan, tw_error *error) {
    double multiplications = (double)tw_system_points(plan->system) * (double)plan->longest_transformed;
    return tw_product_open(device, multiplications, &direct->blas, error);
}

static void fill_waves(const tw_solver_device *gpu, const tw_basis *basis, const tw_solver_buffer matrices[2]) {
    const tw_wave_family *family = &tw_wave_families[basis->family];
    int64_t length = basis->line->length;
    tw_wave_record waves = {.length = length,
                            .half_period = length + family->extra,
                            .point_shift = (int)(2 * family->j0),
                            .mode_shift = (int)(2 * family->k0),
                            .is_sine = family->is_sine,
                            .is_periodic = family->turns == 2};
    tw_launch launch = tw_launch_for(length * length, TW_POINT_THREADS);
    TW_LAUNCH(gpu->fill_waves, &launch, TW_VALUE(waves), TW_ADDRESS(matrices[0].address),
              TW_ADDRESS(matrices[1].address));
}

static tw_status place_basis(const tw_solver_device *gpu, const tw_basis *basis, tw_solver_buffer matrices[2],
                             tw_error *error) {
    int64_t bytes = basis->line->length * basis->line->length * (int64_t)sizeof(double);
    for (int i = 0; i < 2; i++) {
        TW_TRY(tw_solver_buffer_reserve(gpu, &matrices[i], bytes, error));
        if (basis->kind == TW_BASIS_DENSE)
            tw_device_write(gpu->device, matrices[i].address, basis->matrix[i], (size_t)bytes);
    }
    if (basis->kind == TW_BASIS_FOURIER) fill_waves(gpu, basis, matrices);
    return TW_OK;
}

/* The bands of the modes' system are tables along one axis each. */
static tw_status place_modes(tw_device_direct *direct, tw_pool *pool, tw_error *error) {
    const tw_band_system *modes = &direct->plan->modes;
    tw_operand *bands = tw_pool_take(pool, modes->band_count, sizeof *bands);
    if (!bands) return tw_fail_memory(error);
    int64_t total = 0, used = 0;
    for (int k = 0; k < modes->band_count; k++) total += tw_array_count(&modes->bands[k].coefficient);
    TW_TRY(tw_solver_buffer_reserve(direct->gpu, &direct->tables, total * (int64_t)sizeof(double), error));
    for (int k = 0; k < modes->band_count; k++) {
        const tw_array *table = &modes->bands[k].coefficient;
        tw_device_write(direct->gpu->device, direct->tables.address + (tw_address)used * sizeof(double), table->data,
                        (size_t)tw_array_count(table) * sizeof(double));
        bands[k] = tw_operand_like(table, direct->tables.address, used);
        used += tw_array_count(table);
    }
    return tw_device_lines_prepare(&direct->lines, direct->gpu, modes, bands, TW_F64, direct->plan->singular, error);
}

tw_status tw_device_direct_prepare(tw_device_direct *direct, const tw_solver_device *gpu, const tw_direct *plan,
                                   tw_pool *pool, tw_error *error) {
    direct->gpu = gpu;
    direct->plan = plan;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (tw_direct_transforms(plan, axis))
            TW_TRY(place_basis(gpu, &plan->bases[axis], direct->matrices[axis], error));
    for (int i = 0; i < 2; i++)
        TW_TRY(tw_solver_buffer_reserve(gpu, &direct->work[i], tw_system_points(plan->system) * (int64_t)sizeof(double),
                                        error));
    return place_modes(direct, pool, error);
}

/* The data is [outer][n][inner], and a matrix [mode][point]. Each product moves the data to the other work buffer,
 * which becomes the current one. */
static tw_status transform(const tw_device_direct *direct, bool inverse, int *current, tw_error *error) {
    const int64_t *shape = direct->plan->system->shape;
    int64_t outer = 1, points = tw_system_points(direct->plan->system);
    for (int axis = 0; axis < TW_AXES; outer *= shape[axis++]) {
        if (!tw_direct_transforms(direct->plan, axis)) continue;
        int64_t n = shape[axis], inner = points / outer / n;
        tw_address matrix = direct->matrices[axis][inverse].address, from = direct->work[*current].address;
        tw_product_record of_rows = {.m = outer, .n = n, .k = n, .batch = 1, .b_is_transposed = !inverse};
        tw_product_record of_columns = {
            .m = n, .n = inner, .k = n, .batch = outer, .b_step = n * inner, .a_is_transposed = inverse};
        *current = 1 - *current;
        tw_address to = direct->work[*current].address;
        TW_TRY(inner == 1 ? tw_product(direct->gpu, direct->blas, of_rows, from, matrix, to, error)
                          : tw_product(direct->gpu, direct->blas, of_columns, matrix, from, to, error));
    }
    return TW_OK;
}

tw_status tw_device_direct_solve(tw_device_direct *direct, tw_operand b, tw_operand x, tw_error *error) {
    const tw_band_system *system = direct->plan->system;
    const tw_operand work[] = {tw_operand_packed(system, TW_F64, direct->work[0].address),
                               tw_operand_packed(system, TW_F64, direct->work[1].address)};
    int current = 0;
    tw_solver_device_convert(direct->gpu, system, b, work[current], false);
    TW_TRY(transform(direct, false, &current, error));
    TW_TRY(tw_device_lines_solve(&direct->lines, work[current], work[current], false, error));
    TW_TRY(transform(direct, true, &current, error));
    tw_solver_device_convert(direct->gpu, system, work[current], x, direct->plan->singular);
    return TW_OK;
}

void tw_device_direct_destroy(tw_device_direct *direct, tw_device *device) {
    tw_product_close(device, direct->blas);
    tw_device_lines_destroy(&direct->lines);
    tw_solver_buffer_free(direct->gpu, &direct->tables);
    for (int i = 0; i < 2; i++) {
        tw_solver_buffer_free(direct->gpu, &direct->work[i]);
        for (int axis = 0; axis < TW_AXES; axis++) tw_solver_buffer_free(direct->gpu, &direct->matrices[axis][i]);
    }
}
