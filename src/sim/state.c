/* Saving a simulation's state in memory, and going back to it. */
#include <stdlib.h>
#include <string.h>

#include "sim/simulation.h"

static size_t slot_bytes(const tw_simulation *sim) {
    return (size_t)sim->scheme->state_slots * sizeof(double);
}

static size_t binding_bytes(const tw_simulation *sim) {
    return (size_t)sim->grid.program->buffers.count * sizeof(int);
}

void tw_mark_state(const tw_simulation *sim, tw_mark *mark) {
    memcpy(mark->slots, sim->slots, slot_bytes(sim));
    memcpy(mark->binding, sim->grid.binding, binding_bytes(sim));
    mark->steps = sim->steps;
    mark->control = sim->control;
}

void tw_return_to_mark(tw_simulation *sim, const tw_mark *mark) {
    memcpy(sim->slots, mark->slots, slot_bytes(sim));
    memcpy(sim->grid.binding, mark->binding, binding_bytes(sim));
    sim->steps = mark->steps;
    sim->control = mark->control;
}

/* The points that this rank holds of a carried array that steps change. Empty for any other. */
static tw_box changing_points(const tw_simulation *sim, const tw_carried *carried) {
    if (carried->value < 0 || !sim->pde->variables.items[carried->variable].updated) return (tw_box){0};
    return tw_grid_held(&sim->grid, carried->value, tw_ranks_own(sim->grid.part.ranks));
}

static tw_array packed_like(void *data, const tw_array *array) {
    return tw_array_packed(data, array->type, array->rank, array->shape);
}

static tw_status copy_out(tw_simulation *sim, tw_saved_state *snapshot, tw_error *error) {
    snapshot->mark.slots = malloc(slot_bytes(sim));
    snapshot->mark.binding = malloc(binding_bytes(sim) + 1);
    snapshot->arrays = calloc((size_t)sim->scheme->carried.count + 1, sizeof *snapshot->arrays);
    if (!snapshot->mark.slots || !snapshot->mark.binding || !snapshot->arrays) return tw_fail_memory(error);
    tw_mark_state(sim, &snapshot->mark);
    for (int i = 0; i < sim->scheme->carried.count; i++) {
        const tw_carried *carried = &sim->scheme->carried.items[i];
        tw_box box = changing_points(sim, carried);
        if (tw_box_is_empty(&box)) continue;
        tw_array points = tw_grid_look(&sim->grid, carried->value, &box);
        snapshot->arrays[i] = malloc((size_t)tw_box_count(&box) * tw_type_size(points.type));
        if (!snapshot->arrays[i]) return tw_fail_memory(error);
        tw_array copy = packed_like(snapshot->arrays[i], &points);
        tw_array_copy(&points, &copy);
    }
    return tw_grid_check(&sim->grid, error);
}

tw_status tw_state_save(tw_simulation *sim, tw_saved_state *snapshot, tw_error *error) {
    *snapshot = (tw_saved_state){0};
    TW_TRY(tw_flush(sim, error));
    return tw_ranks_agree(sim->grid.part.ranks, "a snapshot", 0, copy_out(sim, snapshot, error), error);
}

/* Steps that failed may be left in the queue, and are no longer of interest. */
tw_status tw_state_restore(tw_simulation *sim, const tw_saved_state *snapshot, tw_error *error) {
    tw_flush(sim, NULL);
    tw_return_to_mark(sim, &snapshot->mark);
    for (int i = 0; i < sim->scheme->carried.count; i++) {
        const tw_carried *carried = &sim->scheme->carried.items[i];
        tw_box box = changing_points(sim, carried);
        if (tw_box_is_empty(&box)) continue;
        tw_array points = tw_grid_view(&sim->grid, carried->value, &box);
        tw_array copy = packed_like(snapshot->arrays[i], &points);
        tw_array_copy(&copy, &points);
    }
    return tw_simulation_prepare(sim, 1, error);
}

void tw_state_release(const tw_simulation *sim, tw_saved_state *snapshot) {
    for (int i = 0; snapshot->arrays && i < sim->scheme->carried.count; i++) free(snapshot->arrays[i]);
    free(snapshot->arrays);
    free(snapshot->mark.slots);
    free(snapshot->mark.binding);
}
