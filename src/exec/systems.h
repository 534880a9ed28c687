/* The linear systems of a program's solve tasks. */
#ifndef TW_EXEC_SYSTEMS_H
#define TW_EXEC_SYSTEMS_H

#include "exec/executor.h"

/* Makes the system's solver, or tells it that the matrix has changed. The coefficients must have been computed. */
tw_status tw_system_open(tw_executor *exec, const tw_task *task, const tw_system *system, tw_error *error);
tw_status tw_solve_task(tw_executor *exec, const tw_task *task, tw_error *error);
/* Destroys the solvers, and keeps their counts. */
void tw_systems_release(tw_executor *exec);
/* Estimates a solver's memory without seeing the coefficients: the `least` that it could need, or else what is likely.
 */
double tw_system_bytes(const tw_compiled *compiled, const tw_task *task, const tw_system *system, bool least);

#endif
