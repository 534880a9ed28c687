/* Programs as text that people can read. */
#ifndef TW_IR_PRINT_H
#define TW_IR_PRINT_H

#include "base/text.h"
#include "ir/program.h"

/* Every routine as it stands, between any two passes. A value is printed as name.number, and a slot as slot.number. */
void tw_print_program(const tw_program *program, tw_text *text);

/* A routine's plain formulas and boundary conditions, as `tilewave check` shows them. If `slots` is not null, it has
 * the slots of a run that has started, and the uniform values that do not change are printed as numbers. */
void tw_print_plain_routine(const tw_program *program, const tw_routine *routine, const double *slots, tw_text *text);

#endif
