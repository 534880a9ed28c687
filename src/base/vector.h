/* The widest vector of TW_REAL in the instruction set that this file is being compiled for. */
#ifndef TW_BASE_VECTOR_H
#define TW_BASE_VECTOR_H

#include "base/simd.h"

#define VECTOR_BYTES TW_VECTOR_BYTES
#define LANES (VECTOR_BYTES / TW_REAL_BYTES)

/* For a function whose callers pass constants that must reach its loops. */
#define SPECIALISED static inline __attribute__((always_inline))

#define EACH_LANE(lane, width) _Pragma("omp simd") for (int64_t lane = 0; (lane) < (width); (lane)++)

typedef TW_REAL real;
typedef real vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));

#endif
