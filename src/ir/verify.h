/* Checks that a program keeps the promises of the passes that have run. */
#ifndef TW_IR_VERIFY_H
#define TW_IR_VERIFY_H

#include "ir/passes.h"

/* Gives null if the program is sound as the pass `last` should leave it, and otherwise describes its first fault. */
const char *tw_verify_program(tw_graph *graph, const tw_program *program, tw_compiler_pass_id last);

#endif
