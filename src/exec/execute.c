/* Running routines. Local tasks are queued with their buffers and uniforms as they are at that moment, and the queue
 * goes to the back end only when the host needs an answer. So whatever does not wait is time-tiled: sources, scalars
 * and receivers too. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/distributed/distributed.h"
#include "sim/audit/audit.h"

enum { MOST_CALLS = 8192, POOL = 1 << 16, MOST_PENDING_BYTES = 32 << 20 };

/* One evaluation of a deferrable routine. After it come the gathers, the state's slots and the gathered values. */
typedef struct tw_pending {
    struct tw_pending *next;
    const tw_routine *routine;
    double *const *base;
    int64_t offset;
    double *slots;
    tw_gather gathers[];
} tw_pending;

tw_status tw_queue_create(tw_simulation *sim, tw_error *error) {
    tw_queue *queue = &sim->queue;
    const tw_program *program = sim->grid.program;
    queue->pool_size = (int)tw_max(POOL, tw_max(program->most_results, program->buffers.count));
    queue->calls = malloc(MOST_CALLS * sizeof *queue->calls);
    queue->storage = malloc((size_t)queue->pool_size * sizeof *queue->storage);
    queue->data = malloc((size_t)queue->pool_size * sizeof *queue->data);
    queue->uniforms = malloc((size_t)queue->pool_size * sizeof *queue->uniforms);
    queue->last = &queue->pending;
    return queue->calls && queue->storage && queue->data && queue->uniforms ? TW_OK : tw_fail_memory(error);
}

void tw_queue_destroy(tw_simulation *sim) {
    tw_queue *queue = &sim->queue;
    for (tw_pending *pending = queue->pending; pending; pending = queue->pending)
        queue->pending = pending->next, free(pending);
    free(queue->calls);
    free(queue->storage);
    free(queue->data);
    free(queue->uniforms);
}

void tw_forget_steady(tw_simulation *sim) {
    for (int i = 0; i < sim->grid.program->tasks.count; i++) {
        free(sim->tasks[i].uniforms);
        tw_sampler_destroy(sim->tasks[i].sampler);
        sim->tasks[i] = (tw_task_state){0};
    }
    tw_systems_release(sim);
}

static void give_results(tw_simulation *sim, const tw_routine *routine, double *results) {
    for (int64_t element = 0; element < tw_max(routine->length, 1); element++)
        tw_formula_evaluate(&routine->results, sim->slots, element, sim->scratch, results + element);
}

static void exchange(double *a, double *b, int count) {
    for (int i = 0; i < count; i++) {
        double held = a[i];
        a[i] = b[i], b[i] = held;
    }
}

static void collect(tw_simulation *sim, tw_pending *pending) {
    const tw_gather *gather = pending->gathers;
    TW_EACH (task, pending->routine->tasks)
        if ((*task)->kind == TW_TASK_SAMPLE) tw_sampler_interpolate(sim, *task, gather++->values);
    exchange(sim->slots, pending->slots, sim->scheme->state_slots);
    give_results(sim, pending->routine, *pending->base + pending->offset);
    exchange(sim->slots, pending->slots, sim->scheme->state_slots);
}

static tw_status report_fault(const tw_simulation *sim, const tw_fault *fault, tw_error *error) {
    double dt = sim->slots[TW_SLOT_DT], bound = sim->stability.bound;
    bool too_long = sim->scheme->probe && !sim->scheme->trial && dt > bound;
    return tw_fail_at(sim, error, TW_DIVERGED, NULL, "'%s' stopped being finite in step %lld%s%s",
                      sim->pde->variables.items[fault->variable].name, (long long)fault->call->clock[1] + 1,
                      tw_describe_place(sim, fault->variable, fault->index).text,
                      too_long ? "; dt is above the stability bound" : tw_range_hint(sim));
}

