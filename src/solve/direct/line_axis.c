/* Tells a caller how the `direct` solver would treat a matrix, without solving anything. */
#include "solve/direct/direct.h"

tw_status tw_direct_line_axis(const tw_matrix *matrix, int *axis, tw_error *error) {
    tw_pool pool = {0};
    tw_direct direct = {0};
    tw_band *bands = tw_pool_take(&pool, matrix->band_count, sizeof *bands);
    if (!bands) return tw_fail_memory(error);
    tw_band_system system = tw_system_from(matrix, bands);
    tw_status status = tw_direct_plan(&direct, &system, &(tw_solver_options){0}, &pool, error);
    *axis = (int)tw_max(0, direct.line_axis - (TW_AXES - matrix->rank));
    tw_direct_destroy(&direct);
    tw_pool_free(&pool);
    return status;
}
