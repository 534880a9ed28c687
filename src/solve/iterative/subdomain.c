/* Makes the subdomains of a shared grid. Each rank works out those of all ranks, axis by axis and with no messages,
 * since an exchange plan needs to know both its ends. */
#include "solve/iterative/subdomain.h"

#include <string.h>

/* With room for cuts and spans of its own. */
static tw_subdomain *new_subdomain(tw_subdomain model, tw_pool *pool) {
    tw_subdomain *subdomain = tw_pool_take(pool, 1, sizeof *subdomain);
    model.halo_exchange = NULL;
    for (tw_division *division = model.axes; division < model.axes + TW_AXES; division++) {
        division->cuts = tw_pool_zeros(pool, division->parts + 1, sizeof *division->cuts);
        division->spans = tw_pool_zeros(pool, division->parts, sizeof *division->spans);
    }
    if (pool->failed) return NULL;
    *subdomain = model;
    return subdomain;
}

static tw_subdomain *copy_subdomain(const tw_subdomain *from, tw_pool *pool) {
    tw_subdomain *subdomain = from ? new_subdomain(*from, pool) : NULL;
    for (int axis = 0; subdomain && axis < TW_AXES; axis++) {
        const tw_division *old = &from->axes[axis];
        memcpy(subdomain->axes[axis].cuts, old->cuts, (size_t)(old->parts + 1) * sizeof *old->cuts);
        memcpy(subdomain->axes[axis].spans, old->spans, (size_t)old->parts * sizeof *old->spans);
    }
    return subdomain;
}

tw_subdomain *tw_subdomain_blocks(const tw_band_system *system, tw_pool *pool) {
    const tw_partition *partition = &system->part->partition;
    tw_subdomain model = {.ranks = system->part->ranks};
    int own[TW_AXES];
    tw_partition_place(partition, tw_ranks_own(model.ranks), own);
    for (int axis = 0; axis < TW_AXES; axis++)
        model.axes[axis] = (tw_division){.parts = partition->parts[axis],
                                         .place = own[axis],
                                         .length = system->length[axis],
                                         .periodic = system->periodic[axis]};
    tw_subdomain *subdomain = new_subdomain(model, pool);
    for (int axis = 0; subdomain && axis < TW_AXES; axis++)
        for (int place[TW_AXES] = {0}; place[axis] < partition->parts[axis]; place[axis]++)
            subdomain->axes[axis].cuts[place[axis] + 1] =
                tw_system_rows_of(system, tw_partition_number(partition, place)).hi[axis];
    return subdomain;
}

/* An empty block gets the subdomain of one point, so that no operation meets an empty grid. */
static tw_span span_around(const tw_division *division, int place, int64_t depth) {
    int64_t length = division->length, first = tw_min(division->cuts[place], length - 1);
    int64_t lo = first - depth, hi = tw_max(division->cuts[place + 1], first + 1) + depth;
    if (!division->periodic || (lo >= 0 && hi <= length))
        return (tw_span){{tw_max(lo, 0) / 2 * 2}, {tw_min(tw_round_up(hi, 2), length)}};
    int64_t gap = tw_round_up(tw_wrap(hi, length), 2), resumes = tw_wrap(lo, length) / 2 * 2;
    if (hi - lo >= length || gap >= resumes) return (tw_span){{0}, {length}};
    return (tw_span){{0, resumes}, {gap, length}};
}

tw_subdomain *tw_subdomain_widen(const tw_subdomain *subdomain, int sweeps, const int reach[TW_AXES], tw_pool *pool) {
    tw_subdomain *wide = copy_subdomain(subdomain, pool);
    if (!wide) return NULL;
    wide->sweeps = sweeps;
    for (int axis = 0; axis < TW_AXES; axis++)
        for (int place = 0; place < wide->axes[axis].parts; place++)
            wide->axes[axis].spans[place] = span_around(&wide->axes[axis], place, sweeps * tw_max(1, reach[axis]));
    return wide;
}

tw_subdomain *tw_subdomain_whole(const tw_subdomain *subdomain, tw_pool *pool) {
    tw_subdomain *whole = copy_subdomain(subdomain, pool);
    if (!whole) return NULL;
    whole->is_whole = true;
    for (tw_division *division = whole->axes; division < whole->axes + TW_AXES; division++)
        for (int place = 0; place < division->parts; place++)
            division->spans[place] = (tw_span){{0}, {division->length}};
    return whole;
}

tw_subdomain *tw_subdomain_alone(const tw_subdomain *subdomain, tw_pool *pool) {
    tw_subdomain *alone = tw_subdomain_whole(subdomain, pool);
    if (!alone) return NULL;
    alone->ranks = NULL;
    for (tw_division *division = alone->axes; division < alone->axes + TW_AXES; division++) {
        division->parts = 1;
        division->place = 0;
        division->cuts[1] = division->length;
    }
    return alone;
}

static void halve(int64_t *indices, int count) {
    for (int i = 0; i < count; i++) indices[i] = (indices[i] + 1) / 2;
}

tw_subdomain *tw_subdomain_halve(const tw_subdomain *subdomain, int axis, tw_pool *pool) {
    tw_subdomain *half = copy_subdomain(subdomain, pool);
    if (!half) return NULL;
    tw_division *division = &half->axes[axis];
    halve(&division->length, 1);
    halve(division->cuts, division->parts + 1);
    for (int place = 0; place < division->parts; place++) {
        halve(division->spans[place].lo, 2);
        halve(division->spans[place].hi, 2);
    }
    return half;
}

int64_t tw_division_local(const tw_division *division, int64_t global) {
    const tw_span *span = &division->spans[division->place];
    bool is_past_gap = span->hi[1] > 0 && global >= span->lo[1];
    return global - span->lo[0] - (is_past_gap ? span->lo[1] - span->hi[0] : 0);
}

int64_t tw_division_global(const tw_division *division, int64_t local) {
    const tw_span *span = &division->spans[division->place];
    int64_t global = span->lo[0] + local;
    return global < span->hi[0] ? global : global + span->lo[1] - span->hi[0];
}
