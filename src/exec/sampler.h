/* Values at points between those of the grid, by multilinear interpolation. */
#ifndef TW_EXEC_SAMPLER_H
#define TW_EXEC_SAMPLER_H

#include "exec/executor.h"

typedef struct tw_sampler {
    tw_gather gather; /* its values are for immediate use */
    tw_gather_point *points;
    double *weights;
    int64_t *ends; /* of each element's places */
} tw_sampler;

/* Finds the grid points and weights of a sample task, unless they are steady and known. */
tw_status tw_sampler_aim(tw_executor *exec, const tw_task *task, tw_error *error);
/* Puts the weighted sums of the gathered values in the task's slots. */
void tw_sampler_interpolate(tw_executor *exec, const tw_task *task, const double *values);
void tw_sampler_destroy(tw_sampler *sampler);

#endif
