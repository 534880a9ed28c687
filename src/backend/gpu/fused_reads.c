/* The second part of planning a fused kernel. It finds what each stage reads, through the boundary conditions where
 * the point is a ghost. From that come each stage's lag and margins, and the interior in which no wall matters. */
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/fused.h"

/* A special region no deeper than this counts as part of the wall. */
enum { THICKEST_WALL = 8, MOST_READS = 2048 };

/* Shrinks the interior to leave out a box, on the side that loses fewest layers. False if that is more than `most`. */
static bool exclude(tw_fused *fused, const tw_box *box, int64_t most) {
    tw_box *interior = &fused->interior;
    int64_t *bound = NULL, moved = 0;
    if (!tw_fused_meet(interior, box)) return true;
    for (int axis = 0; axis < fused->rank; axis++) {
        if (fused->grid->program->domain.periodic[axis]) continue;
        int64_t below = box->hi[axis] - interior->lo[axis], above = interior->hi[axis] - box->lo[axis];
        if (tw_min(below, above) > most) continue;
        most = tw_min(below, above);
        bound = below < above ? &interior->lo[axis] : &interior->hi[axis];
        moved = below < above ? box->hi[axis] : box->lo[axis];
    }
    if (bound) *bound = moved;
    return bound;
}

static void add_special(tw_fused *fused, const tw_box *box) {
    TW_EACH (island, fused->islands)
        if (!memcmp(island, box, sizeof *box)) return;
    if (!exclude(fused, box, THICKEST_WALL)) TW_PUSH(&fused->unit, fused->islands, *box);
}

static void read_root(tw_fused *fused, tw_fused_stage *reader, const tw_fused_stage *stage, int root,
                      const int64_t shift[TW_AXES], const tw_box *points);

/* Notes that the reader's `points` read a node at an offset. */
static void read_node(tw_fused *fused, tw_fused_stage *reader, int number, const int64_t offset[TW_AXES],
                      const tw_box *points) {
    for (; fused->nodes.items[number].kind == TW_FUSED_GHOSTS; number = fused->nodes.items[number].before) {
        const tw_fused_node *ghosts = &fused->nodes.items[number];
        const tw_fused_stage *wall = &fused->stages.items[ghosts->stage];
        tw_box readers = tw_fused_ghost_readers(wall, ghosts->store, offset);
        readers = tw_fused_used(reader, tw_box_intersect(&readers, points));
        if (tw_box_is_empty(&readers) || reader->reads.count > MOST_READS) continue;
        int64_t shift[TW_AXES];
        for (int axis = 0; axis < TW_AXES; axis++)
            shift[axis] = offset[axis] - wall->task->stores.items[ghosts->store].offset[axis];
        if (!reader->routine) exclude(fused, &readers, TW_UNBOUNDED);
        read_root(fused, reader, wall, ghosts->store, shift, &readers);
    }
    fused->nodes.items[number].is_read = true;
    if (fused->nodes.items[number].kind == TW_FUSED_TABLE) return;
    tw_fused_read read = {number, {(int)offset[0], (int)offset[1], (int)offset[2]}};
    TW_EACH (other, reader->reads)
        if (!memcmp(other, &read, sizeof read)) return;
    TW_PUSH(&fused->unit, reader->reads, read);
}

static void mark_needed(const tw_formula *formula, int instruction, bool *is_needed) {
    if (is_needed[instruction]) return;
    const tw_instruction *step = &formula->code[instruction];
    is_needed[instruction] = true;
    for (int i = 0; i < step->node->count && !tw_is_uniform(step->node); i++)
        mark_needed(formula, step->args[i], is_needed);
}

static void read_formula(tw_fused *fused, tw_fused_stage *reader, const tw_fused_stage *stage, int variant, int root,
                         const int64_t shift[TW_AXES], const tw_box *points) {
    const tw_formula *formula = &stage->task->formulas[variant];
    bool *is_needed = TW_NEW(&fused->unit, bool, formula->count + 1);
    int length = 0;
    mark_needed(formula, formula->roots[root], is_needed);
    for (int i = 0; i < formula->count; i++) {
        const tw_instruction *step = &formula->code[i];
        if (!is_needed[i] || tw_is_uniform(step->node)) continue;
        length++;
        if (step->node->op != TW_LOAD) continue;
        int64_t offset[TW_AXES];
        for (int axis = 0; axis < TW_AXES; axis++) offset[axis] = shift[axis] + step->node->offset[axis];
        read_node(fused, reader, stage->sources[step->source], offset, points);
    }
    if (stage == reader) return;
    fused->wall_length += length;
    fused->longest_wall = (int)tw_max(fused->longest_wall, length);
}

