/* What `check` and `emit` share: compiling a model in order to write text about it. */
#ifndef TW_INSPECT_WRITE_H
#define TW_INSPECT_WRITE_H

#include "compile/compiled.h"

typedef tw_status tw_model_writer(tw_compiled *compiled, tw_text *text, tw_error *error);

/* `passes` is 0 for those that suit the back end. The caller frees *written, which is null after a failure. */
tw_status tw_write_about(const tw_model *model, const tw_options *options, tw_ir_level passes, tw_model_writer *write,
                         char **written, tw_error *error);

#endif
