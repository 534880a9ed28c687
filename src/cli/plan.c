/* tilewave plan: a row for each kind of hardware. */
#include <math.h>
#include <string.h>

#include "cli/tool.h"

static tw_status plan_fpga(const cli_request *request, cli_task *task, tw_error *error) {
    const tw_fpga_device *device = tw_fpga_device_named(request->device);
    tw_fpga_plan plan;
    tw_status status = tw_plan_fpga(request->model, &request->options, device, &request->fpga, &plan, error);
    if (status != TW_OK) return status;
    const double streamed[] = {(double)plan.streamed[0], (double)plan.streamed[1], (double)plan.streamed[2]};
    cli_report_text(task, "device", request->device);
    cli_report_number(task, "vector", plan.options.vector, "cells a clock");
    cli_report_number(task, "unroll", plan.options.unroll, "steps a pass");
    cli_report_number(task, "batch", plan.options.batch, NULL);
    cli_report_numbers(task, "streamed", streamed, plan.rank, "cells, with ghosts");
    cli_report_number(task, "steps", (double)plan.steps, NULL);
    cli_report_number(task, "trips", plan.trips, "of the kernel's loops");
    cli_report_number(task, "latency", plan.latency, "clocks, estimated");
    cli_report_number(task, "clocks", plan.trips + plan.latency, NULL);
    cli_report_number(task, "clock_hertz", device->clock_hertz, "assumed");
    cli_report_number(task, "seconds", plan.seconds, "predicted, not measured");
    cli_report_number(task, "dsp_blocks", plan.dsp_blocks, "estimated");
    cli_report_number(task, "ram_bytes", plan.ram_bytes, "estimated");
    cli_report_number(task, "bytes_per_second", plan.bytes_per_second, "to and from memory");
    return TW_OK;
}

static void report_lengths(cli_task *task, const char *name, const int64_t lengths[3], int rank, const char *unit) {
    cli_report_numbers(task, name, (double[]){(double)lengths[0], (double)lengths[1], (double)lengths[2]}, rank, unit);
}

/* A line has three digits, in the unit that suits it. JSON has the number itself. */
static void report_amount(cli_task *task, const char *name, double amount, const char *unit, const char *remark) {
    static const char *const prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
    if (task->json) {
        cli_report_number(task, name, amount, NULL);
        return;
    }
    int step = amount > 0 ? (int)fmax(-3, fmin(6, floor(log10(amount / 0.9995) / 3))) : 0;
    cli_report_line(task, name);
    printf("%.3g %s%s%s", amount / pow(1000, step), prefixes[step + 3], unit, remark);
}

static void report_share(cli_task *task, const char *name, double share, const char *remark) {
    if (task->json) {
        cli_report_number(task, name, share, NULL);
        return;
    }
    cli_report_line(task, name);
    printf("%.1f%%%s", 100 * share, remark);
}

static void report_blocks(cli_task *task, const tw_split *split, const char *blocks) {
    report_lengths(task, "points", split->points, split->rank, NULL);
    report_lengths(task, "blocks", split->blocks, split->rank, blocks);
    report_lengths(task, "smallest_block", split->smallest_block, split->rank, NULL);
    report_lengths(task, "largest_block", split->largest_block, split->rank, NULL);
    report_share(task, "balance", split->balance, ", the mean block over the largest");
    report_amount(task, "bytes", split->bytes, "B", " of memory for the largest block");
    report_amount(task, "available_bytes", split->available_bytes, "B", ", assumed");
    if (task->json)
        cli_report_boolean(task, "fits", split->fits);
    else
        cli_report_text(task, "fits", split->fits ? "yes" : "no");
    report_lengths(task, "halo", split->halo, split->rank, "points deep");
    report_amount(task, "halo_bytes", split->halo_bytes, "B", " a step, each way, for the busiest block");
}

static void report_times(cli_task *task, const tw_split *split, bool synchronises) {
    cli_report_number(task, "reductions", split->reductions, synchronises ? "a step" : "a step; waits are left out");
    const char *left_out =
        synchronises ? "a step, whose time is LEFT OUT" : "a step, whose time and working memory are LEFT OUT";
    cli_report_number(task, "solves", split->solves, split->solves ? left_out : "a step");
    report_amount(task, "predicted_compute", split->compute_seconds, "s", " a step");
    report_amount(task, "predicted_exchange", split->exchange_seconds, "s", " a step");
    if (synchronises) report_amount(task, "predicted_sync", split->synchronisation_seconds, "s", " a step");
    report_amount(task, "predicted_step", split->step_seconds, "s", ", not measured");
}

