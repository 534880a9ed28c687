/* What the planners share: the compiled model, the work of a step, and the blocks of a partition. */
#ifndef TW_PLAN_SPLIT_H
#define TW_PLAN_SPLIT_H

#include "compile/compiled.h"
#include "ranks/partition.h"
#include "tilewave_plan.h"

/* A model compiled for some ranks, with no grid, and only the shapes of the files that can be read by parts. */
typedef struct tw_outline {
    tw_input_cache inputs;
    tw_compiled *compiled;
} tw_outline;

/* Of the options it takes only `notes`. The outline is released even if this fails. */
tw_status tw_outline_compile(const tw_model *model, const tw_options *options, int ranks, int threads,
                             tw_outline *outline, tw_error *error);
void tw_outline_release(tw_outline *outline);

typedef struct tw_step_work {
    double instructions; /* over the whole grid: loads, stores and arithmetic, in additions */
    int reductions, solves;
} tw_step_work;

/* A step, with the choice of its dt and the `stop` lines that are tested after every one. */
tw_step_work tw_find_step_work(const tw_compiled *compiled);

double tw_volume(const int64_t lengths[TW_AXES]);

/* Takes in the partition's smallest and largest blocks, and with the largest its cut. `split` starts as {0}. */
void tw_split_add(tw_split *split, const tw_partition *partition);

/* Sets what follows from the rest: the balance, whether it fits, and the time of a step. */
void tw_split_finish(tw_split *split, const tw_step_work *work, double parts);

#endif
