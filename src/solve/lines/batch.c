/* The public call for a batch of tridiagonal systems: a system of rank 2, coupled along its last axis. */
#include "tilewave_tridiagonal.h"

#include <stdlib.h>

#include "base/host.h"
#include "solve/lines/lines.h"

/* Strides s and r first meet after r/g systems and s/g rows, where g is their greatest common divisor. */
static bool overlaps(const tw_tridiagonal_batch *batch) {
    int64_t system = llabs(batch->x.system), row = llabs(batch->x.row), divisor = system;
    for (int64_t rest = row; rest;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    if (divisor == 0) return batch->systems > 1 || batch->rows > 1;
    return row / divisor < batch->systems && system / divisor < batch->rows;
}

static tw_array view(const tw_tridiagonal_batch *batch, const void *data, tw_type type, tw_batch_strides strides) {
    return (tw_array){(void *)data, type, TW_AXES, {1, batch->systems, batch->rows}, {0, strides.system, strides.row}};
}

static tw_status solve(const tw_tridiagonal_batch *batch, tw_type type, const void *const diagonals[3], void *x,
                       tw_error *error) {
    if (!batch || batch->systems < 0 || batch->rows < 0 || batch->threads < 0)
        return tw_fail(error, TW_INPUT, "a tridiagonal batch needs `systems`, `rows` and `threads` of at least 0");
    if (batch->systems == 0 || batch->rows == 0) return TW_OK;
    if (!diagonals[0] || !diagonals[1] || !diagonals[2] || !x)
        return tw_fail(error, TW_INPUT, "an array of the tridiagonal batch is null");
    if (overlaps(batch)) return tw_fail(error, TW_INPUT, "the strides of x give two unknowns the same element");

    tw_band bands[3];
    for (int k = 0; k < 3; k++) bands[k] = (tw_band){{0, 0, k - 1}, view(batch, diagonals[k], type, batch->matrix)};
    tw_band_system system = {.rank = 2,
                             .shape = {1, batch->systems, batch->rows},
                             .length = {1, batch->systems, batch->rows},
                             .periodic = {false, false, batch->cyclic},
                             .band_count = 3,
                             .bands = bands,
                             .reach = {0, 0, 1}};
    tw_solver_options options = {
        .type = type, .matrix_changes = true, .threads = batch->threads ? batch->threads : tw_host_threads()};
    tw_array unknowns = view(batch, x, type, batch->x);
    tw_pool pool = {0};
    tw_line_solver lines;
    tw_status status = tw_lines_prepare(&lines, &system, &options, tw_kernels_for_host(0), false, &pool, error);
    if (status == TW_OK) status = tw_lines_solve(&(tw_line_solver *){&lines}, 1, &unknowns, &unknowns, false, error);
    tw_pool_free(&pool);
    return status;
}

tw_status tw_tridiagonal_solve_f64(const tw_tridiagonal_batch *batch, const double *lower, const double *diagonal,
                                   const double *upper, double *x, tw_error *error) {
    return solve(batch, TW_F64, (const void *const[]){lower, diagonal, upper}, x, error);
}

tw_status tw_tridiagonal_solve_f32(const tw_tridiagonal_batch *batch, const float *lower, const float *diagonal,
                                   const float *upper, float *x, tw_error *error) {
    return solve(batch, TW_F32, (const void *const[]){lower, diagonal, upper}, x, error);
}
