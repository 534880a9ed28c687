/* Chooses the tiling that a run starts with: the one in TILEWAVE_TILE, plain sweeps if the grid fits in the cache,
 * or else the cheapest under the cost model (cost.c) in a search over a geometric series of sizes. */
#include "backend/cpu/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"

/* Vector instructions in a thread's share of a call. Below the first, a barrier costs more than another thread gains.
 */
enum { INSTRUCTIONS_A_THREAD = 3000, INSTRUCTIONS_THAT_HIDE_A_BARRIER = 60000 };

enum { MOST_STEPS = 128, MOST_ROWS = 32, RING = 6 };

/* 1, 2, 3, 4, 6, 8, 12, 16, 24... */
static int64_t next_size(int64_t size) {
    if (size < 2) return 2;
    bool is_power_of_two = !(size & (size - 1));
    return is_power_of_two ? size / 2 * 3 : size / 3 * 4;
}

/* A periodic axis's halo must stay a small part of the memory. */
static int most_steps(const tw_demand *demand, int periodic_axes) {
    int64_t steps = tw_min(MOST_STEPS, demand->steps_at_once);
    for (int axis = 0; axis < periodic_axes; axis++)
        if (demand->domain.periodic[axis])
            steps = tw_min(steps, demand->domain.intervals[axis] / 16 / tw_max(demand->reach[axis], 1));
    return (int)tw_max(1, steps);
}

static tw_tiling find_largest(const tw_demand *demand, int threads) {
    const tw_domain *domain = &demand->domain;
    return (tw_tiling){.steps = most_steps(demand, 2),
                       .rows = domain->rank > 1 ? MOST_ROWS : 1,
                       .width = (domain->intervals[domain->rank > 1] + 1) / tw_min(threads, 2),
                       .length = domain->intervals[2],
                       .threads = threads};
}

/* The steps in a time block, if the faces between slabs are to lean by no more than half a slab. */
static int steps_in_slabs(const tw_demand *demand, int threads) {
    double room = (double)demand->domain.intervals[0] / 2 / threads / fmax(demand->lag[0], 1);
    return (int)fmax(1, fmin(room, most_steps(demand, 1)));
}

typedef struct search {
    const tw_demand *demand;
    tw_hierarchy hierarchy;
    tw_tiling best;
    double least; /* its cost */
} search;

/* A tile has as many rows as a kernel takes at once, or more if a wide stencil would read them again too often. */
static void search_steps_and_rows(search *s, tw_tiling t, int most_steps) {
    const tw_demand *demand = s->demand;
    int64_t fewest_rows = demand->domain.rank == 3 && !demand->has_wide_star ? 2 : 4;
    int64_t most_rows = tw_max(fewest_rows, demand->radius[0] * (demand->domain.rank == 3 ? 1 : 4));
    for (t.steps = 1; t.steps <= most_steps; t.steps = (int)next_size(t.steps))
        for (t.rows = fewest_rows; t.rows <= most_rows; t.rows *= 2) {
            double cost = tw_tiling_cost(demand, &t, &s->hierarchy);
            if (cost >= s->least) continue;
            s->least = cost;
            s->best = t;
        }
}

static void search_strips(search *s, const tw_tiling *largest) {
    const tw_demand *demand = s->demand;
    int64_t most_layers = demand->domain.periodic[2] ? 1 : tw_max(1, largest->length / (4 * (int64_t)demand->lanes));
    tw_tiling t = *largest;
    for (int64_t layers = 1; layers <= most_layers; layers = next_size(layers)) {
        t.length = (largest->length + layers - 1) / layers;
        for (t.width = 4; t.width < 3 * largest->width / 2 + 5; t.width = t.width < 8 ? 8 : next_size(t.width))
            search_steps_and_rows(s, t, largest->steps);
    }
}

/* With one step in a block, the stages' arrays cost most of the traffic to memory, unless they are contracted. */
static bool gains_by_contraction(const tw_demand *demand, const tw_hierarchy *hierarchy, int threads) {
    const int64_t *intervals = demand->domain.intervals;
    double row_bytes = (double)(intervals[1] * intervals[2]) / demand->lanes * TW_ROW_ALIGNMENT * demand->arrays;
    double ring_rows = (RING + 1) * (double)(demand->reach[0] + demand->radius[0]);
    double cache = hierarchy->bytes[TW_THIRD_CACHE];
    return demand->steps_at_once == 1 && row_bytes * (double)intervals[0] > threads * cache &&
           row_bytes * ring_rows < 2 * cache;
}

