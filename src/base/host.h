/* Facts about this computer, its clock, and its floating-point mode. */
#ifndef TW_BASE_HOST_H
#define TW_BASE_HOST_H

#include <stdint.h>

/* Seconds on a clock that never goes back. */
double tw_seconds(void);

/* Bytes of data cache at level 1, 2 or 3. */
int64_t tw_host_cache_bytes(int level);

/* Bytes of memory that a process may use. */
int64_t tw_host_memory_bytes(void);

/* Arithmetic on denormals is up to a hundred times slower, and a wave that spreads into zeros is full of them.
 * This treats them as zero on the calling thread, and returns the mode to restore. */
uint64_t tw_denormals_flush(void);
void tw_denormals_restore(uint64_t mode);

#endif
