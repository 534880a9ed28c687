/* Opening OpenBLAS, for the solvers and the matrix kernels alike. */
#ifndef TW_BASE_OPENBLAS_H
#define TW_BASE_OPENBLAS_H

#include "base/library.h"

/* As tw_library_open. It leaves OpenBLAS with one thread, since ours share out the work, and with the right kernels. */
tw_status tw_openblas_open(const char *soname, const char *const *names, void *table, tw_error *error);

#endif
