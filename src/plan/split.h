/* What the planners share: the work of a step, and the blocks of a partition. */
#ifndef TW_PLAN_SPLIT_H
#define TW_PLAN_SPLIT_H

#include "ranks/partition.h"
#include "run/simulation.h"
#include "tilewave_plan.h"

typedef struct tw_step_work {
    double instructions; /* over the whole grid: loads, stores and arithmetic, in additions */
    int reductions, solves;
} tw_step_work;

/* A step, with the choice of its dt and the `stop` lines that are tested after every one. */
tw_step_work tw_find_step_work(const tw_simulation *sim);

double tw_volume(const int64_t lengths[TW_AXES]);

/* Takes in the partition's smallest and largest blocks, and with the largest its cut. `split` starts as {0}. */
void tw_split_add(tw_split *split, const tw_partition *partition);

/* Sets what follows from the rest: the balance, whether it fits, and the time of a step. */
void tw_split_finish(tw_split *split, const tw_step_work *work, double parts);

#endif
