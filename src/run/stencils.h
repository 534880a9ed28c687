/* A routine's updates as formulas that people can read. */
#ifndef TW_RUN_STENCILS_H
#define TW_RUN_STENCILS_H

#include "sim/simulation.h"

/* Steady uniforms are shown as numbers, so the simulation should have started. */
void tw_print_stencils(const tw_simulation *sim, const tw_routine *routine, bool has_numbers, tw_text *text);

#endif
