/* Tuning on the real steps. The cost model is rough, and other programs may be using the caches, so a run tries
 * the neighbours of its tiling, one at a time, and the kernel cache remembers how far it got. */
#ifndef TW_BACKEND_CPU_TUNER_H
#define TW_BACKEND_CPU_TUNER_H

#include "backend/cpu/schedule.h"

/* What is remembered between runs. */
typedef struct tw_tuning {
    tw_tiling best;
    tw_tiling rival;    /* of another kind, which no change of size leads to. It has no steps if there is none */
    int move, failures; /* the next to try; how many in a row have not helped */
} tw_tuning;

typedef struct tw_tuner {
    tw_tiling now; /* to be used for the next calls */
    tw_tuning found;
    tw_tiling largest; /* beyond which a size changes nothing */
    bool is_trying, has_changed;
    int wins;
    double best_pace, last_pace; /* seconds for a unit of work */
    double seconds, work, age;
    double lost_seconds; /* by trials that were slower than the best */
} tw_tuner;

tw_tuner tw_tuner_start(const tw_tiling *tiling, const tw_tiling *rival, const tw_tiling *largest);

/* Says how long some work took under `now`, which it may then change. */
void tw_tuner_observe(tw_tuner *tuner, double seconds, double work);

/* `key` stands for the kernels and the grid. A missing or damaged entry is ignored, and so is a failure to write. */
void tw_tuner_recall(tw_tuner *tuner, uint64_t key);
void tw_tuner_remember(const tw_tuner *tuner, uint64_t key);

#endif
