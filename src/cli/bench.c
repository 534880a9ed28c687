/* tilewave bench: the STREAM bandwidths and the peak rate of fused multiply-adds. */
#include "cli/tool.h"
#include "tilewave_machine.h"

static void report_as_json(tw_json *json, const tw_machine *machine) {
    tw_json_integer(json, "threads", machine->threads);
    tw_json_string(json, "simd", machine->simd);
    tw_json_begin_object(json, "bytes_per_second");
    tw_json_number(json, "copy", machine->copy);
    tw_json_number(json, "scale", machine->scale);
    tw_json_number(json, "sum", machine->sum);
    tw_json_number(json, "triad", machine->triad);
    tw_json_end_object(json);
    tw_json_begin_object(json, "flops_per_second");
    tw_json_number(json, "f32", machine->flops_f32);
    tw_json_number(json, "f64", machine->flops_f64);
    tw_json_end_object(json);
}

static tw_status measure(cli_task *task, void *arguments, tw_error *error) {
    (void)arguments;
    tw_machine machine;
    tw_status status = tw_machine_measure(task->threads, &machine, error);
    if (status != TW_OK) return status;
    if (task->json)
        report_as_json(cli_report_json(task), &machine);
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
