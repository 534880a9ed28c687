/* tilewave plan: a row for each kind of hardware. */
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

static const struct {
    const char *device;
    tw_status (*plan)(const cli_request *request, cli_task *task, tw_error *error);
} planners[] = {{"d5005", plan_fpga}};

tw_status cli_plan(cli_request *request, tw_error *error) {
    if (!request->device) return cli_fail(error, TW_INPUT, "say what to plan for, as in --device d5005");
    for (size_t i = 0; i < sizeof planners / sizeof *planners; i++) {
        if (strcmp(request->device, planners[i].device) != 0) continue;
        cli_task task = {.json = request->json};
        tw_status status = planners[i].plan(request, &task, error);
        cli_report_end(&task);
        return status;
    }
    return cli_fail(error, TW_INPUT, "there is no planner for the device '%s': choose d5005", request->device);
}
