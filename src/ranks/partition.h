/* Cutting a grid into equal blocks. Blocks are numbered in C order of their places. */
#ifndef TW_RANKS_PARTITION_H
#define TW_RANKS_PARTITION_H

#include "base/array.h"
#include "ranks/ranks.h"

/* Spare axes have one point and one part. */
typedef struct tw_partition {
    int64_t points[TW_AXES];
    bool periodic[TW_AXES];
    int parts[TW_AXES];
} tw_partition;

/* Sets `parts` to the cut into `count` blocks that has the least surface between them, with no block thinner than
 * `thinnest` along an axis that is cut. Of equals, it takes the one that leaves rows longest. False if there is none.
 */
bool tw_partition_choose(tw_partition *partition, int count, const int64_t thinnest[TW_AXES]);

/* The points on one side of all the cuts. */
double tw_partition_surface(const tw_partition *partition);

int tw_partition_count(const tw_partition *partition);
void tw_partition_place(const tw_partition *partition, int number, int place[TW_AXES]);
int tw_partition_number(const tw_partition *partition, const int place[TW_AXES]);

/* Lengths differ by one point at most. */
tw_box tw_partition_block(const tw_partition *partition, int number);

/* The block, and everything beyond it at a boundary or along an axis that is not cut: ghosts, and a staggered field's
 * last face. So each point of any array has one owner. */
tw_box tw_partition_owned(const tw_partition *partition, int number);

/* The next block below (side 0) or above (side 1) along an axis that is cut, round the end if it is periodic; else -1.
 */
int tw_partition_neighbour(const tw_partition *partition, int number, int axis, int side);

/* One rank's place in a partition: it has the block of its own number. `ranks` is null if it has the whole grid. */
typedef struct tw_part {
    tw_ranks *ranks;
    tw_partition partition;
    tw_box owned;
} tw_part;

static inline bool tw_part_is_cut(const tw_part *part, int axis) {
    return part->partition.parts[axis] > 1;
}

#endif
