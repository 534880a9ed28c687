/* One rank's block of a grid (the domain decomposition). Its arrays cover only the block and the halo round it, but
 * keep the indices of the whole grid, so that no formula, box or random number depends on the partition. */
#include "grid/grid.h"

static int64_t widest_read(const tw_program *program, int axis) {
    int64_t radius = 0;
    TW_EACH (task, program->tasks)
        TW_EACH (access, (*task)->accesses) radius = tw_max(radius, tw_max(access->hi[axis], -access->lo[axis]));
    return radius;
}

/* A halo comes from the next block alone, and stays out of the margin in which that block's boundary condition is
 * worked out. */
static int64_t thinnest_block(const tw_program *program, int axis) {
    return tw_max(1, widest_read(program, axis) + program->margin[axis]);
}

static bool find_partition(const tw_grid *grid, int count, tw_partition *partition) {
    int64_t thinnest[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) thinnest[axis] = thinnest_block(grid->program, axis);
    *partition = grid->part.partition;
    return tw_partition_choose(partition, count, thinnest);
}

int64_t tw_grid_deepest_halo(const tw_grid *grid, int axis) {
    const tw_partition *partition = &grid->part.partition;
    return partition->points[axis] / partition->parts[axis] - grid->program->margin[axis];
}

int tw_grid_most_ranks(const tw_grid *grid, int count) {
    tw_partition partition;
    int64_t most = 1;
    for (int axis = 0; axis < TW_AXES; axis++)
        most = tw_min(count, most * tw_max(1, tw_min(count, grid->part.partition.points[axis] /
                                                                thinnest_block(grid->program, axis))));
    count = (int)most;
    while (!find_partition(grid, count, &partition)) count--;
    return count;
}

tw_status tw_grid_cut(tw_grid *grid, tw_ranks *ranks, int count, tw_error *error) {
    tw_partition partition;
    if (!find_partition(grid, count, &partition))
        return tw_fail(error, TW_INPUT,
                       "this grid cannot be cut for %d ranks, since a block would be thinner than the stencil's halo: "
                       "use %d",
                       count, tw_grid_most_ranks(grid, count));
    grid->part = (tw_part){count > 1 ? ranks : NULL, partition, tw_partition_owned(&partition, tw_ranks_own(ranks))};
    for (int axis = 0; axis < TW_AXES; axis++)
        if (tw_part_is_cut(&grid->part, axis))
            grid->halo[axis] = tw_max(grid->halo[axis], widest_read(grid->program, axis));
    return TW_OK;
}

bool tw_grid_is_cut(const tw_grid *grid) {
    return tw_partition_count(&grid->part.partition) > 1;
}

tw_domain tw_grid_domain(const tw_grid *grid) {
    const tw_partition *partition = &grid->part.partition;
    tw_domain domain = grid->program->domain;
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (!tw_part_is_cut(&grid->part, axis)) continue;
        domain.intervals[axis] = (partition->points[axis] + partition->parts[axis] - 1) / partition->parts[axis];
        domain.periodic[axis] = false;
    }
    return domain;
}

/* Rows start where they would be aligned in the whole grid. */
tw_box tw_grid_window(const tw_grid *grid) {
    tw_domain domain = tw_grid_domain(grid);
    tw_box window = {.hi = {1, 1, 1}};
    for (int axis = 0; axis < domain.rank; axis++) {
        bool is_cut = tw_part_is_cut(&grid->part, axis);
        int64_t line = is_cut && axis == domain.rank - 1 ? tw_grid_line(grid) : 1;
        window.lo[axis] = is_cut ? tw_max(grid->part.owned.lo[axis], 0) / line * line : 0;
        window.hi[axis] = window.lo[axis] + domain.intervals[axis] + line - 1;
    }
    return window;
}

static tw_box clipped(const tw_grid *grid, tw_box box, const tw_box *owned, unsigned axes) {
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (!tw_part_is_cut(&grid->part, axis) || !(axes >> axis & 1)) continue;
        box.lo[axis] = tw_max(box.lo[axis], owned->lo[axis]);
        box.hi[axis] = tw_max(box.lo[axis], tw_min(box.hi[axis], owned->hi[axis]));
    }
    return box;
}

tw_box tw_grid_own_along(const tw_grid *grid, const tw_box *box, unsigned axes) {
    return clipped(grid, *box, &grid->part.owned, axes);
}

tw_box tw_grid_own(const tw_grid *grid, const tw_box *box) {
    return tw_grid_own_along(grid, box, TW_VARIES);
}

tw_box tw_grid_held(const tw_grid *grid, int value, int rank) {
    const tw_value *whole = &grid->program->values.items[value];
    if (!tw_grid_is_cut(grid)) return whole->extent;
    tw_box owned = tw_partition_owned(&grid->part.partition, rank);
    return clipped(grid, whole->extent, &owned, whole->form.traits);
}

bool tw_grid_speaks_for(const tw_grid *grid, int value, int rank) {
    int place[TW_AXES] = {0};
    if (tw_grid_is_cut(grid)) tw_partition_place(&grid->part.partition, rank, place);
    for (int axis = 0; axis < TW_AXES; axis++)
        if (place[axis] && !(grid->program->values.items[value].form.traits >> axis & 1)) return false;
    return true;
}

bool tw_grid_has_neighbour(const tw_grid *grid, int axis, int side) {
    return tw_part_is_cut(&grid->part, axis) &&
           tw_partition_neighbour(&grid->part.partition, tw_ranks_own(grid->part.ranks), axis, side) >= 0;
}
