/* Lowering a term: the dispatch, and the leaves. */
#include "scheme/space/space.h"

/* A loop that is one point wide knows its index. */
const tw_node *tw_loop_index(tw_lowering *l, const tw_site *site, int axis, int64_t offset) {
    if (site->box.hi[axis] - site->box.lo[axis] > 1) return tw_index_node(l->graph, axis, offset);
    return tw_constant(l->graph, (double)(site->box.lo[axis] + offset));
}

/* The loop index plus half of `halves`. */
static const tw_node *half_index(tw_lowering *l, const tw_site *site, int axis, int64_t halves) {
    return tw_plus(l->graph, tw_loop_index(l, site, axis, halves >> 1), halves & 1 ? 0.5 : 0);
}

const tw_node *tw_load_binding(tw_lowering *l, const tw_binding *binding) {
    return binding->scalar ? binding->scalar : tw_load_value(&l->builder, (int)binding->value, NULL);
}

static const tw_node *with_traits(tw_lowering *l, const tw_node *leaf, unsigned traits) {
    tw_node marked = *leaf;
    marked.traits |= traits;
    return traits ? tw_node_make(l->graph, marked, 0) : leaf;
}

static const tw_node *lower_variable(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at) {
    const tw_variable *variable = tw_variable_of(l, term->id);
    unsigned unknown = term->traits & TW_UNKNOWN;
    const tw_moment *moment = unknown ? site->unknown : site->place.moment;
    const tw_binding *binding = &moment->bindings[term->id];
    if (!binding->scalar && binding->value < 0)
        tw_reject(l->unit, l->unit->at, "a wall condition needs '%s' here, before it has a value: declare it earlier",
                  variable->name);
    if (binding->scalar) return with_traits(l, binding->scalar, unknown);

    int64_t offset[TW_AXES] = {0};
    for (int axis = 0; axis < l->pde->rank; axis++) {
        if (!(variable->axes >> axis & 1)) continue;
        if ((at.q[axis] ^ variable->parity >> axis) & 1)
            return tw_interpolate(l, site, term, at, axis, variable->updated ? l->scheme->order : 2);
        offset[axis] = at.q[axis] >> 1;
    }
    for (int axis = 0; axis < l->pde->rank; axis++) {
        if (l->pde->axes[axis].periodic)
            offset[axis] %= l->pde->axes[axis].intervals;
        else if (variable->axes >> axis & 1)
            tw_check_reach(l, site, variable, axis, offset[axis]);
    }
    const tw_node *inlined = unknown && site->inlining ? tw_inline_walls(l, site, term, at) : NULL;
    return inlined ? inlined : with_traits(l, tw_load_value(&l->builder, (int)binding->value, offset), unknown);
}

static const tw_node *lower_draw(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at) {
    tw_node random = {.op = TW_RANDOM, .id = term->id, .traits = TW_UNSTEADY | TW_DRAWN};
    for (int axis = 0; axis < l->pde->rank && !site->gridless; axis++) {
        random.traits |= 1U << axis;
        random.offset[axis] = (at.q[axis] - (site->parity >> axis & 1)) >> 1;
    }
    return tw_node_make(l->graph, random, 0);
}

static const tw_node *lower_volume(tw_lowering *l, const tw_site *site, tw_offset at) {
    const tw_node *volume = tw_constant(l->graph, 1);
    for (int axis = 0; axis < l->pde->rank && !site->gridless; axis++)
        volume =
            tw_multiply(l->graph, volume,
                        tw_point_volume(l->pde, axis, at.q[axis] & 1, tw_loop_index(l, site, axis, at.q[axis] >> 1)));
    return volume;
}

static const tw_node *lower_pointwise(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at) {
    const tw_node *args[3] = {tw_lower(l, site, term->args[0], at)};
    if (term->op == TW_WHERE && args[0]->op == TW_CONSTANT)
        return tw_lower(l, site, term->args[args[0]->value != 0 ? 1 : 2], at);
    for (int i = 1; i < term->count; i++) args[i] = tw_lower(l, site, term->args[i], at);
    return tw_with_wall_fluxes(l, site, term, at, tw_apply(l->graph, (tw_op)term->op, args[0], args[1], args[2]));
}

static const tw_node *lower_dt(tw_lowering *l, const tw_site *site) {
    if (site->place.routine != l->scheme->start) return l->dt;
    const tw_node *dt = l->pde->settings.terms[TW_SET_DT], *until = l->pde->settings.terms[TW_SET_UNTIL];
    if ((dt ? dt->op != TW_CONSTANT : l->scheme->has_rates) || (until && until->op != TW_CONSTANT))
        tw_reject(l->unit, l->unit->at,
                  "an initial value can read dt only if `dt` and `until` are set to plain numbers");
    l->scheme->start_reads_dt = true;
    return l->dt;
}

static const tw_node *lower_once(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at) {
    const tw_moment *moment = site->place.moment;
    int axis = term->id;
    switch (term->op) {
    case TW_TERM_VARIABLE: return lower_variable(l, site, term, at);
    case TW_TERM_COORDINATE: return tw_coordinate(l->pde, axis, half_index(l, site, axis, at.q[axis]));
    case TW_TERM_INDEX: return half_index(l, site, axis, at.q[axis] - (site->parity >> axis & 1));
    case TW_TERM_TIME: return moment->time;
    case TW_TERM_DT: return lower_dt(l, site);
    case TW_TERM_STEP: return l->step;
    case TW_TERM_DRAW: return lower_draw(l, site, term, at);
    case TW_TERM_VOLUME: return lower_volume(l, site, at);
    case TW_TERM_SHIFT:
        for (axis = 0; axis < TW_AXES; axis++) at.q[axis] += term->offset[axis];
        return tw_lower(l, site, term->args[0], at);
    case TW_TERM_DERIVATIVE: return tw_lower_derivative(l, site, term, at);
    case TW_TERM_LAPLACE: return tw_lower_laplace(l, site, term, at);
    case TW_TERM_ADVECT: return tw_lower_advect(l, site, term, at);
    case TW_TERM_HARMONIC: return tw_lower_harmonic(l, site, term, at);
    case TW_TERM_REDUCE: return tw_lower_reduction(l, site->place, term);
    case TW_TERM_SAMPLE: return tw_lower_sample(l, site->place, term);
    case TW_TERM_DELTA: return tw_lower_delta(l, site, term, at);
    case TW_TERM_PREVIOUS:
        return tw_lower(l, tw_site_at(l, site, moment->previous ? moment->previous : moment), term->args[0], at);
    default: return lower_pointwise(l, site, term, at);
    }
}

const tw_node *tw_lower(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at) {
    if (term->op == TW_CONSTANT || term->op == TW_SEQUENCE || term->op == TW_SLOT) return term;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (!(term->traits & (1U << axis | TW_DRAWN | TW_HAS_NOISE))) at.q[axis] = 0;
    struct {
        const void *term, *site;
        tw_offset at;
    } key = {term, site, at};
    const void **known = tw_table_slot(l->unit, &l->lowered, &key, sizeof key);
    if (l->lowered.count > 8000000)
        tw_reject(l->unit, l->unit->at, "on the grid, this is over the limit of 10^6 operations");
    if (!*known) *known = lower_once(l, site, term, at);
    return *known;
}

const tw_node *tw_lower_number(tw_lowering *l, tw_place place, const tw_node *term) {
    return tw_lower(l, tw_site_fix(l, (tw_site){.place = place, .box.hi = {1, 1, 1}, .gridless = true}), term,
                    (tw_offset){{0}});
}
