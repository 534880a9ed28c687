/* The residual of a solver that does not iterate, straight from the bands, in one pass and with no set-up. */
#ifndef TW_SOLVE_RESIDUAL_H
#define TW_SOLVE_RESIDUAL_H

#include "solve/system.h"

/* |b - A x| / |b|, or 0 if b is. A singular solve takes a constant from b: along the axes marked `level`, the residual
 * is therefore measured from its value at index 0. The arrays have the system's axes. */
double tw_residual(const tw_system *system, const tw_array *b, const tw_array *x, const bool level[TW_AXES],
                   int threads);

#endif
