/* The planner for ranks. The cut, the halos and the messages are the engine's own, and a bulk-synchronous model
 * (Valiant) prices them: the slowest rank computes, then exchanges, then waits for all, and nothing overlaps. */
#include <math.h>
#include <string.h>

#include "backend/cpu/cost.h"
#include "backend/distributed/distributed.h"
#include "exec/memory.h"
#include "plan/split.h"

enum { MOST_RANKS = 10000000 };

/* The peak counts two operations an instruction. Kernels issue about two thirds as many, loads and stores included. */
static const double peak_flops_an_instruction = 3;
/* A core's cache, and how far a time tile that stays in it can lean, in 3-D and otherwise. They are not this
 * computer's, so that a plan is the same wherever it is made. */
static const double cache_bytes = 1e6, lean_in_3d = 16, lean = 128;

static tw_status take_cluster(const tw_cluster *given, tw_cluster *cluster, tw_error *error) {
    *cluster = given ? *given : (tw_cluster){0};
    if (cluster->ranks < 0 || cluster->ranks > MOST_RANKS)
        return tw_fail(error, TW_INPUT, "ranks must be from 1 to %d", MOST_RANKS);
    if (!cluster->ranks) cluster->ranks = 1;
    if (!cluster->threads) cluster->threads = 1;
    const struct {
        double *figure, usual;
    } figures[] = {{&cluster->memory_bytes, 4e9 * cluster->threads},
                   {&cluster->core_flops, 100e9},
                   {&cluster->memory_bytes_per_second, 10e9 * cluster->threads},
                   {&cluster->network_bytes_per_second, 5e9},
                   {&cluster->latency_seconds, 2e-6}};
    for (int i = 0; i < TW_COUNT(figures); i++) {
        double *figure = figures[i].figure;
        if (*figure == 0) *figure = figures[i].usual;
        if (!(*figure > 0 && isfinite(*figure)))
            return tw_fail(error, TW_INPUT, "a cluster's figures must be positive and finite, or 0 for the default");
    }
    return TW_OK;
}

static double steps_for_a_trip_to_memory(const tw_compiled *compiled, const tw_demand *demand) {
    if (compiled->options.obstacle) return 1;
    double reach = (double)tw_max(tw_max(demand->reach[0], demand->reach[1]), 1);
    double steps = fmax(1, (compiled->pde->rank == 3 ? lean_in_3d : lean) / reach);
    return tw_grid_is_cut(&compiled->layout) ? fmin(steps, compiled->layout.steps_a_pass) : steps;
}

static double compute_seconds(const tw_compiled *compiled, const tw_demand *demand, const tw_step_work *work,
                              const tw_cluster_plan *plan) {
    const tw_program *program = &compiled->scheme->program;
    const tw_cluster *cluster = &plan->cluster;
    const tw_split *split = &plan->split;
    double share = tw_volume(split->largest_block) / tw_volume(split->points) * (1 + split->repeated_work);
    double flops = cluster->threads * cluster->core_flops / (program->type == TW_F64 ? 2 : 1);
    double bytes =
        split->bytes <= cluster->threads * cache_bytes
            ? 0
            : tw_routine_traffic(program, compiled->scheme->step) / steps_for_a_trip_to_memory(compiled, demand);
    return share * (work->instructions * peak_flops_an_instruction / flops + bytes / cluster->memory_bytes_per_second);
}

/* Each byte is also packed by one rank, and unpacked by another. */
static double exchange_seconds(const tw_cluster_plan *plan) {
    const tw_cluster *cluster = &plan->cluster;
    return plan->messages * cluster->latency_seconds / plan->steps_a_pass +
           plan->split.halo_bytes * (1 / cluster->network_bytes_per_second + 2 / cluster->memory_bytes_per_second);
}

/* For each reduction and each queue of steps, all ranks agree that none has failed, and then combine their results.
 * Both take a tree of messages. */
static double synchronisation_seconds(const tw_compiled *compiled, const tw_step_work *work,
                                      const tw_cluster *cluster) {
    if (cluster->ranks == 1) return 0;
    double queues = compiled->options.obstacle ? 1 : 1 / (double)tw_distributed_steps_per_flush(&compiled->layout);
    return (work->reductions + queues) * 2 * ceil(log2(cluster->ranks)) * cluster->latency_seconds;
}

static tw_status plan_ranks(const tw_compiled *compiled, tw_cluster_plan *plan, tw_error *error) {
    const tw_grid *grid = &compiled->layout;
    tw_traffic traffic;
    tw_demand demand;
    TW_TRY(tw_halo_traffic(grid, compiled->scheme->step, &traffic, error));
    TW_TRY(tw_find_demand(grid, compiled->scheme->step, &demand, error));
    plan->steps_a_pass = tw_grid_is_cut(grid) ? grid->steps_a_pass : 1;
    plan->messages = (int)traffic.messages;

    tw_split *split = &plan->split;
    split->rank = compiled->pde->rank;
    memcpy(split->points, grid->part.partition.points, sizeof split->points);
    tw_split_add(split, &grid->part.partition);
    for (int axis = 0; axis < TW_AXES; axis++) split->halo[axis] = tw_part_is_cut(&grid->part, axis) * grid->halo[axis];
    split->halo_bytes = traffic.bytes / plan->steps_a_pass;
    split->repeated_work = traffic.repeated;
    split->bytes = tw_memory_needed(compiled, NULL, false).all;
    split->available_bytes = plan->cluster.memory_bytes;

    tw_step_work work = tw_find_step_work(compiled);
    split->compute_seconds = compute_seconds(compiled, &demand, &work, plan);
    split->exchange_seconds = exchange_seconds(plan);
    split->synchronisation_seconds = synchronisation_seconds(compiled, &work, &plan->cluster);
    tw_split_finish(split, &work, plan->cluster.ranks);
    return TW_OK;
}

tw_status tw_plan_cluster(const tw_model *model, const tw_options *options, const tw_cluster *cluster,
                          tw_cluster_plan *plan, tw_error *error) {
    *plan = (tw_cluster_plan){0};
    TW_TRY(take_cluster(cluster, &plan->cluster, error));
    tw_outline outline;
    tw_status status = tw_outline_compile(model, options, plan->cluster.ranks, plan->cluster.threads, &outline, error);
    if (status == TW_OK) status = plan_ranks(outline.compiled, plan, error);
    tw_outline_release(&outline);
    return status;
}
