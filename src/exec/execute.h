/* Running routines on an executor. Local tasks wait in a queue until the host needs an answer. */
#ifndef TW_EXEC_EXECUTE_H
#define TW_EXEC_EXECUTE_H

#include "exec/executor.h"

tw_status tw_queue_create(tw_executor *exec, tw_error *error);
void tw_queue_destroy(tw_executor *exec);

/* Local tasks may still be in the queue when this returns. It stops early at an ACCEPT task that the hook refuses. */
tw_status tw_execute(tw_executor *exec, const tw_routine *routine, tw_error *error);
/* Executes a routine, and gives every element of its one output, or one element of each. */
tw_status tw_evaluate(tw_executor *exec, const tw_routine *routine, double *results, tw_error *error);
/* The same without waiting, if the routine allows: the results are at *base + offset after the next flush. */
tw_status tw_evaluate_later(tw_executor *exec, const tw_routine *routine, double *const *base, int64_t offset,
                            tw_error *error);
/* Whether tw_execute leaves the routine's late scalars to the next flush (scheme/late_scalars.h). */
static inline bool tw_finishes_late(const tw_executor *exec, const tw_routine *routine) {
    return routine->finishes_late && tw_defers_samples(exec->compiled);
}
/* Flushes, if the late scalars are out of date. */
tw_status tw_await_scalars(tw_executor *exec, tw_error *error);
/* Queues all a routine's calls but its optional ones, and leaves its results at *base + offset after the next flush.
 * No task may need another's result. A step goes on as if its ACCEPT task had passed, and gives that task's estimates.
 */
tw_status tw_defer(tw_executor *exec, const tw_routine *routine, double *const *base, int64_t offset, tw_error *error);
/* Runs the calls in the queue, and collects the results that waited for them. */
tw_status tw_flush(tw_executor *exec, tw_error *error);
/* Says that the calls which follow begin a step. A back end blocks in time by whole steps. */
void tw_begin_step(tw_executor *exec);
/* Flushes once the queue has as many steps as the back end wants in one run. */
tw_status tw_flush_if_full(tw_executor *exec, tw_error *error);

/* Computes the coefficients that a solve of the step would get, by interpreting the tasks before it, except for earlier
 * solves. It needs no open back end. The tables must be up to date, and the fields are left part way through a step. */
tw_status tw_preview_coefficients(tw_executor *exec, const tw_task *solve, tw_error *error);
/* Flushes, and gives a call of the task for use at once. It is valid until the next call is made. */
tw_status tw_bind(tw_executor *exec, const tw_task *task, tw_call *call, tw_error *error);

#endif
