/* Passes over a field on the host, for the audits. */
#include <math.h>
#include <stdlib.h>

#include "backend/distributed/distributed.h"
#include "backend/reference/interpreter.h"
#include "base/host.h"
#include "exec/execute.h"
#include "sim/audit/audit.h"
#include "sim/fields.h"

enum { CHUNK = 256, POINTS_A_THREAD = 1 << 17 };

/* A box is cut into chunks along its rows. */
static int64_t count_chunks(const tw_box *box, int rank) {
    int64_t length = box->hi[rank - 1] - box->lo[rank - 1];
    return tw_box_is_empty(box) ? 0 : tw_box_rows(box, rank) * ((length + CHUNK - 1) / CHUNK);
}

static tw_box chunk_of(const tw_box *box, int rank, int64_t number) {
    int last = rank - 1;
    int64_t in_row = (box->hi[last] - box->lo[last] + CHUNK - 1) / CHUNK;
    tw_box chunk;
    tw_box_row_start(box, rank, number / in_row, chunk.lo);
    chunk.lo[last] += number % in_row * CHUNK;
    for (int axis = 0; axis < TW_AXES; axis++) chunk.hi[axis] = chunk.lo[axis] + 1;
    chunk.hi[last] = tw_min(chunk.lo[last] + CHUNK, box->hi[last]);
    return chunk;
}

TW_SIMD_CLONES static double greatest_jump(const tw_array *array, const tw_box *chunk, const double *values) {
    int last = array->rank - 1;
    double jump = 0, next[CHUNK];
    for (int axis = 0; axis < array->rank && axis < TW_AXES; axis++) {
        int64_t at[TW_AXES] = {chunk->lo[0], chunk->lo[1], chunk->lo[2]};
        if (++at[axis] == array->shape[axis]) continue;
        int64_t count = tw_min(chunk->hi[last] - chunk->lo[last], array->shape[last] - at[last]);
        tw_decode(array->type, tw_array_at(array, at), next, count);
#pragma omp simd reduction(max : jump)
        for (int64_t i = 0; i < count; i++) jump = fabs(next[i] - values[i]) > jump ? fabs(next[i] - values[i]) : jump;
    }
    return jump;
}

TW_SIMD_CLONES static tw_survey survey_chunk(const tw_array *array, const tw_box *chunk, bool finds_jump) {
    int64_t count = tw_box_count(chunk);
    double low = INFINITY, high = -INFINITY, sum = 0, values[CHUNK];
    tw_decode(array->type, tw_array_at(array, chunk->lo), values, count);
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
        sum += values[i];
    }
    return (tw_survey){low, high, sum, finds_jump ? greatest_jump(array, chunk, values) : 0};
}

tw_survey tw_survey_array(const tw_array *array, bool finds_jump, int threads) {
    tw_box box = tw_array_box(array);
    int64_t chunks = count_chunks(&box, array->rank);
    double low = INFINITY, high = -INFINITY, sum = 0, jump = 0;
#pragma omp parallel for num_threads((int)tw_min(threads, 1 + tw_box_count(&box) / POINTS_A_THREAD))                   \
    reduction(min : low) reduction(max : high, jump) reduction(+ : sum)
    for (int64_t number = 0; number < chunks; number++) {
        tw_box chunk = chunk_of(&box, array->rank, number);
        tw_survey own = survey_chunk(array, &chunk, finds_jump);
        low = fmin(low, own.low);
        high = fmax(high, own.high);
        sum += own.mean;
        jump = fmax(jump, own.jump);
    }
    return (tw_survey){low, high, sum, jump};
}

tw_status tw_survey_value(const tw_simulation *sim, int value, bool finds_jump, tw_survey *survey, tw_error *error) {
    tw_ranks *ranks = sim->ranks;
    tw_box held = tw_grid_held(&sim->exec->grid, value, tw_ranks_own(ranks));
    tw_array array = tw_value_array(sim, value);
    bool is_cut = tw_grid_is_cut(&sim->exec->grid);
    tw_survey own = {INFINITY, -INFINITY, 0, 0};
    if (!tw_box_is_empty(&held)) own = tw_survey_array(&array, finds_jump && !is_cut, sim->compiled->options.threads);
    TW_TRY(tw_ranks_agree(ranks, "a survey", (uint64_t)value, tw_grid_check(&sim->exec->grid, error), error));
    double extremes[] = {-own.low, own.high};
    double sums[] = {own.mean, tw_box_is_empty(&held) ? 0 : (double)tw_box_count(&held)};
    tw_ranks_allreduce(ranks, TW_ALLREDUCE_MAX, extremes, TW_COUNT(extremes));
    tw_ranks_allreduce(ranks, TW_ALLREDUCE_SUM, sums, TW_COUNT(sums));
    *survey = (tw_survey){-extremes[0], extremes[1], sums[0] / sums[1], is_cut ? extremes[0] + extremes[1] : own.jump};
    return TW_OK;
}

/* Multiples of the golden ratio spread a sample evenly, in step with no pattern of the grid. */
tw_status tw_survey_task(tw_simulation *sim, const tw_task *task, int64_t most,
                         void (*take)(void *context, const tw_row_piece *piece), void *context, tw_error *error) {
    const double golden = 0.6180339887498949;
    int rank = sim->pde->rank;
    double *registers = malloc(tw_interpreter_registers(&sim->scheme->program) * sizeof *registers);
    tw_call call = {.task = task};
    tw_status status = registers ? tw_bind(sim->exec, task, &call, error) : tw_fail_memory(error);
    if (status == TW_OK) status = tw_distributed_bind(&sim->exec->grid, &call, TW_OK, error);
    int64_t chunks = count_chunks(&task->box, rank), points = tw_box_count(&task->box);
    int64_t taken = points <= most ? chunks : most / tw_min(CHUNK, task->box.hi[rank - 1] - task->box.lo[rank - 1]);
    for (int64_t i = 0; i < taken && status == TW_OK; i++) {
        int64_t number = taken == chunks ? i : (int64_t)(fmod(0.5 + (double)i * golden, 1) * (double)chunks);
        tw_box chunk = chunk_of(&task->box, rank, number);
        tw_box own = tw_grid_own(&sim->exec->grid, &chunk);
        if (!tw_box_is_empty(&own)) tw_interpret(&sim->exec->grid, registers, &call, TW_INTERIOR, &own, take, context);
    }
    free(registers);
    return status;
}
