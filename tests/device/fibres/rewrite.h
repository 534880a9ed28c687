/* The three things in CUDA text that no macro can turn into host C++. */
#ifndef TW_TESTS_FIBRES_REWRITE_H
#define TW_TESTS_FIBRES_REWRITE_H

#include "base/text.h"

/* Copies preprocessed text. `extern __shared__` arrays are bound to the scheduler's, an `asm` becomes a call of
 * fibre_asm, and each kernel gets a FIBRE_KERNEL line at the end. */
void fibre_rewrite(const char *source, tw_text *out);

#endif
