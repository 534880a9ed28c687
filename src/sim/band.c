/* Takes bands of steps speculatively, checks their tests afterwards, and chooses their length. */
#include "sim/band.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "exec/execute.h"
#include "exec/memory.h"
#include "sim/control/courant.h"
#include "sim/time_loop.h"

enum { FEWEST_STEPS = 4, FIRST_STEPS = 32, MOST_STEPS = 256 };
enum { STOP_RESULTS = 2 }; /* whether it holds, and whether it compared a NaN */

static bool adapts(const tw_simulation *sim) {
    return sim->scheme->integrator->kind == TW_INTEGRATOR_EMBEDDED;
}

static int64_t estimate_count(const tw_simulation *sim) {
    return adapts(sim) ? (int64_t)sim->scheme->unknowns.count * TW_ESTIMATES : 0;
}

static int64_t results_a_step(const tw_simulation *sim) {
    return estimate_count(sim) + (int64_t)sim->pde->stops.count * STOP_RESULTS;
}

/* The most steps that surely end before the limit, the loop's end and the controller's next work. */
static int64_t steps_with_room(const tw_simulation *sim, const tw_time_loop *loop, double limit) {
    const tw_control *control = &sim->control;
    double dt = adapts(sim) ? fmin(control->wanted, control->proposal) : control->wanted;
    if (adapts(sim)) dt = fmin(dt, sim->schedule.longest_given_step);
    double steps = fmin(loop->end.step - (double)sim->steps, (limit - tw_simulation_time(sim)) / dt) - 1.5;
    if (adapts(sim)) steps = fmin(steps, control->measuring_step - (double)sim->steps);
    if (tw_has_given_step(sim) || sim->scheme->trial) steps = fmin(steps, control->review_step - (double)sim->steps);
    return (int64_t)fmin(fmax(steps, 0), MOST_STEPS);
}

/* A look at the speeds reads the state, so it can only open a band. */
static bool can_go_on(const tw_simulation *sim, const tw_time_loop *loop, double limit) {
    int64_t interval = tw_steps_between_speed_looks(sim);
    if (interval && sim->steps % interval == 0) return false;
    return tw_plain_step_routine(sim, limit) && steps_with_room(sim, loop, limit) > 0;
}

static tw_status queue_step(tw_simulation *sim, const tw_time_loop *loop, double limit, int64_t offset,
                            tw_error *error) {
    tw_bands *bands = &sim->bands;
    memset(bands->results + offset, 0, (size_t)results_a_step(sim) * sizeof(double));
    sim->attempt.deferred = (tw_deferred_estimates){adapts(sim) ? &bands->results : NULL, offset};
    tw_status status = tw_take_step(sim, limit, error);
    sim->attempt.deferred.base = NULL;
    TW_TRY(status);
    if (isfinite(sim->accuracy.verdict.travel)) return tw_fail(error, TW_DIVERGED, "the step needed the controller");
    for (int i = 0; loop->stopped && i < sim->pde->stops.count; i++) {
        if (sim->steps % (int64_t)sim->pde->stops.items[i].every->value) continue;
        int64_t place = offset + estimate_count(sim) + (int64_t)i * STOP_RESULTS;
        TW_TRY(tw_evaluate_later(sim->exec, sim->scheme->stops[i], &bands->results, place, error));
    }
    return tw_flush_if_full(sim->exec, error);
}

static bool has_passed(const tw_simulation *sim, const double *results) {
    if (adapts(sim) && !tw_passes_held_allowance(sim, results)) return false;
    for (int64_t i = estimate_count(sim); i < results_a_step(sim); i++)
        if (results[i] != 0) return false;
    return true;
}

/* Gives how many steps it took, and how many of those passed before the first that did not. A failure may come from a
 * step that should not have been taken, so it is left for the ordinary steps to meet again. */
static void speculate(tw_simulation *sim, const tw_time_loop *loop, double limit, int64_t most, int64_t *taken,
                      int64_t *passed) {
    tw_error failure;
    tw_status status = TW_OK;
    *taken = *passed = 0;
    do {
        status = queue_step(sim, loop, limit, *taken * results_a_step(sim), &failure);
        ++*taken;
    } while (status == TW_OK && *taken < most && can_go_on(sim, loop, limit));
    if (tw_flush(sim->exec, &failure) != TW_OK || status != TW_OK) return;
    while (*passed < *taken && has_passed(sim, sim->bands.results + *passed * results_a_step(sim))) ++*passed;
}

/* The snapshot must not be what exhausts the memory. */
static void start(tw_simulation *sim) {
    tw_bands *bands = &sim->bands;
    const tw_executor *exec = sim->exec;
    bool gains = exec->backend->tiles_bands && exec->backend->tiles_bands(exec->engine);
    bool fits = gains && 2 * tw_memory_needed(sim->compiled, exec, false).all < (double)tw_host_memory_bytes();
    if (fits) bands->results = malloc((size_t)(MOST_STEPS * results_a_step(sim)) * sizeof(double));
    bands->length = FIRST_STEPS;
}

/* The system takes as long as dozens of steps to supply a snapshot's memory. */
static bool is_long_enough(const tw_simulation *sim, const tw_time_loop *loop) {
    double by_time = (double)sim->steps + (loop->end.time - tw_simulation_time(sim)) / sim->control.wanted;
    return fmin(loop->end.step, by_time) >= FIRST_STEPS;
}

tw_status tw_take_band(tw_simulation *sim, const tw_time_loop *loop, double limit, tw_error *error) {
    tw_bands *bands = &sim->bands;
    if (!sim->compiled->options.has_bands || !(adapts(sim) || loop->stopped)) return TW_OK;
    if (!is_long_enough(sim, loop)) return TW_OK;
    if (!bands->length) start(sim);
    if (!bands->results || !tw_plain_step_routine(sim, limit)) return TW_OK;
    int64_t most = tw_min(bands->length, steps_with_room(sim, loop, limit));
    if (most < FEWEST_STEPS) return TW_OK;

    TW_TRY(tw_state_save_again(sim, &bands->start, error));
    int64_t taken = 0, passed = 0;
    speculate(sim, loop, limit, most, &taken, &passed);
    if (passed == taken) {
        if (taken == bands->length) bands->length = tw_min(2 * bands->length, MOST_STEPS);
        return TW_OK;
    }
    bands->length = tw_max(taken / 2, FEWEST_STEPS);
    TW_TRY(tw_state_restore(sim, &bands->start, error));
    if (passed) speculate(sim, loop, limit, passed, &taken, &passed);
    if (passed && passed != taken) return tw_fail(error, TW_SYSTEM, "a band of steps could not be taken again");
    return TW_OK;
}

void tw_bands_release(tw_simulation *sim) {
    tw_state_release(sim, &sim->bands.start);
    free(sim->bands.results);
    sim->bands = (tw_bands){0};
}
