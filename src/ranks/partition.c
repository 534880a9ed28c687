/* Chooses a domain decomposition by trying every way to factor the number of ranks among the axes, and answers
 * questions about its blocks. Nothing here communicates. */
#include "ranks/partition.h"

#include <math.h>

static const int64_t far_away = (int64_t)1 << 60;

double tw_partition_surface(const tw_partition *partition) {
    const int64_t *points = partition->points;
    double surface = 0;
    for (int axis = 0; axis < TW_AXES; axis++) {
        int parts = partition->parts[axis], cuts = parts - (parts == 1 || !partition->periodic[axis]);
        surface += cuts * (double)points[(axis + 1) % TW_AXES] * (double)points[(axis + 2) % TW_AXES];
    }
    return surface;
}

static bool allows(const tw_partition *partition, int axis, int parts, const int64_t thinnest[TW_AXES]) {
    return parts == 1 || partition->points[axis] / parts >= tw_max(thinnest[axis], 1);
}

bool tw_partition_choose(tw_partition *partition, int count, const int64_t thinnest[TW_AXES]) {
    tw_partition trial = *partition;
    double least = INFINITY;
    for (int last = 1; last <= count && allows(partition, 2, last, thinnest); last++)
        for (int middle = 1; count % last == 0 && middle <= count / last && allows(partition, 1, middle, thinnest);
             middle++) {
            int first = count / last / middle;
            if (first * middle * last != count || !allows(partition, 0, first, thinnest)) continue;
            trial.parts[0] = first;
            trial.parts[1] = middle;
            trial.parts[2] = last;
            double surface = tw_partition_surface(&trial);
            if (surface >= least) continue;
            least = surface;
            *partition = trial;
        }
    return isfinite(least);
}

int tw_partition_count(const tw_partition *partition) {
    return partition->parts[0] * partition->parts[1] * partition->parts[2];
}

void tw_partition_place(const tw_partition *partition, int number, int place[TW_AXES]) {
    for (int axis = TW_AXES - 1; axis >= 0; axis--) {
        place[axis] = number % partition->parts[axis];
        number /= partition->parts[axis];
    }
}

int tw_partition_number(const tw_partition *partition, const int place[TW_AXES]) {
    return (place[0] * partition->parts[1] + place[1]) * partition->parts[2] + place[2];
}

tw_box tw_partition_block(const tw_partition *partition, int number) {
    int place[TW_AXES];
    tw_partition_place(partition, number, place);
    tw_box block;
    for (int axis = 0; axis < TW_AXES; axis++) {
        int64_t length = partition->points[axis] / partition->parts[axis],
                longer = partition->points[axis] % partition->parts[axis];
        block.lo[axis] = place[axis] * length + tw_min(place[axis], longer);
        block.hi[axis] = block.lo[axis] + length + (place[axis] < longer);
    }
    return block;
}

tw_box tw_partition_owned(const tw_partition *partition, int number) {
    tw_box owned = tw_partition_block(partition, number);
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (tw_partition_neighbour(partition, number, axis, 0) < 0) owned.lo[axis] = -far_away;
        if (tw_partition_neighbour(partition, number, axis, 1) < 0) owned.hi[axis] = far_away;
    }
    return owned;
}

int tw_partition_neighbour(const tw_partition *partition, int number, int axis, int side) {
    int place[TW_AXES], parts = partition->parts[axis];
    tw_partition_place(partition, number, place);
    int next = place[axis] + (side ? 1 : -1);
    if (parts == 1 || (!partition->periodic[axis] && (next < 0 || next == parts))) return -1;
    place[axis] = (int)tw_wrap(next, parts);
    return tw_partition_number(partition, place);
}
