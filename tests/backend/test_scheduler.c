/* The scheduler against plain order, on random programs, sizes, tiles and thread counts. Formulas are interpreted, so
 * that hundreds of programs need no compiler. A number on the command line asks for that many. */
#include <stdlib.h>

#include "backend/cpu/schedule.h"
#include "backend/reference/interpreter.h"
#include "exec/random_model.h"
#include "unit.h"

typedef struct scheduled {
    tw_tiling tiling;
    tw_worker *workers;
} scheduled;

static tw_status run_scheduled(void *engine, const tw_call *calls, int count, tw_fault *fault, tw_error *error) {
    (void)error;
    const scheduled *s = engine;
    assert_true(s->tiling.steps ? tw_run_tiles(s->workers, &s->tiling, calls, count)
                                : tw_run_sweeps(s->workers, s->tiling.threads, calls, count));
    *fault = tw_workers_fault(s->workers, s->tiling.threads);
    return TW_OK;
}

static void reduce_scheduled(void *engine, const tw_call *call, tw_total *total) {
    const scheduled *s = engine;
    tw_reduce_blocks(s->workers, s->tiling.threads, call, total);
}

static scheduled *next_engine;

static tw_status open_scheduled(const tw_grid *grid, const tw_engine_options *options, void **engine, tw_error *error) {
    (void)options;
    (void)error;
    for (int i = 0; i < next_engine->tiling.threads; i++) next_engine->workers[i].grid = grid;
    *engine = next_engine;
    return TW_OK;
}

static void leave_open(void *engine) {
    (void)engine;
}

static const tw_backend scheduled_backend = {
    .name = "scheduled", .open = open_scheduled, .run = run_scheduled, .reduce = reduce_scheduled, .close = leave_open};

static void run_with_random_tiles(uint64_t *seed, const char *text, const trial *expected, int steps) {
    static const int threads[] = {1, 1, 2, 3, 7};
    trial run;
    assert_true(trial_compile(&run, text, "reference", 1, TW_FUSED));
    tw_grid *grid = &run.compiled->layout;
    const tw_domain *domain = &grid->program->domain;
    for (int axis = 0; axis < 2; axis++) /* too shallow a halo shortens the bands, or falls back on sweeps */
        if (domain->periodic[axis]) grid->halo[axis] += pick(seed, 4) ? domain->intervals[axis] : pick(seed, 6);

    scheduled s = {{pick(seed, 7), 1 + pick(seed, 9), 1 + pick(seed, domain->rank == 1 ? 60 : 14), 1 + pick(seed, 12),
                    threads[pick(seed, TW_COUNT(threads))], pick(seed, 2), pick(seed, 2)},
                   NULL};
    if (domain->rank > 1 && !pick(seed, 4)) s.tiling.width = TW_WHOLE_ROWS;
    size_t size = tw_interpreter_registers(grid->program);
    double *registers = calloc((size_t)s.tiling.threads * size, sizeof *registers);
    s.workers = tw_workers_create((tw_worker){.apply = tw_interpreter_apply}, s.tiling.threads);
    for (int i = 0; i < s.tiling.threads; i++) s.workers[i].context = registers + (size_t)i * size;
    run.backend = &scheduled_backend;
    next_engine = &s;
    trial_run(&run, steps);
    trial_compare(&run, expected, 0, text);
    trial_release(&run);
    tw_workers_destroy(s.workers, s.tiling.threads);
    free(registers);
}

static void any_schedule_gives_the_bits_of_plain_order(void **state) {
    int models = *(const int *)*state, accepted = 0;
    for (int number = 0; number < models; number++) {
        uint64_t seed = (uint64_t)number;
        char *text = random_model(&seed, "f64");
        int steps = 1 + pick(&seed, MOST_STEPS);
        trial plain;
        if (trial_compile(&plain, text, "reference", 1, TW_OPTIMISED)) {
            trial_run(&plain, steps);
            for (int i = 0; i < 2; i++) run_with_random_tiles(&seed, text, &plain, steps);
            accepted++;
        }
        trial_release(&plain);
        free(text);
    }
    assert_true(accepted > models * 3 / 4);
}

int main(int count, char **words) {
    int models = count > 1 ? (int)strtol(words[1], NULL, 10) : 250;
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(any_schedule_gives_the_bits_of_plain_order, &models)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