static search search_slabs(const tw_demand *demand, tw_tiling largest, tw_hierarchy hierarchy) {
    search slabs = {demand, hierarchy, largest, INFINITY};
    largest.in_slabs = true;
    largest.ring = gains_by_contraction(demand, &hierarchy, largest.threads) ? RING : 0;
    if (!largest.ring) search_strips(&slabs, &largest);
    largest.width = TW_WHOLE_ROWS;
    search_steps_and_rows(&slabs, largest, most_steps(demand, 1));
    return slabs;
}

/* The cost model knows nothing of contraction, which wins wherever it applies. */
static void plan_cheapest(tw_cpu_plan *plan, tw_hierarchy hierarchy) {
    const tw_demand *demand = &plan->demand;
    plan->tiling.threads = plan->largest.threads;
    if (tw_favours_sweeps(demand, &hierarchy, plan->tiling.threads)) return;
    search slabs = search_slabs(demand, plan->largest, hierarchy);
    search strips = {demand, hierarchy, plan->largest, INFINITY};
    plan->tiling = slabs.best;
    if (plan->largest.threads == 1) return;
    search_strips(&strips, &plan->largest);
    plan->rival = strips.best;
    if (slabs.best.ring || slabs.least < strips.least + tw_sharing_cost(demand, &strips.best, &hierarchy)) return;
    plan->tiling = strips.best;
    plan->rival = slabs.best;
}

/* A short row's ghosts and padding take a large share of the cache. */
static double padding_factor(const tw_demand *demand) {
    int last = demand->domain.rank - 1;
    double row = (double)demand->domain.intervals[last];
    return ceil((row + 2 * (double)demand->radius[last] + 1) / demand->lanes) * demand->lanes / row;
}

/* Few calls lie between two solves, so tiles gain less than the deep halos of two periodic axes cost. */
static bool has_costly_halos(const tw_domain *domain, const tw_routine *step) {
    bool has_solve = false;
    TW_EACH (task, step->tasks) has_solve |= (*task)->kind == TW_TASK_SOLVE;
    return has_solve && domain->rank == 3 && domain->periodic[0] && domain->periodic[1];
}

/* Strips of a few vectors would spend their time on starting calls, and share cache lines with their neighbours. */
static bool has_short_rows(const tw_demand *demand) {
    enum { MOST_VECTORS = 16 };
    const tw_domain *domain = &demand->domain;
    return domain->rank == 2 && (double)domain->intervals[1] <= MOST_VECTORS * demand->lanes;
}

/* A call takes enough whole rows to fill about half the first cache, and a time block stays in `cache_points`. */
static void plan_whole_rows(tw_cpu_plan *plan, double cache_points) {
    enum { VECTORS_A_CALL = 128 };
    const tw_demand *demand = &plan->demand;
    double row_points = (double)(demand->domain.intervals[1] * demand->domain.intervals[2]) * padding_factor(demand);
    double steps = cache_points / row_points / fmax(demand->lag[0], 1);
    plan->largest.steps = steps_in_slabs(demand, plan->largest.threads);
    plan->largest.in_slabs = true;
    plan->tiling = plan->largest;
    plan->tiling.steps = (int)fmax(1, fmin(steps, plan->largest.steps));
    plan->tiling.rows = 4 * (int64_t)ceil(VECTORS_A_CALL * demand->lanes / row_points / 4);
    if (demand->domain.rank == 2) plan->tiling.rows = tw_max(plan->tiling.rows, 4 * demand->radius[0]);
    plan->tiling.width = plan->largest.width = TW_WHOLE_ROWS;
    plan->largest.rows = 8 * plan->tiling.rows;
}

/* Even in the second cache, tiles make better use of the first. They also spare the barrier that plain sweeps have in
 * every step, which on a small grid can take as long as the arithmetic. Only that is worth a periodic axis's halo. */
static bool has_use_for_tiles_in_cache(const tw_demand *demand, int threads, double bytes, bool barriers_matter) {
    int rank = demand->domain.rank;
    if (rank == 1 || steps_in_slabs(demand, threads) < (rank == 2 ? 8 : 4)) return false;
    if (threads > 1 && barriers_matter) return true;
    return !demand->domain.periodic[0] && bytes > 1.5 * (double)tw_host_cache_bytes(1);
}

