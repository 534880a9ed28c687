/* Generated kernels: their signature, their source, and their compiled form. */
#ifndef TW_BACKEND_CPU_KERNELS_H
#define TW_BACKEND_CPU_KERNELS_H

#include "backend/backend.h"

/* Applies one formula to a box. Returns 0 if a watched store may not have been finite. For a maximum, or the
 * negative of a minimum, `block` holds the running result in two cache lines: each lane's greatest value, which
 * starts at -infinity, and then a 0 for each lane, which becomes NaN if the lane meets one. */
typedef int tw_kernel(const tw_box *box, char *const *arrays, const double *uniforms, const int64_t *clock,
                      void *block);

/* The files that every generated source begins with. */
extern const char tw_kernel_prelude[];

/* Opens the shared object made from `source`, from the cache or else from the C compiler. The caller closes it. */
tw_status tw_kernels_load(const char *source, const tw_engine_options *options, void **library, tw_error *error);

#endif
