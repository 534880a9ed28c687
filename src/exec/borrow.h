/* Two programs on one grid, such as a forward model and its adjoint. One executor reads a field of the other in place,
 * with no copy. */
#ifndef TW_EXEC_BORROW_H
#define TW_EXEC_BORROW_H

#include "exec/executor.h"

/* Makes the variable numbered `variable` share the memory that now holds the lender's `lent`.
 *
 * The borrower's variable must be a fixed field without boundary conditions. Both must have the same precision, axes
 * and halos (see tw_compiled_match_halos), and lie whole in the host's memory. The borrower must then run its `prepare`
 * routines again. A step of the lender may move its field to another buffer, so borrow again after one. */
tw_status tw_executor_borrow(tw_executor *exec, int variable, tw_executor *lender, int lent, tw_error *error);

/* Returns every borrowed field to the executor's own memory, and to the values that it had there. The queue must be
 * empty. */
void tw_executor_give_back(tw_executor *exec);

#endif
