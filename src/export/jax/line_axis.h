/* Asks the engine's own `direct` solver about a matrix. */
#ifndef TW_EXPORT_JAX_LINE_AXIS_H
#define TW_EXPORT_JAX_LINE_AXIS_H

#include "solve/solve.h"

/* The axis that is left to banded solves. If the method does not apply, TW_INPUT's message is the bare reason. */
tw_status tw_find_line_axis(const tw_matrix *matrix, int *axis, tw_error *error);

#endif