static void plan_by_model(const tw_grid *grid, const tw_engine_options *options, tw_cpu_plan *plan) {
    const tw_demand *demand = &plan->demand;
    const int64_t *intervals = demand->domain.intervals;
    double points = (double)intervals[0] * (double)intervals[1] * (double)intervals[2];
    double cache_points = (double)tw_host_cache_bytes(2) / TW_ROW_ALIGNMENT * demand->lanes / demand->arrays;
    double call_instructions = points / demand->lanes * demand->instructions / fmax(demand->calls, 1);
    int threads = (int)fmin(options->threads, fmax(1, call_instructions / INSTRUCTIONS_A_THREAD));
    plan->largest = find_largest(demand, threads);
    plan->has_costly_halos = has_costly_halos(&demand->domain, options->step);
    plan->fits_in_cache = points * padding_factor(demand) <= cache_points * threads;
    double bytes = points / demand->lanes * TW_ROW_ALIGNMENT * demand->arrays;
    bool barriers_matter = call_instructions / threads < INSTRUCTIONS_THAT_HIDE_A_BARRIER;
    if (plan->fits_in_cache && has_use_for_tiles_in_cache(demand, threads, bytes, barriers_matter)) {
        plan_whole_rows(plan, INFINITY);
    } else if (plan->fits_in_cache || plan->has_costly_halos) {
        plan->tiling.threads = threads;
    } else if (demand->domain.rank == 1) {
        plan->tiling = (tw_tiling){plan->largest.steps, 1, (int64_t)(cache_points / 32) + 64, 1, threads, true};
    } else if (has_short_rows(demand)) {
        plan_whole_rows(plan, cache_points / 2);
    } else {
        plan_cheapest(plan, tw_find_hierarchy(threads, tw_grid_bytes(grid)));
    }
}

static tw_status read_forced(const char *text, tw_tiling *tiling, tw_error *error) {
    if (!strcmp(text, "off")) return TW_OK;
    static const char slabs[] = "slabs,";
    bool in_slabs = !strncmp(text, slabs, strlen(slabs));
    const char *first = in_slabs ? text + strlen(slabs) : text;
    int64_t numbers[] = {0, 0, 0, INT32_MAX};
    int count = 0;
    bool is_valid = true;
    char *end = NULL;
    do {
        numbers[count] = strtoll(end ? end + 1 : first, &end, 10);
        is_valid &= numbers[count] >= 1 && numbers[count] <= (count ? INT32_MAX : 1024);
    } while (++count < TW_COUNT(numbers) && *end == ',');
    if (!is_valid || count < 3 || *end)
        return tw_fail(error, TW_INPUT,
                       "TILEWAVE_TILE must be [slabs,]STEPS,ROWS,WIDTH[,LENGTH] (at most 1024 steps) or off, not '%s'",
                       text);
    *tiling = (tw_tiling){(int)numbers[0], numbers[1], numbers[2], numbers[3], tiling->threads, in_slabs, RING};
    return TW_OK;
}

tw_status tw_choose_plan(const tw_grid *grid, const tw_engine_options *options, tw_cpu_plan *plan, tw_error *error) {
    const char *forced = getenv("TILEWAVE_TILE");
    *plan = (tw_cpu_plan){.tiling.threads = options->threads, .forced = forced && *forced};
    const tw_routine *heaviest = options->backward_step ? options->backward_step : options->step;
    TW_TRY(tw_find_demand(grid, heaviest, &plan->demand, error));
    plan->demand.steps_at_once = options->obstacle && !options->has_bands ? 1 : TW_MOST_QUEUED_STEPS;
    if (grid->steps_a_pass) plan->demand.steps_at_once = tw_min(plan->demand.steps_at_once, grid->steps_a_pass);
    if (forced && *forced) return read_forced(forced, &plan->tiling, error);
    plan_by_model(grid, options, plan);
    /* Halos are made once, as deep as the first plan needs. */
    if (plan->demand.domain.periodic[0] || plan->demand.domain.periodic[1])
        plan->largest.steps = (int)tw_max(plan->tiling.steps, plan->rival.steps);
    return TW_OK;
}
