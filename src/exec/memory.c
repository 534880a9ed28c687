/* What a model needs of the host's memory, and the refusal of one that needs more than there is. */
#include "exec/memory.h"

#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "exec/systems.h"

/* Those that are held whole, and then this rank's part of each that is read by parts, or resampled in double. */
static double file_bytes(const tw_compiled *compiled) {
    double bytes = (double)tw_input_cache_bytes(compiled->inputs);
    TW_EACH (value, compiled->scheme->program.values) {
        const tw_array *file = value->form.external;
        if (!file) continue;
        tw_box own = tw_grid_own_along(&compiled->layout, &value->extent, value->form.traits);
        double points = 1;
        for (int axis = 0; axis < TW_AXES; axis++) points *= (double)tw_max(own.hi[axis] - own.lo[axis], 0);
        if (!file->data) bytes += points * (double)tw_type_size(file->type);
    }
    return bytes;
}

static double solver_bytes(const tw_compiled *compiled, const tw_executor *exec, const tw_task *task,
                           const tw_system *system, bool least) {
    double known = exec ? exec->systems[system->index].bytes : 0;
    return known > 0 ? known : tw_system_bytes(compiled, task, system, least);
}

static tw_memory memory_under(const tw_backend *backend, const tw_compiled *compiled, const tw_executor *exec,
                              bool least) {
    tw_memory memory = {tw_grid_bytes(&compiled->layout), file_bytes(compiled)};
    bool solves_on_device = backend->has_device && !tw_grid_is_cut(&compiled->layout);
    bool is_countable = memory.arrays < 0x1p55;
    TW_EACH (task, compiled->scheme->program.tasks)
        TW_EACH (system, (*task)->systems)
            if (is_countable && !solves_on_device && !system->is_repeat)
                memory.solvers += solver_bytes(compiled, exec, *task, system, least);
    memory.all = memory.arrays + memory.files + memory.solvers;
    return memory;
}

tw_memory tw_memory_needed(const tw_compiled *compiled, const tw_executor *exec, bool least) {
    return memory_under(compiled->backend, compiled, exec, least);
}

tw_status tw_require_memory(const tw_executor *exec, tw_error *error) {
    tw_ranks *ranks = exec->grid.part.ranks;
    tw_memory own = memory_under(exec->backend, exec->compiled, exec, true);
    double sharers = (double)tw_min(tw_ranks_neighbourhood(ranks).count, tw_ranks_count(ranks)),
           available = (double)tw_host_memory_bytes();
    if (sharers * own.all <= available) return TW_OK;
    char parts[96] = "";
    if (own.all > own.arrays)
        snprintf(parts, sizeof parts, "; files take %.3g GB of that, and solvers %.3g GB", sharers * own.files / 1e9,
                 sharers * own.solvers / 1e9);
    return tw_fail_at(exec->compiled, error, TW_SYSTEM, NULL,
                      "this grid needs %.3g GB of memory%s, and there is %.3g GB%s", sharers * own.all / 1e9,
                      ranks ? " for the ranks on one computer" : "", available / 1e9, parts);
}
