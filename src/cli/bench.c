/* tilewave bench */
#include "cli/tool.h"
#include "tilewave_machine.h"

static tw_status measure(cli_task *task, void *arguments, tw_error *error) {
    (void)arguments;
    tw_machine machine;
    tw_status status = tw_machine_measure(task->threads, &machine, error);
    if (status != TW_OK) return status;
    if (task->json)
        printf("{\"threads\": %d, \"simd\": \"%s\", "
               "\"bytes_per_second\": {\"copy\": %.4g, \"scale\": %.4g, \"sum\": %.4g, \"triad\": %.4g}, "
               "\"flops_per_second\": {\"f32\": %.4g, \"f64\": %.4g}}\n",
               machine.threads, machine.simd, machine.copy, machine.scale, machine.sum, machine.triad,
               machine.flops_f32, machine.flops_f64);
    else
        printf("%d thread%s, %s\n"
               "STREAM copy   %7.1f GB/s\nSTREAM scale  %7.1f GB/s\n"
               "STREAM sum    %7.1f GB/s\nSTREAM triad  %7.1f GB/s\n"
               "FMA peak f32  %7.1f GFLOP/s\nFMA peak f64  %7.1f GFLOP/s\n",
               machine.threads, machine.threads == 1 ? "" : "s", machine.simd, machine.copy / 1e9, machine.scale / 1e9,
               machine.sum / 1e9, machine.triad / 1e9, machine.flops_f32 / 1e9, machine.flops_f64 / 1e9);
    return TW_OK;
}

const cli_tool cli_bench_tools[] = {
    {.name = "bench",
     .operands = "",
     .summary = "Measure this computer's memory bandwidth and peak arithmetic.",
     .example = "tilewave bench --threads 1",
     .perform = measure},
    {0},
};