/* Notes that the reader's `points` evaluate one root of a stage, at `shift` from themselves. */
static void read_root(tw_fused *fused, tw_fused_stage *reader, const tw_fused_stage *stage, int root,
                      const int64_t shift[TW_AXES], const tw_box *points) {
    tw_box hull = {0};
    read_formula(fused, reader, stage, TW_INTERIOR, root, shift, points);
    TW_EACH (peeled, stage->task->peeled) {
        tw_box part = tw_fused_moved(*peeled, shift, -1);
        part = tw_box_intersect(&part, points);
        if (tw_box_is_empty(&part)) continue;
        if (stage == reader && !reader->routine) add_special(fused, &part);
        hull = tw_box_is_empty(&hull) ? part : tw_box_hull(&hull, &part);
    }
    if (!tw_box_is_empty(&hull)) read_formula(fused, reader, stage, TW_PEELED, root, shift, &hull);
}

static bool is_result_of(const tw_fused_stage *stage, int node) {
    return node >= stage->first_node && node < stage->first_node + stage->task->stores.count;
}

/* The most axes along which one of the reader's loads of the stage's results is offset, or -1 if it has none. */
static int axes_of_loads(const tw_fused_stage *reader, const tw_fused_stage *stage) {
    int most = -1;
    for (int variant = 0; variant < TW_VARIANTS; variant++) {
        const tw_formula *formula = &reader->task->formulas[variant];
        for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++) {
            const tw_node *node = step->node;
            if (node->op != TW_LOAD || tw_is_uniform(node)) continue;
            if (is_result_of(stage, reader->sources[step->source]))
                most = (int)tw_max(most, !!node->offset[0] + !!node->offset[1] + !!node->offset[2]);
        }
    }
    return most;
}

/* A stage of shared terms extends over the ghosts of its readers, corners included. The corners would need ghosts of
 * ghosts, by the thousand under a wide stencil, but readers that keep to the axes never use them. */
static tw_box core_of(const tw_fused *fused, const tw_fused_stage *stage) {
    tw_box core = {0};
    TW_EACH (state, fused->states)
        if (is_result_of(stage, state->result)) return stage->box;
    TW_EACH (node, fused->nodes)
        if (is_result_of(stage, node->before)) return stage->box;
    for (const tw_fused_stage *reader = stage + 1; reader < fused->stages.items + fused->stages.count; reader++) {
        int axes = axes_of_loads(reader, stage);
        if (axes < 0) continue;
        if (axes > 1 || reader->fills_ghosts) return stage->box;
        core = tw_box_is_empty(&core) ? reader->box : tw_box_hull(&core, &reader->box);
    }
    return tw_box_is_empty(&core) ? stage->box : core;
}

static void find_reads(tw_fused *fused, tw_fused_stage *stage) {
    static const int64_t centre[TW_AXES] = {0};
    stage->core = core_of(fused, stage);
    if (!stage->is_bulk && !stage->routine) add_special(fused, &stage->box);
    for (int root = 0; root < stage->task->formulas[TW_INTERIOR].root_count; root++)
        read_root(fused, stage, stage, root, centre, &stage->box);
    for (int i = 0; i < stage->task->stores.count; i++) {
        const tw_fused_node *node = &fused->nodes.items[stage->first_node + i];
        if (node->before >= 0 && (node->kept.count || !stage->is_bulk))
            read_node(fused, stage, node->before, centre, &stage->box);
        TW_EACH (kept, node->kept) add_special(fused, kept);
    }
}

/* What goes from one thread to another through shared memory arrives a plane later. An input is there already. */
static int lag_for(const tw_fused *fused, const tw_fused_read *read) {
    const tw_fused_node *node = &fused->nodes.items[read->node];
    return node->lag + read->offset[0] + (tw_fused_is_shared(fused, read) && node->kind == TW_FUSED_COMPUTED);
}

/* A streaming kernel loads its inputs with the points round the tile that it reads, except those that it shuffles. */
static bool has_halo(const tw_fused *fused, const tw_fused_node *node, int axis) {
    return node->kind == TW_FUSED_INPUT && !fused->shape.is_resident &&
           (axis == fused->row_axis || (axis == fused->lane_axis && !fused->shape.shuffles));
}

