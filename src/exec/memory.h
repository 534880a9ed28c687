/* How much of the host's memory a model needs. */
#ifndef TW_EXEC_MEMORY_H
#define TW_EXEC_MEMORY_H

#include "exec/executor.h"

/* Bytes on this rank. */
typedef struct tw_memory {
    double arrays, files, solvers, all;
} tw_memory;

/* `exec` may be null. If it is given, the solvers that it has made count for their true size. Any other counts for the
 * `least` that it could need, or else for what is likely. */
tw_memory tw_memory_needed(const tw_compiled *compiled, const tw_executor *exec, bool least);
/* Fails if the ranks on this computer need more than it has. */
tw_status tw_require_memory(const tw_executor *exec, tw_error *error);

#endif
