/* Sweeps a lattice on the CPU, with a barrier between the two colours. Each thread keeps the same blocks throughout,
 * so that they stay in its cache. */
#include <omp.h>

#include "apps/ising/lattice.h"
#include "base/array.h"
#include "base/host.h"
#include "base/simd.h"

/* Fewer would take no longer than the barrier between two colours. */
enum { LEAST_BLOCKS = 8 };

tw_ising_kernel *tw_ising_kernel_choose(int choice) {
    return (tw_ising_kernel *)tw_simd_choose(TW_SIMD_VARIANTS(tw_ising_kernel, tw_ising_kernel_popcount), choice);
}

int tw_lattice_threads(const tw_ising_layout *layout, int threads) {
    return (int)tw_max(1, tw_min(threads ? threads : tw_host_threads(), layout->blocks / LEAST_BLOCKS));
}

static void wait_for(int threads) {
    if (threads == 1) return; /* even then, a barrier would call the system */
#pragma omp barrier
}

static void sweep_share(const tw_lattice *lattice, tw_ising_kernel *kernel, int sweeps, tw_ising_census *censuses) {
    int threads = omp_get_num_threads(), thread = omp_get_thread_num();
    int64_t lo = lattice->layout.blocks * thread / threads, hi = lattice->layout.blocks * (thread + 1) / threads;
    for (int sweep = 0; sweep < sweeps; sweep++) {
        tw_ising_census own = {0};
        for (int colour = 0; colour < 2; colour++) {
            if (sweep || colour) wait_for(threads);
            kernel(lattice, colour, lo, hi, censuses ? &own : NULL);
            tw_lattice_repeat(lattice, colour, lo * TW_ISING_BLOCK, hi * TW_ISING_BLOCK);
            tw_lattice_repeat(lattice, 3 - colour, lo * TW_ISING_BLOCK, hi * TW_ISING_BLOCK);
        }
        if (!censuses) continue;
#pragma omp atomic
        censuses[sweep].up += own.up;
#pragma omp atomic
        censuses[sweep].unlike += own.unlike;
    }
}

void tw_lattice_sweep(const tw_lattice *lattice, tw_ising_kernel *kernel, int threads, int sweeps,
                      tw_ising_census *censuses) {
#pragma omp parallel num_threads(threads)
    sweep_share(lattice, kernel, sweeps, censuses);
}
