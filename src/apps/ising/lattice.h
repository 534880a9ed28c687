/* A lattice in the host's memory, and the two ways to sweep it. */
#ifndef TW_APPS_ISING_LATTICE_H
#define TW_APPS_ISING_LATTICE_H

#include <stdbool.h>
#include <stddef.h>

#include "apps/ising/layout.h"
#include "base/error.h"
#include "device/device.h"
#include "tilewave_ising.h"

typedef struct tw_lattice {
    int64_t size;
    tw_ising_layout layout;
    tw_ising_odds odds;
    size_t bytes;
    unsigned *memory;
    unsigned *row_starts; /* a mask for each word of a row and LANES + 1 more: whether a row starts there */
} tw_lattice;

/* The spins that are up and the bonds between unlike spins, after one sweep. */
typedef struct tw_ising_census {
    uint64_t up, unlike;
} tw_ising_census;

static inline unsigned *tw_lattice_part(const tw_lattice *lattice, int part) {
    return lattice->memory + lattice->layout.origin + part * lattice->layout.pitch;
}

/* lattice.c */
tw_ising_layout tw_lattice_lay_out(int64_t size);
int64_t tw_lattice_bytes(const tw_ising_layout *layout);
tw_status tw_lattice_create(const tw_ising_options *options, tw_lattice *lattice, tw_error *error);
void tw_lattice_release(tw_lattice *lattice);
void tw_lattice_get_row(const tw_lattice *lattice, int64_t row, int8_t *spins);
void tw_lattice_set_row(tw_lattice *lattice, int64_t row, const int8_t *spins);
/* Refreshes the periodic ghost row of a part from those of its words lo <= i < hi that it repeats. */
void tw_lattice_repeat(const tw_lattice *lattice, int part, int64_t lo, int64_t hi);
tw_ising_odds tw_ising_odds_of(tw_ising_method method, double temperature, double field);

/* kernel.c, once for each instruction set: updates one colour in blocks lo <= k < hi, and adds to a census unless that
 * is null. Each bond touches one site of colour 1, so only that colour counts them. */
typedef void tw_ising_kernel(const tw_lattice *lattice, int colour, int64_t lo, int64_t hi, tw_ising_census *census);
tw_ising_kernel tw_ising_kernel_baseline, tw_ising_kernel_avx2, tw_ising_kernel_avx512, tw_ising_kernel_popcount;

/* sweep_cpu.c. Choice 0 is the fastest kernel that this processor runs; null follows the last. */
tw_ising_kernel *tw_ising_kernel_choose(int choice);
/* How many of `threads` (0 for all) a lattice keeps busy. */
int tw_lattice_threads(const tw_ising_layout *layout, int threads);
/* `censuses` is null, or has a zeroed one for each sweep. */
void tw_lattice_sweep(const tw_lattice *lattice, tw_ising_kernel *kernel, int threads, int sweeps,
                      tw_ising_census *censuses);

/* sweep_device.c: a copy of the lattice on a device. */
enum { TW_ISING_MOST_SWEEPS = 1024 };

typedef struct tw_lattice_copy {
    tw_device *device;
    tw_device_kernel *kernels[2][2]; /* by symmetry and colour */
    tw_address memory, censuses;
    bool is_ahead, is_behind; /* which of the two copies has the newer spins: the device's, or the host's */
} tw_lattice_copy;

tw_status tw_lattice_copy_open(const tw_lattice *lattice, tw_device_kind kind, tw_lattice_copy *copy, tw_error *error);
tw_status tw_lattice_copy_sweep(const tw_lattice *lattice, tw_lattice_copy *copy, int sweeps, tw_ising_census *censuses,
                                tw_error *error);
tw_status tw_lattice_copy_fetch(tw_lattice *lattice, tw_lattice_copy *copy, tw_error *error);

#endif
