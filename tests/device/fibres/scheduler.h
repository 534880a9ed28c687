/* Runs one block of a kernel. */
#ifndef TW_TESTS_FIBRES_SCHEDULER_H
#define TW_TESTS_FIBRES_SCHEDULER_H

#include <stdbool.h>

#include "fibres.h"

extern unsigned char fibre_dynamic_shared[FIBRE_SHARED_BYTES];

/* blockIdx, blockDim and gridDim are already set. False if threads wait for each other for ever. */
bool fibre_run_block(const fibre_kernel *kernel, void **values, bool backwards);

/* Drops the asynchronous copies that a block began and never waited for. */
void fibre_forget_copies(int threads);

#endif
