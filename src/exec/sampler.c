/* Point values: the grid points round each place, and their multilinear weights. */
#include "exec/sampler.h"

#include <math.h>
#include <stdlib.h>

void tw_sampler_destroy(tw_sampler *sampler) {
    if (!sampler) return;
    free(sampler->gather.values);
    free(sampler->points);
    free(sampler->weights);
    free(sampler->ends);
    free(sampler);
}

static tw_sampler *create(int64_t length, int rank) {
    size_t most = (size_t)length << rank;
    tw_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler) return NULL;
    sampler->points = calloc(most, sizeof *sampler->points);
    sampler->gather.points = sampler->points;
    sampler->gather.values = calloc(most, sizeof(double));
    sampler->weights = calloc(most, sizeof(double));
    sampler->ends = calloc((size_t)length, sizeof *sampler->ends);
    if (sampler->points && sampler->gather.values && sampler->weights && sampler->ends) return sampler;
    tw_sampler_destroy(sampler);
    return NULL;
}

/* A corner with no weight is left out: it may lie beyond a boundary that has no ghost points. */
static void add_corners(tw_sampler *sampler, const tw_domain *domain, const double *place) {
    for (int corner = 0; corner < 1 << domain->rank; corner++) {
        tw_gather_point point = {.place = sampler->gather.count};
        double weight = 1;
        for (int axis = 0; axis < domain->rank; axis++) {
            double below = floor(place[axis]);
            weight *= corner >> axis & 1 ? place[axis] - below : 1 - (place[axis] - below);
            point.index[axis] = (int64_t)below + (corner >> axis & 1);
            if (domain->periodic[axis]) point.index[axis] = tw_wrap(point.index[axis], domain->intervals[axis]);
        }
        if (weight == 0) continue;
        sampler->weights[point.place] = weight;
        sampler->points[sampler->gather.count++] = point;
    }
}

static int by_first_axis(const void *a, const void *b) {
    int64_t first = ((const tw_gather_point *)a)->index[0], second = ((const tw_gather_point *)b)->index[0];
    return (first > second) - (first < second);
}

tw_status tw_sampler_aim(tw_executor *exec, const tw_task *task, tw_error *error) {
    const tw_domain *domain = &exec->grid.program->domain;
    tw_sampler **sampler = &exec->tasks[task->index].sampler;
    if (*sampler && !task->exact && !(task->host_formula.traits & TW_UNSTEADY)) return TW_OK;
    if (!*sampler) *sampler = create(task->length, domain->rank);
    if (!*sampler) return tw_fail_memory(error);
    (*sampler)->gather.count = 0;
    for (int64_t element = 0; element < task->length; element++) {
        double place[TW_AXES] = {0};
        tw_formula_evaluate(&task->host_formula, exec->slots, element, exec->scratch, place);
        add_corners(*sampler, domain, place);
        (*sampler)->ends[element] = (*sampler)->gather.count;
    }
    qsort((*sampler)->points, (size_t)(*sampler)->gather.count, sizeof(tw_gather_point), by_first_axis);
    return TW_OK;
}

void tw_sampler_interpolate(tw_executor *exec, const tw_task *task, const double *values) {
    const tw_sampler *sampler = exec->tasks[task->index].sampler;
    for (int64_t element = 0, place = 0; element < task->length; element++) {
        double sum = 0;
        for (; place < sampler->ends[element]; place++) sum += sampler->weights[place] * values[place];
        exec->slots[task->slot + element] = sum;
    }
}
