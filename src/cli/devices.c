/* tilewave devices */
#include "cli/tool.h"
#include "tilewave_device.h"

static void print_device(const cli_task *task, const char *backend, int index, const tw_device_info *info) {
    if (!task->json) {
        printf("--backend %-6s --device %d  %s: %.3g GB, %d processors\n", backend, index, info->name,
               (double)info->memory_bytes / 1e9, info->processors);
        return;
    }
    printf("%s{\"device\": %d, \"name\": ", index ? ", " : "", index);
    cli_print_json_string(info->name);
    printf(", \"memory_bytes\": %lld, \"processors\": %d}", (long long)info->memory_bytes, info->processors);
}

static tw_status list(cli_task *task, void *arguments, tw_error *error) {
    static const char *const backends[] = {"cuda", "opencl", NULL};
    (void)arguments, (void)error;
    for (const char *const *backend = backends; *backend; backend++) {
        tw_device_info info;
        tw_error why;
        int index = 0;
        if (task->json) printf("%s\"%s\": [", backend == backends ? "{" : "], ", *backend);
        for (; tw_backend_device(*backend, index, &info, &why) == TW_OK; index++)
            print_device(task, *backend, index, &info);
        if (!index) fprintf(task->json ? stderr : stdout, "no %s device: %s\n", *backend, why.message);
    }
    if (task->json) puts("]}");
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
