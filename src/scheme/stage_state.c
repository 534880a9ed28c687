/* Stage states and loop contexts, which say when and where a term is lowered. Both are interned, so that their
 * addresses can key the memo of lowered terms. */
#include "scheme/lowering.h"

static size_t state_size(const tw_lowering *l) {
    return sizeof(tw_stage_state) + 2 * (size_t)l->count * sizeof(tw_binding);
}

tw_stage_state *tw_state_draft(tw_lowering *l, const tw_stage_state *from) {
    return from ? tw_unit_copy(l->unit, from, state_size(l)) : tw_unit_allocate(l->unit, state_size(l));
}

const tw_stage_state *tw_state_intern(tw_lowering *l, const tw_stage_state *draft) {
    return tw_table_intern(l->unit, &l->states, draft, state_size(l));
}

const tw_stage_state *tw_state_at(tw_lowering *l, const tw_stage_state *state, const tw_node *time) {
    const void *key[] = {state, time};
    const void **known = tw_table_slot(l->unit, &l->states, key, sizeof key);
    if (*known) return *known;
    tw_stage_state *draft = tw_state_draft(l, state);
    draft->time = time;
    for (int v = 0; v < l->count; v++) draft->bindings[v].boundary_time = time;
    *known = tw_state_intern(l, draft);
    return *known;
}

const tw_stage_state *tw_state_with(tw_lowering *l, const tw_stage_state *state, int index, tw_binding binding) {
    tw_stage_state *draft = tw_state_draft(l, state);
    draft->bindings[index] = binding;
    return tw_state_intern(l, draft);
}

const tw_loop_context *tw_loop_intern(tw_lowering *l, tw_loop_context loop) {
    return tw_table_intern(l->unit, &l->loops, &loop, sizeof loop);
}

const tw_loop_context *tw_loop_for(tw_lowering *l, tw_insertion_point insertion, const tw_box *box, unsigned parity) {
    return tw_loop_intern(l, (tw_loop_context){.insertion = insertion, .box = *box, .parity = parity});
}

const tw_loop_context *tw_loop_part(tw_lowering *l, const tw_loop_context *loop, int axis, int64_t lo, int64_t hi) {
    tw_loop_context part = *loop;
    part.box.lo[axis] = lo;
    part.box.hi[axis] = hi;
    return tw_loop_intern(l, part);
}

const tw_loop_context *tw_loop_at(tw_lowering *l, const tw_loop_context *loop, const tw_stage_state *state) {
    tw_loop_context moved = *loop;
    moved.insertion.state = state;
    moved.differentiated = 0;
    return tw_loop_intern(l, moved);
}

const tw_node *tw_except_at(tw_lowering *l, const tw_loop_context *loop, int axis, int64_t index,
                            const tw_node *special, const tw_node *usual) {
    const tw_box *slab = &tw_loop_part(l, loop, axis, index, index + 1)->box;
    return tw_where(l->graph, tw_region(&l->builder, slab, &loop->box), special, usual);
}
