/* Compiles a model, has a writer add text about it, and hands the text to the caller. */
#include "inspect/write.h"

#include <stdlib.h>

tw_status tw_write_about(const tw_model *model, const tw_options *options, tw_ir_level passes, tw_model_writer *write,
                         char **written, tw_error *error) {
    tw_compiled *compiled = NULL;
    tw_text text = {0};
    tw_status status = tw_compile(model, options, &(tw_compile_options){.passes = passes}, &compiled, error);
    if (status == TW_OK) status = write(compiled, &text, error);
    if (status == TW_OK && text.failed) status = tw_fail_memory(error);
    tw_compiled_destroy(compiled);
    if (status != TW_OK) free(text.data);
    *written = status == TW_OK ? text.data : NULL;
    return status;
}
