/* Lists the tiles of a fused kernel, one for each block. A column of tiles along the first axis is cut into chunks.
 * Each chunk streams through some planes more than it owns, and the last wave of blocks may leave multiprocessors
 * idle, so the number of chunks is the one that makes the sum of those losses least. */
#include <math.h>
#include <stdlib.h>

#include "backend/gpu/fused.h"

enum { MOST_WAVES = 12 };

/* Roughly what a plane costs, against one in the interior, if it meets a side wall, or a source or a receiver. */
static const double side_cost = 1.1, side_cost_3d = 1.3, island_cost = 3;

static int column_count(const tw_fused *fused) {
    return fused->tiles[0].count * fused->tiles[1].count * fused->tiles[2].count;
}

static int origin_along(const tw_fused *fused, int axis, int column) {
    if (axis < 0) return 0;
    const tw_fused_tiling *tiles = &fused->tiles[axis];
    int lanes = fused->tiles[fused->lane_axis].count;
    return (int)tiles->origin + tiles->stride * (axis == fused->lane_axis ? column % lanes : column / lanes);
}

static double share_of_planes(const tw_box *column, const tw_box *box) {
    tw_box both = tw_box_intersect(column, box);
    return tw_box_is_empty(&both) ? 0 : (double)(both.hi[0] - both.lo[0]) / (double)(column->hi[0] - column->lo[0]);
}

/* On three axes the columns at the walls are cut like the rest, so that neighbours read their overlap together and the
 * cache serves it. */
static double cost_of(const tw_fused *fused, int column) {
    tw_box box = fused->cover;
    for (int axis = 1; axis < fused->rank; axis++) {
        box.lo[axis] = origin_along(fused, axis, column);
        box.hi[axis] = box.lo[axis] + fused->tiles[axis].size;
    }
    bool is_side = box.lo[1] < fused->interior.lo[1] || box.hi[1] > fused->interior.hi[1];
    double share = 0, cost = is_side && fused->rank == 2 ? side_cost : 1;
    TW_EACH (island, fused->islands) share += share_of_planes(&box, island);
    TW_EACH (receiver, fused->receivers) share += share_of_planes(&box, &receiver->box);
    return share > 0.1 ? island_cost : cost;
}

/* The planes that a block streams through besides its own. */
static int filling(const tw_fused *fused) {
    return fused->tiles[0].margin[0] + fused->longest_lag + fused->shape.ahead * fused->batch +
           (fused->shape.pipeline - 1) * (fused->delay + fused->batch);
}

/* The points whose results do not depend on a halo. */
static tw_box away_from_halos(const tw_fused *fused) {
    const tw_grid *grid = fused->grid;
    tw_box box = fused->cover;
    for (int axis = 0; axis < fused->rank; axis++) {
        if (!tw_part_is_cut(&grid->part, axis)) continue;
        if (tw_grid_has_neighbour(grid, axis, 0)) box.lo[axis] = grid->part.owned.lo[axis] + grid->halo[axis];
        if (tw_grid_has_neighbour(grid, axis, 1)) box.hi[axis] = grid->part.owned.hi[axis] - grid->halo[axis];
    }
    return box;
}

static bool is_inner_column(const tw_fused *fused, const tw_box *inner, int column) {
    bool is_inner = !tw_box_is_empty(inner);
    for (int axis = 1; axis < fused->rank; axis++) {
        int64_t first = origin_along(fused, axis, column) + fused->tiles[axis].margin[0];
        int64_t end = tw_min(first + fused->tiles[axis].stride, fused->cover.hi[axis]);
        is_inner &= first >= inner->lo[axis] && end <= inner->hi[axis];
    }
    return is_inner;
}

/* The planes of a column that belong to a part of the block. They are at most two ranges, which may be empty. */
typedef struct ranges {
    int64_t first[2], length[2];
} ranges;

static ranges planes_in(const tw_fused *fused, tw_fused_part part, int column) {
    int64_t first = fused->cover.lo[0], end = fused->cover.hi[0];
    ranges whole = {{first}, {end - first}};
    if (part == TW_FUSED_WHOLE) return whole;
    tw_box inner = away_from_halos(fused);
    if (!is_inner_column(fused, &inner, column)) return part == TW_FUSED_SHELL ? whole : (ranges){0};
    if (part == TW_FUSED_INNER) return (ranges){{inner.lo[0]}, {inner.hi[0] - inner.lo[0]}};
    return (ranges){{first, inner.hi[0]}, {inner.lo[0] - first, end - inner.hi[0]}};
}