static void place_stage(tw_fused *fused, tw_fused_stage *stage) {
    TW_EACH (read, stage->reads) {
        const tw_fused_node *node = &fused->nodes.items[read->node];
        if (!fused->shape.is_resident) stage->lag = (int)tw_max(stage->lag, lag_for(fused, read));
        for (int axis = 0; axis < fused->rank; axis++) {
            if (has_halo(fused, node, axis)) continue;
            int *margin = stage->margin[axis];
            margin[0] = (int)tw_max(margin[0], node->margin[axis][0] - read->offset[axis]);
            margin[1] = (int)tw_max(margin[1], node->margin[axis][1] + read->offset[axis]);
        }
    }
    for (int i = 0; i < stage->task->stores.count; i++) {
        fused->nodes.items[stage->first_node + i].lag = stage->lag;
        memcpy(fused->nodes.items[stage->first_node + i].margin, stage->margin, sizeof stage->margin);
    }
    fused->longest_lag = (int)tw_max(fused->longest_lag, stage->lag);
}

static bool is_steady(const tw_fused *fused, int node) {
    return !(fused->grid->program->buffers.items[fused->nodes.items[node].buffer].traits & TW_UNSTEADY);
}

/* Inputs, and stages that read nothing that changes, come as late as their readers allow. Otherwise they would wait
 * in registers. */
static void postpone(tw_fused *fused) {
    int *slack = TW_NEW(&fused->unit, int, fused->nodes.count);
    for (int n = 0; n < fused->nodes.count; n++) slack[n] = TW_UNBOUNDED;
    for (tw_fused_stage *stage = fused->stages.items + fused->stages.count; stage-- > fused->stages.items;) {
        bool reads_only_steady = true;
        int later = stage->task->stores.count ? TW_UNBOUNDED : 0;
        if (stage->fills_ghosts) continue;
        TW_EACH (read, stage->reads) reads_only_steady &= is_steady(fused, read->node);
        for (int i = 0; i < stage->task->stores.count; i++) later = (int)tw_min(later, slack[stage->first_node + i]);
        if (later == TW_UNBOUNDED || !reads_only_steady) later = 0;
        stage->lag += later;
        fused->longest_lag = (int)tw_max(fused->longest_lag, stage->lag);
        for (int i = 0; i < stage->task->stores.count; i++) fused->nodes.items[stage->first_node + i].lag += later;
        TW_EACH (read, stage->reads)
            slack[read->node] = (int)tw_min(slack[read->node], stage->lag - lag_for(fused, read));
    }
    for (int n = 0; n < fused->nodes.count; n++)
        if (fused->nodes.items[n].kind == TW_FUSED_INPUT && slack[n] < TW_UNBOUNDED)
            fused->nodes.items[n].lag = slack[n];
}

/* Each warp of a pipeline runs the same text, so it must hand on all its results with one delay. */
static void place_results(tw_fused *fused) {
    tw_fused_node *nodes = fused->nodes.items;
    TW_EACH (state, fused->states) {
        if (state->is_output) nodes[state->result].is_read = true;
        fused->delay = (int)tw_max(fused->delay, nodes[state->result].lag - nodes[state->input].lag);
    }
    TW_EACH (state, fused->states) {
        state->lag = fused->shape.pipeline > 1 ? fused->delay + nodes[state->input].lag : nodes[state->result].lag;
        fused->longest_lag = (int)tw_max(fused->longest_lag, state->lag);
    }
}

static bool is_state(const tw_fused *fused, int node) {
    TW_EACH (state, fused->states)
        if (state->input == node) return true;
    return false;
}

const char *tw_fused_find_reads(tw_fused *fused) {
    fused->interior = tw_fused_unbounded(fused, (tw_box){.hi = {1, 1, 1}});
    for (int axis = 0; axis < fused->rank; axis++)
        fused->interior.hi[axis] = tw_max(fused->interior.hi[axis], fused->grid->program->domain.intervals[axis]);
    TW_EACH (stage, fused->stages) {
        if (stage->fills_ghosts) continue;
        find_reads(fused, stage);
        if (stage->reads.count > MOST_READS) return "the step is too long for one kernel";
        place_stage(fused, stage);
    }
    if (!fused->shape.is_resident) postpone(fused);
    place_results(fused);
    for (int n = 0; n < fused->nodes.count; n++)
        if (tw_fused_is_loaded(&fused->nodes.items[n]) && !is_state(fused, n))
            return "the step reads an array that an earlier routine left behind";
    return NULL;
}