static tw_status run_calls(tw_simulation *sim, tw_error *error) {
    tw_queue *queue = &sim->queue;
    tw_fault fault = {0};
    tw_status status =
        queue->count ? tw_shared_run(&sim->grid, sim->backend, sim->engine, queue->calls, queue->count, &fault, error)
                     : TW_OK;
    queue->count = queue->accesses = queue->uniform_count = 0;
    queue->steps = 0;
    queue->flushes++;
    return status == TW_OK && fault.call ? report_fault(sim, &fault, error) : status;
}

tw_status tw_flush(tw_simulation *sim, tw_error *error) {
    tw_queue *queue = &sim->queue;
    tw_status status = run_calls(sim, error);
    for (tw_pending *pending = queue->pending; pending; pending = queue->pending) {
        queue->pending = pending->next;
        collect(sim, pending);
        free(pending);
    }
    queue->last = &queue->pending;
    queue->pending_bytes = 0;
    return status;
}

static const double *find_uniforms(tw_simulation *sim, const tw_task *task) {
    double **kept = &sim->tasks[task->index].uniforms;
    if (*kept) return *kept;
    double *values = sim->queue.uniforms + sim->queue.uniform_count;
    if (!task->exact && !(task->uniforms.traits & TW_UNSTEADY))
        *kept = malloc(((size_t)task->uniforms.root_count + 1) * sizeof **kept);
    if (*kept)
        values = *kept;
    else
        sim->queue.uniform_count += task->uniforms.root_count;
    tw_formula_evaluate(&task->uniforms, sim->slots, 0, sim->scratch, values);
    return values;
}

static tw_status make_call(tw_simulation *sim, const tw_task *task, tw_call *call, tw_error *error) {
    tw_queue *queue = &sim->queue;
    if (queue->accesses + task->accesses.count > queue->pool_size ||
        queue->uniform_count + task->uniforms.root_count > queue->pool_size || queue->count == MOST_CALLS)
        TW_TRY(run_calls(sim, error));
    *call = (tw_call){.task = task,
                      .storage = queue->storage + queue->accesses,
                      .data = queue->data + queue->accesses,
                      .uniforms = find_uniforms(sim, task),
                      .clock = {(int64_t)sim->slots[TW_SLOT_SEED], sim->steps},
                      .box = task->box};
    TW_EACH (access, task->accesses) {
        int storage = queue->storage[queue->accesses] = sim->grid.binding[access->buffer];
        queue->data[queue->accesses++] = sim->grid.storage[storage].array.data;
    }
    return TW_OK;
}

tw_status tw_bind(tw_simulation *sim, const tw_task *task, tw_call *call, tw_error *error) {
    TW_TRY(tw_flush(sim, error));
    TW_TRY(make_call(sim, task, call, error));
    if (!task->exact && task->kind != TW_TASK_PROBE) return TW_OK;
    for (int i = 0; i < task->accesses.count; i++)
        tw_grid_to_host(&sim->grid, call->storage[i], task->accesses.items[i].writes);
    return tw_grid_check(&sim->grid, error);
}

static tw_status do_local(tw_simulation *sim, const tw_task *task, const tw_gather *gather, tw_error *error) {
    if (tw_box_is_empty(&task->box)) return TW_OK;
    tw_call call;
    TW_TRY((task->exact ? tw_bind : make_call)(sim, task, &call, error));
    call.gather = gather;
    if (task->exact)
        return tw_shared_run(&sim->grid, &tw_backend_reference, sim->interpreter, &call, 1, &(tw_fault){0}, error);
    call.opens_step = sim->queue.opens_step;
    sim->queue.opens_step = false;
    sim->queue.calls[sim->queue.count++] = call;
    return TW_OK;
}

static tw_status do_sample(tw_simulation *sim, const tw_task *task, tw_error *error) {
    TW_TRY(tw_sampler_aim(sim, task, error));
    const tw_gather *gather = &sim->tasks[task->index].sampler->gather;
    TW_TRY(do_local(sim, task, gather, error));
    TW_TRY(tw_flush(sim, error));
    tw_sampler_interpolate(sim, task, gather->values);
    return TW_OK;
}

