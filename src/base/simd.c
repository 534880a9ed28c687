/* Chooses among a kernel's copies by the instruction sets that this processor has. */
#include "base/simd.h"

#include <stddef.h>

const void *tw_simd_choose(tw_simd_variants variants, int choice) {
    for (int level = (int)tw_host_simd(); level >= 0; level--) {
        if (!variants.at[level]) continue;
        if (choice == 0) return variants.at[level];
        choice--;
    }
    return NULL;
}
