/* tilewave bench */
#include "cli/cli.h"
#include "tilewave_machine.h"

tw_status cli_bench(cli_request *request, tw_error *error) {
    tw_machine machine;
    tw_status status = tw_machine_measure(request->options.threads, &machine, error);
    if (status != TW_OK) return status;
    if (request->json)
        printf("{\"threads\": %d, \"simd\": \"%s\", \"bytes_per_second\": {\"copy\": %.4g, \"scale\": %.4g, \"sum\": "
               "%.4g, "
               "\"triad\": %.4g}, \"flops_per_second\": {\"f32\": %.4g, \"f64\": %.4g}}\n",
               machine.threads, machine.simd, machine.copy, machine.scale, machine.sum, machine.triad,
               machine.flops_f32, machine.flops_f64);
    else
        printf("%d thread%s, %s\nSTREAM copy   %7.1f GB/s\nSTREAM scale  %7.1f GB/s\nSTREAM sum    %7.1f GB/s\nSTREAM "
               "triad  %7.1f GB/s\n"
               "FMA peak f32  %7.1f GFLOP/s\nFMA peak f64  %7.1f GFLOP/s\n",
               machine.threads, machine.threads == 1 ? "" : "s", machine.simd, machine.copy / 1e9, machine.scale / 1e9,
               machine.sum / 1e9, machine.triad / 1e9, machine.flops_f32 / 1e9, machine.flops_f64 / 1e9);
    return TW_OK;
}