static tw_status do_reduce(tw_simulation *sim, const tw_task *task, tw_error *error) {
    tw_call call;
    TW_TRY(tw_bind(sim, task, &call, error));
    TW_TRY(tw_shared_reduce(&sim->grid, task->exact ? &tw_backend_reference : sim->backend,
                            task->exact ? sim->interpreter : sim->engine, sim->interpreter, &call,
                            &sim->slots[task->slot], error));
    return tw_grid_check(&sim->grid, error);
}

/* How many tasks from `first` on are minima and maxima that can join the queue together. */
static int count_extremes(const tw_simulation *sim, tw_task *const *first, tw_task *const *end) {
    int count = 0;
    for (; sim->backend->collect && first + count < end; count++) {
        bool joins = tw_finds_extreme(first[count]) && !first[count]->exact;
        for (int i = 0; i < count; i++) joins &= !tw_reads_result_of(&first[count]->uniforms, first[i]);
        if (!joins) break;
    }
    return count;
}

static bool is_skipped(const tw_simulation *sim, const tw_task *task) {
    return task->is_optional && sim->skips_optional_tasks;
}

/* They share the tiles of the updates before them. */
static tw_status do_extremes(tw_simulation *sim, tw_task *const *tasks, int count, tw_error *error) {
    tw_status status = TW_OK;
    for (int i = 0; i < count && status == TW_OK; i++)
        if (!is_skipped(sim, tasks[i])) status = do_local(sim, tasks[i], NULL, error);
    if (status == TW_OK) status = tw_flush(sim, error);
    if (status == TW_OK) status = tw_ranks_agree(sim->grid.part.ranks, "extremes", 0, TW_OK, error);
    for (int i = 0; i < count; i++) {
        if (is_skipped(sim, tasks[i])) continue;
        double own = sim->backend->collect(sim->engine, tasks[i]);
        sim->slots[tasks[i]->slot] = status == TW_OK ? tw_shared_extreme(&sim->grid, tasks[i], own) : own;
    }
    return status;
}

static double fold(tw_simulation *sim, const tw_task *task, tw_reduction reduction) {
    tw_op op = reduction == TW_MINIMUM ? TW_MIN : reduction == TW_MAXIMUM ? TW_MAX : TW_ADD;
    double total = 0, value = 0;
    for (int64_t element = 0; element < task->length; element++) {
        tw_formula_evaluate(&task->host_formula, sim->slots, element, sim->scratch, &value);
        total = element ? tw_op_apply(op, total, value, 0) : value;
    }
    return reduction == TW_MEAN ? total / (double)task->length : total;
}

/* Gives whether the step may go on. */
static bool judge_step(tw_simulation *sim, const tw_task *task) {
    if (sim->accepts_any_step) return true;
    tw_formula_evaluate(&task->host_formula, sim->slots, 0, sim->scratch, sim->results);
    sim->verdict = tw_judge_adaptive(sim, sim->results);
    sim->is_step_judged = true;
    return sim->verdict.ratio <= 1;
}

