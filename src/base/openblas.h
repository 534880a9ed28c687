/* Opening OpenBLAS, for the solvers and the matrix kernels alike. */
#ifndef TW_BASE_OPENBLAS_H
#define TW_BASE_OPENBLAS_H

#include <stdbool.h>

#include "base/library.h"

/* As tw_library_open. It leaves OpenBLAS with the right kernels. */
tw_status tw_openblas_open(const char *soname, const char *const *names, void *table, tw_error *error);

/* Our threads share out the work, so OpenBLAS must use one. Its count is the whole process's, and the host program's
 * own comes back when the last block that has this line ends. It goes after the opening, and before any call. */
#define TW_OPENBLAS_ON_ONE_THREAD                                                                                      \
    __attribute__((cleanup(tw_openblas_leave), unused)) const bool is_in_openblas = tw_openblas_enter()

/* Entering gives false, and does nothing, if OpenBLAS has not been opened. */
bool tw_openblas_enter(void);
void tw_openblas_leave(const bool *has_entered);

#endif
