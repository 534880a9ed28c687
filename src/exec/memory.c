/* What a simulation needs of the host's memory, and the refusal of one that needs more than there is. */
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "sim/simulation.h"

/* Those that are held whole, and then this rank's part of each that is read by parts, or resampled in double. */
static double file_bytes(const tw_simulation *sim) {
    double bytes = (double)tw_shelf_bytes(sim->shelf);
    TW_EACH (value, sim->scheme->program.values) {
        const tw_array *file = value->form.external;
        if (!file) continue;
        tw_box own = tw_grid_own_along(&sim->grid, &value->extent, value->form.traits);
        double points = 1;
        for (int axis = 0; axis < TW_AXES; axis++) points *= (double)tw_max(own.hi[axis] - own.lo[axis], 0);
        if (!file->data) bytes += points * (double)tw_type_size(file->type);
    }
    return bytes;
}

tw_memory tw_memory_needed(const tw_simulation *sim, bool least) {
    tw_memory memory = {tw_grid_bytes(&sim->grid), file_bytes(sim)};
    bool solves_on_device = sim->backend->has_device && !tw_grid_is_cut(&sim->grid);
    bool is_countable = memory.arrays < 0x1p55;
    TW_EACH (task, sim->scheme->program.tasks)
        TW_EACH (system, (*task)->systems)
            if (is_countable && !solves_on_device && !system->is_repeat)
                memory.solvers += tw_system_bytes(sim, *task, system, least);
    memory.all = memory.arrays + memory.files + memory.solvers;
    return memory;
}

tw_status tw_require_memory(const tw_simulation *sim, tw_error *error) {
    tw_ranks *ranks = sim->grid.part.ranks;
    tw_memory own = tw_memory_needed(sim, true);
    double sharers = (double)tw_min(tw_ranks_neighbourhood(ranks).count, tw_ranks_count(ranks)),
           available = (double)tw_host_memory_bytes();
    if (sharers * own.all <= available) return TW_OK;
    char parts[96] = "";
    if (own.all > own.arrays)
        snprintf(parts, sizeof parts, "; files take %.3g GB of that, and solvers %.3g GB", sharers * own.files / 1e9,
                 sharers * own.solvers / 1e9);
    return tw_fail_at(sim, error, TW_SYSTEM, NULL, "this grid needs %.3g GB of memory%s, and there is %.3g GB%s",
                      sharers * own.all / 1e9, ranks ? " for the ranks on one computer" : "", available / 1e9, parts);
}
