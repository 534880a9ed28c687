/* Moments and sites: when and where a term is lowered. */
#include "scheme/lowering.h"

static size_t moment_size(const tw_lowering *l) {
    return sizeof(tw_moment) + 2 * (size_t)l->count * sizeof(tw_binding);
}

tw_moment *tw_moment_draft(tw_lowering *l, const tw_moment *from) {
    return from ? tw_unit_copy(l->unit, from, moment_size(l)) : tw_unit_allocate(l->unit, moment_size(l));
}

const tw_moment *tw_moment_fix(tw_lowering *l, const tw_moment *draft) {
    return tw_table_intern(l->unit, &l->moments, draft, moment_size(l));
}

const tw_moment *tw_moment_at(tw_lowering *l, const tw_moment *moment, const tw_node *time) {
    const void *key[] = {moment, time};
    const void **known = tw_table_slot(l->unit, &l->moments, key, sizeof key);
    if (*known) return *known;
    tw_moment *draft = tw_moment_draft(l, moment);
    draft->time = time;
    for (int v = 0; v < l->count; v++) draft->bindings[v].wall_time = time;
    return *known = tw_moment_fix(l, draft);
}

const tw_moment *tw_moment_with(tw_lowering *l, const tw_moment *moment, int index, tw_binding binding) {
    tw_moment *draft = tw_moment_draft(l, moment);
    draft->bindings[index] = binding;
    return tw_moment_fix(l, draft);
}

const tw_site *tw_site_fix(tw_lowering *l, tw_site site) {
    return tw_table_intern(l->unit, &l->sites, &site, sizeof site);
}

const tw_site *tw_site_for(tw_lowering *l, tw_place place, const tw_box *box, unsigned parity) {
    return tw_site_fix(l, (tw_site){.place = place, .box = *box, .parity = parity});
}

const tw_site *tw_site_part(tw_lowering *l, const tw_site *site, int axis, int64_t lo, int64_t hi) {
    tw_site part = *site;
    part.box.lo[axis] = lo;
    part.box.hi[axis] = hi;
    return tw_site_fix(l, part);
}

const tw_site *tw_site_at(tw_lowering *l, const tw_site *site, const tw_moment *moment) {
    tw_site moved = *site;
    moved.place.moment = moment;
    moved.differentiated = 0;
    return tw_site_fix(l, moved);
}

const tw_node *tw_except_at(tw_lowering *l, const tw_site *site, int axis, int64_t index, const tw_node *special,
                            const tw_node *usual) {
    const tw_box *slab = &tw_site_part(l, site, axis, index, index + 1)->box;
    return tw_where(l->graph, tw_region(&l->builder, slab, &site->box), special, usual);
}
