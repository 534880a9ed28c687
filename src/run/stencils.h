/* A routine's updates as formulas that people can read. */
#ifndef TW_RUN_STENCILS_H
#define TW_RUN_STENCILS_H

#include "exec/executor.h"

/* Steady uniforms are shown as numbers, if there is an executor to give them. */
void tw_print_stencils(const tw_compiled *compiled, const tw_routine *routine, tw_executor *exec, tw_text *text);

#endif
