/* One step: constant, set afresh from the state, or adaptive. */
#include <math.h>

#include "backend/shared/shared.h"
#include "run/audit.h"

void tw_carry_slots(tw_simulation *sim, const tw_routine *routine) {
    tw_formula_evaluate(&routine->results, sim->slots, 0, sim->scratch, sim->results);
    const double *result = sim->results;
    TW_EACH (carried, sim->scheme->carried)
        if (carried->value < 0) sim->slots[carried->slot] = *result++;
}

/* The step is abandoned if its error is above 1. */
static tw_status attempt(tw_simulation *sim, tw_error *error) {
    const tw_routine *routine = sim->steps ? sim->scheme->step : sim->scheme->first_step;
    sim->queue.opens_step = true;
    sim->queue.steps++;
    sim->step_error = 0;
    TW_TRY(tw_execute(sim, routine, error));
    if (sim->step_error > 1 || !routine->outputs.count) return TW_OK;
    tw_carry_slots(sim, routine);
    TW_EACH (carried, sim->scheme->carried) {
        if (carried->value >= 0 || isfinite(sim->slots[carried->slot])) continue;
        TW_TRY(tw_flush(sim, error)); /* a field may have gone first */
        return tw_fail_at(sim, error, TW_DIVERGED, NULL, "'%s' stopped being finite in step %lld", carried->name,
                          (long long)sim->steps + 1);
    }
    return TW_OK;
}

/* Sets dt, and says whether the step then ends on the limit. No sliver of a step is left before it. */
static bool aim(tw_simulation *sim, double dt, double limit) {
    double remaining = limit - sim->slots[TW_SLOT_TIME];
    bool lands = remaining <= dt * (1 + 1e-9);
    sim->slots[TW_SLOT_DT] = lands ? remaining : dt;
    return lands;
}

static tw_status give_up_adapting(const tw_simulation *sim, tw_error *error) {
    int64_t index[TW_AXES] = {0};
    int value = sim->scheme->variables[sim->least_accurate].value;
    TW_TRY(tw_ranks_agree(sim->grid.part.ranks, "giving up", 0, TW_OK, error));
    if (value >= 0) tw_find_worst_of(sim, value, index, false);
    return tw_fail_at(sim, error, TW_DIVERGED, NULL,
                      "'%s' does not stay finite: in step %lld, at t = %.9g, dt fell to %.3g without meeting the "
                      "tolerance. It is largest%s%s",
                      sim->pde->variables.items[sim->least_accurate].name, (long long)sim->steps + 1,
                      sim->slots[TW_SLOT_TIME], sim->slots[TW_SLOT_DT],
                      value >= 0 ? tw_describe_place(sim, sim->least_accurate, index).text : " there",
                      tw_range_hint(sim));
}

/* A proportional-integral controller (Gustafsson), which does not oscillate where stability limits the step. */
static tw_status adapt(tw_simulation *sim, double longest, double limit, bool *lands, tw_error *error) {
    enum { MOST_TRIES = 60 };
    double time = sim->slots[TW_SLOT_TIME], wanted = fmin(sim->next_dt, longest);
    for (int tries = 0;; tries++) {
        *lands = aim(sim, wanted, limit);
        double dt = sim->slots[TW_SLOT_DT];
        if (time + dt == time || tries == MOST_TRIES) return give_up_adapting(sim, error);
        TW_TRY(attempt(sim, error));
        double ratio = fmax(sim->step_error, 1e-10);
        if (ratio > 1) {
            wanted = dt * fmax(0.2, 0.9 * pow(ratio, -0.2));
            sim->rejections++;
            continue;
        }
        double growth = 0.9 * pow(ratio, -0.17) * pow(fmax(sim->last_error, 1e-4), 0.04);
        sim->next_dt = *lands && dt < wanted ? wanted : fmin(dt * fmin(growth, tries ? 1 : 5), 1e300);
        if (!*lands) sim->last_error = ratio;
        return TW_OK;
    }
}

static tw_status take_varying_step(tw_simulation *sim, double limit, tw_error *error) {
    double dt = INFINITY;
    bool lands = false;
    if (sim->scheme->step_size) TW_TRY(tw_evaluate(sim, sim->scheme->step_size, &dt, error));
    double time = sim->slots[TW_SLOT_TIME];
    if (!(time + dt > time) || (isinf(fmin(dt, limit)) && sim->scheme->method != TW_ADAPTIVE))
        return tw_fail_at(sim, error, TW_DIVERGED, sim->pde->settings.at[TW_SET_DT],
                          "in step %lld, at t = %.9g, dt became %g", (long long)sim->steps + 1, time, dt);
    if (sim->scheme->method == TW_ADAPTIVE) {
        TW_TRY(adapt(sim, dt, limit, &lands, error));
    } else {
        lands = aim(sim, dt, limit);
        TW_TRY(attempt(sim, error));
    }
    sim->slots[TW_SLOT_TIME] = lands ? limit : time + sim->slots[TW_SLOT_DT];
    return TW_OK;
}

tw_status tw_take_step(tw_simulation *sim, double limit, tw_error *error) {
    TW_TRY(tw_audit_step(sim, error));
    TW_TRY(sim->scheme->dt_varies ? take_varying_step(sim, limit, error) : attempt(sim, error));
    sim->slots[TW_SLOT_STEP] = (double)++sim->steps;
    if (!sim->scheme->dt_varies)
        sim->slots[TW_SLOT_TIME] = sim->calendar.start + (double)sim->steps * sim->slots[TW_SLOT_DT];
    return TW_OK;
}

tw_status tw_flush_if_full(tw_simulation *sim, tw_error *error) {
    int64_t appetite = sim->grid.part.ranks ? tw_shared_appetite(&sim->grid) : sim->backend->appetite(sim->engine);
    return sim->queue.steps >= appetite ? tw_flush(sim, error) : TW_OK;
}

static tw_status take_steps(tw_simulation *sim, int64_t steps, tw_error *error) {
    if (steps < 0) return tw_fail(error, TW_INPUT, "the number of steps cannot be negative");
    TW_TRY(tw_simulation_ready(sim, error));
    tw_status status = TW_OK;
    for (int64_t i = 0; i < steps && status == TW_OK; i++) {
        status = tw_take_step(sim, INFINITY, error);
        if (status == TW_OK) status = tw_flush_if_full(sim, error);
    }
    tw_status flushed = tw_flush(sim, status == TW_OK ? error : NULL);
    TW_TRY(status == TW_OK ? flushed : status);
    return tw_audit_result(sim, false, error);
}

tw_status tw_simulation_step(tw_simulation *sim, int64_t steps, tw_error *error) {
    return tw_ranks_conclude(sim->grid.part.ranks, take_steps(sim, steps, error), error);
}

int64_t tw_simulation_steps(const tw_simulation *sim) {
    return sim->steps;
}

double tw_simulation_time(const tw_simulation *sim) {
    return sim->slots[TW_SLOT_TIME];
}

double tw_simulation_dt(const tw_simulation *sim) {
    return sim->slots[TW_SLOT_DT];
}
