/* tilewave devices: lists what each GPU back end can see, or says why it sees nothing. */
#include "cli/tool.h"
#include "tilewave_device.h"

static void report_device(cli_task *task, const char *backend, int index, const tw_device_info *info) {
    if (!task->json) {
        printf("--backend %-6s --device %d  %s: %.3g GB, %d processors\n", backend, index, info->name,
               (double)info->memory_bytes / 1e9, info->processors);
        return;
    }
    tw_json *json = cli_report_json(task);
    tw_json_begin_object(json, NULL);
    tw_json_integer(json, "device", index);
    tw_json_string(json, "name", info->name);
    tw_json_integer(json, "memory_bytes", info->memory_bytes);
    tw_json_integer(json, "processors", info->processors);
    tw_json_end_object(json);
}

static void report_backend(cli_task *task, const char *backend) {
    tw_device_info info;
    tw_error why;
    int index = 0;
    if (task->json) tw_json_begin_array(cli_report_json(task), backend);
    for (; tw_backend_device(backend, index, &info, &why) == TW_OK; index++) report_device(task, backend, index, &info);
    if (task->json) tw_json_end_array(cli_report_json(task));
    if (!index) fprintf(task->json ? stderr : stdout, "no %s device: %s\n", backend, why.message);
}

static tw_status list(cli_task *task, void *arguments, tw_error *error) {
    (void)arguments;
    (void)error;
    report_backend(task, "cuda");
    report_backend(task, "opencl");
    return TW_OK;
}

const cli_tool cli_device_tools[] = {
    {.name = "devices",
     .operands = "",
     .summary = "List the devices that --backend cuda and --backend opencl can use.",
     .example = "tilewave devices --json",
     .perform = list},
    {0},
};
