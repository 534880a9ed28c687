/* Runs one call on one box, on the calling thread. A box is cut recursively around the task's patches, so that the
 * plain formula never tests for them. */
#include "backend/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

tw_worker *tw_workers_create(tw_worker prototype, int count) {
    tw_worker *workers = calloc((size_t)count, sizeof *workers);
    for (int i = 0; workers && i < count; i++) {
        workers[i] = prototype;
        workers[i].block = aligned_alloc(TW_ROW_ALIGNMENT, sizeof(double) * TW_BLOCK_ROWS * TW_BLOCK_WIDTH);
        if (!workers[i].block) {
            tw_workers_destroy(workers, count);
            workers = NULL;
        }
    }
    return workers;
}

void tw_workers_destroy(tw_worker *workers, int count) {
    for (int i = 0; workers && i < count; i++) free(workers[i].block);
    free(workers);
}

/* Faults are ordered by call, variable and place, so the one that is reported does not depend on threads or tiles. */
static bool is_earlier(const tw_fault *a, const tw_fault *b) {
    if (!a->call || !b->call) return a->call;
    if (a->call != b->call) return a->call < b->call;
    if (a->variable != b->variable) return a->variable < b->variable;
    int axis = 0;
    while (axis < TW_AXES - 1 && a->index[axis] == b->index[axis]) axis++;
    return a->index[axis] < b->index[axis];
}

tw_fault tw_workers_fault(tw_worker *workers, int count) {
    tw_fault earliest = {0};
    for (int i = 0; i < count; i++) {
        if (is_earlier(&workers[i].fault, &earliest)) earliest = workers[i].fault;
        workers[i].fault = (tw_fault){0};
    }
    return earliest;
}

static bool apply_outside_patches(const tw_worker *worker, const tw_call *call, tw_box box, int first) {
    for (int i = first; i < call->task->peeled.count; i++) {
        tw_box patch = tw_box_intersect(&call->task->peeled.items[i], &box);
        if (tw_box_is_empty(&patch)) continue;
        bool finite = true;
        for (int axis = 0; axis < TW_AXES; axis++) { /* slices off what lies either side of the patch */
            tw_box below = box, above = box;
            below.hi[axis] = box.lo[axis] = patch.lo[axis];
            above.lo[axis] = box.hi[axis] = patch.hi[axis];
            if (!tw_box_is_empty(&below)) finite &= apply_outside_patches(worker, call, below, i + 1);
            if (!tw_box_is_empty(&above)) finite &= apply_outside_patches(worker, call, above, i + 1);
        }
        return worker->apply(worker, call, TW_PEELED, &patch) && finite;
    }
    return worker->apply(worker, call, TW_INTERIOR, &box);
}

bool tw_apply_patched(const tw_worker *worker, const tw_call *call, const tw_box *box) {
    return call->task->peeled.count ? apply_outside_patches(worker, call, *box, 0)
                                    : worker->apply(worker, call, TW_INTERIOR, box);
}

/* Points beyond a periodic axis's ends repeat others, so only the task's own box is searched. */
static void find_fault(tw_worker *worker, const tw_call *call, const tw_box *written) {
    int rank = worker->grid->program->domain.rank;
    if (worker->fault.call && worker->fault.call < call) return;
    TW_EACH (store, call->task->stores) {
        tw_box own = tw_store_box(call->task, store), box = tw_box_intersect(written, &own);
        const tw_array *array = &worker->grid->storage[call->storage[store->access]].array;
        tw_fault fault = {call, store->watched - 1, {0}};
        for (int64_t row = 0, rows = store->watched ? tw_box_rows(&box, rank) : 0; row < rows; row++) {
            tw_box_row_start(&box, rank, row, fault.index);
            while (fault.index[rank - 1] < box.hi[rank - 1] && isfinite(tw_array_get(array, fault.index)))
                fault.index[rank - 1]++;
            if (fault.index[rank - 1] == box.hi[rank - 1]) continue;
            if (is_earlier(&fault, &worker->fault)) worker->fault = fault;
            break;
        }
    }
}

static double value_at(const tw_worker *worker, const tw_call *call, const int64_t index[TW_AXES]) {
    const tw_program *program = worker->grid->program;
    if (tw_samples_directly(call->task)) return tw_array_get(&worker->grid->storage[call->storage[0]].array, index);
    tw_box point = {{index[0], index[1], index[2]}, {index[0] + 1, index[1] + 1, index[2] + 1}};
    worker->apply(worker, call, TW_INTERIOR, &point);
    int64_t place = tw_block_place(program->domain.rank, index);
    return call->task->exact || program->type == TW_F64 ? ((const double *)worker->block)[place]
                                                        : ((const float *)worker->block)[place];
}

static void gather(const tw_worker *worker, const tw_call *call, const tw_box *box) {
    const tw_gather_point *point = call->gather->points, *end = point + call->gather->count;
    for (int64_t span = end - point; span > 0;) { /* a binary search for the first point that is not before the box */
        int64_t half = span / 2;
        if (point[half].index[0] < box->lo[0]) {
            point += half + 1;
            span -= half + 1;
        } else {
            span = half;
        }
    }
    for (; point < end && point->index[0] < box->hi[0]; point++) {
        const int64_t *index = point->index;
        if (index[1] >= box->lo[1] && index[1] < box->hi[1] && index[2] >= box->lo[2] && index[2] < box->hi[2])
            call->gather->values[point->place] = value_at(worker, call, index);
    }
}

void tw_perform(tw_worker *worker, const tw_call *call, const tw_box *box) {
    switch (call->task->kind) {
    case TW_TASK_WRAP: tw_grid_wrap(worker->grid, call->storage[0], call->task->axis, call->task->depth, box); break;
    case TW_TASK_SAMPLE: gather(worker, call, box); break;
    default:
        if (!tw_apply_patched(worker, call, box)) find_fault(worker, call, box);
    }
}