static tw_status plan_ipu(const cli_request *request, cli_task *task, tw_error *error) {
    const tw_ipu_device *device = tw_ipu_device_named(request->device);
    int chips = request->chips ? request->chips : 1;
    tw_ipu_plan plan;
    tw_status status = tw_plan_ipu(request->model, &request->options, device, chips, &plan, error);
    if (status != TW_OK) return status;
    cli_report_text(task, "device", request->device);
    cli_report_number(task, "devices", chips, "(Tilewave plans for this processor, and does not run on it)");
    cli_report_number(task, "tiles", device->tiles, "on each");
    report_lengths(task, "slabs", (int64_t[]){plan.thinnest_slab, plan.thickest_slab, 0}, 2,
                   "points thick, least and most");
    report_blocks(task, &plan.split, "in a slab");
    report_amount(task, "chip_halo_bytes", plan.chip_halo_bytes, "B", " a step, each way, for the busiest chip");
    report_times(task, &plan.split, false);
    return TW_OK;
}

static tw_status plan_cluster(const cli_request *request, cli_task *task, tw_error *error) {
    tw_cluster given = request->cluster;
    given.threads = request->options.threads;
    tw_cluster_plan plan;
    tw_status status = tw_plan_cluster(request->model, &request->options, &given, &plan, error);
    if (status != TW_OK) return status;
    const tw_cluster *cluster = &plan.cluster;
    cli_report_number(task, "ranks", cluster->ranks, NULL);
    cli_report_number(task, "threads", cluster->threads, "in each");
    report_amount(task, "core_flops", cluster->core_flops, "FLOP/s", " in f32, assumed");
    report_amount(task, "memory_bandwidth", cluster->memory_bytes_per_second, "B/s", " a rank, assumed");
    report_amount(task, "network_bandwidth", cluster->network_bytes_per_second, "B/s", " a rank, assumed");
    report_amount(task, "latency", cluster->latency_seconds, "s", ", assumed");
    report_blocks(task, &plan.split, NULL);
    cli_report_number(task, "steps_a_pass", plan.steps_a_pass, "between exchanges");
    cli_report_number(task, "messages", plan.messages, "a pass, from the busiest rank");
    report_share(task, "repeated_work", plan.split.repeated_work, " more points are computed, in the halo");
    report_times(task, &plan.split, true);
    return TW_OK;
}

static const char *cluster_flag(const cli_request *request) {
    const tw_cluster *cluster = &request->cluster;
    if (cluster->ranks) return "ranks";
    if (cluster->memory_bytes > 0) return "memory";
    if (cluster->core_flops > 0) return "core-gflops";
    if (cluster->memory_bytes_per_second > 0) return "memory-bandwidth";
    if (cluster->network_bytes_per_second > 0) return "network-bandwidth";
    return cluster->latency_seconds > 0 ? "latency" : NULL;
}

static const char *fpga_flag(const cli_request *request) {
    if (request->fpga.vector) return "vector";
    if (request->fpga.unroll) return "unroll";
    return request->fpga.batch ? "batch" : NULL;
}

static const char *ipu_flag(const cli_request *request) {
    return request->chips ? "devices" : NULL;
}

/* `own_flag` names one that was given, and that only this planner takes. */
static const struct {
    const char *device, *chosen_by;
    const char *(*own_flag)(const cli_request *request);
    tw_status (*plan)(const cli_request *request, cli_task *task, tw_error *error);
} planners[] = {{NULL, "a cluster, without --device", cluster_flag, plan_cluster},
                {"d5005", "--device d5005", fpga_flag, plan_fpga},
                {"ipu-mk2", "--device ipu-mk2", ipu_flag, plan_ipu}};

tw_status cli_plan(cli_request *request, tw_error *error) {
    size_t count = sizeof planners / sizeof *planners, chosen = 0;
    for (size_t i = 1; request->device && i < count; i++)
        if (!strcmp(request->device, planners[i].device)) chosen = i;
    if (request->device && !chosen)
        return cli_fail(error, TW_INPUT, "there is no planner for the device '%s': choose d5005 or ipu-mk2",
                        request->device);
    for (size_t i = 0; i < count; i++)
        if (i != chosen && planners[i].own_flag(request))
            return cli_fail(error, TW_INPUT, "--%s is for %s", planners[i].own_flag(request), planners[i].chosen_by);
    cli_task task = {.json = request->json};
    tw_status status = planners[chosen].plan(request, &task, error);
    return cli_report_end(&task, status, error);
}
