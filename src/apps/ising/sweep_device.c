/* Sweeps a copy of the lattice on a device. Spins cross to or from the host only when the other side wants them. */
#include "apps/ising/lattice.h"

enum { BLOCK_THREADS = 128 };

extern const char tw_ising_device_source[];

tw_status tw_lattice_copy_open(const tw_lattice *lattice, tw_device_kind kind, tw_lattice_copy *copy, tw_error *error) {
    static const char *const names[2][2] = {{"ising_general_0", "ising_general_1"},
                                            {"ising_symmetric_0", "ising_symmetric_1"}};
    tw_module *module = NULL;
    *copy = (tw_lattice_copy){0};
    TW_TRY(tw_device_open(kind, 0, &copy->device, error));
    TW_TRY(tw_device_compile(copy->device, tw_ising_device_source, &module, error));
    for (int i = 0; i < 4; i++)
        TW_TRY(tw_module_kernel(module, names[i / 2][i % 2], &copy->kernels[i / 2][i % 2], error));
    TW_TRY(tw_device_allocate(copy->device, TW_ISING_MOST_SWEEPS * sizeof(tw_ising_census), &copy->censuses, error));
    TW_TRY(tw_device_allocate(copy->device, lattice->bytes, &copy->memory, error));
    tw_device_write(copy->device, copy->memory, lattice->memory, lattice->bytes);
    return tw_device_wait(copy->device, error);
}

tw_status tw_lattice_copy_sweep(const tw_lattice *lattice, tw_lattice_copy *copy, int sweeps, tw_ising_census *censuses,
                                tw_error *error) {
    tw_launch launch = {.blocks = {tw_blocks_for(lattice->layout.blocks * TW_ISING_LANES, BLOCK_THREADS)},
                        .threads = {BLOCK_THREADS}};
    size_t bytes = (size_t)sweeps * sizeof *censuses;
    if (copy->is_behind) tw_device_write(copy->device, copy->memory, lattice->memory, lattice->bytes);
    copy->is_behind = false;
    copy->is_ahead = true;
    tw_device_zero(copy->device, copy->censuses, bytes);
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int colour = 0; colour < 2; colour++)
            TW_LAUNCH(copy->kernels[lattice->odds.is_symmetric][colour], &launch, TW_ADDRESS(copy->memory),
                      TW_VALUE(lattice->layout), TW_VALUE(lattice->odds), TW_ADDRESS(copy->censuses), TW_VALUE(sweep));
    return censuses ? tw_device_read(copy->device, censuses, copy->censuses, bytes, error)
                    : tw_device_wait(copy->device, error);
}

tw_status tw_lattice_copy_fetch(tw_lattice *lattice, tw_lattice_copy *copy, tw_error *error) {
    if (copy->is_ahead) TW_TRY(tw_device_read(copy->device, lattice->memory, copy->memory, lattice->bytes, error));
    copy->is_ahead = false;
    return TW_OK;
}
