#include "backend/cpu/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/host.h"

enum { POINTS_A_THREAD = 12000 }; /* below this, a barrier costs more than a second thread gains */

/* Follows the dependence through the step, buffer by buffer. */
static tw_status find_reach(const tw_program *program, const tw_routine *step, tw_plan *plan, tw_error *error) {
    int64_t *reach = calloc((size_t)program->buffers.count + 1, sizeof *reach);
    if (!reach) return tw_fail_memory(error);
    for (int axis = 0; axis < program->domain.rank; axis++) {
        memset(reach, 0, (size_t)program->buffers.count * sizeof *reach);
        TW_EACH (task, step->tasks) {
            int64_t furthest = 0;
            TW_EACH (access, (*task)->accesses)
                if (access->reads)
                    furthest = tw_max(furthest, reach[access->buffer] + tw_max(access->hi[axis], -access->lo[axis]));
            TW_EACH (access, (*task)->accesses)
                if (access->writes) reach[access->buffer] = tw_max(reach[access->buffer], furthest);
            plan->reach[axis] = tw_max(plan->reach[axis], furthest);
        }
    }
    free(reach);
    return TW_OK;
}

static int64_t bytes_a_point(const tw_program *program, const tw_routine *step) {
    int64_t bytes = 0;
    for (int b = 0; b < program->buffers.count; b++) {
        const tw_buffer *buffer = &program->buffers.items[b];
        if (__builtin_popcount(buffer->traits & TW_VARIES) == program->domain.rank && tw_routine_touches(step, b))
            bytes += (int64_t)tw_type_size(buffer->type);
    }
    return tw_max(bytes, 1);
}

static tw_tiling by_model(const tw_program *program, const tw_engine_options *options, const tw_plan *plan) {
    const tw_domain *domain = &program->domain;
    int64_t points = domain->intervals[0] * domain->intervals[1] * domain->intervals[2],
            bytes = bytes_a_point(program, options->step);
    int64_t cache = tw_host_cache_bytes(2), reach = tw_max(plan->reach[0], 1);
    tw_tiling tiling = {.threads = (int)tw_min(options->threads, tw_max(1, points / POINTS_A_THREAD))};
    if (points * bytes <= cache * tiling.threads) return tiling;
    if (domain->rank == 1) return (tw_tiling){64, 1, cache / 8 / bytes, tiling.threads};
    if (domain->rank == 2) {
        tiling.steps = (int)tw_max(1, 64 / reach);
        tiling.rows = 8;
        tiling.width = tw_max(64, cache / 2 / bytes / (tiling.steps * reach + tiling.rows));
        return tiling;
    }
    tiling.steps = (int)tw_max(1, 8 / reach);
    tiling.rows = 2;
    tiling.width = tw_max(8, cache / bytes / domain->intervals[2] / (tiling.steps * reach + tiling.rows));
    return tiling;
}

static tw_status read_forced(const char *text, tw_tiling *tiling, tw_error *error) {
    if (!strcmp(text, "off")) return TW_OK;
    int64_t numbers[3];
    const char *c = text;
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        numbers[i] = strtoll(c, &end, 10);
        if (numbers[i] < 1 || numbers[i] > (i ? INT32_MAX : 1024) || *end != (i < 2 ? ',' : 0))
            return tw_fail(error, TW_INPUT,
                           "TILEWAVE_TILE must be STEPS,ROWS,WIDTH (at most 1024 steps) or off, not '%s'", text);
        c = end + 1;
    }
    *tiling = (tw_tiling){(int)numbers[0], numbers[1], numbers[2], tiling->threads};
    return TW_OK;
}

tw_status tw_choose_plan(const tw_program *program, const tw_engine_options *options, tw_plan *plan, tw_error *error) {
    const char *forced = getenv("TILEWAVE_TILE");
    *plan = (tw_plan){.tiling.threads = options->threads, .forced = forced && *forced};
    TW_TRY(find_reach(program, options->step, plan, error));
    if (plan->forced) return read_forced(forced, &plan->tiling, error);
    plan->tiling = by_model(program, options, plan);
    return TW_OK;
}