/* Gives each range of planes `density` chunks for each unit of its cost. */
static int cut(const tw_fused *fused, tw_fused_part part, double density, tw_fused_tile *tiles, double *longest) {
    int count = 0;
    *longest = 0;
    for (int column = 0; column < column_count(fused); column++) {
        ranges planes = planes_in(fused, part, column);
        double cost = cost_of(fused, column);
        for (int i = 0; i < TW_COUNT(planes.first); i++) {
            int64_t first = planes.first[i], length = planes.length[i];
            if (length <= 0) continue;
            int64_t chunks = tw_max(1, tw_min(length, (int64_t)(density * cost * (double)length + 1e-6)));
            *longest = fmax(*longest, cost * ((double)tw_blocks_for(length, chunks) + filling(fused)));
            for (int64_t chunk = 0; tiles && chunk < chunks; chunk++)
                tiles[count + chunk] = (tw_fused_tile){
                    (int)(first + length * chunk / chunks), (int)(first + length * (chunk + 1) / chunks),
                    origin_along(fused, fused->row_axis, column), origin_along(fused, fused->lane_axis, column)};
            count += (int)chunks;
        }
    }
    return count;
}

static int in_memory_order(const void *first, const void *second) {
    const tw_fused_tile *a = first, *b = second;
    if (a->first != b->first) return a->first - b->first;
    return a->row != b->row ? a->row - b->row : a->cell - b->cell;
}

static int list_resident(const tw_fused *fused, int slots, tw_fused_tile *tiles, double *planes) {
    int count = column_count(fused);
    for (int i = 0; tiles && i < count; i++)
        tiles[i] =
            (tw_fused_tile){0, 1, origin_along(fused, fused->row_axis, i), origin_along(fused, fused->lane_axis, i)};
    if (planes) *planes = tw_blocks_for(count, slots);
    return count;
}

static bool has_side_walls(const tw_fused *fused) {
    const bool *periodic = fused->grid->program->domain.periodic;
    return !periodic[1] || !periodic[2];
}

/* Columns that fill all the waves need no cutting. There may be millions, so they are counted without a visit. */
static int count_whole_columns(const tw_fused *fused, int slots, double *planes) {
    int64_t length = fused->cover.hi[0] - fused->cover.lo[0];
    if (planes) *planes = (double)tw_blocks_for(column_count(fused), slots) * (double)(length + filling(fused));
    return column_count(fused);
}

int tw_fused_list_tiles(const tw_fused *fused, tw_fused_part part, int slots, tw_fused_tile *tiles, double *planes) {
    if (fused->shape.is_resident) return part == TW_FUSED_INNER ? 0 : list_resident(fused, slots, tiles, planes);
    int most_waves = part == TW_FUSED_WHOLE && column_count(fused) > MOST_WAVES * slots ? 0 : MOST_WAVES;
    if (!most_waves && !tiles) return count_whole_columns(fused, slots, planes);
    double total = 0, best = 0, least = INFINITY, longest = 0;
    for (int column = 0; column < column_count(fused); column++) {
        ranges own = planes_in(fused, part, column);
        total += cost_of(fused, column) * (double)(own.length[0] + own.length[1]);
    }
    /* The last wave lasts as long as its slowest tile, which on three axes is one at a wall. */
    double straggler = fused->rank == 3 && has_side_walls(fused) ? side_cost_3d - 1 : 0;
    for (int waves = 1; waves <= most_waves && total > 0; waves++) {
        double density = (double)waves * slots / total;
        int count = cut(fused, part, density, NULL, &longest);
        double time = (tw_blocks_for(count, slots) + straggler) * longest;
        if (time >= least) continue;
        least = time;
        best = density;
    }
    if (planes) *planes = least;
    int count = cut(fused, part, best, tiles, &longest);
    if (tiles) qsort(tiles, (size_t)count, sizeof *tiles, in_memory_order);
    return count;
}