tw_status tw_execute(tw_simulation *sim, const tw_routine *routine, tw_error *error) {
    TW_EACH (each, routine->tasks) {
        const tw_task *task = *each;
        int extremes = count_extremes(sim, each, routine->tasks.items + routine->tasks.count);
        if (extremes) {
            TW_TRY(do_extremes(sim, each, extremes, error));
            each += extremes - 1;
            continue;
        }
        if (is_skipped(sim, task)) continue;
        switch (task->kind) {
        case TW_TASK_UPDATE:
        case TW_TASK_WRAP: TW_TRY(do_local(sim, task, NULL, error)); break;
        case TW_TASK_SAMPLE: TW_TRY(do_sample(sim, task, error)); break;
        case TW_TASK_REDUCE: TW_TRY(do_reduce(sim, task, error)); break;
        case TW_TASK_FOLD: sim->slots[task->slot] = fold(sim, task, task->reduction); break;
        case TW_TASK_GUARD:
            if (fold(sim, task, TW_MINIMUM) != 0) break;
            return tw_fail_at(sim, error, TW_INPUT, task->at, "at t = %.9g, %s", sim->slots[TW_SLOT_TIME], task->label);
        case TW_TASK_ACCEPT:
            if (!judge_step(sim, task)) return TW_OK;
            break;
        case TW_TASK_SOLVE: TW_TRY(tw_solve_task(sim, task, error)); break;
        case TW_TASK_PROBE: break;
        }
    }
    if (routine->rotation) tw_grid_rotate(&sim->grid, routine->rotation);
    return TW_OK;
}

tw_status tw_preview_coefficients(tw_simulation *sim, const tw_task *solve, tw_error *error) {
    sim->backend = &tw_backend_reference;
    TW_TRY(tw_simulation_ready(sim, error));
    TW_EACH (task, sim->scheme->step->tasks) {
        if (*task == solve) break;
        if ((*task)->kind != TW_TASK_SOLVE) TW_TRY(tw_execute(sim, &(tw_routine){.tasks = {task, 1, 1}}, error));
    }
    return tw_flush(sim, error);
}

tw_status tw_evaluate(tw_simulation *sim, const tw_routine *routine, double *results, tw_error *error) {
    TW_TRY(tw_execute(sim, routine, error));
    give_results(sim, routine, results);
    return TW_OK;
}

static tw_status make_pending(tw_simulation *sim, const tw_routine *routine, tw_pending **made, tw_error *error) {
    size_t gathers = 0, numbers = (size_t)sim->scheme->state_slots;
    TW_EACH (task, routine->tasks) {
        if ((*task)->kind != TW_TASK_SAMPLE) continue;
        TW_TRY(tw_sampler_aim(sim, *task, error));
        gathers++;
        numbers += (size_t)sim->tasks[(*task)->index].sampler->gather.count;
    }
    size_t bytes = sizeof(tw_pending) + gathers * sizeof(tw_gather) + numbers * sizeof(double);
    tw_pending *pending = *made = malloc(bytes);
    if (!pending) return tw_fail_memory(error);
    *pending = (tw_pending){.routine = routine, .slots = (double *)(pending->gathers + gathers)};
    memcpy(pending->slots, sim->slots, (size_t)sim->scheme->state_slots * sizeof(double));
    sim->queue.pending_bytes += bytes;
    return TW_OK;
}

tw_status tw_evaluate_later(tw_simulation *sim, const tw_routine *routine, double *const *base, int64_t offset,
                            tw_error *error) {
    if (!routine->deferrable) return tw_evaluate(sim, routine, *base + offset, error);
    tw_pending *pending = NULL;
    TW_TRY(make_pending(sim, routine, &pending, error));
    pending->base = base, pending->offset = offset;
    *sim->queue.last = pending;
    sim->queue.last = &pending->next;
    double *values = pending->slots + sim->scheme->state_slots;
    tw_gather *gather = pending->gathers;
    TW_EACH (task, routine->tasks) {
        if ((*task)->kind != TW_TASK_SAMPLE) continue;
        *gather = sim->tasks[(*task)->index].sampler->gather;
        gather->values = memset(values, 0, (size_t)gather->count * sizeof *values);
        values += gather++->count;
    }
    gather = pending->gathers;
    TW_EACH (task, routine->tasks)
        TW_TRY(do_local(sim, *task, (*task)->kind == TW_TASK_SAMPLE ? gather++ : NULL, error));
    return sim->queue.pending_bytes > MOST_PENDING_BYTES ? tw_flush(sim, error) : TW_OK;
}
