/* The text of `tilewave emit`: the source of a back end's kernels, as its own printer writes it. */
#include <string.h>

#include "inspect/write.h"

static tw_status emit_c(tw_compiled *compiled, tw_text *text, tw_error *error) {
    return tw_emit_c(&compiled->layout, text, NULL, error);
}

static tw_status emit_cuda(tw_compiled *compiled, tw_text *text, tw_error *error) {
    return tw_emit_gpu(&compiled->layout, &compiled->options, TW_CUDA, text, error);
}

static tw_status emit_opencl(tw_compiled *compiled, tw_text *text, tw_error *error) {
    return tw_emit_gpu(&compiled->layout, &compiled->options, TW_OPENCL, text, error);
}

tw_status tw_model_emit(const tw_model *model, const tw_options *options, const char *target, char **source,
                        tw_error *error) {
    *source = NULL;
    if (!strcmp(target, "c")) return tw_write_about(model, options, TW_FUSED, emit_c, source, error);
    if (!strcmp(target, "cuda")) return tw_write_about(model, options, TW_OPTIMISED, emit_cuda, source, error);
    if (!strcmp(target, "opencl")) return tw_write_about(model, options, TW_OPTIMISED, emit_opencl, source, error);
    return tw_fail(error, TW_INPUT, "there is no target '%s': choose c, cuda or opencl", target);
}
