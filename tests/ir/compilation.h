/* Compiling a model one pass at a time. */
#ifndef TW_TESTS_COMPILATION_H
#define TW_TESTS_COMPILATION_H

#include "base/text.h"
#include "ir/passes.h"
#include "scheme/lowering.h"

typedef struct compilation {
    tw_unit unit;
    tw_graph graph;
    tw_lowering *lowering;
    tw_program *program;
    tw_routine *step;
    tw_text text;
} compilation;

/* Lowers the model, and hands its plain program to `examine`. The test fails if the model is refused. */
void compile_and(const char *model, void (*examine)(compilation *c));

/* Runs the passes as far as this one, and verifies the program after each. */
void run_through(compilation *c, tw_compiler_pass_id last);

/* The step as it now stands, and as `tilewave check` prints it. The text lasts until the next call of either. */
const char *dump_of_step(compilation *c);
const char *plain_step(compilation *c);

/* The first task of the step that is of this kind. */
tw_task *first_task(const compilation *c, tw_task_kind kind);

#endif
